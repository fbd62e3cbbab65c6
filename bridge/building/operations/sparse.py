"""A matrix that is held by its entries, and the operations that mind the rows to which those belong."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from bridge.building.builder import Builder
from bridge.building.operations.lookup import look_up
from bridge.building.values import BOOL, INT64, Value
from bridge.ir.tensors import Array

OPSET = 16  # In which ScatterElements can add.


@dataclass(frozen=True)
class Sparse:
    """The items of a matrix [count, width] that may differ from zero, as three lists without repeats.

    `count` has the shape [1]. Ordinary nodes can compute with `items`, and gather by `rows` and `slots`.
    """

    rows: Value
    slots: Value
    items: Value
    count: Value
    width: int

    @classmethod
    def of(cls, b: Builder, matrix: Value) -> "Sparse":
        rows, slots, items = b.apply(Entries(), [matrix], Value(INT64), Value(INT64), Value(matrix.dtype))
        return cls(rows, slots, items, b.size(matrix, 0), matrix.width)

    def dense(self, b: Builder) -> Value:
        inputs = self.rows, self.slots, self.items, self.count
        return b.apply(Densify(self.width), inputs, Value(self.items.dtype, self.width))[0]

    def row_sums(self, b: Builder, terms: Value, width: int = 1) -> Value:
        """Add up terms [entries], or [entries, width] if that is not 1, into [count, width]."""
        return b.apply(RowSums(width), [self.rows, terms, self.count], Value(terms.dtype, width))[0]

    def row_maxima(self, b: Builder, terms: Value) -> Value:
        """The largest of 0 and each row's terms [entries], as [count, 1]."""
        return b.apply(RowMaxima(), [self.rows, terms, self.count], Value(terms.dtype, 1))[0]

    def by_row(self, b: Builder, column: Value) -> Value:
        """For each entry, its row's item in a value [count, 1]."""
        return b("Gather", b("Reshape", column, [-1]), self.rows)

    def select(self, b: Builder, places: Array) -> "Sparse":
        """The matrix of these distinct slots."""
        found = look_up(b, self.slots, {slot: place for place, slot in enumerate(places.tolist())}, -1)
        kept = b("Greater", found, -1)
        rows, slots, items = (b("Compress", each, kept) for each in (self.rows, found, self.items))
        return replace(self, rows=rows, slots=slots, items=items, width=len(places))


@dataclass(frozen=True)
class Entries:
    """The rows, slots and items of a matrix's cells that are not zero."""

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        at = b("NonZero", b.cast(inputs[0], BOOL))
        pairs = b("Transpose", at, perm=[1, 0])
        # ONNX Runtime 1.20 cannot load a graph that twice takes both rows of a matrix with Gather.
        return b("Gather", at, 0), b("Gather", pairs, 1, axis=1), b("GatherND", inputs[0], pairs)


@dataclass(frozen=True)
class Densify:
    width: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        rows, slots, items, count = inputs
        zeros, at = (
            b.zeros(b("Mul", count, self.width), items.dtype),
            b("Add", b("Mul", rows, self.width), slots),
        )
        return [b("Reshape", b("ScatterElements", zeros, at, items), [-1, self.width])]


@dataclass(frozen=True)
class RowMaxima:
    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        rows, terms, count = inputs
        if not b.allows(18):  # In which ScatterElements can take the maximum.
            padded = b("Pad", b("Where", _owners(b, rows, count), terms, 0), [0, 0, 0, 1])
            return [b("ReduceMax", padded, axes=[1])]
        maxima = b("ScatterElements", b.zeros(count, terms.dtype), rows, terms, reduction="max")
        return [b("Unsqueeze", maxima, axes=[1])]


def _owners(b: Builder, rows: Value, count: Value) -> Value:
    """Whether each entry belongs to each row, as [count, entries]."""
    return b("Equal", b("Unsqueeze", b("Range", 0, b("Squeeze", count), 1), axes=[1]), rows)


@dataclass(frozen=True)
class RowSums:
    width: int

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        rows, terms, count = inputs
        if not b.allows(OPSET):
            owners = _owners(b, rows, count)
            if self.width > 1:
                owners = b("Unsqueeze", owners, axes=[2])
            return [b("ReduceSum", b("Where", owners, terms, 0), axes=[1], keepdims=int(self.width == 1))]
        if self.width == 1:
            sums = b("ScatterElements", b.zeros(count, terms.dtype), rows, terms, reduction="add")
            return [b("Unsqueeze", sums, axes=[1])]
        zeros = b.zeros(b("Concat", count, [self.width], axis=0), terms.dtype)
        rows = b("Expand", b("Unsqueeze", rows, axes=[1]), [1, self.width])
        return [b("ScatterElements", zeros, rows, terms, reduction="add")]
