"""Loops over the rows of a frame."""

from collections import namedtuple
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing.elementwise import as_array
from bridge.frameworks.tracing.objects import FRAMES, SERIES, Row, Traced, member, wrap


def has_numpy_rows(frame: Traced) -> bool:
    """A row holds Python's own values, unless all columns are numbers or all are flags."""
    kinds = {term.dtype.kind for term in frame.terms()}
    return kinds <= {*"iuf"} or kinds == {"b"}


@member("iterrows", FRAMES)
def iterrows(self: Traced) -> Iterator[tuple[Any, Row]]:
    rows, names = np.array(as_array(self.trace, self).cells), self.cells.columns
    self.trace.hands_out(rows, has_numpy_rows(self))
    for label, cells in zip(self.cells.index, rows, strict=True):
        yield label, Row(self.trace, pd.Series(cells, names, copy=True))


@member("itertuples", FRAMES)
def itertuples(self: Traced, index: bool = True, name: str | None = "Pandas") -> Iterator[Any]:
    """A field is read only when the code asks for it, since a text that may be missing forks the trace."""
    trace, labels = self.trace, ["Index"] * index + [*self.cells.columns]
    fields = namedtuple("Fields", labels, rename=True).__match_args__  # type: ignore[attr-defined]
    trace.hands_out(self.cells, are_numpys=False)

    class Fields:
        def __init__(self, items: tuple[Any, ...]) -> None:
            self._items = items

        def __getitem__(self, at: Any) -> Any:
            if isinstance(at, slice):
                return tuple(self[place] for place in range(len(fields))[at])
            item = self._items[at]
            return item if index and at % len(fields) == 0 else wrap(trace, item)

        def __getattr__(self, field: str) -> Any:
            return self[fields.index(field)] if field in fields else trace.refuse(what=field)

        def __len__(self) -> int:
            return len(fields)

    return map(Fields, self.cells.itertuples(index, None))


member("items", SERIES)(lambda self: zip(self.cells.index, self, strict=True))
