"""Categorical splits, which ML.NET exports as splits on a feature that does not exist or means nothing."""

from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.errors import UnsupportedError
from bridge.mlnet.repairs.builder import FLOAT, Builder
from bridge.mlnet.repairs.step import Step, Transformer, first_input, repair


@repair(
    "categorical splits",
    "gives each categorical split a feature of its own, which counts the row's categories in its set",
)
def categorical_splits(step: Step) -> bool:
    b, nodes, changed = step.b, step.nodes("TreeEnsembleRegressor"), False
    if len(paths := ensembles(step, "Model") if nodes else []) != len(nodes):
        raise UnsupportedError("its trees are inside a model of an unknown kind")
    for node, path in zip(nodes, paths, strict=True):
        flags, members = (
            step.get(f"{path}.Trees.*.{name}") for name in ("CategoricalSplit", "CategoricalSplitFeatures")
        )
        width, sets = step.source(step.get("FeatureColumnName")).size, dict[frozenset[int], int]()
        lists = {
            name: list(attribute.value)
            for name, attribute in node.attributes.items()
            if name.startswith("nodes_")
        }
        for at, (tree, place) in enumerate(zip(lists["nodes_treeids"], lists["nodes_nodeids"], strict=True)):
            if lists["nodes_modes"][at] != "LEAF" and flags[tree][place]:
                lists["nodes_featureids"][at] = width + sets.setdefault(
                    frozenset(members[tree][place]), len(sets)
                )
                lists["nodes_values"][at] = 0.5
        if not sets:
            continue
        for name in ("nodes_featureids", "nodes_values"):
            node.attributes[name] = replace(node.attributes[name], value=lists[name])
        node.replace_input_with(0, with_category_counts(b, first_input(node), list(sets)))
        changed = True
    return changed


def with_category_counts(b: Builder, features: ir.Value, sets: list[frozenset[int]]) -> ir.Value:
    """Append one feature for each set of slots, which counts the set's positive features."""
    used = sorted(frozenset().union(*sets))
    holds = np.array([[feature in chosen for chosen in sets] for feature in used])
    present = b.cast(b("Greater", b("Gather", features, used, axis=1), 0.0), FLOAT)
    return b("Concat", features, b("MatMul", present, b.cast(b.constant(holds), FLOAT)), axis=1)


def ensembles(step: Transformer, model: str) -> list[str]:
    """The paths of a model's tree ensembles: its own, one under a calibrator, or one for each class."""
    match step.kind(model):
        case "Trees":
            return [f"{model}.TrainedEnsemble"]
        case "Calibrated":
            return ensembles(step, f"{model}.SubModel")
        case "OneVersusAll":
            classes = range(step.get(f"{model}.SubModelParameters.Length"))
            return [path for at in classes for path in ensembles(step, f"{model}.SubModelParameters.{at}")]
    return []
