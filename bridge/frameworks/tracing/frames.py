"""The shape of pandas' objects: making, selecting, assigning, renaming and joining them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing.arrays import FEWER_ROWS
from bridge.frameworks.tracing.elementwise import choose, each
from bridge.frameworks.tracing.objects import (
    FRAMES,
    PANDAS,
    SERIES,
    Traced,
    cells_of,
    found_in,
    function,
    member,
    wrap,
)
from bridge.frameworks.tracing.trace import OTHER_ROWS, ROWS, Trace


def rearranged(name: str, self: Traced, *args: Any, inplace: bool = False, **kwargs: Any) -> Any:
    """A method that only moves cells or changes labels."""
    cells = getattr(self.cells, name)(*args, **kwargs)
    return result(self, wrap(self.trace, cells), inplace)


def result(self: Traced, made: Any, inplace: bool) -> Any:
    if not inplace:
        return made
    vars(self).update(vars(made))
    return None


for _name in "add_prefix add_suffix drop filter get rename set_axis squeeze to_frame".split():  # noqa: SIM905
    member(_name, PANDAS)(partial(rearranged, _name))
member("pop", FRAMES)(partial(rearranged, "pop"))
member("columns", FRAMES, is_property=True)(lambda self: self.cells.columns)
member("name", SERIES, is_property=True)(lambda self: self.cells.name)
member("index", PANDAS, is_property=True)(lambda self: self.trace.index)
member("empty", PANDAS, is_property=True)(lambda self: self.cells.empty)
member("dtypes", PANDAS, is_property=True)(lambda self: self.example().dtypes)
member("dtype", (pd.Series, np.ndarray), is_property=True)(lambda self: self.example().dtype)
member("select_dtypes", FRAMES)(lambda self, *a, **k: self[self.example().select_dtypes(*a, **k).columns])
member("pipe", PANDAS)(lambda self, func, *args, **kwargs: func(self, *args, **kwargs))
member("infer_objects", PANDAS)(lambda self, **_: self)
member("items", FRAMES)(lambda self: ((name, self[name]) for name in self.cells))
member("tolist to_list", SERIES)(list)


@member("reset_index", PANDAS)
def reset_index(self: Traced, drop: bool = False, inplace: bool = False) -> Any:
    return result(self, self.copy(), inplace) if drop else self.trace.refuse(OTHER_ROWS)


@member("reindex", FRAMES)
def reindex(self: Traced, columns: Any, fill_value: Any = np.nan, axis: Any = 1) -> Any:
    return wrap(self.trace, self.cells.reindex(columns=columns, fill_value=self.trace.constant(fill_value)))


@function(pd.DataFrame)
def frame(
    trace: Trace,
    data: Any = None,
    index: Any = None,
    columns: Any = None,
    dtype: Any = None,
    copy: Any = None,
) -> Any:
    if isinstance(data, list) and data and isinstance(data[0], dict):
        cells = [{name: cells_of(trace, item) for name, item in record.items()} for record in data]
    elif data is None or isinstance(data, dict):
        cells = {name: cells_of(trace, item) for name, item in (data or {}).items()}
    else:
        cells = cells_of(trace, data)
    made = Traced(trace, pd.DataFrame(cells, range(ROWS), columns))
    return made if dtype is None else made.astype(dtype)


@function(pd.Series)
def series(trace: Trace, data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    if isinstance(data, dict):
        data, index = [*data.values()], [*data]
    labels = range(ROWS) if index is trace.index else index
    cells = pd.Series(
        cells_of(trace, data), labels, name=getattr(data, "name", None) if name is None else name
    )
    return wrap(trace, cells) if dtype is None else wrap(trace, cells).astype(dtype)


@function(pd.concat)
def concat(trace: Trace, objs: Any, **options: Any) -> Any:
    return wrap(trace, pd.concat([cells_of(trace, part) for part in objs], **options))


@member("join", FRAMES)
def join(self: Traced, other: Any, **options: Any) -> Any:
    if options.get("on") is not None or next(found_in(other), None) is None:
        self.trace.refuse(what="join")
    parts = [part.cells for part in other] if isinstance(other, list) else other.cells
    return wrap(self.trace, self.cells.join(parts, **options))


@member("assign", FRAMES)
def assign(self: Traced, **columns: Any) -> Traced:
    made: Traced = self.copy()
    for name, value in columns.items():
        made[name] = value(made) if callable(value) else value
    return made


@member("insert", FRAMES)
def insert(self: Traced, loc: int, column: Any, value: Any) -> None:
    self.cells.insert(loc, column, cells_of(self.trace, value))


@member("__getitem__", PANDAS)
def get(self: Traced, key: Any) -> Any:
    if next(found_in(key), None) is not None:
        self.trace.refuse(FEWER_ROWS)
    return wrap(self.trace, self.cells[key])


@member("__setitem__", PANDAS)
def put(self: Traced, key: Any, value: Any) -> None:
    if isinstance(key, Traced) and key.kind is pd.DataFrame:
        vars(self).update(cells=each(self.trace, choose, key, value, self).cells)
    elif isinstance(key, Traced):
        Indexer(self, "loc")[key] = value
    else:
        self.cells[key] = cells_of(self.trace, value)


class Indexer:
    """`loc` or `iloc`."""

    def __init__(self, whole: Traced, name: str) -> None:
        self._whole, self._name = whole, name

    def __getitem__(self, key: Any) -> Any:
        if next(found_in(key), None) is not None:
            self._whole.trace.refuse(FEWER_ROWS)
        return wrap(self._whole.trace, getattr(self._whole.cells, self._name)[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        whole, (rows, *columns) = self._whole, key if isinstance(key, tuple) else (key,)
        if isinstance(rows, Traced):
            key = (slice(None), *columns) if columns else slice(None)
            is_new = columns and self._name == "loc" and np.isscalar(columns[0]) and columns[0] not in whole
            old = np.nan if is_new else self[key]
            is_wide = isinstance(old, Traced) and old.cells.ndim > 1
            mask = Traced(whole.trace, np.asarray(rows.cells)[:, None]) if is_wide else rows
            value = each(whole.trace, choose, mask, value, old)
        getattr(whole.cells, self._name)[key] = np.asarray(cells_of(whole.trace, value))
        vars(whole).update(cells=whole.cells.astype(np.int64))


for _name in ("loc", "iloc"):
    member(_name, PANDAS, is_property=True)(partial(Indexer, name=_name))
