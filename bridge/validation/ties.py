"""Excuses a label that flips only because its score lies near a threshold or a tie, and not exactly at it."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge import ir
from bridge.compare import Tolerance
from bridge.compare.elements import differing
from bridge.ir.tensors import Array
from bridge.tables.columns import Column


@dataclass(frozen=True)
class LabelRule:
    """How a model's predicted label follows from its scores.

    Attributes:
        score: The output that holds the scores.
        labels: The outputs that hold the label: as a bool, as a key counted from 1, or as the class itself.
        threshold: The score above which the label is true or the second class. With None, the best wins.
        classes: The class that each score stands for.
        lowest_wins: Whether the scores are distances, as they are for clusters.
    """

    score: str
    labels: frozenset[str]
    threshold: float | None = None
    classes: tuple[Any, ...] = ()
    lowest_wins: bool = False

    def excuses(
        self, column: Column, expected: object, actual: object, scores: Array, tolerance: Tolerance
    ) -> bool:
        """Whether both labels are right, as far as the Source's `scores` for the row can tell."""
        scores = scores.astype(np.float64)
        if self.threshold is not None:
            is_label = (
                column.dtype is ir.DataType.BOOL or {expected, actual} == {*self.classes}
            ) and scores.size == 1
            return is_label and _near(scores, self.threshold, tolerance)
        values = range(1, scores.size + 1) if column.key_count else self.classes
        places = [
            place for label in (expected, actual) for place, value in enumerate(values) if value == label
        ]
        if len(values) != scores.size or len(places) != 2:
            return False
        return _near(scores[places], scores.min() if self.lowest_wins else scores.max(), tolerance)


def _near(scores: Array, mark: float, tolerance: Tolerance) -> bool:
    apart = differing(scores, np.full_like(scores, mark), ir.DataType.DOUBLE, tolerance)
    return bool(np.isfinite(scores).all() and (scores != mark).any()) and not apart.size


def are_rare(flips: int, rows: int) -> bool:
    """Whether so few labels flip that rounding explains it: one in a hundred, or a lone one in ten."""
    return flips * 100 <= rows or (flips == 1 and rows >= 10)
