"""Proves that a model answers the rows that its file gets as it answers the user's own object.

An ONNX input has one missing text, no absent cell and a single type. Rows are rebuilt from such inputs for
the model, so whatever that loses would otherwise be lost to both sides of a comparison.
"""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bridge.errors import InvalidValueError
from bridge.frameworks.containers import leaves_out_nan
from bridge.ir.tensors import Array
from bridge.validation.source import RefusedRowsError

Ask = Callable[[Any], Sequence[Array]]
"""Gives the model's answers for some rows, or raises RefusedRowsError."""

_TRIED_ROWS, _NAMED_COLUMNS = 20, 3
_SHARE_OF_SPREAD, _LAST_BITS = 1e-5, 4


def check_nothing_is_lost(
    own: Any,
    ours: Any,
    ask_own: Ask,
    ask_ours: Callable[[Array], Sequence[Array]],
    numbers: Sequence[int],
    *,
    unread: Collection[str] = (),
    most_rows: int = 1 << 15,
) -> None:
    """Raise InvalidValueError, naming the column, if the model can tell `ours` from `own`.

    `ask_ours` takes the indices of rows. The model is asked only about rows that differ in a value or a
    type, and about `most_rows` at a time. `numbers` are those of the rows, for the message.
    """
    theirs, rebuilt = _columns(own), _columns(ours)
    if not (isinstance(own, pd.DataFrame) and isinstance(ours, pd.DataFrame)) and len(theirs) == len(rebuilt):
        theirs = dict(zip(rebuilt, theirs.values(), strict=True))
    names = [name for name in theirs if name in rebuilt and name not in unread]
    changes = {name: mask for name in names if (mask := _changed(theirs[name], rebuilt[name])).any()}
    retyped = [name for name in names if theirs[name].dtype != rebuilt[name].dtype]
    changed = np.any([np.zeros(len(numbers), bool), *changes.values()], axis=0)
    is_alike = type(own) is type(ours) and not retyped and len(theirs) == len(rebuilt)
    if is_alike and not changes:
        return

    def swapped(among: Collection[Any]) -> Any:
        frame = ours.copy(deep=False)
        for name in among:
            frame[name] = theirs[name].set_axis(frame.index)
        return frame

    plain = (row[None] for row in np.flatnonzero(~changed)[:_TRIED_ROWS])
    tried = next((row for row in plain if _answer(ask_ours, row) is not None), None)
    if tried is not None and _answer(ask_own, _take(own, tried)) is None:
        # The model takes no such object, so it has no other answer for it. The values still count.
        if not isinstance(ours, pd.DataFrame):
            return
        own, is_alike = swapped(changes), True
    rows = np.flatnonzero(changed) if is_alike else np.arange(len(numbers))
    pending = [rows[start : start + most_rows] for start in range(0, len(rows), most_rows)][::-1]
    while pending:
        rows = pending.pop()
        given, made = _answer(ask_own, _take(own, rows)), _answer(ask_ours, rows)
        if given is not None and made is not None:
            wrong = rows[differing_rows(given, made)]
        elif len(rows) > 1:
            pending += np.array_split(rows, 2)[::-1]
            continue
        else:
            wrong = rows[changed[rows] & (given is not made)]
        if wrong.size:
            row = wrong[:1]
            suspects = [name for name in changes if changes[name][row[0]]] or retyped or names
            if isinstance(ours, pd.DataFrame) and (right := _answer(ask_ours, row)) is not None:
                alone = {name: _answer(ask_own, _take(swapped([name]), row)) for name in suspects}
                shown = [n for n, found in alone.items() if found is None or differing_rows(found, right)[0]]
                suspects = shown or suspects
            cells = [(name, theirs[name], rebuilt[name]) for name in suspects[:_NAMED_COLUMNS]]
            raise InvalidValueError(_message(cells, row[0], numbers[row[0]], hasattr(own, "toarray")))


