"""Adds nodes to a graph, which is sorted afterwards. They take their opset 12 form, if they have one."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from bridge import ir

INT64, FLOAT, DOUBLE = ir.DataType.INT64, ir.DataType.FLOAT, ir.DataType.DOUBLE
END = 2**63 - 1
LATER = "onnx_bridge.later"
"""The domain of the placeholders that `Builder.later` adds."""
_DOMAINS = {
    "LabelEncoder": "ai.onnx.ml",
    "OneHotEncoder": "ai.onnx.ml",
    "Tokenizer": "com.microsoft",
    "MurmurHash3": "com.microsoft",
}
# ONNX Runtime's Where takes no others.
_CHOOSABLE = {ir.DataType.STRING, FLOAT, DOUBLE, INT64}

_Write = Callable[[ir.Model, list[ir.Value]], list[ir.Value]]


class Builder:
    def __init__(self, opset: int | None = None) -> None:
        self._opset = opset
        self.placeholders: dict[ir.Node, _Write] = {}
        self.graph = ir.Graph()
        self.flat: dict[ir.Value, Any] = {}  # A value's cheaper form: see flat.py and sparse.py.
        self.pending: dict[ir.Value, list[Any]] = {}  # Its columns as functions of others: see monotone.py.
        self.widths: dict[ir.Value, int] = {}  # Of the values that hold columns. It is 0 where rows vary.
        self.row_factors: set[ir.Value] = set()  # Values [N, 1] by which a matrix may be multiplied.

    def allows(self, opset: int) -> bool:
        """Whether a quicker graph may need `opset`: not if the user asked for a lower one."""
        return self._opset is None or self._opset >= opset

    def __call__(self, op_type: str, *inputs: Any, **attributes: Any) -> ir.Value:
        """Add a node and return its last output. Python ints and floats become int64 and float32."""
        node = ir.node(
            op_type,
            [given if isinstance(given, ir.Value) else self.constant(given) for given in inputs],
            attributes,
            domain=_DOMAINS.get(op_type, ""),
            num_outputs=2 if op_type in ("TopK", "StringSplit") else 1,
        )
        self.graph.append(node)
        declare_hashes([node])
        return node.outputs[-1]

    def later(self, inputs: list[ir.Value], types: Sequence[ir.TensorType], write: _Write) -> list[ir.Value]:
        """Add a placeholder for nodes that `write(model, inputs)` adds once the model's opset is known."""
        node = ir.node("Network", inputs, domain=LATER, num_outputs=len(types))
        for value, kind in zip(node.outputs, types, strict=True):
            value.type = kind
        self.graph.append(node)
        self.placeholders[node] = write
        return list(node.outputs)

    def fill(self, placeholder: ir.Node, model: ir.Model) -> None:
        written = self.placeholders[placeholder](model, [*filter(None, placeholder.inputs)])
        for old, new in zip(placeholder.outputs, written, strict=True):
            old.replace_all_uses_with(new)
        self.graph.remove(placeholder)
        self.graph.sort()

    def constant(self, data: Any, dtype: ir.DataType | None = None) -> ir.Value:
        array = np.asarray(data, dtype.numpy() if dtype else object if isinstance(data, str) else None)
        plain = dtype is None and array.dtype == np.float64 and not isinstance(data, np.ndarray | np.generic)
        return self.graph.add_initializer(array.astype(np.float32) if plain else array)

    def splice(self, piece: ir.Graph, inputs: Sequence[ir.Value]) -> list[ir.Value]:
        """Copy another graph into this one, without its names and declared types. Return its outputs."""
        values: dict[ir.Value, ir.Value | None] = {
            value: self.graph.add_initializer(value.const_value) for value in piece.initializers.values()
        }
        values |= zip([value for value in piece.inputs if value not in values], inputs, strict=True)
        nodes = ir.clone_nodes(piece, values)
        for node in nodes:
            node.name = None
            for value in node.outputs:
                value.name, value.type = None, None
        declare_hashes(nodes)
        self.graph.extend(nodes)
        return [made for value in piece.outputs if (made := values[value]) is not None]

    def cast(self, value: ir.Value, dtype: ir.DataType) -> ir.Value:
        return self("Cast", value, to=int(dtype))

    def where(self, mask: ir.Value, chosen: ir.Value, other: object, dtype: ir.DataType) -> ir.Value:
        """`chosen` where `mask` is true, and elsewhere the constant `other`."""
        if dtype in _CHOOSABLE:
            return self("Where", mask, chosen, self.constant(other, dtype))
        return self.cast(self.where(mask, self.cast(chosen, INT64), other, INT64), dtype)

    def without_nan(self, value: ir.Value, other: object, dtype: ir.DataType) -> ir.Value:
        return self.where(self("Not", self("IsNaN", value)), value, other, dtype)

    def cut(self, value: ir.Value, start: int, end: int, axis: int, step: int = 1) -> ir.Value:
        return self("Slice", value, [start], [end], [axis], [step])

    def size(self, value: ir.Value, axis: int) -> ir.Value:
        """The size of one axis, as a tensor of shape [1]."""
        return self("Gather", self("Shape", value), [axis])

    def filled(self, like: ir.Value, rank: int, item: object, dtype: ir.DataType) -> ir.Value:
        """A tensor full of `item`, shaped as the first `rank` axes of `like` and an axis of size 1."""
        shape = self("Concat", self.cut(self("Shape", like), 0, rank, 0), [1], axis=0)
        return self("Expand", self.constant(item, dtype), shape)

    def place_in(self, value: ir.Value, keys: Iterable[str] | Iterable[int]) -> ir.Value:
        """Look up each string or int64 in `keys`. Positions count from 1, and 0 means not found."""
        return self.look_up(
            value, {key: place for place, key in reversed([*enumerate(keys, 1)])} or {"": 0}, 0
        )

    def look_up(self, value: ir.Value, table: Mapping[Any, int], default: int) -> ir.Value:
        """Map each string or int64 to an int64. An empty table is taken to be one of int64."""
        table = table or {0: default}
        listed = {"keys_strings" if isinstance(next(iter(table)), str) else "keys_int64s": [*table]}
        return self("LabelEncoder", value, **listed, values_int64s=[*table.values()], default_int64=default)

    def count_below(self, value: ir.Value, bounds: Sequence[Sequence[float]], dtype: ir.DataType) -> ir.Value:
        """For each item of rows [N, C], how many of its slot's ascending `bounds` are less than it."""
        steps = max(1, *map(len, bounds)).bit_length()
        table, starts = self.table(bounds, np.inf, dtype, 2**steps)
        found = starts
        for step in (2**power for power in reversed(range(steps))):
            below = self("Less", self("Gather", table, self("Add", found, step - 1)), value)
            found = self("Add", found, self("Mul", self.cast(below, INT64), step))
        return self("Sub", found, starts)

    def table(
        self, rows: Sequence[Sequence[float]], filler: float, dtype: ir.DataType, width: int = 0
    ) -> tuple[ir.Value, ir.Value]:
        """Store rows of different lengths as one flat constant. Return it and the rows' offsets."""
        width = width or max(map(len, rows))
        flat = [item for row in rows for item in (*row, *[filler] * (width - len(row)))]
        return self.constant(flat, dtype), self.constant(np.arange(len(rows)) * width, INT64)


def declare_hashes(nodes: Iterable[ir.Node]) -> None:
    """onnx cannot infer the type of a com.microsoft operator, and its checker crashes on what follows."""
    for node in nodes:
        if node.op_type == "MurmurHash3":
            node.outputs[0].type = ir.TensorType(ir.DataType.UINT32, [None] * 2)
