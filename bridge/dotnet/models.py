"""Gets a model, in any of its forms, into a .NET session."""

import os
from typing import Any

from bridge import ir
from bridge.dotnet.options import write_options
from bridge.dotnet.wire import Operation, Reply, Request
from bridge.errors import BridgeError, FormatError, InvalidTypeError, SetupError
from bridge.files import accessing

_FROM_PATH, _FROM_BYTES = 0, 1


def open_session(model: Any, options: Any) -> Reply:
    """The reply holds the session's handle, and its inputs, overridable initializers and outputs."""
    request = Request(Operation.OPEN_SESSION)
    write_options(request, options)
    if not isinstance(model, str | os.PathLike):
        request.words.append(_FROM_BYTES)
        request.bytes(_serialized(model))
        return request.send()
    path = os.fsdecode(model)
    request.words.append(_FROM_PATH)
    request.text(path)
    with accessing(path), open(path, "rb"):
        pass  # ONNX Runtime would report a folder or a locked file as a damaged model
    try:
        return request.send()
    except BridgeError as error:
        if isinstance(error, SetupError) or path in str(error):
            raise
        raise type(error)(f"{path}: {error}") from None


def _serialized(model: Any) -> bytes:
    if isinstance(model, ir.Model):
        from bridge import serde  # not above: a program that runs a file never pays for importing onnx

        model = serde.to_proto(model)
    if type(model).__name__ == "ModelProto" and hasattr(model, "SerializeToString"):
        model = model.SerializeToString()
    if not isinstance(model, bytes | bytearray | memoryview):
        raise InvalidTypeError(
            f"a model is an ir.Model, a path, bytes or a ModelProto, got {type(model).__name__}"
        )
    if not len(model):
        raise FormatError("the model has no bytes")
    return bytes(model)