def differing_rows(first: Sequence[Array], second: Sequence[Array]) -> Array:
    """A mask of the rows whose answers differ by more than another order of sums would explain."""
    differs = np.zeros(len(first[0]), bool)
    for one, other in zip(first, second, strict=True):
        if one.shape != other.shape:
            return ~np.zeros_like(differs)
        same = one == other
        if one.dtype.kind == other.dtype.kind == "f":
            finite = one[np.isfinite(one)]
            spread = float(finite.max()) - float(finite.min()) if finite.size else 0
            rounding = max(1e-13, *(_LAST_BITS * float(np.finfo(side.dtype).eps) for side in (one, other)))
            same = np.isclose(one, other, rounding, _SHARE_OF_SPREAD * spread, equal_nan=True)
        differs |= ~same.reshape(len(one), -1).all(axis=1)
    return differs


def _answer(ask: Ask, rows: Any) -> Sequence[Array] | None:
    try:
        return ask(rows)
    except RefusedRowsError:
        return None


def _take(rows: Any, at: Array) -> Any:
    if isinstance(rows, list):
        return [rows[row] for row in at]
    if hasattr(rows, "toarray"):
        return rows.tocsr()[at].asformat(rows.format)
    return rows.take(at) if hasattr(rows, "num_rows") else getattr(rows, "iloc", rows)[at]


def _columns(rows: Any) -> dict[Any, Any]:
    """Each column as a Series. Of a sparse matrix, whose values are kept, only which cells are stored."""
    if hasattr(rows, "toarray"):
        marks = rows.tocsr(copy=True)
        marks.data = np.ones(len(marks.data), bool)
        rows = marks.toarray()
    elif hasattr(rows, "to_pandas"):
        rows = rows.to_pandas()
        if isinstance(rows, pd.DataFrame):  # Arrow's missing text reaches a model as None.
            texts = [name for name in rows if pd.api.types.is_string_dtype(rows[name].dtype)]
            rows[texts] = rows[texts].astype(object).where(rows[texts].notna(), None)
    if isinstance(rows, pd.DataFrame):
        return dict(rows.items())
    array = np.array(rows, object) if isinstance(rows, list) else np.asarray(rows)
    array = array.reshape(len(array), -1)
    kind = object if array.dtype.kind in "OU" else None
    return {place: pd.Series(column, dtype=kind, copy=False) for place, column in enumerate(array.T)}


def _changed(theirs: Any, ours: Any) -> Array:
    """A mask of the cells that hold another value, or another kind of missing one."""
    if ours.dtype != object and theirs.dtype == ours.dtype and theirs.array.equals(ours.array):
        return np.zeros(len(ours), bool)
    blank, also = theirs.isna().to_numpy(bool), ours.isna().to_numpy(bool)
    is_plain = theirs.dtype == ours.dtype and isinstance(ours.dtype, np.dtype)
    left, right = (column.to_numpy(None if is_plain else object) for column in (theirs, ours))
    changed, filled = blank != also, ~(blank | also)
    changed[filled] = left[filled] != right[filled]
    if object in (ours.dtype, theirs.dtype) and ours.dtype != "category":
        both = blank & also
        changed[both] = [_kind(a) != _kind(b) for a, b in zip(left[both], right[both], strict=True)]
    return np.asarray(changed | blank if leaves_out_nan(theirs.dtype) else changed)


def _kind(blank: Any) -> tuple[bool, bool]:
    return blank is None, blank is pd.NA


def _message(cells: Sequence[tuple[Any, Any, Any]], row: int, number: int, is_sparse: bool) -> str:
    _, theirs, ours = cells[0]
    where = f"row {number}, column {' or '.join(repr(cell[0]) for cell in cells)}"
    given, made = (column.iloc[row : row + 1].to_numpy(object)[0] for column in (theirs, ours))
    if is_sparse:
        return (
            f"{where}: the model tells a stored 0 from an absent cell, and an ONNX input cannot. Call "
            "eliminate_zeros() on the matrix, or give a dense one with NaN for each absent cell"
        )
    if leaves_out_nan(theirs.dtype):
        given, advice = "absent", "Give the column the dtype pd.SparseDtype(float, 0)"
    elif not _changed(theirs, ours)[row]:
        given, made, advice = str(theirs.dtype), str(ours.dtype), f"Convert the column to {ours.dtype}"
    elif any(pd.isna(cell) or cell == "" for cell in (given, made)):
        advice = (
            f"Write each missing value in one way, such as {made!r}, both here and when you fit the model"
        )
    else:
        advice = "Give the column one type, such as text, both here and when you fit the model"
    return f"{where}: the model tells {given!r:.60} from {made!r:.60}, and an ONNX input cannot. {advice}"
