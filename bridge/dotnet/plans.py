"""The fast path of `run`: a call with the names, dtypes and shapes of an earlier one reuses its request.

Nothing else is checked again, and if the reply has the same words as before, nothing is parsed either.
"""

from array import array
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from bridge import ir
from bridge.dotnet.decode import read_python
from bridge.dotnet.encode import joined_texts
from bridge.dotnet.wire import HEADER_WORDS, REPLY_BYTES, Handle, Reply, Request, Tag, functions, pointer
from bridge.errors import InvalidTypeError
from bridge.ir.tensors import Array


def plan_key(output_names: object, feed: Any) -> tuple[Any, ...] | None:
    """What calls that share a plan have in common, or None for a call that can have none."""
    if type(feed) is not dict or not (output_names is None or type(output_names) is list):
        return None
    names = output_names or ()
    if not all(type(name) is str for name in names):
        return None
    if not all(type(value) is ndarray and _encoder(value.dtype) for value in feed.values()):
        return None
    return output_names is None, *names, *[(name, value.dtype, value.shape) for name, value in feed.items()]


@lru_cache
def _encoder(dtype: np.dtype[Any]) -> Callable[[Array], Any] | None:
    """What gives the buffer of such an array. It raises if the array needs another request after all."""
    if dtype.kind in "OU":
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

    __slots__ = ("address", "answer", "head", "head_place", "strings", "strings_start", "views", "words")

    def __init__(self) -> None:
        self.answer = bytearray(REPLY_BYTES)
        self.address, self.words = pointer(self.answer), memoryview(self.answer).cast("q")
        self.head, self.head_place = b"\xff", slice(0)  # The last reply's words, from its outcome on.
        self.views: list[Array] = []
        self.strings: Array | None = None  # The views of string tensors lie over this array.
        self.strings_start = 0

    def parse(self, count: int) -> list[Any]:
        reply = Reply(memoryview(self.answer))
        outputs = [read_python(reply) for _ in range(count)]
        _, _, word_count, handles, length, in_place = self.words[:HEADER_WORDS]
        if in_place and not handles and all(type(o) is ndarray and _encoder(o.dtype) for o in outputs):
            self._remember(outputs, 8 * (HEADER_WORDS + word_count), length)
        return outputs

    def read_strings(self) -> bool:
        """Fill the views of the string tensors. False if some string is not text."""
        assert self.strings is not None
        start = self.strings_start
        try:
            self.strings[:] = self.answer[start : start + self.words[0]].decode().split("\0")
        except UnicodeDecodeError:
            return False
        return True

    def _remember(self, outputs: list[Array], start: int, length: int) -> None:
        at, taken, views = HEADER_WORDS, 0, []
        # The split gives one item more, after the last NUL.
        strings = np.empty(1 + sum(output.size for output in outputs if output.dtype == object), object)
        for output in outputs:
            tag, after_shape = self.words[at], at + 3 + output.ndim
            if tag == Tag.COPIED:
                offset = start + self.words[after_shape]
                views.append(ndarray(output.shape, output.dtype, self.answer, offset))
                at = after_shape + 2
            elif tag == Tag.STRINGS and not self.words[after_shape + 3]:  # no string holds a NUL
                views.append(strings[taken : taken + output.size].reshape(output.shape))
                at, taken = after_shape + 4, taken + output.size
            else:
                return
        self.head, self.head_place, self.views = bytes(self.answer[8:start]), slice(8, start), views
        self.strings, self.strings_start = strings if taken else None, start + length


class Plan:
    """The request of a call that has a `plan_key`, and one buffer for each input."""

    __slots__ = ("_count", "_inputs", "_output_names", "_session", "_slots", "_words")

    def __init__(self, request: Request, output_names: Any, feed: Mapping[str, Array], count: int) -> None:
        self._words = pointer(array("q", request.words))
        self._session = request.words[1]  # the number of its handle, which `set_providers` replaces
        self._output_names, self._count = None if output_names is None else list(output_names), count
        self._inputs: list[Any] = [(name, v.dtype, v.shape, _encoder(v.dtype)) for name, v in feed.items()]
        self._slots: list[_Slot] = []  # one for each thread that is running

    def run(self, session: Handle, output_names: object, feed: Any) -> list[Any] | None:
        """The outputs, or None if the call does not fit the plan. Holding `session` keeps it open."""
        if session.number != self._session:
            return None
        # Plain loops: for the few values of a call, they are quicker than comprehensions and `map`.
        buffers = []
        try:
            if type(feed) is not dict or len(feed) != len(self._inputs) or output_names != self._output_names:
                return None
            for name, dtype, shape, encode in self._inputs:
                value = feed[name]
                if type(value) is not ndarray or value.shape != shape or value.dtype != dtype:
                    return None
                buffers.append(encode(value))
        except (BufferError, KeyError, TypeError, ValueError):
            return None
        try:
            slot = self._slots.pop()
        except IndexError:
            slot = _Slot()
        functions.call(self._words, buffers, slot.address)
        if slot.answer[slot.head_place] == slot.head and (slot.strings is None or slot.read_strings()):
            outputs = []
            for view in slot.views:
                outputs.append(view.copy())
        else:
            outputs = slot.parse(self._count)
        self._slots.append(slot)
        return outputs
