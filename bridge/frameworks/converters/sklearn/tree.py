"""Decision trees, alone or averaged in a forest."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from bridge.building import tree_sums
from bridge.building.trees import Tree
from bridge.building.values import Value
from bridge.frameworks import answers
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.sklearn_trees import of_estimator

MISSING = "skl2onnx ignores the branch that each split has learned for missing values."
_FEW_TREES = 10


def exact_trees(cause: str, more: str = "") -> Defect:
    detail = "keeps each split's exact threshold and its branch for missing values, and adds leaves in double"
    return Defect("exact trees", detail + more, cause)


_TWO_CLASSES = exact_trees(
    "For two classes, skl2onnx stores only the second one's votes, and some releases of ONNX "
    f"Runtime, such as 1.26, then give wrong probabilities. Rows with NaN have a second cause: {MISSING}",
    "; it stores the votes for both classes",
)
_SEVERAL_TARGETS = exact_trees(
    "For several targets, skl2onnx gives probabilities of rank 3, which its ZipMap refuses.",
    "; it gives the targets' probabilities side by side",
)


@converter("DecisionTreeClassifier ExtraTreeClassifier")
def classifier(step: Step) -> Made:
    """With several targets, their probabilities stand side by side."""
    model, b, counts = step.estimator, step.b, np.atleast_1d(step.estimator.n_classes_)
    step.report(
        _SEVERAL_TARGETS if len(counts) > 1 else _TWO_CLASSES if counts[0] == 2 else exact_trees(MISSING)
    )
    in_use = np.arange(counts.max()) < counts[:, None]
    shares = _shares(step, [of_estimator(tree, tree.tree_.value[:, in_use]) for tree in _members(model)])
    if len(counts) == 1:
        return step.classified(shares)
    starts = [0, *np.cumsum(counts).tolist()]
    best = b.joined([b("ArgMax", b.cut(shares, *span, 1), axis=1) for span in pairwise(starts)])
    labels = step.label(b("Add", best, starts[:-1]), np.concatenate(model.classes_))
    return step.gives(predict=labels, predict_proba=shares)


@converter(
    "DecisionTreeRegressor ExtraTreeRegressor",
    exact_trees(f"{MISSING} It also adds the leaves in float32, which shows where large values cancel."),
)
def regressor(step: Step) -> Made:
    members, base = _members(step.estimator), np.zeros(step.estimator.n_outputs_)
    trees = [of_estimator(member, member.tree_.value / len(members)) for member in members]
    return step.gives(predict=tree_sums.centered(step.b, trees, step.given, base))


def _members(model: Any) -> Sequence[Any]:
    return [*getattr(model, "estimators_", [model])]


def _shares(step: Step, trees: Sequence[Tree]) -> Value:
    """The mean of the trees. Shares that are equal in scikit-learn are equal here."""
    b, base, count = step.b, np.zeros(trees[0].values.shape[1]), len(trees)
    leaves = np.concatenate([tree.leaves for tree in trees])
    # A share such as 0.7 may tie with a threshold, or with another member's share.
    is_read = step.is_member and answers.PROBABILITIES in step.wanted
    if count == 1 and not is_read:
        is_close = (leaves.astype(np.float32).argmax(axis=1) != leaves.argmax(axis=1)).any()
    else:  # A few shares such as 1/3 often add up to a tie, which the rounding of their sum then breaks.
        is_close = count <= _FEW_TREES and (leaves * 2**16 % 1).any()
    if is_close:
        votes = tree_sums.in_order(b, trees, step.given)
    elif is_read:
        votes = tree_sums.in_double(b, trees, step.given, base)
    else:
        return tree_sums.rounded(b, [replace(t, values=t.values / count) for t in trees], step.given, base)
    # ONNX Runtime would merge a scalar divisor into a later MatMul, as a float32.
    return b("Div", votes, np.full(len(base), count)) if count > 1 else votes
