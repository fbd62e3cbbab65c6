"""Lowers a graph that others wrote, of which nothing can be taken for granted."""

import inspect
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx

from bridge import ir, passes
from bridge.building import opsets
from bridge.errors import UnsupportedError
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.row_axes import Role, mixes, role_of
from bridge.managed.values import Items, Keyed, array_of, dtype_of, known, lacks

_MOST_ROUNDS = 5000


@dataclass(frozen=True)
class _Found:
    value: Any
    role: Role = None


def outputs_of(p: Program, model: ir.Model, inputs: Mapping[ir.Value, Any]) -> list[Any]:
    """A graph that takes only one row at a time cannot mix rows, so its values get no roles."""
    passes.inline_functions(model)
    model.graph.sort()
    for domain, last in (("", opsets.highest()), ("ai.onnx.ml", onnx.defs.onnx_ml_opset_version())):
        if model.opset_imports.get(domain, 1) > last:
            lacks(
                f"opset {model.opset_imports[domain]} of {domain or 'ai.onnx'}, and {last} is the last known"
            )
    batches = {value: value.shape[0] for value in inputs if value.shape}
    for value, size in batches.items():
        if isinstance(size, int) and size > 1:
            lacks(
                f"an input {value.name!r} whose first axis has the fixed size {size}, and so counts no rows"
            )
        if isinstance(inputs[value], Items):
            lacks(f"an input {value.name!r} of no fixed width")
    if not inputs:
        lacks("rows, and has no input")
    role = None if {*batches.values()} == {1} else 0
    made = _Walk(p, model.opset_imports).graph(model.graph, {v: _Found(x, role) for v, x in inputs.items()})
    for declared, found in zip(model.graph.outputs, made, strict=True):
        if isinstance(found.role, np.ndarray) or found.role != role:
            lacks(f"an output {declared.name!r} whose first axis does not count rows")
        if isinstance(found.value, Items):
            lacks(f"an output {declared.name!r} of no fixed shape")
        if not isinstance(found.value, Keyed) and declared.dtype not in (None, dtype_of(found.value)):
            lacks(f"an output {declared.name!r} of {declared.dtype}, which is computed as another type")
    return [found.value for found in made]


@lowers("Scan")
def _scan(p: Program, *inputs: Any, **how: Any) -> list[Any]:
    """One that a stock converter has added to an export of ours."""
    return [found.value for found in _Walk(p, None).scan([*map(_Found, inputs)], {}, **how)]


