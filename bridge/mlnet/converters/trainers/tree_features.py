"""The tree featurizers: each tree's output, the leaves that a row reaches, and the nodes on its way there."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from bridge.building import tree_sums
from bridge.building.trees import Tree
from bridge.building.values import FLOAT
from bridge.ir.tensors import Array
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence, Step
from bridge.mlnet.converters.trainers.ensembles import trees_of
from bridge.mlnet.converters.trainers.predictor import Predictor


class TreeFeatures(Predictor):
    pattern = "^TreeEnsembleFeaturization"
    workaround = Converter.workaround
    column = "_featureDetachedColumn.Name"

    def convert(self, step: Step) -> None:
        trees, features = trees_of(step), step.inputs[step.get(self.column)]
        for kind, values_of in (("trees", lambda tree: tree.values), ("leaves", _leaves), ("paths", _paths)):
            if (name := step.get(f"_{kind}ColumnName")) is not None:
                voters, width = [], 0
                for tree in trees:
                    if (values := values_of(tree)).size:
                        voters.append(replace(tree, values=values, first_output=width))
                        width += values.shape[1]
                step.give(name, tree_sums.rounded(step.b, voters, features, np.zeros(width), FLOAT))
        step.repaired(
            "tree features",
            "writes the trees, leaves and paths of a tree featurizer, which ML.NET does not export",
        )

    def failed_export(self, step: Evidence) -> Iterable[str]:
        yield "ML.NET has no exporter for this stage. Use onnx-bridge export, which writes it."


def _leaves(tree: Tree) -> Array:
    return np.asarray(np.arange(len(tree.left))[:, None] == np.flatnonzero(tree.left < 0))


def _paths(tree: Tree) -> Array:
    """For each node, which splits lie above it."""
    above, pending = np.zeros((len(tree.left), len(tree.left) // 2), bool), [0]
    while pending:
        if tree.left[node := pending.pop()] >= 0:
            pending += (children := [tree.left[node], tree.right[node]])
            above[children] = above[node]
            above[children, node] = True
    return above
