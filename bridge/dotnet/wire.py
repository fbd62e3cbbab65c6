"""One crossing into .NET: the request, the reply, and the handles that own what C# holds for us.

A request is a list of int64 words, the first of which is the operation, and a list of buffers. C# reads both
in order. A reply is words too, with the bytes, strings and new handles that they refer to.
OnnxBridge.Interop/Wire is the other side. The GIL is released during a call.
"""

import atexit
import os
from array import array
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum
from functools import partial
from typing import Any, NoReturn

import numpy as np
from _cffi_backend import FFI, from_buffer

from bridge.dotnet import host
from bridge.dotnet.statuses import status_error
from bridge.errors import InvalidValueError, RunError, UnsupportedError
from bridge.ir.packing import Bytes

REPLY_BYTES = 8192
HEADER_WORDS = 6


class Interrupted(RunError):
    """Ctrl-C stopped a run. Python raises KeyboardInterrupt first, unless the signal was for earlier work."""


# By outcome. The last ends, in silence, a daemon thread that calls while the process exits.
_ERRORS: tuple[Callable[[str], BaseException] | None, ...] = (
    *(None, status_error, UnsupportedError, InvalidValueError, RunError),
    *(Interrupted, lambda _: SystemExit()),
)

# The FFI of cffi's compiled modules. Unlike `cffi.FFI`, it imports no C parser and adds no Python call.
_ffi = FFI()
callback = partial(_ffi.callback, "void(int64_t)")
address_of = partial(_ffi.cast, "intptr_t")
pointer = partial(from_buffer, _ffi.typeof("char[]"))


class Operation(IntEnum):
    COUNT_HANDLES = 0
    CREATE_VALUE = 1
    READ_VALUE = 2
    COPY_VALUE = 3
    OPEN_SESSION = 4
    READ_METADATA = 5
    RUN = 6
    ADOPT_VALUE = 7
    MLNET = 8
    END_PROFILING = 9
    PROVIDERS = 10
    RUN_OPTIONS = 11
    TERMINATE = 12
    MARK_MAIN_THREAD = 13
    END_RUNS = 14
    READ_ARRAY = 15
    MAKE_ARRAY = 16
    VERSIONS = 17
    LOAD_MLNET = 18
    WRAP = 19


class Tag(IntEnum):
    """The word that starts a value or a type."""

    TENSOR = 1
    SEQUENCE = 2
    MAP = 3
    OPAQUE = 4
    SPARSE = 5
    OPTIONAL = 6
    EXISTING = 7
    MAPS = 8
    COPIED = 9
    HANDED = 10
    BORROWED = 11
    STRINGS = 12


class _Functions:
    """OnnxBridge.Interop.Exports, bound at the first call."""

    def __init__(self) -> None:
        self.call: Any = self._bind
        self.release: Any = None
        self.invoke: Any = None

    def _bind(self, *arguments: object) -> None:
        table = _ffi.cast("void**", host.entry_points())
        self.release = _ffi.cast("void(*)(int64_t)", table[1])
        self.invoke = _ffi.cast("double(*)(int64_t*, void**)", table[2])
        self.call = _ffi.cast("void(*)(void*, void**, void*)", table[0])
        atexit.register(self._end_runs)
        self.call(*arguments)

    def _end_runs(self) -> None:
        if self.call != self._bind:
            Request(Operation.END_RUNS).send()

    def forget(self) -> None:
        """.NET does not survive a fork: in the child nothing is released, and `host` refuses every call."""
        self.call, self.invoke, self.release = self._bind, self._bind, lambda number: None


functions = _Functions()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=functions.forget)


class Handle:
    """Owns one object in C#, and releases it when the last reference to the handle goes.

    There is no other way to release it, so whoever holds a handle, or an array over its memory, is safe from
    a close() on another thread.
    """

    __slots__ = ("number", "read_only", "roots")

    def __init__(self, number: int) -> None:
        self.number = number
        self.roots: object = None  # the Python memory that the object lies over
        self.read_only = False

    def __del__(self, bound: _Functions = functions) -> None:
        bound.release(self.number)

    def __reduce__(self) -> NoReturn:
        raise InvalidValueError("a handle to a .NET object cannot be copied or pickled")

    def memory(self, address: int, length: int) -> Bytes:
        """An array over memory of the object, which keeps the object alive."""
        return np.asarray(_Memory(self, address, length))


