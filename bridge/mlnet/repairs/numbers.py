"""Repairs for the transforms of numbers and vectors."""

import math
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import ragged
from bridge.building.builder import DOUBLE, FLOAT, Builder
from bridge.mlnet.repairs.step import Step, first_input, repair

_LEAST_SCALE = 1e-8
# Of Winitzki's approximation to the error function, which ML.NET's CDF uses.
_WINITZKI = 0.147


@repair(
    "norms", "computes the norm from magnitudes and with its scale, and leaves the rows that ML.NET leaves"
)
def norms(step: Step) -> bool:
    b = step.b
    for place, (output, source) in enumerate(step.pairs):
        norm, centred, scale = (
            step.get(f"_columns.{place}.{name}") for name in ("Norm", "EnsureZeroMean", "Scale")
        )
        given = step.inputs[source].items
        less_mean = b("Sub", given, b("ReduceMean", given, axes=[1]))
        x = less_mean if centred else given
        match norm:
            case "StandardDeviation":
                size = b("Sqrt", b("ReduceMean", b("Mul", less_mean, less_mean), axes=[1]))
            case "Infinity":
                size = b("ReduceMax", b("Abs", b.without_nan(x, 0, FLOAT)), axes=[1])
            case _:
                size = b(f"Reduce{norm}", x, axes=[1])
        factor = b("Div", float(scale), b.where(b("Greater", size, 0.0), size, 1, FLOAT))
        factor = b.where(b("Not", b("Less", factor, _LEAST_SCALE)), factor, 1, FLOAT)
        b.row_factors.add(factor)
        step.give(output, b("Mul", x, factor))
    return True


@repair("normalizers", "writes the binning, CDF and float64 normalizers, which ML.NET does not export")
def normalizers(step: Step) -> bool:
    if not step.failure and all(column.dtype is FLOAT for column in step.made.values()):
        return False
    b = step.b
    for place, (output, source) in enumerate(step.pairs):
        x, dtype, path = (
            step.inputs[source].items,
            step.made[output].dtype,
            f"Columns.{place}.ModelParameters",
        )
        kind = step.kind(path)
        offset = b.constant(0 if kind == "Cdf" else step.get(f"{path}.Offset") or 0, dtype)
        if kind == "Bin":
            bounds = step.get(f"{path}.UpperBounds")
            bounds = [slot[:-1] for slot in (bounds if step.made[output].shape else [bounds])]
            bins = b(
                "Div",
                b.cast(b.count_below(x, bounds, dtype), dtype),
                b.constant(step.get(f"{path}.Density"), dtype),
            )
            step.give(output, b("Where", b("IsNaN", x), x, b("Sub", bins, offset)))
        elif kind == "Cdf":
            mean = step.get(f"{path}.Mean")
            x = b("Log", x) if step.get(f"{path}.UseLog") else x
            step.give(output, _cdf(b, x, mean, step.get(f"{path}.StandardDeviation"), dtype))
        else:
            step.give(output, b("Mul", b("Sub", x, offset), b.constant(step.get(f"{path}.Scale"), dtype)))
    return True


def _cdf(b: Builder, x: ir.Value, mean: Any, deviation: Any, dtype: ir.DataType) -> ir.Value:
    """The normal CDF. As in ML.NET, it is 0 for a non-finite value and in a slot that never varied."""
    one, half = np.float64(1), np.float64(0.5)
    z = b.cast(b("Div", b("Sub", x, b.constant(mean, dtype)), b.constant(deviation, dtype)), DOUBLE)
    square = b("Mul", b("Mul", z, z), half)
    bent = b("Mul", square, np.float64(_WINITZKI))
    power = b("Div", b("Mul", square, b("Add", bent, np.float64(4 / math.pi))), b("Add", bent, one))
    erf = b("Mul", b("Sign", z), b("Sqrt", b("Sub", one, b("Exp", b("Neg", power)))))
    usable = b("And", b("Less", b("Abs", x), b.constant(np.inf, dtype)), np.array(deviation) > 1.5e-45)
    return b.where(usable, b.cast(b("Add", half, b("Mul", half, erf)), dtype), 0, dtype)


@repair("missing doubles", "replaces missing float64 values, which ML.NET does not export")
def missing_doubles(step: Step) -> bool:
    if not step.failure or not all(column.dtype.is_floating_point() for column in step.made.values()):
        return False
    b = step.b
    for (output, source), value in zip(step.pairs, step.get("_repValues"), strict=True):
        rows = step.inputs[source]
        step.give(output, b.without_nan(rows.items, value, rows.dtype), rows.lengths)
    return True


@repair("missing flags", "marks missing float64 values, which ML.NET does not export")
def missing_flags(step: Step) -> bool:
    for output, source in step.pairs if step.failure else ():
        step.give(output, step.b("IsNaN", step.inputs[source].items), step.inputs[source].lengths)
    return bool(step.failure)


@repair(
    "concatenation",
    "concatenates in the columns' own type, and without FeatureVectorizer, which crashes on an empty batch",
)
def concatenation(step: Step) -> bool:
    b = step.b
    for name, sources in zip(step.get("_columns.*.Name"), step.get("_columns.*._sources.*.0"), strict=True):
        column, parts = step.made[name], [step.inputs[source] for source in sources]
        items = b("Concat", *(part.items for part in parts), axis=1)
        if column.size:
            step.give(name, items)
        else:
            keep = b("Concat", *(ragged.mask(b, part) for part in parts), axis=1)
            step.outputs[name] = ragged.kept(b, items, keep, column.dtype)
    return True


@repair("selected slots", "selects the features of every row in a batch, not of the first alone")
def selected_slots(step: Step) -> bool:
    for node in step.nodes("GatherElements"):
        slots = step.b("Reshape", node.inputs[1], [-1])
        node.outputs[0].replace_all_uses_with(step.b("Gather", first_input(node), slots, axis=1))
    return bool(step.nodes("GatherElements"))
