"""Models and data in files. Errors name the file, and a file is written whole or not at all."""

import os
from collections.abc import Callable
from pathlib import Path

import onnx
from google.protobuf.message import Message

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.file_names import folded
from bridge.files import StrPath, accessing, discard, replacing, tidy_on_sigterm
from bridge.serde.data import data_to_proto, parse_data
from bridge.serde.drafts import Draft, encode
from bridge.serde.external import DataWriter, Folder, resolve
from bridge.serde.pairs import replace_pair
from bridge.serde.protos import read_message
from bridge.serde.wire import MAX_BYTES, parse, reading, writing


def _path(path: StrPath) -> Path:
    if isinstance(path, Path):
        return path
    if not isinstance(path, str | os.PathLike):
        raise InvalidTypeError(f"expected a file's path, got {type(path).__name__}")
    return path if isinstance(path, Path) else Path(path)


def _read(path: Path) -> bytes:
    with accessing(path), open(path, "rb", buffering=0) as file:
        if os.fstat(file.fileno()).st_size > MAX_BYTES:
            raise FormatError("it is over 2 GiB, which no protobuf message can be")
        content = file.read()
    if content.startswith(b"version https://git-lfs"):
        raise FormatError("it is a Git LFS pointer, not the file itself: run `git lfs pull`")
    return content


def _encode(proto: Message) -> bytes:
    encoded = encode(proto)
    if encoded is None:
        raise InvalidValueError(
            "the message is over protobuf's limit of 2 GiB: save a model with external_data, "
            "which takes the numeric weights"
        )
    return encoded


def load(path: StrPath) -> ir.Model:
    """Read a model. Its external data is checked now, and memory-mapped when a tensor is asked for."""
    file = _path(path)
    with reading(str(file)):
        model: ir.Model = read_message(parse(onnx.ModelProto, _read(file)), None, Folder(file.parent, file))
    return model


def save(model: ir.Model, path: StrPath, external_data: StrPath | None = None) -> None:
    """Write a model. Tensors of 1 KiB and more go to `external_data`, a path relative to the model's folder.

    Those that ONNX Runtime reads while it loads the model stay in the model file, as all do without
    `external_data`. The files that the model was loaded from may be overwritten.
    """
    if not isinstance(model, ir.Model):
        raise InvalidTypeError(f"save takes an ir.Model, got {type(model).__name__}: see serde.from_proto")
    file = _path(path)
    draft = Draft(model)
    if external_data is None:
        write_whole(draft, file)
        return
    data, folder = _path(external_data), file.absolute().parent
    location = (data.relative_to(folder) if data.is_relative_to(folder) else data).as_posix()
    target = _data_path(file, location)
    with accessing(file):
        overwrites = file.is_file() and target.is_file()
    if overwrites:
        _overwrite(draft, file, location, target)
    else:
        write_pair(draft, file, location, target)()


def write_whole(draft: Draft, file: Path) -> None:
    encoded = _encode(draft.fill())
    with replacing(file) as stream:
        stream.write(encoded)


def write_pair(
    draft: Draft, file: Path, location: str, home: Path, stays: Callable[[int, bool], bool] | None = None
) -> Callable[[], None]:
    """Write a model and its data as new files. Call the result once the data has the real path `home`."""
    with replacing(file) as stream, replacing(file.parent / location) as data:
        external = DataWriter(data, location, home)
        stream.write(_encode(draft.fill(external, stays)))
        # A full disk must show before the data file takes its place.
        stream.flush()
    return external.repoint


@tidy_on_sigterm()
def _overwrite(draft: Draft, file: Path, location: str, target: Path) -> None:
    new_data = target.with_name(f"{os.urandom(6).hex()}.data")
    try:
        with replacing(new_data) as stream:
            external = DataWriter(stream, location, target)
            final = _encode(draft.fill(external))
            draft.relocate(new_data.relative_to(os.path.realpath(file.parent)).as_posix())
            passing = _encode(draft.proto)
            stream.flush()
            os.fsync(stream.fileno())
    except BaseException:
        discard(new_data)  # Ctrl-C may come just after it has arrived.
        raise
    replace_pair(Path(os.path.realpath(file)), target, new_data, passing, final, external.repoint)


def _data_path(model: Path, location: str) -> Path:
    try:
        target = resolve(model.parent, location)
    except FormatError as error:
        raise InvalidValueError(f"{error}: give a path relative to the model's folder") from None
    if folded(str(target)) == folded(os.path.realpath(model)):
        raise InvalidValueError(f"external_data {location!r} is the model's own file")
    return target


def data_from_bytes(buffer: bytes | bytearray | memoryview, type: ir.Type | None = None) -> ir.Data:
    """Parse the message that `type` calls for, a tensor by default. Dtypes and shapes are as stored."""
    return parse_data(bytes(buffer), type, Folder(None))


def load_data(path: StrPath, type: ir.Type | None = None) -> ir.Data:
    """Read a .pb file as `data_from_bytes` does, with external data relative to the file's folder."""
    file = _path(path)
    with reading(str(file)):
        return parse_data(_read(file), type, Folder(file.parent))


def save_data(data: object, path: StrPath, name: str | None = None) -> None:
    """Write IR data, or anything that `ir.to_data` takes, as a .pb file; `name` replaces the data's own."""
    with writing():
        encoded = _encode(data_to_proto(ir.to_data(data), name))
    with replacing(_path(path)) as stream:
        stream.write(encoded)
