"""Imputers that fill in a constant, and the indicators of missing values."""

from typing import Any

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Column, Dense, Features
from bridge.building.mapping import replaced
from bridge.building.operations.lookup import look_up
from bridge.building.values import BOOL, DOUBLE, FLOAT, INT64, Value
from bridge.frameworks import answers
from bridge.frameworks.blanks import is_blank, is_same_blank
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.ir.tensors import Array


@converter(
    "SimpleImputer",
    Defect(
        "exact imputing",
        "fills in text and numbers in their own types, drops empty features, and adds the indicators",
        "skl2onnx imputes in float32, cannot take NaN as the missing value of a text, and neither drops "
        "a feature that was always missing nor adds the indicators.",
    ),
)
def simple_imputer(step: Step) -> Made:
    imputer, b = step.estimator, step.b
    kept = [at for at, fill in enumerate(imputer.statistics_) if imputer.keep_empty_features or fill == fill]
    fills = imputer.statistics_[kept]
    if release("sklearn") >= (1, 8):  # It rounds the fill values to the type that it was fitted on.
        fills = fills.astype(private(imputer, "_fill_dtype"))
    given = step.given.select(b, kept)
    if fills.dtype == object:
        columns = [given.column(b, place) for place in range(given.width)]
    else:
        is_float = step.expected(answers.FEATURES).dtype.kind == "f"
        columns = [*given.cast(b, step.float_type if is_float else INT64).columns]
    parts = zip(columns, np.split(fills, Features(tuple(columns)).starts[1:]), strict=False)
    filled = Features(tuple(_filled(b, column, imputer.missing_values, own) for column, own in parts))
    return with_indicators(step, filled)


def _filled(b: Builder, column: Column, marker: Any, fills: Array) -> Column:
    """A number that would become a text stays missing: to an encoder, both are unseen categories."""
    if isinstance(fills[0], str) != column.dtype.is_string():
        return column
    if column.dtype.is_floating_point() and marker is not None and not isinstance(marker, str):
        number = np.nan if is_blank(marker) else marker
        return replaced(b, Features((column,)), column.dtype, number, fills).columns[0]
    if (mask := missing(b, column, marker)) is None:
        return column
    value = b("Where", mask, fills, column.dense(b).value)
    if is_blank(marker) and (column.gap is None or is_same_blank(marker, column.missing)):
        return Column(Dense(value), column.name, "")
    return Column(Dense(value), column.name, column.missing, column.gap)


def missing(b: Builder, column: Column, marker: Any) -> Value | None:
    """Which items are `marker`, or None if none of this type can be."""
    value = column.dense(b).value
    if column.gap is not None and is_same_blank(marker, column.missing):
        return column.gap
    if column.gap is not None and isinstance(marker, str):
        return b("And", b.cast(look_up(b, value, {marker: 1}, 0), BOOL), b("Not", column.gap))
    if value.dtype.is_string():
        if is_same_blank(marker, column.missing):
            marker = ""
        elif is_blank(marker) or not isinstance(marker, str):
            return None
        return b.cast(look_up(b, value, {marker: 1}, 0), BOOL)
    if marker is None or isinstance(marker, str) or value.dtype is BOOL:
        return None
    if is_blank(marker):
        return b("IsNaN", value) if value.dtype.is_floating_point() else None
    return b("Equal", b.cast(value, FLOAT if value.dtype is FLOAT else DOUBLE), marker)


def with_indicators(step: Step, filled: Features) -> Made:
    """An imputer's whole output."""
    if step.estimator.add_indicator:
        filled = Features.joined([filled, _indicators(step, step.estimator.indicator_)])
    return step.gives(transform=filled)


def _indicators(step: Step, indicator: Any) -> Features:
    b, masks = step.b, []
    for column in step.given.select(b, indicator.features_).columns:
        mask = missing(b, column, step.estimator.missing_values)
        masks.append(b.cast(look_up(b, column.dense(b).value, {}, 0), BOOL) if mask is None else mask)
    return Features.of(*masks)


@converter(
    "MissingIndicator",
    Defect(
        "missing indicators", "marks the missing values", "skl2onnx has no converter for MissingIndicator."
    ),
)
def missing_indicator(step: Step) -> Made:
    return step.gives(transform=_indicators(step, step.estimator))
