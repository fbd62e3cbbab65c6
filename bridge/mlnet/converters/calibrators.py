"""The calibrators, which make a probability of a score, as stages of their own or inside a predictor."""

from collections.abc import Sequence

import numpy as np

from bridge.building.operations.bins import count_below
from bridge.building.operations.sigmoid import PRECISE_TO, sigmoid
from bridge.building.values import DOUBLE, FLOAT, INT64, Value
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Step

SMALL_PROBABILITIES = (
    "small probabilities",
    "keeps the digits of a small probability, which ONNX Runtime's Sigmoid loses",
)
_REPAIRS = {
    "Platt": SMALL_PROBABILITIES,
    "Naive": (
        "nan probabilities",
        "gives the probability NaN for a NaN score, and the last bin's for a vast one",
    ),
    "Isotonic": ("isotonic", "writes the isotonic calibrator, which ML.NET does not export"),
}
_LEAST_PROBABILITY = 1e-15


class Calibrator(Converter):
    pattern = f"^({'|'.join(_REPAIRS)})Calibrator"

    def convert(self, step: Step) -> None:
        score = step.value(step.get("_scoreColumnName"))
        step.give("Probability", probabilities(step, ["_calibrator"], score))
        step.repaired(*_REPAIRS[step.name.partition("Calibrator")[0]])


def probabilities(step: Step, paths: Sequence[str], scores: Value, reach: float = np.inf) -> Value:
    """Each column of `scores` has its calibrator at one of `paths`. `reach` bounds Platt's log-odds."""
    b, names = step.b, {str(step.get(path)).rpartition(".")[2] for path in paths}
    if names == {"PlattCalibrator"}:
        slopes, offsets = (np.array([step.get(f"{path}.{n}") for path in paths]) for n in ("Slope", "Offset"))
        x = b.cast(scores, FLOAT if reach <= PRECISE_TO else DOUBLE)
        x = b("Mul", x, -slopes) if (slopes != -1).any() else x
        return b.cast(sigmoid(b, b("Sub", x, offsets) if offsets.any() else x, reach), FLOAT)
    # ML.NET's trainers calibrate by Platt's method, whichever calibrator OneVersusAll is given.
    if len(paths) > 1 or not names <= {"NaiveCalibrator", "IsotonicCalibrator"}:
        raise UnsupportedError(f"its calibrator, {step.get(paths[0])}, is not Platt's")
    found = (_binned if "NaiveCalibrator" in names else _interpolated)(step, paths[0], scores)
    return b("Where", b("IsNaN", scores), scores, found)


def _binned(step: Step, path: str, score: Value) -> Value:
    b, (low, size, table) = step.b, (step.get(f"{path}.{name}") for name in ("Min", "BinSize", "_binProbs"))
    place = b("Div", b("Sub", score, low), size)
    place = b("Where", b("Greater", place, 0), b("Min", place, len(table) - 1), 0)
    return b("Gather", b.constant(table, FLOAT), b.cast(place, INT64))


def _interpolated(step: Step, path: str, score: Value) -> Value:
    """It is linear between the steps of the isotonic function, and constant on them and outside them."""
    b, (starts, ends, values) = step.b, (step.get(f"{path}.{name}") for name in ("Mins", "Maxes", "Values"))
    places, heights = np.ravel([starts, ends], "F"), np.repeat(values, 2)
    x = b("Clip", score, places[0], places[-1])
    widths, rises = np.diff(places, prepend=places[0]), np.diff(heights, prepend=heights[0])
    after = count_below(b, x, [places])
    place, width, height, rise = (
        b("Gather", b.constant(table, FLOAT), after)
        for table in (places, np.where(widths, widths, 1), heights, rises)
    )
    found = b("Sub", height, b("Mul", rise, b("Div", b("Sub", place, x), width)))
    return b("Max", found, _LEAST_PROBABILITY)
