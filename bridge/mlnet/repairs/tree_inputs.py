"""What trees read in place of the feature vector: a one-hot column's key, and a flag for each set of slots.

A one-hot column is dense in ONNX, and a hashed one has 65,536 slots by default, so the trees never read it.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate, groupby

import numpy as np

from bridge import ir
from bridge.building.builder import FLOAT, Builder
from bridge.mlnet.repairs.step import first_input

# The feature that a split reads, how it compares that to go left, and with what.
Test = tuple[int, str, float]
# A table is stored as the places of its ones, which takes opset 11, if that saves more bytes than this.
_WORTH_SAVING = 10_000


@dataclass(frozen=True)
class _Part:
    """A run of the features' slots. If it is one-hot, `value` is the key, and `keys` has each slot's key."""

    value: ir.Value
    width: int
    keys: Sequence[int] = ()


class TreeInputs:
    """The test for each split, and the `value` that they read. `sets` has the categorical splits' slots."""

    def __init__(self, b: Builder, features: ir.Value, width: int, sets: Iterable[Sequence[int]]) -> None:
        self._b, self._parts = b, _parts(b, features, width)
        self._slots = [0, *accumulate(part.width for part in self._parts)]
        self._columns = [0, *accumulate(1 if part.keys else part.width for part in self._parts)]
        self._sets = {
            slots: at for at, slots in enumerate(sorted(dict.fromkeys(map(frozenset, sets)), key=max))
        }

    def at_most(self, slot: int, threshold: float) -> Test:
        at = self._part_of(slot)
        keys, column, place = self._parts[at].keys, self._columns[at], slot - self._slots[at]
        if not keys:
            return column + place, "BRANCH_LEQ", threshold
        if 0 <= threshold < 1:
            return column, "BRANCH_NEQ", float(keys[place])
        return column, "BRANCH_LEQ", -1.0 if threshold < 0 else np.inf

    def none_of(self, slots: Sequence[int]) -> Test:
        return self._columns[-1] + self._sets[frozenset(slots)], "BRANCH_LEQ", 0.5

    def value(self) -> ir.Value:
        b = self._b
        columns = [b.cast(part.value, FLOAT) if part.keys else part.value for part in self._parts]
        for _, sets in groupby(self._sets, lambda slots: self._part_of(max(slots))):
            columns.append(self._counts(list(sets)))
        return b("Concat", *columns, axis=1) if len(columns) > 1 else columns[0]

    def _part_of(self, slot: int) -> int:
        return int(np.searchsorted(self._slots, slot, "right")) - 1

    def _counts(self, sets: Sequence[frozenset[int]]) -> ir.Value:
        """For each set, how many of its slots are positive. LightGbm's sets can reach into a second part."""
        b, counts = self._b, []
        for at, slots in groupby(sorted(frozenset().union(*sets)), self._part_of):
            part, used = self._parts[at], list(slots)
            places = [slot - self._slots[at] for slot in used]
            if part.keys:
                rows = b.place_in(part.value, (part.keys[place] for place in places))
                counts.append(b("Flatten", b("Gather", _members(b, [-1, *used], sets), rows), axis=1))
            else:
                present = b.cast(b("Greater", b("Gather", part.value, places, axis=1), 0.0), FLOAT)
                counts.append(b("MatMul", present, _members(b, used, sets)))
        return b("Sum", *counts) if len(counts) > 1 else counts[0]


def _members(b: Builder, slots: Sequence[int], sets: Sequence[frozenset[int]]) -> ir.Value:
    """A float32 table that says, for each slot and set, whether the set has the slot."""
    rows, size = {slot: row for row, slot in enumerate(slots)}, len(slots) * len(sets)
    ones = sorted(
        rows[slot] * len(sets) + column
        for column, chosen in enumerate(sets)
        for slot in chosen
        if slot in rows
    )
    if size <= _WORTH_SAVING + 4 * len(ones):  # A place takes four bytes, and a flag one.
        return b.cast(b.constant(np.isin(np.arange(size), ones).reshape(len(slots), -1)), FLOAT)
    # ONNX Runtime fills the table once, when it loads the model.
    places = b.constant(ones, ir.DataType.INT32)
    table = b("ScatterElements", b("Expand", 0.0, [size]), places, b("Expand", 1.0, [len(ones)]))
    return b("Reshape", table, [len(slots), len(sets)])


def has_one_hot(b: Builder, features: ir.Value, width: int) -> bool:
    return any(part.keys for part in _parts(b, features, width))


def _parts(b: Builder, value: ir.Value, width: int) -> list[_Part]:
    node = value.producer()
    while node and (node.op_type in ("Identity", "Flatten") or _is_cast_to_float(node)):
        node = first_input(node).producer()
    if node and node.op_type == "Concat":
        columns = [(item, b.widths.get(item, 0)) for item in node.inputs if item is not None]
        if all(size for _, size in columns) and sum(size for _, size in columns) == width:
            parts = [part for item, size in columns for part in _parts(b, item, size)]
            if any(part.keys for part in parts):  # One-hot columns are float32, and so the others are too.
                return parts
    if node and node.op_type == "OneHotEncoder":
        keys = node.attributes["cats_int64s"].value
        return [_Part(first_input(node), width, keys) if len(keys) == width else _Part(value, width)]
    return [_Part(value, width)]


def _is_cast_to_float(node: ir.Node) -> bool:
    return node.op_type == "Cast" and node.attributes["to"].as_int() == int(FLOAT)
