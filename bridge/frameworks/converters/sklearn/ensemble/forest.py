"""Forests of random trees."""

from dataclasses import replace

import numpy as np

from bridge.building import tree_sums
from bridge.building.values import DOUBLE
from bridge.frameworks.converters.sklearn.tree import MISSING, classifier, exact_trees, regressor
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private
from bridge.frameworks.sklearn_trees import of_estimator

classifiers = replace(classifier, classes=("RandomForestClassifier", "ExtraTreesClassifier"))
regressors = replace(regressor, classes=("RandomForestRegressor", "ExtraTreesRegressor"))


@converter(
    "IsolationForest",
    Defect(
        "isolation forest as one ensemble",
        "stores each leaf's path length, with exact thresholds and the branches for missing values",
        f"{MISSING} It also cannot convert a forest whose `max_features` is below 1.",
    ),
)
def isolation(step: Step) -> Made:
    forest, b, trees = step.estimator, step.b, []
    path_length = private("sklearn.ensemble._iforest", "_average_path_length")
    usual = len(forest.estimators_) * path_length([private(forest, "_max_samples")])[0]
    for member, features in zip(forest.estimators_, forest.estimators_features_, strict=True):
        nodes = member.tree_
        lengths = nodes.compute_node_depths() + path_length(nodes.n_node_samples) - 1
        tree = of_estimator(member, -lengths / (usual or np.inf))
        is_subset = len(features) < forest.n_features_in_
        trees.append(replace(tree, features=features[tree.features.clip(0)]) if is_subset else tree)
    exponent = b.cast(tree_sums.rounded(b, trees, step.given, [0 if usual else -1]), DOUBLE)
    scores = b("Sub", -forest.offset_, b("Pow", 2, exponent))
    return step.gives(predict=b("Where", b("Less", scores, 0), -1, 1), decision_function=scores)


@converter("RandomTreesEmbedding", exact_trees(f"{MISSING} It also cannot convert a sparse output."))
def embedding(step: Step) -> Made:
    """Each leaf has a feature of its own, in the order of the trees and of their nodes."""
    trees, start = [], 0
    for member in step.estimator.estimators_:
        is_leaf = member.tree_.children_left < 0
        trees.append(replace(of_estimator(member, np.eye(len(is_leaf))[:, is_leaf]), first_output=start))
        start += int(is_leaf.sum())
    flags = tree_sums.rounded(step.b, trees, step.given, np.zeros(start))
    return step.gives(transform=step.b.cast(flags, DOUBLE))
