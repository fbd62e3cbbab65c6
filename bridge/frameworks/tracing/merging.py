"""`merge` with a fitted table, which is a lookup of each of its columns."""

from functools import reduce
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing.objects import FRAMES, Traced, function, member
from bridge.frameworks.tracing.trace import FEWER_ROWS, OTHER_ROWS


@member("merge", FRAMES)
def merge(self: Any, right: Any, how: str = "inner", on: Any = None, **options: Any) -> Traced:
    trace = self.trace
    if not isinstance(right, pd.DataFrame | pd.Series) or options.get("sort") or options.get("left_index"):
        trace.refuse(OTHER_ROWS)
    if how != "left" or options.get("indicator"):
        trace.refuse(f'{FEWER_ROWS}. A merge keeps all rows with `how="left"`')
    table, shown = pd.DataFrame(right), self.example().merge(right, how, on, **options)
    on = [name for name in self.cells if name in table] if on is None else on
    own, its = ([*np.atleast_1d(options.get(side, on))] for side in ("left_on", "right_on"))
    keys = table.index.to_frame() if options.get("right_index") else table.reset_index()[its]
    if keys.duplicated().any():
        trace.refuse("The table has a key twice, so that a row would become two. Drop its duplicates")
    codes = []
    for name, (_, column) in zip(own, keys.items(), strict=True):
        places, distinct = pd.factorize(column, use_na_sentinel=False)
        codes.append(
            (self[name].map(dict(zip(distinct, range(len(distinct)), strict=True))), places, len(distinct))
        )
    code, places, _ = reduce(lambda a, b: (a[0] * b[2] + b[0], a[1] * b[2] + b[1], 0), codes)
    shared = [] if options.get("right_index") else [a for a, b in zip(own, its, strict=True) if a == b]
    found = [
        code.map(dict(zip(places.tolist(), table[name], strict=True))).cells
        for name in table
        if name not in shared
    ]
    return Traced(trace, pd.DataFrame(np.column_stack([self.cells, *found]), columns=shown.columns))


function(pd.merge)(
    lambda trace, left, *args, **kwargs: (
        merge(left, *args, **kwargs) if isinstance(left, Traced) else trace.refuse(OTHER_ROWS)
    )
)
