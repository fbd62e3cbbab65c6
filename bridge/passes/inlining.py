"""Replacing calls of the model's functions by their bodies."""

from collections import deque
from collections.abc import Iterable
from functools import cache

import onnx.defs

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.ir.scopes import held
from bridge.passes.names import FreshNames, unshadow, value_names
from bridge.passes.scopes import (
    FunctionId,
    callees_first,
    defined_in,
    domain_of,
    entry_graphs,
    function_graphs,
    graphs_in,
    model_pass,
    nodes_in,
    nodes_of,
)

MAX_INLINED_NODES = 10_000_000


@model_pass
def inline_functions(model: ir.Model) -> bool:
    """Replace every call by the function's body, and remove all functions.

    Recursion, a call that does not fit its function, and an operator that differs between a function's opset
    and the model's are an InvalidValueError, raised before any edit.
    """
    if not model.functions:
        return False
    functions, tops = callees_first(model), entry_graphs(model)
    sizes: dict[FunctionId, int] = {}
    for function in functions:
        graphs = function_graphs(function)
        sizes[function.identifier()] = sum(map(len, graphs_in(graphs))) + _check_calls(model, graphs, sizes)
    if _check_calls(model, tops, sizes) > MAX_INLINED_NODES:
        raise InvalidValueError(f"inlining would add over {MAX_INLINED_NODES:,} nodes")
    model.opset_imports.update(_missing_opsets(model, functions))

    unshadow(model)
    graphs = graphs_in(tops)
    values = value_names(graphs)
    nodes = FreshNames({node.name for graph in graphs for node in nodes_of(graph)})
    waiting = deque(node for top in tops for node in nodes_of(top))
    try:
        while waiting:
            node = waiting.popleft()
            if (called := model.functions.get(node.op_identifier())) is not None:
                waiting += _inline(node, called, values, nodes)
            elif node.attributes:
                for inner in held(node):
                    graphs.append(inner)
                    waiting += nodes_of(inner)
    finally:
        # The bodies took over the calls' outputs unchecked, which the ranks know nothing of.
        for graph in graphs:
            graph._ranks = None
    model.functions.clear()
    return True


def _check_calls(model: ir.Model, graphs: list[ir.Graph], sizes: dict[FunctionId, int]) -> int:
    """Refuse a call that does not fit its function. Returns the number of nodes that the calls stand for."""
    total = 0
    for node in nodes_in(graphs):
        if (function := model.functions.get(node.op_identifier())) is not None:
            if len(node.inputs) > len(function.inputs) or len(node.outputs) > len(function.outputs):
                raise InvalidValueError(
                    f"function {function.name!r} has {len(function.inputs)} inputs and "
                    f"{len(function.outputs)} outputs, but is called as {node!r}"
                )
            total += sizes[node.op_identifier()]
    return total


@cache
def _defined_since(op_type: str, version: int, domain: str) -> int | None:
    try:
        return int(onnx.defs.get_schema(op_type, version, domain).since_version)
    except onnx.defs.SchemaError:
        return None


def _missing_opsets(model: ir.Model, functions: Iterable[ir.Function]) -> dict[str, int]:
    """The imports that the bodies need and the model lacks."""
    present = {domain_of(domain): version for domain, version in model.opset_imports.items()}
    missing: dict[str, int] = {}
    for function in functions:
        own = {domain_of(domain): version for domain, version in function.opset_imports.items()}
        for node in nodes_in(function_graphs(function)):
            domain = domain_of(node.domain)
            if node.op_identifier() in model.functions or domain not in own:
                continue
            version = present[domain] if domain in present else missing.setdefault(domain, own[domain])
            if version != own[domain]:
                since = _defined_since(node.op_type, version, domain)
                if since is None or since != _defined_since(node.op_type, own[domain], domain):
                    raise InvalidValueError(
                        f"cannot inline {function.name!r}: its {node.op_type} is of opset {own[domain]} of "
                        f"{domain or 'ai.onnx'!r}, and may mean something else in the model's opset {version}"
                    )
    return missing


def _inline(
    call: ir.Node, function: ir.Function, value_names: FreshNames, node_names: FreshNames
) -> list[ir.Node]:
    values: dict[ir.Value, ir.Value | None] = dict.fromkeys(function.inputs)
    values.update(zip(function.inputs, call.inputs, strict=False))
    body = ir.clone_nodes(function, values, {**function.attributes, **call.attributes})
    made = [value for node in body for value in node.outputs]
    for value in made:
        # A dimension's name holds within one call; in the model it would tie all calls to one size.
        if value.shape is None or not value.shape.is_static():
            value.type = None

    unclaimed = set(made)
    results: dict[ir.Value, ir.Value] = {}
    for output, formal in zip(call.outputs, function.outputs, strict=False):
        if output.name == "":
            continue
        result = values.get(formal)
        if result is None or result not in unclaimed:
            # The function returns an input, or one value twice; each output needs a value of its own.
            body.append(ir.Node("", "Identity", [result]))
            result = body[-1].outputs[0]
        unclaimed.discard(result)
        result.name = None
        results[result] = output

    nested = graphs_in(inner for node in body if node.attributes for inner in node.subgraphs())
    for value in (*made, *(value for inner in nested for value in defined_in(inner))):
        if value.name:
            value.name = value_names.like(f"{function.name}_{value.name}")
    for node in (*body, *(node for inner in nested for node in inner)):
        if node.name:
            node.name = node_names.like(f"{call.name or function.name}_{node.name}")
    graph = call.graph
    assert graph is not None
    graph.insert_before(call, body)
    _hand_over(results, body, nested)
    call._outputs = tuple(output for output in call.outputs if output.producer() is call)
    graph.remove(call)
    return body


def _hand_over(results: dict[ir.Value, ir.Value], body: list[ir.Node], nested: list[ir.Graph]) -> None:
    """Let the body make the call's own outputs in place of its results, so that no use has to move."""
    for user in dict.fromkeys(user for result in results for user in result.consumers()):
        user._set_inputs(tuple([value and results.get(value, value) for value in user.inputs]))
    for result, output in results.items():
        output._producer, output.type = result._producer, output.type or result.type
    for node in body:
        node._outputs = tuple([results.get(value, value) for value in node._outputs])
    for inner in nested:
        inner.outputs._store(slice(None), [results.get(value, value) for value in inner.outputs])
