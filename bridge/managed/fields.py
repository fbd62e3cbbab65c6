"""The file of a program: its fields as Reader.cs reads them, and its envelope as Envelope.cs checks it.

A kernel keeps its name and its fields for good, so that stored files keep loading. testdata/managed/ holds
such files.
"""

import struct
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

_MARK, _FORMAT = b"ONNXBROW", 1


@dataclass(frozen=True)
class Place:
    """Neighbouring cells of a bank or, with a length of -1, the list of the number `start`."""

    bank: str
    start: int
    length: int


def encoded(fields: Iterable[Any]) -> Iterator[bytes]:
    """A field is a number, a text, a Place, a NumPy array, or a tuple of fields.

    An array has the dtype int32, int64, float64, object for texts, or else that of a C# structure.
    """
    for field in fields:
        match field:
            case tuple():
                yield from encoded(field)
            case int() | np.integer() | np.bool_():
                yield _head("n", int(field))
            case Place():
                yield from encoded((field.start, field.length))
            case str():
                letters = field.encode("utf-16-le", "surrogatepass")
                yield from (_head("c", len(letters) // 2), letters)
            case np.ndarray() if field.dtype == object:
                sizes = [len(text.encode("utf-16-le", "surrogatepass")) // 2 for text in field.flat]
                yield from encoded(("".join(field.flat), ints(np.cumsum([0, *sizes]))))
            case np.ndarray() if field.dtype == np.float64:
                with np.errstate(over="ignore"):
                    is_narrow = np.array_equal(narrow := field.astype(np.float32), field, equal_nan=True)
                yield from (_head("n", is_narrow), _head("f" if is_narrow else "d", field.size))
                yield (narrow if is_narrow else field).tobytes()
            case _:
                kind = "s" if field.dtype.names else {"int32": "i", "int64": "l"}[field.dtype.name]
                yield from (_head(kind, field.size), field.tobytes())


def _head(kind: str, number: int) -> bytes:
    return struct.pack("<cq", kind.encode(), number)


def ints(numbers: Any) -> Any:
    return np.asarray(numbers, np.int32)


def doubles(numbers: Any) -> Any:
    return np.asarray(numbers, np.float64)


def texts(items: Sequence[str] | Mapping[str, Any]) -> Any:
    return np.array([*items], object)


def sealed(program: bytes, metadata: Mapping[str, str]) -> bytes:
    """The whole file."""
    entries = encoded((texts(metadata), texts([*metadata.values()])))
    content = b"".join([_MARK, struct.pack("<I", _FORMAT), program, *entries])
    return content + struct.pack("<I", zlib.crc32(content))
