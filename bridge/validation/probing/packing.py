"""Packs boxes into rows, so that one row serves many trees."""

from collections.abc import Sequence

import numpy as np

from bridge.ir.tensors import Array
from bridge.validation.probing.boxes import Boxes

# When a round places less than the first share of the waiting boxes, the second share of them get new rows.
_STALLED, _OPENED, _LEAST_OPENED = 0.04, 0.08, 32
_LAST_ROUNDS = 20


class Packer:
    """Each row is a range of values on every axis, which narrows with each box that the row takes."""

    def __init__(self, sizes: Sequence[int], most_rows: int) -> None:
        self._last, self._most = np.array(sizes, np.int32) - 1, most_rows
        self._low = self._high = np.empty((0, len(sizes)), np.int32)
        self._random = np.random.default_rng(0)

    def add(self, boxes: Boxes) -> Array:
        """Return the row that each box was given, or -1 where no row was left."""
        rows, sizes = np.full(len(boxes.nodes), -1), np.diff(boxes.starts)
        waiting, rounds_left = np.argsort(-sizes, kind="stable"), _LAST_ROUNDS  # The hardest open the rows.
        while waiting.size and rounds_left:
            placed = self._offer(boxes, waiting, rows) if len(self._low) else 0
            waiting = waiting[rows[waiting] < 0]
            if placed <= _STALLED * len(waiting):
                count = min(max(_LEAST_OPENED, int(_OPENED * len(waiting))), self._most - len(self._low))
                first, waiting = waiting[:count], waiting[count:]
                rows[first] = len(self._low) + np.arange(len(first))
                self._low = np.concatenate([self._low, np.zeros((len(first), len(self._last)), np.int32)])
                self._high = np.concatenate([self._high, np.tile(self._last, (len(first), 1))])
                self._narrow(boxes, first, rows)
                rounds_left -= not count
        return rows

    def choices(self) -> Array:
        """For each row and axis, the place of a value in its range, or -1 where any value will do."""
        chosen = self._random.integers(self._low, self._high, endpoint=True, dtype=np.int32)
        return np.where((self._low > 0) | (self._high < self._last), chosen, -1)

    def _offer(self, boxes: Boxes, waiting: Array, rows: Array) -> int:
        """Offer each box to a random row, which takes one that fits it. Return how many were taken."""
        offered = self._random.integers(len(self._low), size=len(waiting))
        low, high, width = self._low.ravel(), self._high.ravel(), len(self._last)
        going, at, taker = np.arange(len(waiting)), boxes.starts[waiting], np.full(len(self._low), -1)
        ends = boxes.starts[waiting + 1]
        while going.size:  # Most offers fail on their first conditions.
            cells = offered[going] * width + boxes.axis[at]
            fits = (boxes.low[at] <= high[cells]) & (boxes.high[at] >= low[cells])
            going, at = going[fits], at[fits] + 1
            is_done = at == ends[going]
            taker[offered[going[is_done]]] = waiting[going[is_done]]
            going, at = going[~is_done], at[~is_done]
        takers = np.flatnonzero(taker >= 0)
        rows[taker[takers]] = takers
        self._narrow(boxes, taker[takers], rows)
        return len(takers)

    def _narrow(self, boxes: Boxes, chosen: Array, rows: Array) -> None:
        sizes = boxes.starts[chosen + 1] - boxes.starts[chosen]
        items = np.repeat(boxes.starts[chosen] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        cells = np.repeat(rows[chosen], sizes), boxes.axis[items]
        self._low[cells] = np.maximum(self._low[cells], boxes.low[items])
        self._high[cells] = np.minimum(self._high[cells], boxes.high[items])
