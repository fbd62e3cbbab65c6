"""What a boosted model computes, in terms that both libraries share."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from bridge.building.trees import Tree
from bridge.ir.tensors import Array

Link = Literal["identity", "sigmoid", "softmax", "exp", "softplus", "square", "step", "sort"]
Formula = tuple[float, dict[int, float]]
"""A linear leaf's constant, and the factor of each of its features."""


@dataclass(frozen=True)
class Boosted:
    """The prediction is `link(factor * scores)`, where the scores are `base` plus what the trees add.

    Attributes:
        link: None for an objective that is not known here.
        formulas: If the leaves are linear, each tree's formulas by leaf. A leaf's value serves if a feature
            of its formula is NaN.
        weights: For a linear booster, which has no trees, the matrix [features, scores].
    """

    objective: str
    link: Link | None
    trees: list[Tree]
    base: Array
    factor: float = 1.0
    formulas: list[Mapping[int, Formula]] = field(default_factory=list)
    weights: Array | None = None


def with_missing(tree: Tree, nodes: Iterable[int], low: float, high: float) -> Tree:
    """The tree in which these splits send a value above `low`, and up to `high`, the way of NaN."""
    bands = dict(tree.bands)
    for node in nodes:
        bounds = bands.get(node, [float(tree.thresholds[node])])
        below, above = [b for b in bounds if b <= low], [b for b in bounds if b >= high]
        side = 0 if tree.nan_left[node] else 1
        changes = [
            *below,
            *[low] * (len(below) % 2 != side),
            *[high] * ((len(bounds) - len(above)) % 2 != side),
            *above,
        ]
        # Two equal bounds enclose nothing.
        changes = [bound for bound in changes if changes.count(bound) == 1] or [np.inf]
        if changes != bounds:
            bands[node] = changes
    return replace(tree, bands=bands)
