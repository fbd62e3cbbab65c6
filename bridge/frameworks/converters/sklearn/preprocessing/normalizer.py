"""Divides each row by its norm. Sparse columns stay sparse, and one-hot columns become so."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from bridge.building.builder import Builder
from bridge.building.columns import Column, Dense, Features, OneHot
from bridge.building.operations.sparse import Sparse
from bridge.building.values import DOUBLE, Value
from bridge.frameworks.converters.step import Defect, Made, Step, converter


@converter(
    "Normalizer",
    Defect(
        "exact norms",
        "divides by the norm in the input's own precision, and leaves a row of zeros as it is",
        "skl2onnx normalizes in float32, and its 'max' norm ignores negative values.",
    ),
)
def normalizer(step: Step) -> Made:
    b, dtype, kind, is_sparse = step.b, step.float_type, step.estimator.norm, issparse(step.sample)
    wide = DOUBLE if is_sparse else dtype  # scikit-learn adds up a sparse row in double precision.
    forms = [_dense_or_sparse(b, column) for column in step.given.cast(b, dtype).columns]

    def sizes(items: Value) -> Value:
        return b.cast(b("Mul", items, items) if kind == "l2" else b("Abs", items), wide)

    def total(form: Dense | Sparse) -> Value:
        if isinstance(form, Sparse):
            return (form.row_maxima if kind == "max" else form.row_sums)(b, sizes(form.items))
        if kind == "l2" and wide is dtype:
            return b("ReduceSumSquare", form.value, axes=[1])
        return b("ReduceMax" if kind == "max" else "ReduceSum", sizes(form.value), axes=[1])

    totals, limits = [*map(total, forms)], np.finfo(dtype.numpy())
    norm = b("Max", *totals) if kind == "max" and len(totals) > 1 else b.added(totals)
    norm = b("Sqrt", norm) if kind == "l2" else norm
    norm = b("Where", b("Less", norm, limits.smallest_subnormal if is_sparse else 10 * limits.eps), 1, norm)

    def divided(items: Value, by: Value) -> Value:
        return b.cast(b("Div", b.cast(items, wide), by), dtype)

    made = (
        replace(form, items=divided(form.items, form.by_row(b, norm)))
        if isinstance(form, Sparse)
        else divided(form.value, norm)
        for form in forms
    )
    return step.gives(transform=Features.of(*made))


def _dense_or_sparse(b: Builder, column: Column) -> Dense | Sparse:
    form = column.form
    if isinstance(form, OneHot) and not form.off.any() and len(np.unique(form.keys)) == column.width:
        slots, levels = np.zeros(form.count, np.int64), np.zeros(form.count, form.on.dtype)
        slots[form.keys], levels[form.keys] = np.arange(column.width), form.on
        entries = Sparse.of(b, b("Gather", levels, form.codes))
        return replace(entries, slots=b("Gather", slots, entries.by_row(b, form.codes)), width=column.width)
    return form if isinstance(form, Sparse) else column.dense(b)
