"""NumPy's arrays: making, indexing, reshaping and joining them, and choosing between them."""

import copy
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

from bridge.frameworks.tracing.elementwise import as_array, choose, each
from bridge.frameworks.tracing.masks import assigned, chosen
from bridge.frameworks.tracing.objects import (
    ALL,
    ARRAYS,
    FUNCTIONS,
    PANDAS,
    Traced,
    cells_of,
    found_in,
    function,
    member,
    wrap,
)
from bridge.frameworks.tracing.shapes import RowCount
from bridge.frameworks.tracing.trace import FEWER_ROWS, Trace


def sizes(shape: Any) -> Any:
    """A shape with the number of rows as a plain number."""
    if isinstance(shape, tuple | list):
        return tuple(map(sizes, shape))
    return int.__int__(shape) if isinstance(shape, RowCount) else shape


@function(np.array, np.asarray, np.asanyarray, np.ascontiguousarray, np.copy)
@member("to_numpy", PANDAS)
def array(*args: Any, dtype: Any = None, copy: Any = None, order: Any = None) -> Traced:
    thing, *rest = args[isinstance(args[0], Trace) :]
    made, dtype = as_array(next(found_in(thing)).trace, thing), dtype or next(iter(rest), None)
    made = Traced(made.trace, made.cells.copy())
    return made if dtype is None else made.astype(dtype)


member("values", PANDAS, is_property=True)(array)


member("tolist", ARRAYS)(lambda self: [[*row] if self.cells.ndim > 1 else row for row in self])
member("tocsr tocsc", ARRAYS)(lambda self, **_: self)
function(sparse.issparse)(lambda _, thing: thing.is_sparse)
function(copy.copy, copy.deepcopy)(lambda _, thing: thing.copy())


@function(sparse.csr_matrix, sparse.csc_matrix, sparse.csr_array)
def as_sparse(trace: Trace, thing: Any, dtype: Any = None) -> Traced:
    return Traced(trace, array(thing, dtype=dtype).cells, is_sparse=True)


@function(sparse.hstack)
def sparse_side_by_side(trace: Trace, blocks: Any, format: Any = None, dtype: Any = None) -> Traced:
    return as_sparse(trace, _joined(np.hstack, trace, blocks), dtype)


@member("toarray todense", ARRAYS)
def toarray(self: Traced) -> Traced:
    return Traced(self.trace, self.cells.copy())


def _rearranged(original: Any, trace: Trace, thing: Any, *args: Any, **kwargs: Any) -> Any:
    return wrap(trace, original(as_array(trace, thing).cells, *sizes(args), **kwargs))


def _joined(original: Any, trace: Trace, parts: Any, *args: Any, **kwargs: Any) -> Traced:
    return as_array(
        trace, Traced(trace, original([np.asarray(cells_of(trace, p)) for p in parts], *args, **kwargs))
    )


_original: Any
for _original in (
    np.reshape,
    np.ravel,
    np.squeeze,
    np.transpose,
    np.expand_dims,
    np.atleast_1d,
    np.atleast_2d,
    np.delete,
    np.repeat,
    np.tile,
    np.split,
    np.hsplit,
    np.array_split,
    np.flip,
    np.fliplr,
):
    FUNCTIONS[_original] = partial(_rearranged, _original)
for _original in (np.hstack, np.vstack, np.column_stack, np.concatenate, np.stack):
    FUNCTIONS[_original] = partial(_joined, _original)
for _name in ("reshape", "ravel", "flatten", "squeeze", "transpose"):
    member(_name, ARRAYS)(
        lambda self, *args, name=_name, **kwargs: wrap(
            self.trace, getattr(self.cells, name)(*sizes(args), **kwargs)
        )
    )
member("T", ARRAYS, is_property=True)(lambda self: wrap(self.trace, self.cells.T))
member("copy", ALL)(lambda self, *_, **__: Traced(self.trace, self.cells.copy(), self.is_sparse))


@function(type(np.c_).__getitem__)
def side_by_side(trace: Trace, joiner: Any, parts: Any) -> Traced:
    return _joined(lambda cells: joiner[tuple(cells)], trace, parts if isinstance(parts, tuple) else (parts,))


@function(np.append)
def append(trace: Trace, first: Any, second: Any, axis: int | None = None) -> Traced:
    return _joined(lambda cells: np.append(cells[0], cells[1], axis), trace, (first, second))


@function(np.full)
def full(trace: Trace, shape: Any, fill_value: Any, dtype: Any = None) -> Traced:
    return Traced(
        trace, np.full(sizes(shape), trace.constant(np.array(fill_value, dtype)[()] if dtype else fill_value))
    )


for _original, _like, _item in (
    (np.zeros, np.zeros_like, 0),
    (np.empty, np.empty_like, 0),
    (np.ones, np.ones_like, 1),
):
    FUNCTIONS[_original] = lambda trace, shape, dtype=float, item=_item: full(trace, shape, item, dtype)
    FUNCTIONS[_like] = lambda trace, like, dtype=None, item=_item: full(
        trace, like.cells.shape, item, dtype or as_array(trace, like).example().dtype
    )


@function(np.full_like)
def full_like(trace: Trace, like: Traced, fill_value: Any, dtype: Any = None) -> Traced:
    return full(trace, like.cells.shape, fill_value, dtype or as_array(trace, like).example().dtype)


@function(np.insert)
def insert(trace: Trace, thing: Any, obj: Any, values: Any, axis: int | None = None) -> Traced:
    whole = as_array(trace, thing)
    new = Traced(trace, np.asarray(cells_of(trace, values))).astype(whole.example().dtype)
    return Traced(trace, np.insert(whole.cells, obj, new.cells, axis))


@function(np.where)
def where(trace: Trace, condition: Any, first: Any, second: Any) -> Traced:
    given = (as_array(trace, one) if isinstance(one, Traced) else one for one in (condition, first, second))
    return each(trace, choose, *given)


@function(np.select)
def select(trace: Trace, condlist: Any, choicelist: Any, default: Any = 0) -> Any:
    for condition, choice in reversed([*zip(condlist, choicelist, strict=True)]):
        default = where(trace, condition, choice, default)
    return default


def _parted(whole: Traced, key: Any) -> tuple[Traced | None, Any]:
    """The mask with which a key begins, and the key for all rows."""
    first, *others = key if isinstance(key, tuple) else (key,)
    if next(found_in(others), None) is not None:
        whole.trace.refuse(FEWER_ROWS)
    return (first, (slice(None), *others)) if isinstance(first, Traced) else (None, key)


@member("__getitem__", ARRAYS)
def get(self: Traced, key: Any) -> Any:
    mask, key = _parted(self, key)
    made = wrap(self.trace, self.cells[key])
    if self.is_sparse and isinstance(made, Traced):
        return Traced(self.trace, made.cells.reshape(len(made), -1), is_sparse=True)
    return made if mask is None else chosen(made, mask)


@member("__setitem__", ARRAYS)
def put(self: Traced, key: Any, value: Any) -> None:
    trace, dtype, (mask, key) = self.trace, self.example().dtype, _parted(self, key)
    new = Traced(trace, np.asarray(cells_of(trace, value)))
    if mask is not None:
        new = assigned(Traced(trace, np.asarray(self.cells[key])), mask, new)
    self.cells[key] = (new if dtype == np.dtype(object) else new.astype(dtype)).cells
