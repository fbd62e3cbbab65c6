"""Rows of different lengths. In standard ONNX they are padded on the right, and carry their lengths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from bridge import ir
from bridge.building.builder import END, Builder
from bridge.building.values import BOOL, INT64, Value


def zero(dtype: ir.DataType) -> object:
    return "" if dtype.is_string() else 0


class Flat:
    """The items of all rows in one list, which is cheaper than padding. See text/flat.py."""

    def looked_up(self, b: Builder, table: Mapping[str, int]) -> "Flat | None":
        """The key that `table` gives each item, or else 0, if this form can find it."""
        return None


@dataclass
class Rows:
    """`items` is [N, T], where T is at least 1 and the padding may be anything. `lengths` is [N, 1]."""

    items: Value
    lengths: Value | None = None
    flat: Flat | None = None

    @classmethod
    def given(cls, column: "Rows | Value") -> "Rows":
        """An input of an expansion, which may be ragged or dense."""
        return column if isinstance(column, Rows) else cls(column)

    @classmethod
    def of(cls, b: Builder, ragged: Value) -> "Rows":
        """A ragged value as ordinary tensors, for a step that has no operation of its own."""
        items, lengths = b.apply(Pad(), [ragged], Value(ragged.dtype), Value(INT64, 1))
        return cls(items, lengths)

    @classmethod
    def kept(cls, b: Builder, items: Value, keep: Value) -> "Rows":
        """The items where `keep` is true, moved to the left in their order."""
        width, ones = b.size(items, 1), b.cast(keep, INT64)
        rank = b("Sub", cls(items).places(b), b("Mul", ones, width))
        order = b("TopK", rank, width, axis=1, largest=0)
        return cls(b("GatherElements", items, order, axis=1), b("ReduceSum", ones, axes=[1]))

    def ragged(self, b: Builder) -> Value:
        assert self.lengths is not None
        return b.apply(Unpad(), [self.items, self.lengths], Value(self.items.dtype))[0]

    def places(self, b: Builder) -> Value:
        """The numbers from 0 to T - 1."""
        return b("Range", 0, b("Gather", b("Shape", self.items), 1), 1)

    def mask(self, b: Builder) -> Value:
        """True at each item, and false at the padding."""
        if self.lengths is None:
            return b("Expand", True, b("Shape", self.items))
        return b.apply(Mask(), [self.items, self.lengths], Value(BOOL))[0]

    def padded(self, b: Builder, padding: object = None) -> Value:
        """The items, with `padding` after each row's: by default zero, or the empty text."""
        if self.lengths is None:
            return self.items
        return b.where(self.mask(b), self.items, zero(self.items.dtype) if padding is None else padding)


@dataclass(frozen=True)
class Pad:
    def expand(self, b: Builder, inputs: Sequence[Rows]) -> Sequence[Value | None]:
        return inputs[0].items, inputs[0].lengths


@dataclass(frozen=True)
class Unpad:
    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Rows]:
        return [Rows(inputs[0], inputs[1])]


@dataclass(frozen=True)
class Mask:
    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        return [b("Less", Rows(inputs[0]).places(b), inputs[1])]


@dataclass(frozen=True)
class Keep:
    """The ragged rows of those items of the first input where the second is true."""

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Rows]:
        return [Rows.kept(b, *inputs)]


@dataclass(frozen=True)
class FromInput:
    """A graph input of unknown width, as ragged rows. It gets a column of padding, as the width may be 0."""

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Rows]:
        [items] = inputs
        wider = b("Concat", items, b.filled(items, 1, zero(items.dtype), items.dtype), axis=1)
        return [Rows(wider, b("Mul", b.filled(items, 1, 1, INT64), b.size(items, 1)))]


@dataclass(frozen=True)
class ToOutput:
    """Ragged rows, padded to the length of the longest one."""

    def expand(self, b: Builder, inputs: Sequence[Rows]) -> Sequence[Value]:
        [rows] = inputs
        return [b("Slice", rows.padded(b), [0], b("Reshape", b("ReduceMax", rows.lengths), [1]), [1])]


def take_empty_batches(b: Builder) -> None:
    """Run a batch of no rows as one blank row, whose results are cut off.

    Some of ONNX Runtime's text kernels fail on no rows.
    """
    counts = []
    for value in b.graph.inputs:
        assert isinstance(value, Value)
        uses, shape = list(value.uses()), b("Shape", value)
        counts.append(b("Gather", shape, [0]))
        spare = b("Concat", b.cast(b("Equal", counts[-1], 0), INT64), b.cut(shape, 1, END, 0), axis=0)
        rows = b("Concat", value, b("Expand", b.constant(zero(value.dtype), value.dtype), spare), axis=0)
        for node, place in uses:
            node.replace_input_with(place, rows)
    for output in b.graph.outputs:
        last = output.producer()
        assert last is not None
        last.replace_input_with(0, b("Slice", last.inputs[0], [0], counts[0], [0]))
