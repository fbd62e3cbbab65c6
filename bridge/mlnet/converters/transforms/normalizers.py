"""The normalizers that map each slot alone: affine ones, bins, and the normal CDF."""

import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from bridge.building import folding, mapping
from bridge.building.builder import Builder
from bridge.building.values import DOUBLE, Value
from bridge.ir.tensors import Array
from bridge.mlnet.converters.converter import Converter, Decisions
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer
from bridge.validation.trees import Splits

_DEVIATIONS = 2
# Of Winitzki's approximation to the error function, which ML.NET's CDF uses.
_WINITZKI = 0.147


class _Parameters:
    """The parameters of one pair of columns."""

    def __init__(self, step: Transformer, place: int) -> None:
        self._step, self._path = step, f"Columns.{place}.ModelParameters"
        self.column, self.kind = step.made[step.pairs[place][0]], step.kind(self._path)

    def get(self, member: str) -> Any:
        return self._step.get(f"{self._path}.{member}")

    def per_slot(self, member: str) -> Array:
        return np.broadcast_to(np.array(self.get(member) or 0, self.column.dtype.numpy()), self.column.size)

    def edges(self) -> list[Any]:
        bounds = self.get("UpperBounds")
        return [own[:-1] for own in (bounds if self.column.shape else [bounds])]


class Normalizing(Converter):
    pattern = "^NormalizingTransformer"

    def convert(self, step: Step) -> None:
        b = step.b
        for place, (output, source) in enumerate(step.pairs):
            own, features, dtype = _Parameters(step, place), step.inputs[source], step.made[output].dtype
            if own.kind != "Affine" or dtype is DOUBLE:
                step.repaired(
                    "normalizers",
                    "writes the binning, CDF and float64 normalizers, which ML.NET does not export",
                )
            if own.kind == "Bin":
                x, bins = step.value(source), b.cast(folding.bins(b, features, own.edges(), dtype), dtype)
                scaled = b("Sub", b("Div", bins, own.per_slot("Density")), own.per_slot("Offset"))
                step.give(output, b("Where", b("IsNaN", x), x, scaled))
            elif own.kind == "Cdf":
                x = b("Log", step.value(source)) if own.get("UseLog") else step.value(source)
                step.give(output, _cdf(b, x, own.per_slot("Mean"), own.per_slot("StandardDeviation")))
            else:
                steps = [("Sub", own.per_slot("Offset")), ("Mul", own.per_slot("Scale"))]
                step.give(output, mapping.arithmetic(b, features, dtype, steps))

    def failed_export(self, step: Evidence) -> Iterator[str]:
        if {*step.kind("Columns.*.ModelParameters")} != {"Affine"}:
            yield "Binning and CDF normalizers do not export. Use NormalizeMinMax, or pass useCdf: false."

    def failed_run(self, step: Evidence) -> Iterator[str]:
        if any(column.dtype is DOUBLE for column in step.sources):
            yield "ONNX's Scaler gives only float32. Convert the column to Single first."

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if any(output != source and source in step.made for output, source in step.pairs):
            yield (
                "The stage overwrites a column that it also reads, so the graph reads the new one. Split it."
            )

    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        own, passed = _Parameters(step, place), Slots()
        match own.kind:
            case "Affine":
                scales, offsets = own.per_slot("Scale").tolist(), own.per_slot("Offset").tolist()
                for slot, origin in slots.items():
                    if scales[slot]:
                        scale, offset = origin.scale / scales[slot], origin.raw(offsets[slot])
                        passed[slot] = replace(origin, scale=scale, offset=offset)
                        # Whichever statistic it was fitted to, it takes the usual values to within 1 of 0.
                        tracer.note_range(passed[slot], -1, 1)
            case "Bin":
                edges = own.edges()
                tracer.note_cuts(slots, ((slot, cut) for slot in slots for cut in edges[slot]))
            case "Cdf":
                means, deviations = own.per_slot("Mean").tolist(), own.per_slot("StandardDeviation").tolist()
                undo = math.exp if own.get("UseLog") else float
                for slot, origin in slots.items():
                    reach = _DEVIATIONS * deviations[slot]
                    with suppress(OverflowError):
                        tracer.note_range(origin, undo(means[slot] - reach), undo(means[slot] + reach))
        return passed

    def decisions(self, step: Transformer) -> Iterator[Decisions]:
        for place, column in enumerate(step.sources):
            if (own := _Parameters(step, place)).kind == "Bin":
                yield Decisions(column, [Splits.of_edges(dict(enumerate(own.edges())))])


def _cdf(b: Builder, x: Value, mean: Array, deviation: Array) -> Value:
    """The normal CDF. As in ML.NET, it is 0 for a non-finite value and in a slot that never varied."""
    z = b.cast(b("Div", b("Sub", x, mean), deviation), DOUBLE)
    square = b("Mul", b("Mul", z, z), 0.5)
    bent = b("Mul", square, _WINITZKI)
    power = b("Div", b("Mul", square, b("Add", bent, 4 / math.pi)), b("Add", bent, 1))
    erf = b("Mul", b("Sign", z), b("Sqrt", b("Sub", 1, b("Exp", b("Neg", power)))))
    usable = b("And", b("Less", b("Abs", x), np.inf), deviation.astype(np.float64) > 1.5e-45)
    return b.where(usable, b.cast(b("Add", 0.5, b("Mul", 0.5, erf)), x.dtype), 0)
