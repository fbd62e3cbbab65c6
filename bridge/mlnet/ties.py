"""Labels that flip only because their score lies within tolerance of a threshold or a tie."""

from dataclasses import dataclass

import numpy as np

from bridge import ir
from bridge.compare import Tolerance
from bridge.compare.elements import differing
from bridge.ir.tensors import Array
from bridge.mlnet.runtime import Chain, LabelRule
from bridge.mlnet.schema import Column


@dataclass(frozen=True)
class Ties:
    rule: LabelRule
    labels: frozenset[str]
    """The columns that hold the predicted label: as a bool, as a key, or as the key's value."""
    lowest_wins: bool

    @property
    def score(self) -> str:
        return self.rule.column or "Score"

    @classmethod
    def of(cls, chain: Chain) -> "Ties":
        layout = chain.layout
        makers = [i for i, made in enumerate(layout.made) if any(c.name == "Score" for c in made)]
        after = [column for made in layout.made[makers[-1] :] for column in made] if makers else []
        labels = {c.name for c in after if not c.shape and c.name not in ("Score", "Probability")}
        clusters = bool(makers) and chain.model.stages[makers[-1]].name.startswith("Clustering")
        return cls(layout.label_rule, frozenset(labels), clusters)

    def excuse(
        self, column: Column, ours: object, theirs: object, scores: Array, tolerance: Tolerance
    ) -> bool:
        """Whether two labels are both right, as far as ML.NET's `scores` for the row can tell."""
        scores = scores.astype(np.float64)
        if self.rule.column:
            is_label = column.dtype is ir.DataType.BOOL and scores.size == 1
            return is_label and _near(scores, self.rule.threshold, tolerance)
        values = list(range(1, scores.size + 1)) if column.key_count else self.rule.classes
        if len(values) != scores.size or ours not in values or theirs not in values:
            return False
        best = scores.min() if self.lowest_wins else scores.max()
        return _near(scores[[values.index(ours), values.index(theirs)]], best, tolerance)


def _near(scores: Array, mark: float, tolerance: Tolerance) -> bool:
    apart = differing(scores, np.full_like(scores, mark), ir.DataType.DOUBLE, tolerance)
    return bool(np.isfinite(scores).all()) and not apart.size
