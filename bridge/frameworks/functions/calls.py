"""Finds the rows that a function really passes to one of the estimators that it calls."""

import inspect
import sys
from collections.abc import Callable, Sequence
from types import CodeType, FrameType
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.survey import Call
from bridge.validation.source import RefusedRowsError

_Key = tuple[CodeType | None, type]


class _Reached(BaseException):
    """Holds the argument. It is no Exception, so that the user's own `except` clauses let it pass."""


def can_be_found(number: int, calls: Sequence[Call]) -> bool:
    """Calls are told apart by their order, which one that is made for each row upsets."""
    return not any(call.is_per_row and _key(call) == _key(calls[number]) for call in calls[:number])


def argument_of(number: int, calls: Sequence[Call], run: Callable[[], Any]) -> Any:
    """Run the real function as far as that one of its `calls`, and return the call's argument.

    A profile function sees the call begin. It belongs to this thread, so nothing is patched.
    """
    keys = [*map(_key, calls)]
    codes, earlier = {id(code) for code, _ in keys}, keys[:number].count(keys[number])
    inside: FrameType | None = None

    def watch(frame: FrameType, event: str, _: Any) -> None:
        nonlocal earlier, inside
        if id(frame.f_code) not in codes:
            return
        if event == "return" and frame is inside:
            inside = None
        elif event == "call" and inside is None:
            given = _arguments(frame)
            key = frame.f_code, type(next(iter(given), None))
            if key == keys[number] and (earlier := earlier - 1) < 0:
                raise _Reached(given[1])
            inside = frame if key in keys else None

    before = sys.getprofile()
    try:
        sys.setprofile(watch)
        run()
    except _Reached as reached:
        return _rows_in(reached.args[0])
    finally:
        sys.setprofile(before if callable(before) else None)
    raise RefusedRowsError(f"the function does not call {type(calls[number].owner).__name__} for these rows")


def stacked(arguments: Sequence[Any]) -> Any:
    """The arguments of calls on one row each, as that of one call on all rows."""
    if isinstance(arguments[0], dict):
        return [*arguments]
    if isinstance(arguments[0], pd.DataFrame):
        return pd.concat(arguments, ignore_index=True)
    return sparse.vstack(arguments) if sparse.issparse(arguments[0]) else np.concatenate(arguments)


def _key(call: Call) -> _Key:
    """Does not hold the object itself, since a function may load its model anew each time."""
    return getattr(getattr(call.owner, call.method), "__code__", None), type(call.owner)


def _arguments(frame: FrameType) -> list[Any]:
    """A decorated method has its arguments in `*args` and `**kwargs`."""
    names, rest, keywords, values = inspect.getargvalues(frame)
    named = (values[name] for name in names[: frame.f_code.co_argcount])
    return [*named, *(values[rest] if rest else ()), *(values[keywords].values() if keywords else ())]


def _rows_in(argument: Any) -> Any:
    """Dicts become a frame. XGBoost's DMatrix stores only the values that are not missing."""
    if isinstance(argument, list) and all(isinstance(row, dict) for row in argument):
        return pd.DataFrame(argument)
    if library_of(argument) != "xgboost":
        return argument
    stored = argument.get_data().tocoo()
    rows = np.full(stored.shape, np.nan, np.float32)
    rows[stored.row, stored.col] = stored.data
    return rows
