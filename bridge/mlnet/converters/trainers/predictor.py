"""What all of ML.NET's predictors share: their features, their labels, and the defects of their trees."""

from collections.abc import Iterable

import numpy as np

from bridge.building.columns import Features
from bridge.building.trees import plain_splits
from bridge.building.values import BOOL, FLOAT, INT64, Value
from bridge.mlnet.converters.converter import Converter, Decisions
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer
from bridge.mlnet.converters.trainers import ensembles

NAN_SCORES = "nan scores", "gives ML.NET's answer for a NaN score, where the graph fails or picks a class"


class Predictor(Converter):
    """`column` is the member that names the column of features."""

    pattern = "Prediction"
    workaround = "Use a trainer that exports, such as Sdca, FastTree or LightGbm."
    column = "FeatureColumnName"

    def failed_run(self, step: Evidence) -> Iterable[str]:
        if step.name.startswith("Binary") and "Binarizer" in step.error and step.has_nan:
            yield "A NaN feature gives a NaN score, on which the Binarizer fails. Add ReplaceMissingValues."
        yield from _categorical_splits(step)

    def wrong_rows(self, step: Evidence) -> Iterable[str]:
        yield from _categorical_splits(step)
        yield from self.wrong_scores(step)
        if step.name.startswith("Multiclass") and step.has_nan:
            yield "For a NaN feature the graph gives another label or scores. Add ReplaceMissingValues."

    def wrong_scores(self, step: Evidence) -> Iterable[str]:
        """The causes of wrong rows that only this kind of predictor has."""
        return ()

    def trace(self, step: Transformer, tracer: Tracer) -> dict[str, Slots]:
        if slots := tracer.slots(step.get(self.column)):
            features, cuts = plain_splits(ensembles.trees_of(step))
            tracer.note_cuts(slots, zip(features.tolist(), cuts.tolist(), strict=True))
        return {}

    def decisions(self, step: Transformer) -> Iterable[Decisions]:
        yield ensembles.decisions(ensembles.trees_of(step), step.source(step.get(self.column)))


def _categorical_splits(step: Evidence) -> Iterable[str]:
    if "Prediction" in step.name and ensembles.has_categorical_splits(step):
        yield "Categorical splits are exported wrongly. Turn UseCategoricalSplit or CategoricalSplit off."


def features_of(step: Step) -> Features:
    return step.inputs[step.get("FeatureColumnName")]


def give_judged(step: Step, outputs: dict[str, Value], column: str, threshold: float) -> None:
    """Give `outputs`, and the label that says whether the one named `column` is above the threshold."""
    b, label = step.b, step.b("Greater", outputs[column], float(threshold))
    if step.made["PredictedLabel"].dtype is not BOOL:  # It is a key.
        label = b("Add", b.cast(label, INT64), 1)
    for name, value in (outputs | {"PredictedLabel": label}).items():
        step.give(name, value)


def give_classes(step: Step, scores: Value, *, has_nan: bool = True, lowest_wins: bool = False) -> None:
    """The label is the key of the first class with the best score, or the missing key if all are NaN."""
    b, (best, worst) = step.b, ("ArgMin", np.inf) if lowest_wins else ("ArgMax", -np.inf)
    is_nan = b("IsNaN", scores)
    label = b("Add", b(best, b("Where", is_nan, worst, scores) if has_nan else scores, axis=1), 1)
    if has_nan:
        label = b("Where", b.cast(b("ReduceMin", b.cast(is_nan, FLOAT), axes=[1]), BOOL), 0, label)
    for name, column in step.made.items():
        step.give(name, scores if column.dtype is FLOAT else label)
