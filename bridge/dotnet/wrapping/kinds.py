"""The kinds of value, the requests and the dtypes, as Given.cs, Calls.cs and Elements.cs number them."""

from enum import IntEnum

import ml_dtypes
import numpy as np

from bridge.dotnet.wire import Handle


class Kind(IntEnum):
    NONE = 0
    BOOL = 1
    INTEGER = 2
    REAL = 3
    TEXT = 4
    ARRAY = 5
    TEXTS = 6
    LIST = 7
    TUPLE = 8
    DICTIONARY = 9
    OBJECT = 10
    ENUM = 11
    TIME = 12
    DATE = 13
    DURATION = 14
    DECIMAL = 15
    GUID = 16
    FUNCTION = 17
    TABLE = 18
    OTHER = 19
    KEPT = 20
    MASKED = 21
    RAGGED = 22
    SCALAR = 23
    TASK = 24
    STREAM = 25
    ONNX = 26
    ARROW = 27
    SHAPED = 28
    DIGITS = 29
    FAILURE = 30
    CLOCK = 31
    COMPLEX = 32


class Step(IntEnum):
    CONNECT = 0
    DESCRIBE = 1
    FETCH = 2
    ARGUMENTS = 3
    ANSWER = 4
    REFER = 5
    ITEMS = 6
    CLOSE = 7


DTYPES = [
    *map(np.dtype, ("f4", "f8", "i8", "i4", "i2", "i1", "u8", "u4", "u2", "u1", "?", "f2")),
    *map(np.dtype, (ml_dtypes.bfloat16, "c16", "M8[us]", "m8[us]")),
]
UTC_TIMES, DAYS = len(DTYPES), len(DTYPES) + 1
"""The numbers of two more kinds of item, which only the column of a table has."""


class Wrapped:
    """A .NET object. Its class, which `wrap` makes, has the members."""

    __slots__ = ("__weakref__", "_handle")
    _handle: Handle
