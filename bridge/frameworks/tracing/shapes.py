"""The number of rows, which traced code may use for shapes and for nothing else."""

from typing import Any, NoReturn

import numpy as np

from bridge.frameworks.tracing.objects import ALL, Traced, function, member
from bridge.frameworks.tracing.trace import ROWS, STEP, Trace

_COUNTS = "Its answer depends on the number of rows, so one row alone would get another. Use a fixed number"


class RowCount(int):
    trace: Trace

    def __new__(cls, trace: Trace) -> "RowCount":
        count = super().__new__(cls, ROWS)
        count.trace = trace
        return count

    def refuse(self, *_: Any) -> NoReturn:
        self.trace.refuse(_COUNTS)

    def __mul__(self, other: Any) -> Any:
        return other * ROWS if isinstance(other, list | tuple) else self.refuse()

    __rmul__, __hash__ = __mul__, int.__hash__
    __add__ = __radd__ = __sub__ = __rsub__ = __truediv__ = __rtruediv__ = __float__ = refuse
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __pow__ = __rpow__ = refuse


def _comparison(name: str) -> Any:
    """A comparison may be made if it has one answer for every number of rows from 1 on."""

    def compare(self: RowCount, other: Any) -> Any:
        if isinstance(other, RowCount):
            return getattr(int, name)(ROWS, ROWS)
        answers = {getattr(float, name)(count, other) for count in (1.0, max(1.0, float(other)), 1e18)}
        return answers.pop() if len(answers) == 1 else self.refuse()

    return compare


for _name in ("__eq__", "__ne__", "__lt__", "__le__", "__gt__", "__ge__"):
    setattr(RowCount, _name, _comparison(_name))


@member("shape", ALL, is_property=True)
def shape(self: Traced) -> tuple[int, ...]:
    first, *others = self.cells.shape
    if any(self.trace.terms[cell // STEP].within for cell in np.ravel(self.cells)):
        self.trace.refuse(_COUNTS)
    return (RowCount(self.trace) if first == ROWS else first), *others


@member("ndim", ALL, is_property=True)
def ndim(self: Traced) -> int:
    return int(self.cells.ndim)


function(np.shape)(lambda _, thing: shape(thing))
function(np.ndim)(lambda _, thing: ndim(thing))
