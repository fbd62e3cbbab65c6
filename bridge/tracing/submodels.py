"""Cuts some nodes out of a model as a model of their own, fed with the values that the whole computed."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from bridge import ir
from bridge.ir.scopes import needs
from bridge.tracing.results import Values

_FIRST_WITH_PLAIN_INITIALIZERS = 4


@dataclass(frozen=True)
class Submodel:
    """`outputs` maps each output's name to the corresponding value in the whole model."""

    model: ir.Model
    feeds: Values
    outputs: dict[str, ir.Value]


class Cutter:
    """Cuts submodels from a sorted model with unique names. `known` holds the values that can feed them."""

    def __init__(self, model: ir.Model, feeds: Values) -> None:
        self.model = model
        self.known = {value: feeds[value.name] for value in model.graph.inputs if value.name in feeds}
        self.place = {node: place for place, node in enumerate(model.graph)}
        self._varying = set(self.known)
        for node in model.graph:
            if not self._varying.isdisjoint(needs(node)):
                self._varying.update(node.outputs)

    def upstream(
        self, ends: Iterable[ir.Value], among: Collection[ir.Node] | None = None
    ) -> dict[ir.Node, int]:
        """The nodes that `ends` depend on, in order, each with its distance from them, from 1."""
        depths: dict[ir.Node, int] = {}
        pending = [(value, 1) for value in ends]
        for value, depth in pending:
            if (node := value.producer()) and node not in depths and (among is None or node in among):
                depths[node] = depth
                pending += [(source, depth + 1) for source in needs(node)]
        return dict(sorted(depths.items(), key=lambda pair: self.place[pair[0]]))

    def cut(self, nodes: Iterable[ir.Node], ends: Iterable[ir.Value], apart: bool = False) -> Submodel:
        """Make a submodel that computes `ends`. With `apart`, each node gets all its inputs from `known`."""
        graph, feeds = ir.Graph(name=self.model.graph.name or "part"), Values()
        given: dict[ir.Value, ir.Value] = {}
        made: dict[ir.Value, ir.Value] = {}

        def source(value: ir.Value) -> ir.Value:
            if value in made and not apart:
                return made[value]
            if value not in given:
                given[value] = self._given(value, graph, feeds)
            return given[value]

        for node in nodes:
            values: dict[ir.Value, ir.Value | None] = {value: source(value) for value in needs(node)}
            (copy,) = ir.clone_nodes([node], values)
            for original, output in zip(node.outputs, copy.outputs, strict=True):
                made[original], output.type = output, None
                if apart and output.name:
                    output.name = f"{output.name}/alone"
            graph.append(copy)
        wanted = [value for value in dict.fromkeys(ends) if value in made]
        graph.outputs.extend(made[value] for value in wanted)
        model = ir.Model(
            graph,
            ir_version=max(self.model.ir_version, _FIRST_WITH_PLAIN_INITIALIZERS),
            opset_imports=dict(self.model.opset_imports),
            functions=self.model.functions.values(),
        )
        return Submodel(model, feeds, {made[value].name or "": value for value in wanted})

    def _given(self, value: ir.Value, graph: ir.Graph, feeds: Values) -> ir.Value:
        """Constants stay constants, since fusions look at them."""
        data = self.known.get(value, value.const_value)
        assert data is not None
        if value not in self._varying and isinstance(data, ir.Tensor | ir.SparseTensor):
            graph.register_initializer(made := ir.val(value.name, const_value=data))
            return made
        graph.inputs.append(
            made := ir.val(value.name, type=value.type if value.is_graph_input() else data.type)
        )
        feeds[value.name or ""] = data
        return made


def outputs_of(nodes: Iterable[ir.Node]) -> list[ir.Value]:
    """Each node's used outputs, or else its first. Asking for Dropout's unused mask could change the run."""
    return [
        value
        for node in nodes
        for value in [v for v in node.outputs if v.uses() or v.is_graph_output()] or node.outputs[:1]
        if value.name
    ]
