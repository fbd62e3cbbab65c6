"""An operation on ragged rows that has no kernel is refused by name."""

from dataclasses import dataclass

import pytest

from bridge.building.operations.ragged import Rows
from bridge.building.values import INT64
from bridge.errors import UnsupportedError
from bridge.managed.lowering import applied
from bridge.managed.program import Program


@dataclass(frozen=True)
class Positives:
    def expand(self, b, inputs):
        return [Rows.kept(b, inputs[0], b("Greater", inputs[0], 0))]


@dataclass(frozen=True)
class Lengths:
    def expand(self, b, inputs):
        return [inputs[0].lengths]


@pytest.mark.parametrize(("operation", "shape"), [(Positives(), [1, 3]), (Lengths(), None)])
def test_ragged_rows_without_a_kernel_are_refused(operation, shape):
    p = Program(12)
    with pytest.raises(UnsupportedError, match=f"{type(operation).__name__} on rows whose lengths vary"):
        applied(p, operation, [p.new(INT64, shape)])
