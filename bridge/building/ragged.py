"""Holds a column in a graph. Rows of different lengths are padded on the right, and carry their lengths."""

from dataclasses import dataclass

from bridge import ir
from bridge.building.builder import END, INT64, Builder


@dataclass(frozen=True)
class Rows:
    items: ir.Value
    """[N, width]. If the lengths vary, the width is at least 1, and the padding may be anything."""
    dtype: ir.DataType
    lengths: ir.Value | None = None
    """[N, 1], if they vary."""


def zero(dtype: ir.DataType) -> object:
    return "" if dtype.is_string() else 0


def _places(b: Builder, items: ir.Value) -> ir.Value:
    return b("Range", 0, b("Gather", b("Shape", items), 1), 1)


def mask(b: Builder, rows: Rows) -> ir.Value:
    """True at each item, and false at the padding."""
    if rows.lengths is None:
        return b("Expand", True, b("Shape", rows.items))
    return b("Less", _places(b, rows.items), rows.lengths)


def padded(b: Builder, rows: Rows, padding: object = None) -> ir.Value:
    """The items, with `padding` after each row's: by default zero, or the empty text."""
    if rows.lengths is None:
        return rows.items
    return b.where(mask(b, rows), rows.items, zero(rows.dtype) if padding is None else padding, rows.dtype)


def kept(b: Builder, items: ir.Value, keep: ir.Value, dtype: ir.DataType) -> Rows:
    """Keep the items where `keep` is true, and move them to the left without reordering them."""
    width, ones = b.size(items, 1), b.cast(keep, INT64)
    rank = b("Sub", _places(b, items), b("Mul", ones, width))
    order = b("TopK", rank, width, axis=1, largest=0)
    return Rows(b("GatherElements", items, order, axis=1), dtype, b("ReduceSum", ones, axes=[1]))


def from_input(b: Builder, items: ir.Value, dtype: ir.DataType) -> Rows:
    """Wrap a graph input of unknown width. One column of padding is added, since the width may be 0."""
    wider = b("Concat", items, b.filled(items, 1, zero(dtype), dtype), axis=1)
    return Rows(wider, dtype, b("Mul", b.filled(items, 1, 1, INT64), b.size(items, 1)))


def take_empty_batches(b: Builder) -> None:
    """Run a batch of no rows as one blank row, whose results are cut off.

    Some of ONNX Runtime's kernels fail on no rows, and FeatureVectorizer even ends the process.
    """
    counts = []
    for value in b.graph.inputs:
        assert value.dtype is not None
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


def to_output(b: Builder, rows: Rows) -> ir.Value:
    """Pad the rows to the length of the longest one."""
    assert rows.lengths is not None
    return b("Slice", padded(b, rows), [0], b("Reshape", b("ReduceMax", rows.lengths), [1]), [1])
