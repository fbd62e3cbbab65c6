"""Reads the values that Results.cs writes."""

import datetime
import decimal
import struct
import uuid
from collections.abc import Callable
from importlib import import_module
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.protos import from_clr_proto
from bridge.dotnet.values import from_ort_value
from bridge.dotnet.wire import Handle, Operation, Reply, Request
from bridge.dotnet.wrapping import registry
from bridge.dotnet.wrapping.arguments import EPOCH
from bridge.dotnet.wrapping.failures import failure
from bridge.dotnet.wrapping.kinds import DTYPES, Kind, Step
from bridge.errors import SetupError
from bridge.ir.tensors import Array

READERS: dict[int, Callable[[Reply], Any]] = {}
"""For each kind. Those of objects, enums and tasks are added where their classes are made."""
_as_word, _as_double = struct.Struct("q").pack, struct.Struct("d").unpack


def ask(step: Step, subject: Handle | int | None = None) -> Any:
    request = Request(Operation.WRAP, step)
    if isinstance(subject, int):
        request.words.append(subject)
    else:
        request.handle(subject)
    return read(request.send())


def read(reply: Reply, kind: int | None = None) -> Any:
    return READERS[reply.word() if kind is None else kind](reply)


def tables() -> Any:
    """The module for tables, which needs pyarrow."""
    try:
        return import_module("bridge.dotnet.wrapping.tables")
    except ModuleNotFoundError as error:
        raise SetupError(f"a table needs {error.name}: run `pip install pyarrow`") from None


def _text(reply: Reply) -> str:
    return str(reply.bytes(), "utf-16-le", "surrogatepass")


def _list(reply: Reply) -> list[Any]:
    return [read(reply) for _ in range(reply.word())]


def _array(reply: Reply) -> Array:
    dtype, shape = DTYPES[reply.word()], reply.counted()
    raw = reply.handle().memory(reply.word(), size) if (size := reply.word()) else np.array(reply.bytes())
    return raw.view(dtype).reshape(shape)


def _shaped(reply: Reply) -> Array:
    is_reversed, shape, items = reply.word(), reply.counted(), read(reply)
    flat = items if isinstance(items, np.ndarray) else np.fromiter(items, object, len(items))
    return flat.reshape(shape, order="F" if is_reversed else "C")


def _time(reply: Reply) -> datetime.datetime:
    clock, has_zone, offset = (
        EPOCH + datetime.timedelta(microseconds=reply.word()),
        reply.word(),
        reply.word(),
    )
    return clock.replace(tzinfo=datetime.timezone(datetime.timedelta(seconds=offset))) if has_zone else clock


def _onnx(reply: Reply) -> Any:
    value = read(reply, Kind.OBJECT).clr
    return (
        ir.to_python(from_ort_value(value)) if type(value).__name__ == "OrtValue" else from_clr_proto(value)
    )


def _arrow(reply: Reply) -> Any:
    reply.handle()  # The reply keeps the two structures until they have been read.
    return tables().import_batch(reply.word(), reply.word())


def _failure(reply: Reply) -> Any:
    number, parts = reply.word(), read(reply)
    # Python's own exception is taken out, so that .NET does not keep its frames alive.
    entry = registry.owned.pop(number, None)
    try:
        raise entry.value if entry else failure(*parts)
    finally:
        del entry


READERS |= {
    Kind.NONE: lambda _: None,
    Kind.BOOL: lambda reply: bool(reply.word()),
    Kind.INTEGER: lambda reply: reply.word(),
    Kind.DIGITS: lambda reply: int(_text(reply)),
    Kind.REAL: lambda reply: _as_double(_as_word(reply.word()))[0],
    Kind.TEXT: _text,
    Kind.DECIMAL: lambda reply: decimal.Decimal(_text(reply)),
    Kind.GUID: lambda reply: uuid.UUID(_text(reply)),
    Kind.TIME: _time,
    Kind.DATE: lambda reply: datetime.date.fromordinal(reply.word()),
    Kind.DURATION: lambda reply: datetime.timedelta(microseconds=reply.word()),
    Kind.CLOCK: lambda reply: (EPOCH + datetime.timedelta(microseconds=reply.word())).time(),
    Kind.COMPLEX: lambda reply: complex(read(reply, Kind.REAL), read(reply, Kind.REAL)),
    Kind.ARRAY: _array,
    Kind.SHAPED: _shaped,
    Kind.LIST: _list,
    Kind.TUPLE: lambda reply: tuple(_list(reply)),
    Kind.DICTIONARY: lambda reply: dict(_list(reply)),
    Kind.TABLE: lambda reply: tables().read_table(reply, read),
    Kind.ARROW: _arrow,
    Kind.ONNX: _onnx,
    Kind.FAILURE: _failure,
}
