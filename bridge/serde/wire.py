"""Reading a message field by field, so that whatever is not taken can be kept as encoded bytes."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message
from google.protobuf.unknown_fields import UnknownFieldSet

from bridge.errors import BridgeError, FormatError, InvalidTypeError, InvalidValueError

MAX_NESTING = 30
"""The most subgraphs, or containers, inside one another. Protobuf's parser gives up just past it."""

MAX_BYTES = 2**31 - 1
"""Protobuf's limit on one message."""

M = TypeVar("M", bound=Message)


@contextmanager
def reading(place: str = "") -> Iterator[None]:
    """Whatever the IR refuses inside the block is a fault of the message, at `place`."""
    try:
        yield
    except (FormatError, InvalidTypeError, InvalidValueError) as error:
        raise FormatError(f"{place}: {error}" if place else str(error)) from None


@contextmanager
def writing() -> Iterator[None]:
    """Protobuf's refusal of a field, such as a name that is no str, becomes our own error."""
    try:
        yield
    except BridgeError:
        raise
    except (TypeError, ValueError) as error:
        kind = InvalidTypeError if isinstance(error, TypeError) else InvalidValueError
        raise kind(f"a name, text or number cannot be stored in ONNX: {error}") from error


def check_nesting(depth: int, what: str) -> None:
    if depth > MAX_NESTING:
        raise FormatError(f"{what} are nested more than {MAX_NESTING} deep")


def parse(kind: type[M], buffer: bytes) -> M:
    try:
        return kind.FromString(buffer)
    except (DecodeError, UnicodeDecodeError, RecursionError):
        raise FormatError(
            f"not a readable {kind.__name__}: it is truncated, damaged, of another kind, "
            f"or nested more than {MAX_NESTING} deep"
        ) from None


def utf8(name: str | bytes) -> str:
    """Protobuf hands out a string field that is not UTF-8 as bytes."""
    if isinstance(name, bytes):
        raise FormatError(f"the name {name[:60]!r} is not UTF-8")
    return name


class Fields:
    """The fields that are present in a message. Each is taken once, and `rest` encodes the others."""

    __slots__ = ("left", "proto")

    def __init__(self, proto: Message) -> None:
        self.proto = proto
        self.left: dict[str, Any] = {field.name: value for field, value in proto.ListFields()}

    def take(self, name: str, default: Any = None) -> Any:
        return self.left.pop(name, default)

    def text(self, name: str) -> str | None:
        """A free text, or None. One that is not UTF-8 stays in the rest."""
        return self.take(name) if isinstance(self.left.get(name), str) else None

    def word(self, name: str) -> str:
        """An identifier, or "". One that is present but empty stays in the rest, and so stays present."""
        return utf8(self.take(name)) if self.left.get(name) else ""

    def rest(self) -> bytes:
        encoded = _encode_unknown(UnknownFieldSet(self.proto))
        for name, value in self.left.items():
            if isinstance(value, bytes):
                encoded += _delimited(self.proto.DESCRIPTOR.fields_by_name[name].number, value)
            else:
                encoded += type(self.proto)(**{name: value}).SerializeToString()
        return encoded


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number > 0x7F:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _delimited(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _encode_unknown(fields: Any) -> bytes:
    parts = []
    for field in fields:
        tag = _varint(field.field_number << 3 | field.wire_type)
        match field.wire_type:
            case 0:
                parts.append(tag + _varint(field.data))
            case 2:
                parts.append(_delimited(field.field_number, field.data))
            case 3:
                parts.append(tag + _encode_unknown(field.data) + _varint(field.field_number << 3 | 4))
            case _:
                parts.append(tag + field.data.to_bytes(8 if field.wire_type == 1 else 4, "little"))
    return b"".join(parts)


class _Entries(dict[str, Any]):
    """A dict that remembers its entries, which may repeat a key or hold more than a dict can say."""

    __slots__ = ("encoded", "pairs")

    encoded: list[bytes]
    pairs: list[tuple[str, Any]]


def read_entries(entries: Iterable[Any], key: str = "key", value: str = "value") -> dict[str, Any]:
    """Metadata or opsets as a dict. Until it is edited, `write_entries` gives the very same entries."""
    found = _Entries((_lenient(getattr(e, key)), _lenient(getattr(e, value))) for e in entries)
    found.pairs = list(found.items())
    found.encoded = [entry.SerializeToString() for entry in entries]
    return found


def _lenient(item: Any) -> Any:
    return item.decode(errors="replace") if isinstance(item, bytes) else item


def write_entries(target: Any, entries: dict[str, Any], key: str = "key", value: str = "value") -> None:
    if isinstance(entries, _Entries) and list(entries.items()) == entries.pairs:
        for encoded in entries.encoded:
            target.add().MergeFromString(encoded)
    else:
        for name, item in entries.items():
            target.add(**{key: name, value: item})


def assign(proto: Message, **fields: object) -> None:
    """Set the fields whose value is not None."""
    for name, value in fields.items():
        if value is not None:
            setattr(proto, name, value)
