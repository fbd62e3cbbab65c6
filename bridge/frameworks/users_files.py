"""Explains a user's file that differs because of an option that skl2onnx converted it with."""

import math
import re
from collections.abc import Sequence

from bridge.tables.columns import Column
from bridge.validation.results import Findings


def converter_option(findings: Findings, outputs: Sequence[Column]) -> str:
    tallies = findings.engines.values()
    if any(re.search(r"tensor\(double\).*ZipMap", tally.failure) for tally in tallies):
        return "ZipMap takes only float32. Convert a model of doubles with the option zipmap=False."
    if missing := {name for tally in tallies for name in tally.missing}:
        others = " ".join(f"--column {c.name}" for c in outputs if c.name not in missing)
        advice = f", or check only the rest with {others}" if others else ""
        return f"No output of the file holds all of {', '.join(sorted(missing))}. Export it as one{advice}."
    points = [point for tally in tallies for point in tally.points.get("scores", ())]
    if points and all(math.isclose(point.actual, -point.expected, abs_tol=1e-3) for point in points):
        return (
            "The file gives the scores with the opposite sign. skl2onnx does so for a support vector machine "
            "of two classes, unless you convert it with the option raw_scores=True."
        )
    return ""
