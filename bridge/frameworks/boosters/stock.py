"""The export that a user gets from onnxmltools, alone or as skl2onnx's converter for a pipeline's step."""

import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from copy import deepcopy
from importlib.util import find_spec
from threading import RLock
from typing import Any

import onnx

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
_REGISTRY = RLock()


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


@contextmanager
def registered() -> Iterator[None]:
    """Lend skl2onnx the converters of onnxmltools, and then leave its process-wide registry as it was."""
    with _REGISTRY, ExitStack() as undo:
        # A model can hold a library's estimator only once that library has been imported.
        for library in _ESTIMATORS:
            if sys.modules.get(library) and find_spec("onnxmltools"):
                _register(library, undo)
        yield


def _register(library: str, undo: ExitStack) -> None:
    """Register them as skl2onnx's manual shows, unless the user has done so."""
    shape_calculator = require("skl2onnx.common.shape_calculator")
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
        alias = f"{_CONVERTERS[library]}{name}"
        for table, key in (
            (private("skl2onnx._supported_operators", "sklearn_operator_name_map"), kind),
            (private("skl2onnx._parse", "sklearn_parsers_map"), kind),
            (private("skl2onnx.common._registration", "_converter_pool"), alias),
            (private("skl2onnx.common._registration", "_shape_calculator_pool"), alias),
        ):
            if key in table:
                undo.callback(table.update, {key: table[key]})
            else:
                undo.callback(table.pop, key, None)
        require("skl2onnx").update_registered_converter(kind, alias, shapes, convert, options=options)
