"""Imputers that fill in a constant, and the indicators of missing values."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, Builder
from bridge.frameworks import answers
from bridge.frameworks.blanks import is_blank, is_same_blank
from bridge.frameworks.extras import release
from bridge.frameworks.private import private
from bridge.frameworks.repairs.features import Block, Features
from bridge.frameworks.repairs.step import Made, Step, repair

_BOOL = ir.DataType.BOOL


@repair(
    "exact imputing",
    "fills in text and numbers in their own types, drops empty features, and adds the indicators",
    defect="skl2onnx imputes in float32, cannot take NaN as the missing value of a text, and neither drops "
    "a feature that was always missing nor adds the indicators.",
    classes="SimpleImputer",
)
def exact_imputing(step: Step) -> Made:
    imputer, b = step.estimator, step.b
    kept = [at for at, fill in enumerate(imputer.statistics_) if imputer.keep_empty_features or fill == fill]
    fills = imputer.statistics_[kept]
    if release("sklearn") >= (1, 8):  # It rounds the fill values to the type that it was fitted on.
        fills = fills.astype(private(imputer, "_fill_dtype"))
    given = step.given.select(b, kept)
    if fills.dtype == object:
        blocks = [given.column(b, place) for place in range(given.width)]
    else:
        dtype = step.float_type if step.expected(answers.FEATURES).dtype.kind == "f" else ir.DataType.INT64
        blocks = [Block(given.matrix(b, dtype), dtype, given.width)]
    parts = zip(blocks, np.split(fills, len(blocks)), strict=True)
    filled = Features(tuple(_filled(b, block, imputer.missing_values, part) for block, part in parts))
    return with_indicators(step, filled)


def _filled(b: Builder, block: Block, marker: Any, fills: Any) -> Block:
    """A number that would become a text stays missing: to an encoder, both are unseen categories."""
    if isinstance(fills[0], str) != block.dtype.is_string() or (mask := missing(b, block, marker)) is None:
        return block
    value = b("Where", mask, b.constant(fills, block.dtype), block.value)
    return Block(value, block.dtype, block.width, "" if is_blank(marker) else block.blank)


def missing(b: Builder, block: Block, marker: Any) -> ir.Value | None:
    """Which items are `marker`, or None if none of this type can be."""
    if block.dtype.is_string():
        if is_same_blank(marker, block.blank):
            marker = ""
        elif is_blank(marker) or not isinstance(marker, str):
            return None
        return b.cast(b.look_up(block.value, {marker: 1}, 0), _BOOL)
    if marker is None or isinstance(marker, str) or block.dtype is _BOOL:
        return None
    if is_blank(marker):
        return b("IsNaN", block.value) if block.dtype.is_floating_point() else None
    dtype = FLOAT if block.dtype is FLOAT else DOUBLE
    return b("Equal", Features((block,)).matrix(b, dtype), b.constant(marker, dtype))


def with_indicators(step: Step, filled: Features) -> Made:
    """An imputer's whole output."""
    if not step.estimator.add_indicator:
        return {answers.FEATURES: filled}
    return {answers.FEATURES: Features.joined([filled, _indicators(step, step.estimator.indicator_)])}


def _indicators(step: Step, indicator: Any) -> Features:
    b, blocks = step.b, []
    for block in step.given.select(b, indicator.features_.tolist()).blocks:
        if (mask := missing(b, block, step.estimator.missing_values)) is None:
            mask = b("Expand", b.constant(False, _BOOL), b("Shape", block.value))
        blocks.append(Block(mask, _BOOL, block.width))
    return Features(tuple(blocks))


@repair(
    "missing indicators",
    "marks the missing values",
    defect="skl2onnx has no converter for MissingIndicator.",
    classes="MissingIndicator",
)
def missing_indicators(step: Step) -> Made:
    return {answers.FEATURES: _indicators(step, step.estimator)}


REPAIRS = (exact_imputing, missing_indicators)
