"""Finds the inputs of a model whose first step does not say what it takes. They are the data's own."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any

import pandas as pd

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.frameworks.inputs import MATRIX, TEXT, Form, Inputs
from bridge.frameworks.structure import first_steps, is_own
from bridge.frameworks.timestamps import as_times, with_advice, written_times
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import Table
from bridge.validation.source import RefusedRowsError

_TRIED_ROWS, _MOST_PAIRS = 100, 300
Ask = Callable[[Any], object]
"""Asks the model about some rows, and raises RefusedRowsError if it does not take them."""


def from_data(inputs: Inputs, names: list[str], open_table: Callable[[Schema], Table], ask: Ask) -> Inputs:
    """`names` are those of the data's fields. The model gets all of them, unless it refuses some."""
    if not any(names) or names == [*map(str, range(len(names)))]:
        return _unnamed(inputs, len(names), open_table, ask)
    listed = [name for name in dict.fromkeys(names) if name]
    whole = _with(inputs, Form.FRAME, *(Column(name, ir.DataType.STRING) for name in listed))
    table = open_table(whole.schema)
    whole = whole.for_table(table)
    rows = whole.native(table.head(whole.schema.columns, _TRIED_ROWS))
    if not (reason := _refusal(ask, rows)) or rows.empty:
        return _only(whole, listed)
    if kept := _without_surplus(ask, rows, reason):
        return _only(whole, kept)
    if clocks := written_times(whole, table):
        timed = as_times(whole, clocks)
        dated = timed.native(table.head(timed.schema.columns, _TRIED_ROWS))
        if kept := _without_surplus(ask, dated, why) if (why := _refusal(ask, dated)) else listed:
            return _only(whole, kept)
    if all(dtype.kind in "biuf" for dtype in rows.dtypes) and not _refusal(ask, rows.to_numpy(float)):
        return _with(inputs, Form.MATRIX, Column(MATRIX, ir.DataType.DOUBLE, (len(listed),)))
    texts = [column for column in whole.columns if column.dtype.is_string()]
    if len(texts) == 1 and not _refusal(ask, rows[texts[0].name].dropna()):
        return _with(inputs, Form.SERIES, texts[0])
    reason = with_advice(reason[:300], whole, table)
    raise InvalidValueError(
        f"the model refuses the first rows of {table.name}: {reason}. Its first step does not list its "
        f"columns, so give the data as you give it to the model. The data has {', '.join(listed):.300}"
    )


def is_no_matrix(inputs: Inputs, names: list[str], open_table: Callable[[Schema], Table]) -> bool:
    """Whether a step of the user's that counts its features, and does not name them, must have got text."""
    listed, width = [name for name in dict.fromkeys(names) if name], inputs.columns[0].size
    if len(listed) < width or not is_own([*first_steps(inputs.estimator)][-1]):
        return False
    table = open_table(_only(Inputs(inputs.estimator, ()), listed).schema)
    return sum(not table.holds_words(name) for name in listed) < width


def _with(inputs: Inputs, form: Form, *columns: Column) -> Inputs:
    return replace(inputs, form=form, columns=columns)


def _only(inputs: Inputs, names: list[str]) -> Inputs:
    """The types are settled again when the data is opened for these columns."""
    return _with(inputs, Form.FRAME, *(Column(name, ir.DataType.STRING) for name in names))


def _unnamed(inputs: Inputs, width: int, open_table: Callable[[Schema], Table], ask: Ask) -> Inputs:
    if width == 1:
        table = open_table((texts := _with(inputs, Form.LIST, Column(TEXT, ir.DataType.DOUBLE))).schema)
        own = table.original(slice(0, _TRIED_ROWS), [TEXT]) if table.original else None
        if isinstance(own, pd.Series):
            return replace(texts, form=Form.SERIES)
        if table.holds_words(TEXT):
            return texts
    return _with(inputs, Form.MATRIX, Column(MATRIX, ir.DataType.DOUBLE, (width,)))


def _refusal(ask: Ask, rows: Any) -> str:
    """Why the model takes neither these rows nor the one with the fewest gaps, or ""."""
    gaps = pd.DataFrame(rows).isna().sum(axis=1).to_numpy()
    reason = ""
    for some in (rows, rows[gaps.argmin() :][:1]) if len(rows) else ():
        try:
            ask(some)
        except RefusedRowsError as error:
            reason = reason or str(error.__cause__ or error)
        else:
            return ""
    return reason


def _without_surplus(ask: Ask, rows: Any, reason: str) -> list[str]:
    """The columns that remain without those which the model refuses to get, such as its target."""
    while unseen := [name for name in rows if f"- {name}" in _listed_as_unseen(reason)]:
        rows = rows.drop(columns=unseen)
        if not (reason := _refusal(ask, rows)):
            return [*rows]
    for count in (1, 2):
        surplus = [*combinations(rows, count)] if count < rows.shape[1] else []
        found = [out for out in surplus[:_MOST_PAIRS] if not _refusal(ask, rows.drop(columns=[*out]))]
        if len(found) > 1 or (found and len(surplus) > _MOST_PAIRS):
            raise InvalidValueError(
                f"the model takes {rows.shape[1] - count} of the data's {rows.shape[1]} columns, and does "
                "not say which: give data that has only those, in the model's order"
            )
        if found:
            return [name for name in rows if name not in found[0]]
    return []


def _listed_as_unseen(reason: str) -> Iterator[str]:
    """scikit-learn lists the first few columns that a step was not fitted on."""
    yield from reason.partition("unseen at fit time:")[2].partition("Feature names")[0].splitlines()
