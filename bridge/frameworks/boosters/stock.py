"""The export that a user gets from onnxmltools, alone or as skl2onnx's converter for a pipeline's step."""

import sys
from copy import deepcopy
from functools import cache
from importlib.util import find_spec
from typing import Any

import onnx
from skl2onnx import update_registered_converter
from skl2onnx.common import shape_calculator

from bridge.frameworks.answers import quietly
from bridge.frameworks.boosters.bare import booster_of
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.extras import require
from bridge.frameworks.private import private

_OPSET = 15
"""The highest that onnxmltools takes."""
_ESTIMATORS = {
    "lightgbm": ("LGBMClassifier", "LGBMRegressor"),
    "xgboost": ("XGBClassifier", "XGBRFClassifier", "XGBRegressor", "XGBRFRegressor"),
}
_CONVERTERS = {"lightgbm": "LightGbm", "xgboost": "XGBoost"}


def convert_alone(estimator: Any, name: str, width: int) -> onnx.ModelProto:
    library = library_of(estimator)
    model = estimator if type(estimator).__module__.startswith(f"{library}.") else booster_of(estimator)
    if library == "xgboost" and booster_of(estimator).feature_names:
        # onnxmltools takes only XGBoost's default names, and its users are told to clear their own.
        model = deepcopy(model)
        (model.get_booster() if hasattr(model, "fit") else model).feature_names = None
    declared = [(name, require("onnxmltools.convert.common.data_types").FloatTensorType([None, width]))]
    convert = getattr(require("onnxmltools"), f"convert_{library}")
    with quietly():
        proto: onnx.ModelProto = convert(model, "model", declared, target_opset=_OPSET)
    return proto


def alias_of(kind: type) -> str | None:
    """The name under which skl2onnx has a converter for this class, if it has one."""
    alias: str | None = private("skl2onnx._supported_operators", "sklearn_operator_name_map").get(kind)
    return alias


def register_imported() -> None:
    """A model can hold a library's estimator only once that library has been imported."""
    for library in _ESTIMATORS.keys() & sys.modules.keys():
        if find_spec("onnxmltools"):
            _register(library)


@cache
def _register(library: str) -> None:
    """Make onnxmltools' converters known to skl2onnx, as its manual shows, unless the user has done so."""
    module = require(f"onnxmltools.convert.{library}.operator_converters.{_CONVERTERS[library]}")
    convert = getattr(module, f"convert_{library}")
    for name in _ESTIMATORS[library]:
        if alias_of(kind := getattr(require(library), name)):
            continue
        if name.endswith("Classifier"):
            shapes = shape_calculator.calculate_linear_classifier_output_shapes
            options = {"nocl": [True, False], "zipmap": [True, False, "columns"]}
        else:
            shapes, options = shape_calculator.calculate_linear_regressor_output_shapes, None
        update_registered_converter(kind, f"{_CONVERTERS[library]}{name}", shapes, convert, options=options)
