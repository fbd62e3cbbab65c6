"""IR data as OnnxBridge.Protos messages, and back. A message crosses as its wire bytes, in one call."""

import builtins
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.host import clr_type
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError

__all__ = ["from_clr_proto", "to_clr_proto"]

_MESSAGES = ("TensorProto", "SparseTensorProto", "SequenceProto", "MapProto", "OptionalProto")
_MAX_BYTES = 2**31 - 1


def to_clr_proto(data: object, type: ir.Type | None = None) -> Any:
    """Copy data into an OnnxBridge.Protos message: TensorProto, SequenceProto and so on, by its kind.

    Takes all that `ir.to_data` takes. .NET's collector owns the result. A message holds under 2 GiB:
    more is an InvalidValueError.
    """
    # Imported here, so that a program that only runs models never pays for onnx.
    from google.protobuf.message import EncodeError

    from bridge import serde

    proto = serde.to_proto(ir.to_data(data, type))
    name = proto.DESCRIPTOR.name
    too_large = f"a {name} holds under 2 GiB, and this data is larger: use to_ort_value, which has no limit"
    try:
        wire = np.frombuffer(proto.SerializeToString(), np.uint8)
    except EncodeError:
        raise InvalidValueError(too_large) from None
    if wire.size > _MAX_BYTES:
        raise InvalidValueError(too_large)
    crossing = clr_type("OnnxBridge.Interop.ProtoBytes")
    try:
        return crossing.Parse(name, wire.ctypes.data, wire.size)
    except clr_type("System.Exception") as error:
        raise InvalidValueError(f".NET cannot read this {name}: {error.Message}") from None


def from_clr_proto(message: Any, type: ir.Type | None = None) -> ir.Data:
    """Copy an OnnxBridge.Protos data message into IR data. `type` completes empty containers.

    Raises FormatError if the message contradicts itself.
    """
    import onnx
    from google.protobuf.message import DecodeError

    from bridge import serde

    message = getattr(message, "__implementation__", message)  # pythonnet's wrapper of an IMessage
    kind = builtins.type(message)
    if kind.__module__ != "OnnxBridge.Protos" or kind.__name__ not in _MESSAGES:
        raise InvalidTypeError(
            f"expected one of OnnxBridge.Protos' {', '.join(_MESSAGES)}, "
            f"got {kind.__module__}.{kind.__name__}"
        )
    crossing = clr_type("OnnxBridge.Interop.ProtoBytes")
    proto = getattr(onnx, kind.__name__)()
    try:
        with memoryview(crossing.Serialize(message)) as wire:
            proto.ParseFromString(wire)
    except DecodeError as error:
        raise FormatError(f"cannot read this {kind.__name__}: {error}") from None
    except clr_type("System.Exception") as error:
        raise FormatError(f"cannot read this {kind.__name__}: {error.Message}") from None
    data: ir.Data = serde.from_proto(proto, type)
    return data
