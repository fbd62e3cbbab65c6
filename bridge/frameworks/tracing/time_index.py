"""The index of a traced table: the caller's own, which shows nothing, or a column of times."""

from typing import Any

import pandas as pd

from bridge.frameworks.tracing.dates import Accessor
from bridge.frameworks.tracing.frames import result
from bridge.frameworks.tracing.masks import index_of
from bridge.frameworks.tracing.objects import FRAMES, PANDAS, Traced, member, refuse_call
from bridge.frameworks.tracing.times import DATES
from bridge.frameworks.tracing.trace import OTHER_ROWS, ROWS


@member("index", PANDAS, is_property=True)
def index(self: Traced) -> Any:
    if (times := self.trace.remembered.get(("index", self.cells.index[0]))) is None:
        return index_of(self)
    return Accessor(Traced(self.trace, pd.Series(times, self.cells.index)), True)


@member("index=", PANDAS)
def put_index(self: Traced, value: Any) -> None:
    """The rows get labels of their own, so that they no longer line up with those of another index."""
    if value is self.trace.index:
        self.cells.index = pd.RangeIndex(ROWS)
        return
    times = value.column if isinstance(value, Accessor) else value
    if not isinstance(times, Traced) or times.cells.ndim != 1:
        refuse_call(self.trace, "index")
    [term] = times.terms()
    if term.dtype.kind != "M" or term.dtype is DATES:
        refuse_call(self.trace, "index")
    cells = pd.Series(times.cells).to_numpy(copy=True)
    self.cells.index = pd.RangeIndex(ROWS) + ROWS + int(cells[0])
    self.trace.remembered["index", self.cells.index[0]] = cells


@member("reset_index", PANDAS)
def reset_index(self: Traced, drop: bool = False, inplace: bool = False) -> Any:
    made = self.copy() if drop else self.trace.refuse(OTHER_ROWS)
    put_index(made, self.trace.index)
    return result(self, made, inplace)


@member("set_index", FRAMES)
def set_index(self: Traced, keys: Any, drop: bool = True, inplace: bool = False) -> Any:
    is_name = isinstance(keys, str)
    made = self.drop(columns=keys) if is_name and drop else self.copy()
    put_index(made, self[keys] if is_name else keys)
    return result(self, made, inplace)
