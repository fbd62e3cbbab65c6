"""The encoders of category_encoders. Each table is what the fitted encoder itself answers."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.builder import Builder
from bridge.building.columns import Column, Features, OneHot
from bridge.building.operations.lookup import look_up
from bridge.building.values import BOOL, DOUBLE, INT64, STRING, Value
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.converters.scores import unconverted
from bridge.frameworks.converters.step import Made, Step, converter
from bridge.frameworks.encoded_columns import categories
from bridge.ir.tensors import Array

_NAMES = """
    BackwardDifference BaseN Binary CatBoost Count GLMM Gray Helmert JamesStein LeaveOneOut MEstimate OneHot
    Ordinal Polynomial Quantile RankHot Sum Target WOE
"""
_OTHER = object()
"""Stands for every category that the encoder does not know."""
_GAP = object()
"""Stands for a missing text where traced code tells that from the empty text."""


@converter("HashingEncoder SummaryEncoder NestedCVWrapper PolynomialWrapper")
def unlisted(_: Step) -> Made:
    raise UnsupportedError(
        "It keeps no list of the categories that it knows. Use an encoder that does, such as BinaryEncoder "
        "or TargetEncoder"
    )


@converter(
    " ".join(f"{name}Encoder" for name in _NAMES.split()),
    unconverted("category tables", "looks up the encoder's answer for known, unseen and missing categories"),
)
def encoder(step: Step) -> Made:
    b, own, sample = step.b, step.estimator, step.sample
    frame = pd.DataFrame(sample.toarray() if hasattr(sample, "toarray") else sample)
    names, outputs = [*frame.columns], [*_ask(own, frame).columns]
    if len(set(outputs)) < len(outputs):
        raise UnsupportedError("Two of its outputs have the same name. Rename the columns before you fit it")
    made = [name for name in outputs if name in own.cols or name not in names]
    tables, owners = {}, dict[Any, Any]()
    for name in own.cols:
        column = step.given.column(b, names.index(name))
        keys, table = _table(own, frame, name, column, made)
        tables[name] = _codes(b, column, keys), pd.DataFrame(table, columns=made)
        varies = ((table != table[0]) & ~(np.isnan(table) & np.isnan(table[0]))).any(axis=0)
        for output in (output for output, flag in zip(made, varies, strict=True) if flag):
            if owners.setdefault(output, name) != name:
                raise UnsupportedError(f"Its output {output} depends on two columns. Encode each alone")
    # An output that no column changes, such as an intercept, is in every table.
    owners = dict.fromkeys(made, next(iter(own.cols), None)) | owners
    parts = []
    for name, run in groupby(outputs, lambda output: owners.get(output, _OTHER)):
        if name is _OTHER:
            parts.append(step.given.select(b, [*map(names.index, run)]))
        else:
            codes, table = tables[name]
            parts.append(_rows_of(b, table[[*run]].to_numpy(), codes))
    return step.gives(transform=Features.joined(parts))


def _ask(own: Any, frame: Any) -> Any:
    with answers.quietly():
        return own.transform(frame, override_return_df=True)


def _table(
    own: Any, frame: Any, name: Any, column: Column, outputs: Sequence[Any]
) -> tuple[list[Any], Array]:
    """The values of one column that the encoder accepts, as the graph holds them, and its answer for each."""
    known = _known(own, name, column)

    def answer(values: list[Any]) -> Array:
        rows = frame.iloc[[0] * len(values)].reset_index(drop=True)
        rows[name] = pd.Series(values, dtype=object if frame[name].dtype.kind == "O" else None)
        return np.asarray(_ask(own, rows)[[*outputs]].to_numpy(np.float64, na_value=np.nan))

    others: dict[Any, Any]
    if column.dtype is STRING:
        others = {"": column.missing, _OTHER: max(known, default="") + "?"}
        others |= {} if column.gap is None else {"": "", _GAP: np.nan}
    elif column.dtype is BOOL:
        others = {flag: flag for flag in (False, True) if flag not in known}
    else:
        others = {np.nan: np.nan} if column.dtype.is_floating_point() else {}
        others[_OTHER] = min(set(range(2, len(known) + 3)) - set(known))
    keys, parts = [*known], [answer(known)] if known else []
    for key, value in others.items():
        with suppress(ValueError):  # handle_unknown or handle_missing is "error".
            parts.append(answer([value]))
            keys.append(key)
    return keys, np.vstack(parts)


def _known(own: Any, name: Any, column: Column) -> list[Any]:
    """The encoder's categories that the column can hold, without the missing one."""
    listed = categories(own, name) or []
    if type(own).__name__ == "CountEncoder":  # The name of a group of rare categories is one too.
        listed += own.mapping[name].index.tolist()
    listed = [value for value in dict.fromkeys(listed) if not pd.isna(value)]
    for value in listed:
        if not isinstance(value, str | Real | np.bool_) or (
            not isinstance(value, str) and abs(float(value)) >= 2**53
        ):
            raise UnsupportedError(
                f"Its categories, such as {value!r}, are neither text nor numbers that a double holds "
                "exactly. Convert them to text"
            )
    if column.dtype is STRING:
        return [value for value in listed if isinstance(value, str) and value]
    numbers = [value for value in listed if not isinstance(value, str)]
    if column.dtype.is_floating_point():
        return numbers
    return [bool(n) if column.dtype is BOOL else int(n) for n in numbers if float(n).is_integer()]


def _codes(b: Builder, column: Column, keys: list[Any]) -> Value:
    """Each row's place in `keys`. A value that the encoder refuses gets the place after the last."""
    value, refused = column.dense(b).value, len(keys)
    table = {key: at for at, key in enumerate(keys)}
    default = table.pop(_OTHER, refused)
    if column.dtype is STRING:
        missing = table.pop(_GAP, refused)
        codes = look_up(b, value, {"": refused} | table, default)
        return codes if column.gap is None else b("Where", column.gap, missing, codes)
    if column.dtype.is_floating_point():
        return look_up(b, b.cast(value, DOUBLE), {np.nan: refused} | table, default)
    return look_up(b, b.cast(value, INT64), table, default)


def _rows_of(b: Builder, table: Array, codes: Value) -> Features:
    """The graph fails on a code past the end of the table, and so gives no made-up answer."""
    width = table.shape[1]
    if width > 1 and np.isin(table, (0, 1)).all() and (table.sum(axis=1) <= 1).all():
        slots = np.where(table.any(axis=1), table.argmax(axis=1), width)
        return Features.of(OneHot.of(b("Gather", slots, codes), width + 1, range(width), DOUBLE))
    if width == 1:
        return Features.of(b("Gather", table[:, 0], codes))
    return Features.of(b("Reshape", b("Gather", table, codes), [-1, width]))
