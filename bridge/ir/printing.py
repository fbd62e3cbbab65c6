"""Models, graphs and nodes as text for people. Large constants are not read."""

from __future__ import annotations

import reprlib
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from bridge.text import printable

if TYPE_CHECKING:
    from bridge.ir.attributes import Attr
    from bridge.ir.graphs import Graph
    from bridge.ir.models import Function, Model
    from bridge.ir.nodes import Node
    from bridge.ir.values import Value

_SHORT = reprlib.Repr()
_SHORT.maxtuple, _SHORT.maxstring, _SHORT.maxother = 8, 60, 120


def text(lines: Iterable[str]) -> str:
    return "\n".join(line if line.isprintable() else printable(line) for line in lines)


def _name(value: Value | None) -> str:
    return "_" if value is None or value.name == "" else f"%{value.name or '?'}"


def _typed(values: Iterable[Value]) -> str:
    return ", ".join(_name(v) if v.type is None else f"{_name(v)}: {v.type}" for v in values)


def _attribute(attribute: Attr) -> str:
    if attribute.is_ref():
        return f"{attribute.name}=@{attribute.ref_attr_name}"
    return attribute.name if attribute.value is None else f"{attribute.name}={_SHORT.repr(attribute.value)}"


def _operator(domain: str, name: str, overload: str) -> str:
    return (f"{domain}::" if domain else "") + name + (f":{overload}" if overload else "")


def node_lines(node: Node) -> Iterator[str]:
    plain = [_attribute(each) for each in node.attributes.values() if not each.graphs()]
    call = f"{_operator(*node.op_identifier())}({', '.join([*map(_name, node.inputs), *plain])})"
    yield f"{_typed(node.outputs)} = {call}" + (f"  # {node.name}" if node.name else "")
    for attribute in node.attributes.values():
        for graph in attribute.graphs():
            yield from (f"  {line}" for line in graph_lines(graph, f"{attribute.name} = graph {graph.name}"))


def graph_lines(graph: Graph, title: str | None = None) -> Iterator[str]:
    yield f"{title or f'graph {graph.name}'}({_typed(graph.inputs)}) -> ({_typed(graph.outputs)}) {{"
    for value in graph.initializers.values():
        yield f"  {_name(value)} = {_SHORT.repr(value.const_value)}"
    for node in graph:
        yield from (f"  {line}" for line in node_lines(node))
    yield "}"


def function_lines(function: Function) -> Iterator[str]:
    attributes = ", ".join(map(_attribute, function.attributes.values()))
    title = f"function {_operator(*function.identifier())}" + (f"<{attributes}>" if attributes else "")
    return graph_lines(function.graph, title)


def model_lines(model: Model) -> Iterator[str]:
    yield f"model ir_version={model.ir_version} opset_imports={model.opset_imports}"
    yield from graph_lines(model.graph)
    for function in model.functions.values():
        yield from function_lines(function)
