"""The stages that replace or mark NaN."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bridge.building import mapping
from bridge.building.values import FLOAT
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence, Step, Transformer
from bridge.mlnet.converters.transforms.columns import KeepsValues


def _takes_doubles(step: Transformer) -> bool:
    return any(column.dtype is not FLOAT for column in step.sources)


class _MissingValues(Converter):
    def failed_export(self, step: Evidence) -> Iterator[str]:
        if _takes_doubles(step):
            yield "This stage exports for float32 only. Convert the column to Single."


class MissingValueReplacing(_MissingValues, KeepsValues):
    pattern = "^MissingValueReplacing"

    def convert(self, step: Step) -> None:
        if _takes_doubles(step):
            step.repaired("missing doubles", "replaces missing float64 values, which ML.NET does not export")
        for (output, source), fills in zip(step.pairs, step.get("_repValues"), strict=True):
            column = step.made[output]
            if not column.dtype.is_floating_point():  # The missing key is replaced by the default, itself.
                step.give(output, step.inputs[source])
            elif column.size:
                step.give(output, mapping.replaced(step.b, step.inputs[source], column.dtype, np.nan, fills))
            else:
                step.map_items(output, source, partial(step.b.without_nan, other=fills))


class MissingValueIndicator(_MissingValues):
    pattern = "^MissingValueIndicator"

    def convert(self, step: Step) -> None:
        if _takes_doubles(step):
            step.repaired("missing flags", "marks missing float64 values, which ML.NET does not export")
        b = step.b
        for output, source in step.pairs:
            step.map_items(
                output, source, lambda x: b("IsNaN", x) if x.dtype.is_floating_point() else b("Equal", x, 0)
            )
