"""CatBoost's models of numeric features, which compare in float32 and add in double."""

import numpy as np

from bridge.building.operations.sigmoid import sigmoid
from bridge.building.values import DOUBLE, FLOAT, INT64, Value
from bridge.errors import UnsupportedError
from bridge.frameworks.boosters import catboost_model
from bridge.frameworks.converters.boosting import EXACT, from_logits, raw_scores
from bridge.frameworks.converters.scores import holds, logistic_pair
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

_DEFECT = Defect(
    "exact trees",
    f"{EXACT}, adds leaves in double, and applies CatBoost's own objective",
    "CatBoost's own export takes only symmetric trees outside a pipeline, adds in float32, and leaves out "
    "the exponent of the Poisson and Tweedie objectives.",
)


@converter("CatBoost CatBoostClassifier CatBoostRegressor CatBoostRanker", _DEFECT)
def booster(step: Step) -> Made:
    model, b = step.estimator, step.b
    if others := catboost_model.other_features(model):
        named = " and ".join(f"the {kind} features {', '.join(own):.200}" for kind, own in others.items())
        raise UnsupportedError(
            f"It has {named}, which CatBoost turns into numbers by hashes and tables of its own. Encode "
            "them in a step before it, such as OneHotEncoder or TargetEncoder, and train it on numbers"
        )
    trees, base = catboost_model.read(model)
    given, names = step.given, catboost_model.feature_names(model)
    if names and set(names) <= set(labels := [*map(str, getattr(step.sample, "columns", ()))]):
        given = given.select(b, [*map(labels.index, names)])  # CatBoost finds a frame's columns by name.
    raw = raw_scores(step, trees, given.cast(b, FLOAT), base)
    if hasattr(model, "predict_proba"):
        return _classified(step, raw)
    is_regressor = type(model).__name__ == "CatBoostRegressor"
    match private(model, "_get_default_prediction_type")() if is_regressor else "RawFormulaVal":
        case "RawFormulaVal":
            return step.gives(predict=raw)
        case "Exponent":
            return step.gives(predict=b("Exp", b.cast(raw, DOUBLE)))
        case "RMSEWithUncertainty":
            mean, spread = (b.cut(b.cast(raw, DOUBLE), at, at + 1, 1) for at in (0, 1))
            return step.gives(predict=b.joined([mean, b("Exp", b("Mul", spread, 2))]))
        case kind:
            raise UnsupportedError(f"Its kind of prediction, {kind}, is not supported. Use another objective")


def _classified(step: Step, raw: Value) -> Made:
    model, b, objective = step.estimator, step.b, catboost_model.objective(step.estimator)
    if objective in ("MultiLogloss", "MultiCrossEntropy"):
        return step.gives(predict=holds(b, "Greater", raw, 0, INT64), predict_proba=sigmoid(b, raw))
    if raw.width == 1:
        threshold = model.get_probability_threshold()
        if threshold == 0.5 and len(model.classes_) == 2:
            return from_logits(step, raw)
        with np.errstate(divide="ignore"):
            border = -np.log(1 / np.float64(threshold) - 1)
        raw, classes = b.cast(raw, DOUBLE), model.classes_ if len(model.classes_) else [0, 1]
        label = step.label(holds(b, "Greater", raw, border, INT64), classes)
        return step.gives(predict=label, predict_proba=logistic_pair(step, raw))
    if raw.width != len(model.classes_):
        raise UnsupportedError("Some of its classes had no training rows. Train it without classes_count")
    shares = sigmoid(b, raw) if objective == "MultiClassOneVsAll" else b("Softmax", raw, axis=1)
    return step.gives(predict=step.best(raw), predict_proba=shares)
