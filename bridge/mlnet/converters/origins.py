"""Follows the slots of a model's inputs through its steps, and holds what the steps know about them."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from bridge.tables.columns import Column

_MAX_SLOTS = 1 << 18


@dataclass(frozen=True)
class Origin:
    """The slot of an input from which a later slot comes: its value is `later * scale + offset`."""

    column: str
    slot: int
    scale: float = 1
    offset: float = 0
    as_words: bool = False

    def raw(self, value: float) -> float:
        return value * self.scale + self.offset


Slots = dict[int, Origin]


class Tracer:
    def __init__(self, inputs: Iterable[Column]) -> None:
        self.origins: dict[str, Slots] = {
            column.name: {slot: Origin(column.name, slot) for slot in range(column.size or 1)}
            for column in inputs
            if column.dtype and column.size <= _MAX_SLOTS
        }
        self.values = defaultdict[str, list[Any]](list)
        self.words = defaultdict[str, list[Any]](list)
        self.ranges = defaultdict[str, dict[int, tuple[float, float]]](dict)
        self.cuts = defaultdict[str, dict[int, set[float]]](lambda: defaultdict(set))

    def slots(self, column: str) -> Slots:
        return self.origins.get(column, {})

    def note_vocabulary(self, slots: Slots, values: list[Any]) -> None:
        unscaled = (origin for origin in slots.values() if (origin.scale, origin.offset) == (1, 0))
        for column, as_words in dict.fromkeys((origin.column, origin.as_words) for origin in unscaled):
            (self.words if as_words else self.values)[column] += values

    def note_range(self, origin: Origin, *ends: float) -> None:
        low, high = sorted(map(origin.raw, ends))
        if -math.inf < low < high < math.inf:
            self.ranges[origin.column].setdefault(origin.slot, (low, high))

    def note_cuts(self, slots: Slots, cuts: Iterable[tuple[int, float]]) -> None:
        """`cuts` are pairs of a slot and a threshold or bin edge on it."""
        for slot, cut in set(cuts):
            if (origin := slots.get(slot)) and math.isfinite(raw := origin.raw(cut)):
                self.cuts[origin.column][origin.slot].add(raw)
