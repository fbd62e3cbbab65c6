"""The fast path of `run`: a call with the names, dtypes and shapes of an earlier one reuses its request.

Nothing is checked again, and if the reply starts as before, nothing is parsed either.
"""

from array import array
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.decode import read_python
from bridge.dotnet.wire import HEADER_WORDS, REPLY_BYTES, Reply, Request, Tag, functions, pointer
from bridge.errors import InvalidTypeError
from bridge.ir.tensors import Array


@lru_cache
def _is_plain(dtype: np.dtype[Any]) -> bool:
    """Whether its memory crosses as it is. A bool array may hold other bytes than 0 and 1."""
    try:
        known = ir.DataType.from_numpy(dtype)
    except InvalidTypeError:
        return False
    return dtype.isnative and (known.is_integer() or known.is_floating_point()) and known.bitwidth >= 8


def is_plain(values: Iterable[object]) -> bool:
    return all(type(value) is np.ndarray and _is_plain(value.dtype) for value in values)


class _Slot:
    """A buffer for replies, with arrays over the places where the last one had its outputs."""

    __slots__ = ("address", "answer", "head", "views")

    def __init__(self) -> None:
        self.answer = bytearray(REPLY_BYTES)
        self.address = pointer(self.answer)
        self.head = b"\xff"
        self.views: list[Array] = []

    def read(self, count: int) -> list[Any]:
        reply = Reply(memoryview(self.answer))
        outputs = [read_python(reply) for _ in range(count)]
        _, word_count, handles, _, in_place, *words = memoryview(self.answer).cast("q")[:64].tolist()
        start, views = 8 * (HEADER_WORDS + word_count), []
        if in_place and not handles and word_count <= len(words) and is_plain(outputs):
            for output in outputs:
                tag, _, _, *words = words
                if tag != Tag.COPIED:
                    return outputs
                offset, _, *words = words[output.ndim :]
                views.append(np.ndarray(output.shape, output.dtype, self.answer, start + offset))
            self.head, self.views = bytes(self.answer[:start]), views
        return outputs


class Plan:
    __slots__ = ("_count", "_slots", "_words")

    def __init__(self, request: Request, output_count: int) -> None:
        self._words = pointer(array("q", request.words))
        self._count = output_count
        self._slots: list[_Slot] = []  # one for each thread that is running

    def run(self, buffers: list[Any]) -> list[Any]:
        """The caller holds the session's handle."""
        try:
            slot = self._slots.pop()
        except IndexError:
            slot = _Slot()
        functions.call(self._words, buffers, slot.address)
        outputs = (
            list(map(_copy, slot.views)) if slot.answer.startswith(slot.head) else slot.read(self._count)
        )
        self._slots.append(slot)
        return outputs


_copy = np.ndarray.copy
