"""Writes If, Loop and Scan from functions that build their bodies. A body may read the values around it."""

from collections.abc import Callable, Sequence

from bridge import ir
from bridge.building.builder import INT64, Builder

Body = Callable[..., Sequence[ir.Value]]
"""Takes a builder and the body's inputs, and returns its outputs."""
_BOOL = ir.DataType.BOOL


def choice(
    b: Builder,
    condition: ir.Value,
    if_true: Callable[[Builder], ir.Value],
    if_false: Callable[[Builder], ir.Value],
    dtype: ir.DataType = INT64,
) -> ir.Value:
    """Run only one of two computations of a tensor."""
    then = _graph(b, lambda body: [if_true(body)], [], [dtype])
    otherwise = _graph(b, lambda body: [if_false(body)], [], [dtype])
    return outputs(b, "If", [condition], 1, then_branch=then, else_branch=otherwise)[0]


def repeated(
    b: Builder,
    turn: Body,
    start: Sequence[ir.Value],
    more: Callable[..., ir.Value],
    dtypes: Sequence[ir.DataType] = (),
) -> Sequence[ir.Value]:
    """Replace the values by `turn(builder, *values)` while `more(builder, *values)`; int64 by default."""

    def build(body: Builder, _count: ir.Value, _going: ir.Value, *values: ir.Value) -> list[ir.Value]:
        after = turn(body, *values)
        return [body("Reshape", more(body, *after), body.constant([], INT64)), *after]

    dtypes = dtypes or [INT64] * len(start)
    graph = _graph(b, build, [INT64, _BOOL, *dtypes], [_BOOL, *dtypes])
    for scalar, dtype in ((graph.inputs[0], INT64), (graph.inputs[1], _BOOL), (graph.outputs[0], _BOOL)):
        scalar.type = ir.TensorType(dtype, [])
    going = b("Reshape", more(b, *start), b.constant([], INT64))
    return outputs(b, "Loop", [None, going, *start], len(start), body=graph)


def scanned(b: Builder, turn: Body, state: ir.Value, rows: ir.Value, results: int = 0) -> Sequence[ir.Value]:
    """Pass an int64 vector through `turn(builder, state, row)`, whose further `results` are stacked."""
    graph = _graph(b, turn, [INT64] * 2, [INT64] * (1 + results))
    for value in (*graph.inputs, *graph.outputs):
        value.type = ir.TensorType(INT64, [None])
    return outputs(b, "Scan", [state, rows], 1 + results, body=graph, num_scan_inputs=1)


def outputs(
    b: Builder, op_type: str, inputs: Sequence[ir.Value | None], count: int, **attributes: object
) -> Sequence[ir.Value]:
    """Add a node that has `count` outputs."""
    b.graph.append(node := ir.node(op_type, inputs, attributes, num_outputs=count))
    return node.outputs


def columns(b: Builder, matrix: ir.Value, count: int) -> Sequence[ir.Value]:
    """Each column, as [N, 1]. ONNX Runtime 1.20 cannot load a graph that does this twice with Slice."""
    return outputs(b, "Split", [matrix], count, axis=1)


def _graph(b: Builder, build: Body, takes: Sequence[ir.DataType], gives: Sequence[ir.DataType]) -> ir.Graph:
    body = Builder()
    body.graph.inputs.extend(ir.val(None, dtype) for dtype in takes)
    for value, dtype in zip(build(body, *body.graph.inputs), gives, strict=True):
        own = value.producer() and value.graph is body.graph and not value.is_graph_output()
        output = value if own else body("Identity", value)
        output.type = ir.TensorType(dtype)
        body.graph.outputs.append(output)
    # A body's constants have been named apart from the graphs around it, whose names they must not take.
    body.graph.name = b.graph.unique_name("body")
    constants = [v for graph in (body.graph, *body.graph.subgraphs()) for v in graph.initializers.values()]
    for value in constants:
        value.name = body.graph.unique_name(f"{body.graph.name}.{value.name}")
    return body.graph
