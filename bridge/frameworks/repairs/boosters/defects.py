"""What onnxmltools gets wrong of LightGBM's and XGBoost's models, and when."""

from collections.abc import Callable

from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.repairs.boosters import graphs
from bridge.frameworks.repairs.step import Made, Step, StepRepair, repair

_BARE = "BoosterClassifier BoosterRegressor"
_CLASSES = {
    "lightgbm": f"LGBMModel LGBMClassifier LGBMRegressor LGBMRanker {_BARE}",
    "xgboost": f"XGBModel XGBClassifier XGBRegressor XGBRanker XGBRFClassifier XGBRFRegressor {_BARE}",
}


def _when(library: str, name: str, detail: str, defect: str, applies: Callable[[Step], object]) -> StepRepair:
    """The first repair that applies names the worst defect. Each of them corrects all the others too."""

    def apply(step: Step) -> Made | None:
        if library_of(step.estimator) != library or not applies(step):
            return None
        return graphs.of_lightgbm(step) if library == "lightgbm" else graphs.of_xgboost(step)

    return repair(name, detail, defect=defect, classes=_CLASSES[library])(apply)


def _has_setting(step: Step, *lines: str) -> bool:
    text = booster_of(step.estimator).model_to_string(num_iteration=1)
    return any(f"\n{line}" in text for line in lines)


_CODES = (
    "codes of categories",
    "looks up each category's code, and reads an unseen category as missing",
    "The model splits on the codes of pandas categories. onnxmltools leaves their lookup out, so its file "
    "cannot take the categories themselves.",
    graphs.category_places,
)
_EXACT = "keeps each split's exact threshold and its branch for missing values"
REPAIRS = (
    _when("lightgbm", *_CODES),
    _when(
        "lightgbm",
        "linear leaves",
        "computes each leaf's linear formula",
        "onnxmltools ignores the linear formulas in the leaves of a model with linear_tree.",
        lambda step: _has_setting(step, "is_linear=1"),
    ),
    _when(
        "lightgbm",
        "zero as missing",
        "sends zeros down each split's branch for missing values",
        "onnxmltools ignores zero_as_missing, and compares a zero with the threshold.",
        lambda step: _has_setting(step, "[zero_as_missing: 1]"),
    ),
    _when(
        "lightgbm",
        "averaged trees",
        "averages the trees before it applies the objective",
        "In the `rf` mode, LightGBM averages its trees before it applies the objective. "
        "onnxmltools divides the result by 100 instead, whatever the number of trees.",
        lambda step: _has_setting(step, "average_output"),
    ),
    _when(
        "lightgbm",
        "exact trees",
        f"{_EXACT}, and adds leaves in double",
        "LightGBM compares and adds in double. onnxmltools does so in float32, so a value at a threshold "
        "takes the other branch. It also converts only some objectives, with their default settings.",
        lambda _: True,
    ),
    _when("xgboost", *_CODES),
    _when(
        "xgboost",
        "missing values",
        "sends the values that XGBoost reads as missing down each split's branch for them",
        "XGBoost reads the zeros that a sparse matrix leaves out, and the value of its `missing` setting, as "
        "missing. onnxmltools compares those zeros with the thresholds, and refuses that setting.",
        graphs.missing_markers,
    ),
    _when(
        "xgboost",
        "exact trees",
        f"{_EXACT}, and XGBoost's own base score, weights of trees and objective",
        "onnxmltools is right only for plain boosting with the usual objectives, and not for dropout, "
        "forests or vector leaves. It guesses the objective and base score of a bare Booster, and adds the "
        "base score last, which shows where large values cancel.",
        lambda _: True,
    ),
)
