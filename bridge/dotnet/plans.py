"""The fast path of `run`: a call with the names, dtypes and shapes of an earlier one reuses its request.

Nothing is checked again, and if the reply has the same words as before, nothing is parsed either.
"""

from array import array
from collections.abc import Callable
from functools import lru_cache
from operator import attrgetter
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.decode import read_python
from bridge.dotnet.encode import joined_texts
from bridge.dotnet.wire import HEADER_WORDS, REPLY_BYTES, Reply, Request, Tag, functions, pointer
from bridge.errors import InvalidTypeError
from bridge.ir.tensors import Array

Encoder = Callable[[Array], Any]
_copy = np.ndarray.copy

describe = attrgetter("__class__", "dtype", "shape")
"""All that a plan depends on, of one input."""


def make_plan(request: Request, inputs: list[Any], output_count: int) -> "Plan | None":
    """The plan for a request that has been written, or None if its words serve for no other values."""
    encoders = [encoder for value in inputs if type(value) is np.ndarray and (encoder := _encoder(value.dtype))]
    # Strings that hold a NUL take a second buffer.
    return Plan(request, encoders, output_count) if len(encoders) == len(inputs) == len(request.buffers) else None


@lru_cache
def _encoder(dtype: np.dtype[Any]) -> Encoder | None:
    if dtype.kind in "OUT":
        return lambda strings: pointer(joined_texts(strings))
    if dtype.kind == "b":  # which may hold other bytes than 0 and 1
        return lambda bools: pointer(np.minimum(bools.view(np.uint8), 1))
    try:
        known = ir.DataType.from_numpy(dtype)
    except InvalidTypeError:
        return None
    is_number = known.is_integer() or known.is_floating_point()
    return pointer if dtype.isnative and is_number and known.bitwidth >= 8 else None


class _Slot:
    """A buffer for replies, with arrays over the places where the last one had its outputs."""

    __slots__ = ("address", "answer", "head", "strings", "strings_start", "views", "words")

    def __init__(self) -> None:
        self.answer = bytearray(REPLY_BYTES)
        self.address, self.words = pointer(self.answer), memoryview(self.answer).cast("q")
        self.head = b"\xff"  # The last reply's words, from its outcome on.
        self.views: list[Array] = []
        self.strings: Array | None = None  # The views of string tensors lie over this array.
        self.strings_start = 0

    def parse(self, count: int) -> list[Any]:
        reply = Reply(memoryview(self.answer))
        outputs = [read_python(reply) for _ in range(count)]
        _, _, word_count, handles, length, in_place = self.words[:HEADER_WORDS]
        if in_place and not handles and all(type(o) is np.ndarray and _encoder(o.dtype) for o in outputs):
            self._remember(outputs, 8 * (HEADER_WORDS + word_count), length)
        return outputs

    def _remember(self, outputs: list[Array], start: int, length: int) -> None:
        at, taken, views = HEADER_WORDS, 0, []
        # The split gives one item more, after the last NUL.
        strings = np.empty(1 + sum(output.size for output in outputs if output.dtype == object), object)
        for output in outputs:
            tag, after_shape = self.words[at], at + 3 + output.ndim
            if tag == Tag.COPIED:
                offset = start + self.words[after_shape]
                views.append(np.ndarray(output.shape, output.dtype, self.answer, offset))
                at = after_shape + 2
            elif tag == Tag.STRINGS and not self.words[after_shape]:
                views.append(strings[taken : taken + output.size].reshape(output.shape))
                at, taken = after_shape + 1, taken + output.size
            else:
                return
        self.head, self.views = bytes(self.answer[8:start]), views
        self.strings, self.strings_start = strings if taken else None, start + length


class Plan:
    __slots__ = ("_count", "_slots", "_words", "encoders")

    def __init__(self, request: Request, encoders: list[Encoder], output_count: int) -> None:
        self._words = pointer(array("q", request.words))
        self._count = output_count
        self._slots: list[_Slot] = []  # one for each thread that is running
        self.encoders = encoders
        """For each input, what gives its buffer. It raises if the values need another request after all."""

    def run(self, buffers: list[Any]) -> list[Any]:
        """The caller holds the session's handle."""
        try:
            slot = self._slots.pop()
        except IndexError:
            slot = _Slot()
        functions.call(self._words, buffers, slot.address)
        known = slot.answer.startswith(slot.head, 8)
        if known and slot.strings is not None:
            start = slot.strings_start
            try:
                slot.strings[:] = slot.answer[start : start + slot.words[0]].decode().split("\0")
            except UnicodeDecodeError:  # parsing names the string
                known = False
        outputs = [*map(_copy, slot.views)] if known else slot.parse(self._count)
        self._slots.append(slot)
        return outputs