@dataclass(frozen=True)
class _Walk:
    """Nodes are checked against the opsets in `versions`, if there are any."""

    p: Program
    versions: Mapping[str, int] | None

    def graph(self, graph: ir.Graph, outer: Mapping[Any, _Found]) -> list[_Found]:
        found: dict[Any, _Found] = {None: _Found(None), **outer}

        def at(value: Any) -> _Found:
            if value not in found:
                if value.const_value is None:
                    lacks(f"a value {value.name!r} that no node gives")
                found[value] = _Found(array_of(value.const_value))
            return found[value]

        for node in graph:
            domain = "" if node.domain == "ai.onnx" else node.domain
            name = f"{domain}.{node.op_type}".lstrip(".")
            try:
                self._check(node, name, domain)
                made = self._node(node, name, [*map(at, node.inputs)], found)
                found.update(zip(node.outputs, made, strict=False))
            except UnsupportedError as error:
                if node.op_type in str(error):
                    raise
                lacks(f"{error}, in the operator {name}")
            except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
                lacks(f"the operator {name} with inputs or attributes that do not fit it ({error})")
        return [*map(at, graph.outputs)]

    def _check(self, node: ir.Node, name: str, domain: str) -> None:
        if name not in RULES and name not in ("If", "Loop"):
            lacks(f"the operator {name}")
        if self.versions is None:
            return
        version = self.versions.get(domain, self.versions.get(node.domain, 0))
        if not onnx.defs.has(node.op_type, version, domain):
            lacks(f"the operator {name}, which opset {version} does not have")
        names = {*onnx.defs.get_schema(node.op_type, version, domain).attributes}
        if name in RULES:
            taken = inspect.signature(RULES[name]).parameters
            if all(one.kind is not one.VAR_KEYWORD for one in taken.values()):
                names &= {*taken}
        if unknown := sorted(node.attributes.keys() - names):
            lacks(f"the attribute {unknown[0]!r} of the operator {name}")

    def _node(
        self, node: ir.Node, name: str, given: Sequence[_Found], outer: Mapping[Any, _Found]
    ) -> list[_Found]:
        how: dict[str, Any] = {key: attribute.value for key, attribute in node.attributes.items()}
        if name == "If":
            return self.graph(how["then_branch" if _settled(given[0]) else "else_branch"], outer)
        if name in ("Loop", "Scan"):
            return (self._loop if name == "Loop" else self.scan)(given, outer, **how)
        how = {key: array_of(one) if isinstance(one, ir.Tensor) else one for key, one in how.items()}
        if name == "Split":
            how["num_outputs"] = len(node.outputs)
        return self._applied(name, *given, **how)

    def _applied(self, name: str, *given: _Found, **how: Any) -> list[_Found]:
        inputs = [one.value for one in given]
        if name != "Identity" and any(isinstance(one, Keyed) for one in inputs):
            lacks("a map as an input")
        made = self.p(name, *inputs, **how)
        made = made if isinstance(made, list | tuple) else [made]
        roles = [one.role for one in given]
        role = roles[0] if name == "Identity" else role_of(self.p, name, inputs, roles, how, made[0])
        return [_Found(one, role) for one in made]

    def _stacked(self, rounds: Sequence[Sequence[_Found]]) -> list[_Found]:
        return [
            self._applied("Concat", *(self._applied("Unsqueeze", x, axes=[0])[0] for x in own), axis=0)[0]
            for own in zip(*rounds, strict=True)
        ]

    def scan(
        self,
        given: Sequence[_Found],
        outer: Mapping[Any, _Found],
        body: Any,
        num_scan_inputs: int,
        **how: Any,
    ) -> list[_Found]:
        """It is unrolled."""
        if self.p.opset < 9 or any(map(any, how.values())):
            lacks("another axis or direction than the usual")
        states, scanned, rounds = [*given[:-num_scan_inputs]], given[-num_scan_inputs:], []
        if any(one.role is not None for one in scanned):
            mixes("Scan")
        if not 0 < (count := scanned[0].value.shape[0]) <= _MOST_ROUNDS:
            lacks(f"{count:,} rounds, where 1 to {_MOST_ROUNDS:,} are possible")
        for turn in range(count):
            items = [self._applied("Gather", one, _Found(np.asarray(turn)))[0] for one in scanned]
            made = self.graph(body, {**outer, **dict(zip(body.inputs, states + items, strict=True))})
            states = made[: len(states)]
            rounds.append(made[len(states) :])
        return states + self._stacked(rounds)

    def _loop(self, given: Sequence[_Found], outer: Mapping[Any, _Found], body: Any) -> list[_Found]:
        """It is unrolled."""
        limit, goes_on, *states = given
        goes_on, rounds = _Found(np.asarray(True)) if goes_on.value is None else goes_on, list[Any]()
        while (limit.value is None or len(rounds) < _settled(limit)) and _settled(goes_on):
            if len(rounds) == _MOST_ROUNDS:
                lacks(f"over {_MOST_ROUNDS:,} rounds")
            taken = [_Found(np.asarray(len(rounds), np.int64)), goes_on, *states]
            goes_on, *made = self.graph(body, {**outer, **dict(zip(body.inputs, taken, strict=True))})
            states = made[: len(states)]
            rounds.append(made[len(states) :])
        return states + self._stacked(rounds)


def _settled(found: _Found) -> Any:
    if found.role is not None:
        lacks("a condition that depends on the rows")
    return known(found.value, "a condition").item()
