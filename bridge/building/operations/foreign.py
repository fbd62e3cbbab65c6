"""Graphs that others wrote: a stock converter's for a rare step, and a network that a model holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.values import Value


@dataclass(frozen=True)
class Spliced:
    """A graph in the forms of any opset from 12 on. Its values `outputs` are cast to `dtypes`."""

    graph: ir.Graph
    outputs: Sequence[ir.Value]
    dtypes: Sequence[ir.DataType]

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        piece = self.graph
        values: dict[ir.Value, ir.Value | None] = {
            value: b.graph.add_initializer(value.const_value) for value in piece.initializers.values()
        }
        values |= zip([value for value in piece.inputs if value not in values], inputs, strict=True)
        for node in ir.clone_nodes(piece, values):
            node.name = None
            for value in node.outputs:  # The stock converters' declared shapes are often false.
                value.name, value.type = None if value.name else value.name, None
            b.append(node)
        outputs = [Value(dtype) for dtype in self.dtypes]
        for made, output in zip(self.outputs, outputs, strict=True):
            cast = {} if output.dtype.is_string() else {"to": int(output.dtype)}
            b.append(ir.node("Cast" if cast else "Identity", [values[made]], cast, outputs=[output]))
        return outputs


@dataclass(frozen=True)
class Network:
    """Nodes whose form depends on the model's opset, which must be at least `opset`.

    `write(model, inputs)` adds them once that opset is known, after all other operations are expanded.
    """

    opset: int
    write: Callable[[ir.Model, Sequence[Value]], Sequence[Value]]

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        raise AssertionError("a network needs the model")
