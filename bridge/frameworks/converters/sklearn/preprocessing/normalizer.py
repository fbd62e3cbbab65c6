"""Divides each row by its norm. Sparse columns stay sparse, and one-hot columns become so."""

from dataclasses import replace

import numpy as np
from scipy.sparse import issparse

from bridge.building.builder import Builder
from bridge.building.columns import Column, OneHot
from bridge.building.norms import rescaled, row_norms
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
    parts = [_dense_or_sparse(b, column) for column in step.given.cast(b, dtype).columns]
    norms, limits = row_norms(b, parts, kind, wide), np.finfo(dtype.numpy())
    is_zero = b("Less", norms, limits.smallest_subnormal if is_sparse else 10 * limits.eps)
    return step.gives(transform=rescaled(b, parts, "Div", b("Where", is_zero, 1, norms)))


def _dense_or_sparse(b: Builder, column: Column) -> Value | Sparse:
    form = column.form
    if isinstance(form, OneHot) and not form.off.any() and len(np.unique(form.keys)) == column.width:
        slots, levels = np.zeros(form.count, np.int64), np.zeros(form.count, form.on.dtype)
        slots[form.keys], levels[form.keys] = np.arange(column.width), form.on
        entries = Sparse.of(b, b("Gather", levels, form.codes))
        return replace(entries, slots=b("Gather", slots, entries.by_row(b, form.codes)), width=column.width)
    return form if isinstance(form, Sparse) else column.dense(b).value
