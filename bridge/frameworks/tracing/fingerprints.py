"""Tells that two terms are computed alike, although the code has made each of them anew."""

import hashlib
import pickle
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import OperationNode
from bridge.frameworks.tracing.objects import Traced
from bridge.frameworks.tracing.trace import Term, Trace


@dataclass
class Fingerprints:
    """Equal fingerprints mean equal values, in the rows in which the flags `known` are as it says."""

    trace: Trace
    known: Mapping[bytes, bool] = field(default_factory=dict)
    _found: dict[ir.Value, bytes] = field(default_factory=dict)

    def of_all(self, whole: Traced) -> list[Any]:
        return [*getattr(whole.cells, "columns", ()), *map(self.of_term, whole.terms())]

    def of_term(self, term: Term) -> bytes:
        return self._of(self.trace.value([term]))

    def _of(self, value: ir.Value | None) -> bytes:
        if value is not None and value not in self._found:
            self._found[value] = self._computed(value)
        return b"" if value is None else self._found[value]

    def _computed(self, value: ir.Value) -> bytes:
        if (node := value.producer()) is None:
            return _digest(value.name if value.const_value is None else _plain(value.const_value))
        inputs = [*map(self._of, node.inputs)]
        if node.op_type == "Where" and inputs[0] in self.known:
            return inputs[1 if self.known[inputs[0]] else 2]
        attributes = sorted((name, _plain(own.value)) for name, own in node.attributes.items())
        own = node.operation if isinstance(node, OperationNode) else attributes
        return _digest((node.op_type, own, inputs, node.outputs.index(value)))


def _plain(thing: Any) -> Any:
    return (thing.dtype, np.asarray(thing.numpy()).tolist()) if isinstance(thing, ir.Tensor) else thing


def _digest(thing: Any) -> bytes:
    return hashlib.sha256(pickle.dumps(thing)).digest()
