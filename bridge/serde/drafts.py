"""A model's message before its tensors are in it, so that their size can decide where they go."""

from collections.abc import Callable

import onnx
from google.protobuf.message import EncodeError, Message

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.serde.external import DataWriter, Span
from bridge.serde.graph_writer import GraphWriter
from bridge.serde.placement import kept_in_model
from bridge.serde.tensors import TensorWriter, embedded_size
from bridge.serde.wire import MAX_BYTES, writing


def encode(proto: Message) -> bytes | None:
    """The message's bytes, or None if it is over protobuf's limit."""
    try:
        encoded = proto.SerializeToString()
    except (EncodeError, ValueError):
        return None
    return encoded if len(encoded) <= MAX_BYTES else None


class _Collector(TensorWriter):
    def __init__(self) -> None:
        super().__init__()
        self.found: list[tuple[onnx.TensorProto, ir.Tensor, str | None]] = []

    def dense(self, proto: onnx.TensorProto, tensor: ir.Tensor, name: str | None = None) -> None:
        self.found.append((proto, tensor, name))


class Draft:
    """Making one reads no weights. `fill` completes `proto`, once."""

    def __init__(self, model: ir.Model) -> None:
        self.proto = onnx.ModelProto()
        collector = _Collector()
        with writing():
            GraphWriter(collector).model(self.proto, model)
        self._model = model
        self._tensors = collector.found
        self.tensor_bytes = sum(embedded_size(tensor) for _, tensor, _ in self._tensors)

    @property
    def has_external_data(self) -> bool:
        """Whether some tensor was loaded from a file beside the model's own."""
        return any(isinstance(tensor._source, Span) for _, tensor, _ in self._tensors)

    def fill(
        self, external: DataWriter | None = None, stays: Callable[[int, bool], bool] | None = None
    ) -> onnx.ModelProto:
        """`stays` keeps more tensors out of `external`, given the size and whether it is an initializer."""
        if external is None and self.tensor_bytes > MAX_BYTES:
            raise InvalidValueError(
                f"the tensors take {self.tensor_bytes:,} bytes, over the 2 GiB that one protobuf message "
                "can hold: save the model with external_data"
            )
        kept = set() if external is None else kept_in_model(self._model)
        if stays is not None:
            kept |= {
                id(tensor) for _, tensor, name in self._tensors if stays(tensor.nbytes, name is not None)
            }
        writer = TensorWriter(external, kept)
        with writing():
            for proto, tensor, name in self._tensors:
                writer.dense(proto, tensor, name)
        return self.proto

    def relocate(self, location: str) -> None:
        """Name another file in the tensors that `fill` sent to external data."""
        for proto, tensor, _ in self._tensors:
            only_a_reference = isinstance(tensor._source, Span) and tensor._source.file is None
            if proto.data_location == proto.EXTERNAL and not only_a_reference:
                next(entry for entry in proto.external_data if entry.key == "location").value = location
