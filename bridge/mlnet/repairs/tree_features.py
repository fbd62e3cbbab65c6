"""The tree featurizers: each tree's output, the leaves that a row reaches, and the nodes on its way there."""

from collections import defaultdict

from bridge.mlnet.repairs import forests
from bridge.mlnet.repairs.step import Step, repair


@repair(
    "tree features", "writes the trees, leaves and paths of a tree featurizer, which ML.NET does not export"
)
def tree_features(step: Step) -> bool:
    trees = forests.read(step, "Model.TrainedEnsemble")
    source = step.source(step.get("_featureDetachedColumn.Name"))
    features, nodes = forests.splits(step.b, trees, step.inputs[source.name].items, source.size)
    for kind, votes in _votes(trees).items():
        if (name := step.get(f"_{kind}ColumnName")) is not None:
            step.give(name, forests.ensemble(step.b, features, nodes, votes, step.made[name].size))
    return True


def _votes(trees: list[forests.Tree]) -> dict[str, list[forests.Vote]]:
    """For each kind of column, what each leaf adds to it: its tree and node, the slot and the amount."""
    votes, leaves, splits = defaultdict(list), 0, 0
    for index, tree in enumerate(trees):
        for leaf, above in sorted(tree.paths()):
            voter = index, tree.node_id(~leaf)
            votes["trees"].append((*voter, index, float(tree.outputs[leaf])))
            votes["leaves"].append((*voter, leaves + leaf, 1.0))
            for split in above:
                votes["paths"].append((*voter, splits + split, 1.0))
        leaves, splits = leaves + tree.leaves, splits + tree.splits
    return votes