class _Memory:
    __slots__ = ("__array_interface__", "_owner")

    def __init__(self, owner: Handle, address: int, length: int) -> None:
        self._owner = owner
        data = (address, owner.read_only)
        self.__array_interface__ = {"version": 3, "typestr": "|u1", "shape": (length,), "data": data}


class Request:
    """Gathers one call, and keeps all that it points to alive."""

    __slots__ = ("buffers", "handles", "read_only", "words")

    def __init__(self, *words: int) -> None:
        self.words = list(words)
        self.buffers: list[Any] = []
        self.handles: list[Handle | None] = []
        self.read_only = False  # whether some tensor lies in memory that must not be written

    def buffer(self, contiguous: object) -> None:
        self.buffers.append(pointer(contiguous))

    def copy_buffers(self) -> None:
        """For a request that is sent later, when the caller's memory may have changed."""
        self.buffers = [pointer(bytearray(_ffi.buffer(buffer))) for buffer in self.buffers]

    def handle(self, handle: Handle | None) -> None:
        self.handles.append(handle)
        self.words.append(0 if handle is None else handle.number)

    def counted(self, numbers: Iterable[Any]) -> None:
        given = list(numbers)
        self.words += (len(given), *given)

    def bytes(self, content: bytes) -> None:
        self.words.append(len(content))
        self.buffer(content)

    def text(self, text: str) -> None:
        if "\0" in text:
            raise InvalidValueError(f"{text!a} holds a NUL, at which ONNX Runtime would cut it")
        try:
            self.bytes(text.encode())
        except UnicodeEncodeError:
            raise InvalidValueError(f"{text!a} holds a lone surrogate, which UTF-8 cannot encode") from None

    def pairs(self, pairs: Mapping[str, str]) -> None:
        self.words.append(len(pairs))
        for key, value in pairs.items():
            self.text(key)
            self.text(value)

    def send(self) -> "Reply":
        """Make the call. A failure in C# is raised as our own error."""
        answer = bytearray(REPLY_BYTES)
        functions.call(pointer(array("q", self.words)), self.buffers, pointer(answer))
        return Reply(memoryview(answer))


class Reply:
    """Reads a call's answer in order. It owns the new handles, so a failure half-way leaks none."""

    __slots__ = ("_bytes", "_handles", "_strings", "word")

    def __init__(self, answer: memoryview) -> None:
        body = answer.cast("q")
        strings_length, outcome, word_count, handle_count, length, in_place = body[:HEADER_WORDS].tolist()
        end = word_count + handle_count
        body = body[HEADER_WORDS:]
        if in_place:
            words, self._bytes = body[:end].tolist(), answer[8 * (HEADER_WORDS + end) :]
            self._strings = self._bytes[length : length + strings_length]
        else:
            for_words, for_bytes, for_strings = map(Handle, body[:6:2])
            words = for_words.memory(body[1], 8 * end).view(np.int64).tolist()
            self._bytes = for_bytes.memory(body[3], length).data if length else answer[:0]
            self._strings = for_strings.memory(body[5], strings_length).data if strings_length else answer[:0]
        self._handles = [Handle(number) for number in words[word_count:]]
        self.word = iter(words).__next__
        if error := _ERRORS[outcome]:
            raise error(self.text().strip())

    def counted(self) -> list[int]:
        word = self.word
        return [word() for _ in range(word())]

    def handle(self) -> Handle:
        return self._handles[self.word()]

    def bytes(self) -> memoryview:
        """A view of the reply's own memory: copy what is to be kept."""
        start = self.word()
        return self._bytes[start : start + self.word()]

    def text(self) -> str:
        return str(self.bytes(), "utf-8")

    def strings(self) -> memoryview:
        """The elements of a string tensor, each closed by a NUL. It is a view, as `bytes` is."""
        start, end = self.bytes().cast("q")
        return self._strings[start:end]


def live_handles() -> int:
    """The exact number of values and sessions that Python keeps alive in .NET. For leak tests."""
    return Request(Operation.COUNT_HANDLES).send().word()
