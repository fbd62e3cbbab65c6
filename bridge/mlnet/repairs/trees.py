"""Categorical splits, which ML.NET exports as splits on a feature that does not exist or means nothing."""

from bridge.errors import UnsupportedError
from bridge.mlnet.repairs import forests
from bridge.mlnet.repairs.step import Step, Transformer, first_input, repair
from bridge.mlnet.repairs.tree_inputs import has_one_hot


@repair(
    "categorical splits",
    "gives each categorical split a feature of its own, which counts the row's categories in its set",
)
def categorical_splits(step: Step) -> bool:
    """Trees that are right but read one-hot columns are rewritten too, for speed, and that is not listed."""
    nodes, was_wrong = step.nodes("TreeEnsembleRegressor"), False
    if len(paths := ensembles(step, "Model") if nodes else []) != len(nodes):
        raise UnsupportedError("its trees are inside a model of an unknown kind")
    for node, path in zip(nodes, paths, strict=True):
        features, width = first_input(node), step.source(step.get("FeatureColumnName")).size
        is_wrong = any(map(any, step.get(f"{path}.Trees.*.CategoricalSplit")))
        if is_wrong or has_one_hot(step.b, features, width):
            step.replace(node, forests.total(step.b, forests.read(step, path), features, width))
        was_wrong |= is_wrong
    return was_wrong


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
