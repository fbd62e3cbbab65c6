"""The stages that compute each slot from the whole row: norms, global contrast and principal components."""

from collections.abc import Iterator

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.norms import rescaled, row_norms
from bridge.building.operations.linear import linear
from bridge.building.operations.sparse import Sparse
from bridge.building.values import FLOAT, Value
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence, Step

_LEAST_SCALE = 1e-8
_MEMBERS = "Norm", "EnsureZeroMean", "Scale"


class LpNormNormalizing(Converter):
    pattern = "^LpNormNormalizing"

    def convert(self, step: Step) -> None:
        step.repaired(
            "norms",
            "computes the norm from magnitudes and with its scale, and leaves the rows that ML.NET leaves",
        )
        b = step.b
        for place, (output, source) in enumerate(step.pairs):
            norm, centred, scale = (step.get(f"_columns.{place}.{name}") for name in _MEMBERS)
            is_sparse = any(isinstance(column.form, Sparse) for column in step.inputs[source].columns)
            if is_sparse and norm in ("L1", "L2") and not centred:
                step.give(output, _sparse_normalized(b, step.inputs[source], norm, scale))
            else:
                step.give(output, _normalized(b, step.value(source), norm, centred, scale))

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        norms, centred, scales = (step.get(f"_columns.*.{name}") for name in _MEMBERS)
        rows = [row - row.mean() if any(centred) else row for row in step.values]
        if set(scales) != {1}:
            yield "The graph ignores the scale. Leave it at 1."
        if "Infinity" in norms and any(row.max() < -row.min() for row in rows):
            yield "The graph's infinity norm takes the maximum, not the largest magnitude. Use another norm."
        if step.has_nan:
            yield "The graph normalizes a row that holds NaN differently. Add ReplaceMissingValues."
        if any(np.abs(row).sum() > 1e8 for row in rows):
            yield (
                "ML.NET does not divide by a norm over 1e8, and the graph does. "
                "Scale the features down first."
            )
        if (any(centred) or "StandardDeviation" in norms) and any(row.min() == row.max() for row in rows):
            yield "The graph divides by zero for a row whose values are all equal."


def _normalized(b: Builder, given: Value, norm: str, centred: bool, scale: float) -> Value:
    less_mean = b("Sub", given, b("ReduceMean", given, axes=[1]))
    x = less_mean if centred else given
    match norm:
        case "StandardDeviation":
            size = b("Sqrt", b("ReduceMean", b("Mul", less_mean, less_mean), axes=[1]))
        case "Infinity":
            size = b("ReduceMax", b("Abs", b.without_nan(x, 0)), axes=[1])
        case _:
            size = b(f"Reduce{norm}", x, axes=[1])
    return b("Mul", x, _factor(b, size, scale))


def _sparse_normalized(b: Builder, features: Features, norm: str, scale: float) -> Features:
    parts = [
        form if isinstance(form := run.columns[0].form, Sparse) else run.matrix(b, FLOAT)
        for run, _ in features.runs()
    ]
    return rescaled(b, parts, "Mul", _factor(b, row_norms(b, parts, norm.lower(), FLOAT), scale))


def _factor(b: Builder, size: Value, scale: float) -> Value:
    factor = b("Div", scale, b.where(b("Greater", size, 0), size, 1))
    return b("Where", b("Less", factor, _LEAST_SCALE), 1, factor)


class PrincipalComponents(Converter):
    pattern = "^PrincipalComponent"

    def convert(self, step: Step) -> None:
        for place, (output, source) in enumerate(step.pairs):
            if output == source:
                step.repaired_overwriting()
            axes, mean = (step.get(f"_transformInfos.{place}.{n}") for n in ("Eigenvectors", "MeanProjected"))
            rank = step.made[output].size
            weights, bias = np.transpose(axes[:rank]), -np.array(mean or [0])[:rank]
            step.give(output, linear(step.b, step.inputs[source], weights, bias, FLOAT))

    def failed_run(self, step: Evidence) -> Iterator[str]:
        if any(output == source for output, source in step.pairs):
            yield "The graph reads its own output when PCA overwrites its input. Give the output a new name."
