"""The shape of pandas' objects: making, selecting, assigning, renaming and joining them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing import dummies, masks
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
from bridge.frameworks.tracing.trace import FEWER_ROWS, OTHER_ROWS, ROWS, Trace


def rearranged(name: str, self: Traced, *args: Any, inplace: bool = False, **kwargs: Any) -> Any:
    """A method that only moves cells or changes labels."""
    if name != "drop" and dummies.are_in(self):
        self.trace.refuse(dummies.OPEN)
    cells = getattr(self.cells, name)(*args, **kwargs)
    return result(self, wrap(self.trace, cells), inplace)


def result(self: Traced, made: Any, inplace: bool) -> Any:
    if not inplace:
        return made
    vars(self).update(vars(made))
    return None


for _name in "add_prefix add_suffix drop filter get rename rename_axis set_axis squeeze to_frame".split():  # noqa: SIM905
    member(_name, PANDAS)(partial(rearranged, _name))
member("pop", FRAMES)(partial(rearranged, "pop"))
member("columns", FRAMES, is_property=True)(dummies.columns_of)
member("keys", FRAMES)(dummies.columns_of)
member("name", SERIES, is_property=True)(lambda self: self.cells.name)
member("empty", PANDAS, is_property=True)(lambda self: self.cells.empty)
member("dtypes", PANDAS, is_property=True)(lambda self: self.example().dtypes)
member("dtype", (pd.Series, np.ndarray), is_property=True)(lambda self: self.example().dtype)
member("select_dtypes", FRAMES)(lambda self, *a, **k: self[self.example().select_dtypes(*a, **k).columns])
member("pipe", PANDAS)(lambda self, func, *args, **kwargs: func(self, *args, **kwargs))
member("infer_objects", PANDAS)(lambda self, **_: self)
member("items", FRAMES)(lambda self: ((name, self[name]) for name in self.cells))
member("tolist to_list", SERIES)(list)


@member("reindex", FRAMES)
def reindex(
    self: Traced, labels: Any = None, *, columns: Any = None, fill_value: Any = np.nan, axis: Any = 0
) -> Any:
    if labels is not None and axis not in (1, "columns"):
        return self if labels is self.trace.index else self.trace.refuse(OTHER_ROWS)
    wanted = labels if columns is None else columns
    cells = dummies.with_labels(self, wanted, fill_value).cells
    return wrap(self.trace, cells.reindex(columns=wanted, fill_value=self.trace.constant(fill_value)))


@member("sort_index", FRAMES)
def sort_index(self: Traced, axis: Any = 0, **options: Any) -> Any:
    is_of_rows = axis in (0, "index")
    return self.trace.refuse(OTHER_ROWS) if is_of_rows else rearranged("sort_index", self, axis=1, **options)


@function(pd.DataFrame)
def frame(
    trace: Trace,
    data: Any = None,
    index: Any = None,
    columns: Any = None,
    dtype: Any = None,
    copy: Any = None,
) -> Any:
    cells: Any
    if isinstance(data, list) and data and isinstance(data[0], dict):
        cells = [{name: cells_of(trace, item) for name, item in record.items()} for record in data]
    elif data is None or isinstance(data, dict):
        cells = {name: cells_of(trace, item) for name, item in (data or {}).items()}
    else:
        cells = cells_of(trace, data)
    made = Traced(trace, pd.DataFrame(cells, range(ROWS), columns))
    made = (
        made
        if any(one.kind in PANDAS for one in found_in(data) if isinstance(one, Traced))
        else made.with_text_dtype()
    )
    return made if dtype is None else made.astype(dtype)


@function(pd.Series)
def series(trace: Trace, data: Any, index: Any = None, dtype: Any = None, name: Any = None) -> Any:
    if isinstance(data, dict):
        data, index = [*data.values()], [*data]
    labels = range(ROWS) if index is trace.index else index
    cells = pd.Series(
        cells_of(trace, data), labels, name=getattr(data, "name", None) if name is None else name
    )
    made = wrap(trace, cells)
    if isinstance(made, Traced) and not (isinstance(data, Traced) and data.kind in PANDAS):
        made = made.with_text_dtype()
    return made if dtype is None else made.astype(dtype)


@function(pd.concat)
def concat(trace: Trace, objs: Any, **options: Any) -> Any:
    return wrap(trace, pd.concat([cells_of(trace, part) for part in objs], **options))


@member("join", FRAMES)
def join(self: Traced, other: Any, **options: Any) -> Any:
    if next(found_in(other), None) is None and (on := options.pop("on", None)) is not None:
        suffixes = options.pop("lsuffix", ""), options.pop("rsuffix", "")
        options = {"how": "left", "left_on": on, "right_index": True, "suffixes": suffixes} | options
        return self.merge(other, **options)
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
    if isinstance(key, Traced) and key.kind is pd.DataFrame:
        return self.where(key)
    if isinstance(key, Traced):
        return masks.chosen(self, key)
    return wrap(self.trace, dummies.with_labels(self, key).cells[key])


@member("__setitem__", PANDAS)
def put(self: Traced, key: Any, value: Any) -> None:
    if isinstance(key, Traced):
        vars(self).update(cells=masks.assigned(self, key, value).cells)
    else:
        self.cells[key] = cells_of(self.trace, dummies.added(self, key, masks.spread(value, self)))


class Indexer:
    """`loc` or `iloc`."""

    def __init__(self, whole: Traced, name: str) -> None:
        self._whole, self._name = whole, name

    def _parted(self, key: Any) -> tuple[Traced | None, Any]:
        """The mask with which a key begins, and the key for all rows."""
        rows, *columns = key if isinstance(key, tuple) else (key,)
        rows = rows(self._whole) if callable(rows) else rows
        if next(found_in(columns), None) is not None:
            self._whole.trace.refuse(FEWER_ROWS)
        mask = rows.mask if isinstance(rows, masks.Index) else rows if isinstance(rows, Traced) else None
        rows = slice(None) if mask is not None or rows is self._whole.trace.index else rows
        return mask, (rows, *columns) if columns else rows

    def __getitem__(self, key: Any) -> Any:
        mask, key = self._parted(key)
        whole = dummies.with_labels(self._whole, key[1]) if isinstance(key, tuple) else self._whole
        made = wrap(whole.trace, getattr(whole.cells, self._name)[key])
        return made if mask is None else masks.chosen(made, mask)

    def __setitem__(self, key: Any, value: Any) -> None:
        whole, (mask, key) = self._whole, self._parted(key)
        trace, label = whole.trace, key[1] if isinstance(key, tuple) and self._name == "loc" else None
        if np.isscalar(label) and label not in whole.cells:
            whole.cells[label] = trace.constant(np.nan)
            value = masks.assigned(self[key], mask, value) if mask is not None else value
        else:
            old = self[key]
            value = _in_types_of(
                old, masks.spread(value, whole) if mask is None else masks.assigned(old, mask, value)
            )
        if isinstance(value, Traced) and value.kind is pd.DataFrame and self._name == "loc":
            value = value.reindex(columns=self[key].cells.columns)
        getattr(whole.cells, self._name)[key] = np.asarray(cells_of(trace, value))


def _in_types_of(old: Any, new: Any) -> Any:
    """A column of floats stays one, whatever numbers are put into it."""
    kinds = {term.dtype for term in old.terms()} if isinstance(old, Traced) else set()
    is_float = len(kinds) == 1 and next(iter(kinds)).kind == "f"
    if is_float and isinstance(new, Traced) and not any(term.is_text for term in new.terms()):
        return new.astype(kinds.pop())
    return float(new) if is_float and isinstance(new, int) else new


member("loc at", PANDAS, is_property=True)(partial(Indexer, name="loc"))
member("iloc iat", PANDAS, is_property=True)(partial(Indexer, name="iloc"))
