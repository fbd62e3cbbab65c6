"""Writes If, Loop and Scan from functions that build their bodies. A body may read the values around it."""

from collections.abc import Callable, Sequence

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.values import BOOL, INT64, Value

Body = Callable[..., Sequence[Value]]
"""Takes a builder and the body's inputs, and returns its outputs."""


def choice(
    b: Builder, condition: Value, if_true: Callable[[Builder], Value], if_false: Callable[[Builder], Value]
) -> Value:
    """Run only one of two computations of a tensor."""
    then, made = graph_of(b, lambda body: [if_true(body)], [])
    otherwise, _ = graph_of(b, lambda body: [if_false(body)], [])
    return b.add("If", [condition], made, then_branch=then, else_branch=otherwise)[0]


def repeated(b: Builder, turn: Body, start: Sequence[Value], more: Callable[..., Value]) -> Sequence[Value]:
    """Replace the values by `turn(builder, *values)` while `more(builder, *values)`."""

    def build(body: Builder, _count: Value, _going: Value, *values: Value) -> list[Value]:
        after = turn(body, *values)
        return [body("Reshape", more(body, *after), []), *after]

    graph, made = graph_of(b, build, [INT64, BOOL, *(value.dtype for value in start)])
    for scalar, dtype in ((graph.inputs[0], INT64), (graph.inputs[1], BOOL), (graph.outputs[0], BOOL)):
        scalar.type = ir.TensorType(dtype, [])
    return b.add("Loop", [None, b("Reshape", more(b, *start), []), *start], made[1:], body=graph)


def scanned(b: Builder, turn: Body, state: Value, rows: Value) -> Sequence[Value]:
    """Pass an int64 vector through `turn(builder, state, row)`, whose further results are stacked."""
    graph, made = graph_of(b, turn, [INT64] * 2)
    for value in (*graph.inputs, *graph.outputs):
        value.type = ir.TensorType(INT64, [None])
    return b.add("Scan", [state, rows], made, body=graph, num_scan_inputs=1)


def columns(b: Builder, matrix: Value, count: int) -> Sequence[Value]:
    """Each column, as [N, 1]. ONNX Runtime 1.20 cannot load a graph that does this twice with Slice."""
    return b.add("Split", [matrix], [Value(matrix.dtype, 1) for _ in range(count)], axis=1)


def graph_of(b: Builder, build: Body, takes: Sequence[ir.DataType]) -> tuple[ir.Graph, list[Value]]:
    """A body, and new values of its outputs' types. Only an expansion may make one."""
    body, inputs, made = Builder(b.opset, expands=True), [*map(Value, takes)], []
    for value in inputs:
        value.type = ir.TensorType(value.dtype)
    body.graph.inputs.extend(inputs)
    for value in build(body, *inputs):
        own = value.producer() and value.graph is body.graph and not value.is_graph_output()
        output = value if own else body("Identity", value)
        output.type = output.type or ir.TensorType(value.dtype)
        body.graph.outputs.append(output)
        made.append(Value(value.dtype))
    b.stages |= dict.fromkeys(body.graph.all_nodes(), b.stage)
    # A body's constants have been named apart from the graphs around it, whose names they must not take.
    body.graph.name = b.graph.unique_name("body")
    constants = [v for graph in (body.graph, *body.graph.subgraphs()) for v in graph.initializers.values()]
    for constant in constants:
        constant.name = body.graph.unique_name(f"{body.graph.name}.{constant.name}")
    return body.graph, made
