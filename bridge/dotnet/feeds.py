"""A run's names and values, held against the model's signature and written into a request."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.encode import write_data, write_strings
from bridge.dotnet.signature import NodeArg, read_args
from bridge.dotnet.statuses import with_status
from bridge.dotnet.values import OrtValue, from_ort_value
from bridge.dotnet.wire import Reply, Request, Tag
from bridge.errors import BridgeError, InvalidTypeError, InvalidValueError
from bridge.ir.frames import frame_arrays, is_frame


class Signature:
    def __init__(self, reply: Reply) -> None:
        self.inputs, self.initializers, self.outputs = read_args(reply), read_args(reply), read_args(reply)
        self._feedable = {arg.name: (at, arg) for at, arg in enumerate(self.inputs + self.initializers)}
        self._output_places = {arg.name: at for at, arg in enumerate(self.outputs)}
        self._required = {arg.name for arg in self.inputs if not isinstance(arg.ir_type, ir.OptionalType)}

    def places(self, output_names: Iterable[str] | None) -> list[int]:
        if isinstance(output_names, str) or not isinstance(output_names, Iterable | None):
            raise InvalidTypeError(f"output_names is a list of names or None, got {output_names!r:.60}")
        names = [] if output_names is None else list(output_names)
        for name in names:
            if not isinstance(name, str) or name not in self._output_places:
                raise _invalid_argument(f"the model has no output {name!r}; it gives {_listed(self.outputs)}")
        return [self._output_places[name] for name in names] or list(range(len(self.outputs)))

    def input(self, name: str) -> tuple[int, NodeArg]:
        if name not in self._feedable:
            raise _invalid_argument(f"the model has no input {name!r}; it takes {_listed(self.inputs)}")
        return self._feedable[name]

    def arrays(self, frame: Any) -> dict[str, Any]:
        """The columns of a DataFrame that are named for inputs."""
        return frame_arrays(frame, {n: arg.ir_type for n, (_, arg) in self._feedable.items()}, self._required)

    def write(
        self, request: Request, places: list[int], feed: Mapping[str, Any], targets: Sequence[OrtValue | None]
    ) -> None:
        """`targets` is empty, or has for each output the tensor to write it to, if any."""
        if not isinstance(feed, Mapping):
            if not is_frame(feed):
                raise InvalidTypeError(f"input_feed is a dict of inputs by name, got {type(feed).__name__}")
            feed = self.arrays(feed)
        given = []
        for name, value in feed.items():
            place, arg = self.input(name)
            checked = _checked(arg, value)
            # ONNX Runtime takes an input that is left out for an empty optional.
            if not (isinstance(checked, ir.Optional) and checked.value is None):
                given.append((place, name, checked))
        if missing := self._required.difference(feed):
            lacking = [arg for arg in self.inputs if arg.name in missing]
            raise InvalidValueError(f"the model also takes {_listed(lacking)}, got only {list(feed)}")

        request.counted(places)
        request.counted([place for place, _, _ in given])
        request.words.append(len(targets))
        for target in targets:
            request.handle(None if target is None else target._open())
        for _, name, checked in given:
            try:
                _write_input(request, checked)
            except BridgeError as error:
                raise type(error)(f"input {name!r}: {error}") from None


def _invalid_argument(message: str, kind: type[BridgeError] = InvalidValueError) -> BridgeError:
    """For a call that we refuse before ONNX Runtime would."""
    return with_status(kind, "InvalidArgument", message)


def _listed(args: list[NodeArg]) -> str:
    shown = ", ".join(f"{arg.name!r} ({arg.ir_type})" for arg in args[:20]) or "none"
    return f"{shown} and {len(args) - 20} more" if len(args) > 20 else shown


def _checked(arg: NodeArg, value: Any) -> "ir.Data | OrtValue | np.ndarray[Any, Any]":
    """The value, ready to cross, if the model takes it. A string array stays one, to be encoded in bulk."""
    takes = arg.ir_type
    held = takes.elem_type if isinstance(takes, ir.OptionalType) else takes
    found: ir.Type | None
    if value is None and held is takes:
        raise InvalidTypeError(f"input {arg.name!r}: the model takes {takes}, got None")
    if type(value).__module__.startswith("onnxruntime") and hasattr(value, "numpy"):
        value = value.numpy()
    if type(value).__module__ == "Microsoft.ML.OnnxRuntime":
        value = from_ort_value(value)
    if isinstance(value, OrtValue):
        found = value.type
    elif type(value) is np.ndarray and value.dtype.kind in "OUST":
        found = ir.TensorType(ir.DataType.STRING, value.shape)
    else:
        try:
            # Only Python's own values take their type from the model: so the error can say what was given.
            typed = isinstance(value, np.ndarray | np.number | ir.Tensor | ir.SparseTensor | ir.Map)
            value = ir.to_data(value, None if typed else takes)
        except BridgeError as error:
            raise _invalid_argument(
                f"input {arg.name!r}: the model takes {takes}: {error}", type(error)
            ) from None
        found = value.type
    if not ir.conforms(found, takes if isinstance(found, ir.OptionalType) else held):
        right_kind = ir.conforms(found, takes if isinstance(found, ir.OptionalType) else held, dims=False)
        kind = InvalidValueError if right_kind else InvalidTypeError
        raise _invalid_argument(f"input {arg.name!r}: the model takes {takes}, got {found}", kind)
    return value  # type: ignore[no-any-return]


def _write_input(request: Request, value: "ir.Data | OrtValue | np.ndarray[Any, Any]") -> None:
    if isinstance(value, OrtValue):
        request.words.append(Tag.EXISTING)
        request.handle(value._open())
    elif isinstance(value, np.ndarray):
        write_strings(request, value)
    else:
        write_data(request, value)
