"""Where in a model graphs stand, and which values something other than a node depends on."""

from collections.abc import Callable, Iterable, Iterator
from functools import wraps
from graphlib import CycleError, TopologicalSorter
from typing import Concatenate, ParamSpec, TypeAlias

from bridge import ir
from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.scopes import held
from bridge.serde.protos import collector_paused

Options = ParamSpec("Options")
FunctionId: TypeAlias = tuple[str, str, str]


def model_pass(
    run: Callable[Concatenate[ir.Model, Options], bool],
) -> Callable[Concatenate[ir.Model, Options], bool]:
    """Check the argument, and keep the collector from scanning a large graph over and over."""

    @wraps(run)
    def checked(model: ir.Model, /, *args: Options.args, **kwargs: Options.kwargs) -> bool:
        if not isinstance(model, ir.Model):
            raise InvalidTypeError(
                f"{run.__name__} takes an ir.Model, got {type(model).__name__}: "
                "see bridge.load and serde.from_proto"
            )
        with collector_paused():
            return run(model, *args, **kwargs)

    return checked


def domain_of(name: str) -> str:
    return "" if name == "ai.onnx" else name


def is_standard(model: ir.Model, node: ir.Node, op_type: str) -> bool:
    return (
        node.op_type == op_type and not domain_of(node.domain) and node.op_identifier() not in model.functions
    )


def entry_graphs(model: ir.Model) -> list[ir.Graph]:
    """The graphs that a runtime starts: the main one, then those for training."""
    training = (graph for info in model.training_info for graph in (info.initialization, info.algorithm))
    return [model.graph, *filter(None, training)]


def function_graphs(function: ir.Function) -> list[ir.Graph]:
    """The body, then the graphs that are defaults of attributes."""
    return [
        function.graph,
        *(graph for default in function.attributes.values() for graph in default.graphs()),
    ]


def roots(model: ir.Model) -> list[ir.Graph]:
    """Every graph that no node holds."""
    return entry_graphs(model) + [
        g for function in model.functions.values() for g in function_graphs(function)
    ]


def nodes_of(graph: ir.Graph) -> tuple[ir.Node, ...]:
    """The nodes of this graph alone. Unlike iterating the graph, it does not follow later edits."""
    return graph._nodes.listed()


def graphs_below(graph: ir.Graph) -> list[ir.Graph]:
    """The graphs that this graph's own nodes hold."""
    return [inner for node in nodes_of(graph) if node.attributes for inner in held(node)]


def graphs_in(tops: Iterable[ir.Graph]) -> list[ir.Graph]:
    """These graphs, each followed by all below it."""
    return [graph for top in tops for graph in (top, *graphs_in(graphs_below(top)))]


def nodes_in(tops: Iterable[ir.Graph]) -> Iterator[ir.Node]:
    """Every node, each followed by the nodes of its subgraphs."""
    for top in tops:
        for node in nodes_of(top):
            yield node
            if node.attributes and (below := held(node)):
                yield from nodes_in(below)


def given_to(graph: ir.Graph) -> list[ir.Value]:
    """The inputs and initializers, each once."""
    return [*graph.inputs, *(value for value in graph.initializers.values() if not value._as_input)]


def defined_in(graph: ir.Graph) -> list[ir.Value]:
    """The inputs, initializers and node outputs of this graph alone, each once."""
    values = given_to(graph)
    for node in nodes_of(graph):
        values += node._outputs
    return values


def is_needed(value: ir.Value) -> bool:
    # Not consumers(), which copies: a value may have as many as the graph has nodes.
    return bool(value._users) or value.is_graph_output()


def pinned_values(model: ir.Model, graphs: list[ir.Graph]) -> set[ir.Value]:
    """The values that must stay as they are, under their names.

    Training bindings and quantization annotations name them, or a graph other than their own returns them.
    `graphs` are all of the model's.
    """
    pinned = {value for graph in graphs for value in graph.outputs if value.graph is not graph}
    names: set[str] = set()
    for info in model.training_info:
        names.update(info.initialization_binding, info.update_binding)
    for graph in graphs:
        for annotation in graph.quantization_annotations:
            names.update((annotation.tensor_name, *annotation.parameters.values()))
    if names:
        pinned.update(value for graph in graphs for value in defined_in(graph) if value.name in names)
    return pinned


def called_functions(model: ir.Model) -> dict[FunctionId, set[FunctionId]]:
    """Each function that running the model can reach, with those that it calls itself."""

    names = {name for _, name, _ in model.functions}

    def calls(graphs: list[ir.Graph]) -> set[FunctionId]:
        found = {node.op_identifier() for node in nodes_in(graphs) if node.op_type in names}
        return {key for key in found if key in model.functions}

    reached: dict[FunctionId, set[FunctionId]] = {}
    waiting = list(calls(entry_graphs(model))) if model.functions else []
    while waiting:
        if (key := waiting.pop()) not in reached:
            reached[key] = calls(function_graphs(model.functions[key]))
            waiting += reached[key]
    return {key: reached[key] for key in model.functions if key in reached}


def callees_first(model: ir.Model) -> list[ir.Function]:
    """The reachable functions, each after all that it calls. Recursion, which ONNX forbids, is an error."""
    try:
        return [model.functions[key] for key in TopologicalSorter(called_functions(model)).static_order()]
    except CycleError as error:
        cycle = " -> ".join(repr(name) for _, name, _ in reversed(error.args[1]))
        raise InvalidValueError(f"a function calls itself: {cycle}") from None
