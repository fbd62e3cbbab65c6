"""Takes a function's answer apart into named outputs, in the same way for real rows and for traced ones."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.frameworks import answers
from bridge.ir.tensors import Array
from bridge.tables.columns import Column
from bridge.validation.source import RefusedRowsError

_ONE_FOR_EACH_ROW = "Return an array, a Series, a DataFrame or a dict of those, with an item for each row"


def named(answer: Any) -> dict[str, Any]:
    """The parts of a plain tuple are called `output_0` and so on."""
    if dataclasses.is_dataclass(type(answer)):
        answer = {field.name: getattr(answer, field.name) for field in dataclasses.fields(answer)}
    elif isinstance(answer, tuple):
        names = getattr(answer, "_fields", [f"output_{at}" for at in range(len(answer))])
        answer = dict(zip(names, answer, strict=True))
    elif isinstance(answer, list) and answer and isinstance(answer[0], Mapping):
        answer = {key: [record[key] for record in answer] for key in answer[0]}
    elif isinstance(getattr(answer, "cells", answer), pd.DataFrame):
        if not answer.columns.is_unique:
            twice = answer.columns[answer.columns.duplicated()][0]
            raise InvalidValueError(f"the function gives two columns called {twice!r}: rename one")
        answer = {key: answer[key] for key in answer.columns}
    if not isinstance(answer, Mapping):
        return {answers.PREDICTION: answer}
    return {str(key): part for key, part in answer.items()}


def matrices(answer: Any, count: int) -> dict[str, Array]:
    """Each output of a real answer for `count` rows."""
    found = {}
    for name, part in named(answer).items():
        array = np.array(part, object) if isinstance(part, list) else part
        if np.shape(array)[:1] != (count,):
            shown = f"the shape {[*np.shape(array)]}" if np.shape(array) else f"one {type(part).__name__}"
            rows = "one row" if count == 1 else f"{count} rows"
            # With too few items, it may have dropped the rows for which it has no answer.
            error = RefusedRowsError if np.shape(array) else InvalidValueError
            raise error(f"for {rows}, the function gives {shown} as {name!r}. {_ONE_FOR_EACH_ROW}")
        found[name] = answers.matrix(array).copy()
    if not found:
        raise InvalidValueError(f"the function gives no outputs. {_ONE_FOR_EACH_ROW}")
    return found


def in_type(array: Array, column: Column) -> Array:
    """pandas chooses a result's type by its values, so that type may change from batch to batch."""
    if column.dtype.is_string() and array.dtype.kind != "O" and pd.isna(array).all():
        return np.full(array.shape, "", object)
    if array.dtype.kind == "O" and not column.dtype.is_string():
        array = np.array(np.where(pd.isna(array), np.nan, array).tolist())
    is_text = array.dtype.kind in "OU"
    if array.shape[1] == column.size and is_text == column.dtype.is_string():
        with np.errstate(invalid="ignore"):
            items = array.astype(column.dtype.numpy())
        if column.dtype in (ir.DataType.FLOAT, ir.DataType.DOUBLE) or (items == array).all():
            return items
    raise InvalidValueError(
        f"the function gives {column.name!r} as {column.type} for some rows, and as "
        f"{answers.column_for(column.name, array).type} for others. Give it one type, as with `astype`"
    )
