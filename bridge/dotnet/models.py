"""Gets a model, in any of its forms, into a .NET session."""

import atexit
import os
import shutil
import tempfile
import warnings
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from bridge import ir
from bridge.dotnet.wire import Reply, Request
from bridge.errors import BridgeError, FormatError, InvalidTypeError, InvalidValueError, SetupError
from bridge.files import accessing, discard

if TYPE_CHECKING:
    from bridge.serde.drafts import Draft

_FROM_PATH, _FROM_BYTES = 0, 1
_SPENT = ".spent"
_MAX_IN_MEMORY = 2**26
"""Heavier weights reach ONNX Runtime in a file, which it maps: as bytes they are copied several times."""


class _File(NamedTuple):
    path: Path
    version: tuple[int, int]

    @classmethod
    def at(cls, path: Path) -> "_File":
        with accessing(path):
            status = path.stat()
        return cls(path, (status.st_size, status.st_mtime_ns))


def check_shared(model: Any, shared: Mapping[str, ir.Tensor]) -> None:
    """ONNX Runtime would read a shared initializer's memory as the model's type and size, whatever it is."""
    if not shared:
        return
    import onnx

    from bridge import serde

    if isinstance(model, str | os.PathLike):
        model = serde.load(model)
    elif isinstance(model, bytes | bytearray | memoryview):
        try:
            model = onnx.ModelProto.FromString(bytes(model))
        except Exception as error:  # protobuf's backends share no base
            raise FormatError(f"the model is not an ONNX protobuf: {error}") from None
    model = serde.from_proto(model) if isinstance(model, onnx.ModelProto) else model
    if not isinstance(model, ir.Model):
        return  # `open_session` says what a model is
    own = [
        (name, value.const_value) for graph in model.graphs() for name, value in graph.initializers.items()
    ]
    constants = (node for node in model.graph.all_nodes() if node.op_type == "Constant")
    own += [
        (n.outputs[0].name or "", n.attributes["value"].value) for n in constants if "value" in n.attributes
    ]
    for name, tensor in own:
        if name in shared and tensor is not None and tensor.type != shared[name].type:
            raise InvalidTypeError(
                f"shared initializer {name!r}: the model has {tensor.type}, got {shared[name].type}"
            )
    for name in shared.keys() - {name for name, _ in own}:
        warnings.warn(f"the model has no initializer {name!r} to share", stacklevel=3)


def open_session(request: Request, model: Any) -> tuple[Reply, Any]:
    """Send a request that holds the options. Gives the reply, and the model in a form that later edits spare.

    The reply holds the session's handle, and its inputs, overridable initializers and outputs.
    """
    if isinstance(model, str | os.PathLike):
        return _open_path(request, os.fsdecode(model)), _File.at(Path(os.fsdecode(model)).absolute())
    source = _source(model)
    if not isinstance(source, bytes):
        return _open_through_files(request, source), model.clone() if isinstance(model, ir.Model) else model
    request.words.append(_FROM_BYTES)
    request.bytes(source)
    return request.send(), source


def portable(model: Any) -> Any:
    """What `open_session` gave back, for another machine: a file's content, if it fits, for its path."""
    if not isinstance(model, _File):
        return model
    from bridge import serde

    if not model.path.exists() or _File.at(model.path) != model:
        raise InvalidValueError(
            f"{model.path}: has changed or gone since the session was opened, so the session cannot be "
            "pickled: open it from the file's bytes"
        )
    try:
        return serde.to_proto(serde.load(model.path)).SerializeToString()
    except (FormatError, InvalidValueError):  # ONNX Runtime's own format, or over 2 GiB
        return model.path


def _open_path(request: Request, path: str) -> Reply:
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


def _open_through_files(request: Request, draft: "Draft") -> Reply:
    from bridge.serde.storage import write_pair

    with accessing(tempfile.gettempdir()):
        folder = Path(tempfile.mkdtemp(prefix="onnx-bridge-"))
    try:
        write_pair(draft, folder / "model.onnx", "weights", folder / "weights", _stays_in_model)
        request.words.append(_FROM_PATH)
        request.text(str(folder / "model.onnx"))
        return request.send()
    finally:
        # A mapping outlives its file's name. Windows alone refuses to remove a mapped file.
        shutil.rmtree(folder, ignore_errors=True)
        if folder.exists():
            _remove_later(folder)


def _remove_later(folder: Path) -> None:
    """Try again at exit. If the session is still open then, opening the next large model removes it."""
    atexit.register(_remove_spent, folder.parent)
    with suppress(OSError):
        folder.with_suffix(_SPENT).touch()
    _remove_spent(folder.parent)


def _remove_spent(temporary: Path) -> None:
    """Only a folder with a mark beside it goes, since another process may be about to open any other."""
    for mark in temporary.glob(f"onnx-bridge-*{_SPENT}"):
        shutil.rmtree(mark.with_suffix(""), ignore_errors=True)
        if not mark.with_suffix("").exists():
            discard(mark)


def _stays_in_model(size: int, is_initializer: bool) -> bool:
    """Shape inference reads no external data, and neither do some kernels for their attributes."""
    return size < (2**16 if is_initializer else _MAX_IN_MEMORY)


def _source(model: Any) -> "bytes | Draft":
    """The model's bytes, or a draft of one that is too heavy for that."""
    if isinstance(model, ir.Model) or type(model).__name__ == "ModelProto":
        # Not above: a program that runs a file never pays for importing onnx.
        from bridge.serde import drafts, from_proto

        if isinstance(model, ir.Model):
            draft = drafts.Draft(model)
            if draft.tensor_bytes > _MAX_IN_MEMORY:
                return draft
            model = draft.fill()
        encoded = drafts.encode(model)
        if encoded is None:
            return drafts.Draft(from_proto(model))
        model = encoded
    if not isinstance(model, bytes | bytearray | memoryview):
        raise InvalidTypeError(
            f"a model is an ir.Model, a path, bytes or a ModelProto, got {type(model).__name__}"
        )
    if not len(model):
        raise FormatError("the model has no bytes")
    return bytes(model)
