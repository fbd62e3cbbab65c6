"""Loads the libraries' own model files, and gives a bare Booster scikit-learn's interface."""

import os
import re
from pathlib import Path
from typing import Any

from bridge.errors import FormatError, InvalidValueError
from bridge.files import StrPath, accessing
from bridge.frameworks.boosters import catboost_model
from bridge.frameworks.boosters.xgboost_categories import Release, check_saved
from bridge.frameworks.extras import require
from bridge.text import first_line

LIBRARIES = {"lightgbm": "LightGBM", "xgboost": "XGBoost"}
_BOM = b"\xef\xbb\xbf"


def library_of(model: Any) -> str | None:
    """The package of a Booster or of an estimator that holds one. A user's subclass counts too."""
    if type(model).__module__ == "bridge.frameworks.boosters.bare":
        model = model.booster
    packages = (kind.__module__.partition(".")[0] for kind in type(model).__mro__)
    return next((package for package in packages if package in LIBRARIES), None)


def as_estimator(model: Any) -> Any:
    """A bare Booster as an estimator. Anything else is returned as it is."""
    is_booster = any(kind.__name__ == "Booster" for kind in type(model).__mro__)
    if hasattr(model, "fit") or not library_of(model) or not is_booster:
        return model
    require("sklearn")
    from bridge.frameworks.boosters.bare import wrapped

    return wrapped(model)


def read_booster(path: StrPath) -> Any:
    """The model in a file of LightGBM, XGBoost or CatBoost, whatever its extension. None for any other."""
    with accessing(path), Path(path).open("rb") as file:
        start = file.read(16).removeprefix(_BOM).lstrip()
        if start.startswith(b"CBM1"):
            return catboost_model.load(path, "cbm")
        if not start.startswith((b"tree\n", b"tree\r", b"{", b"binf")):
            return None
        content = start + file.read()
    if start.startswith(b"{") and re.search(rb'"features_info"\s*:\s*{', content):
        return catboost_model.load(path, "json")
    if start.startswith(b"{") and not re.search(rb"learner|tree_info|nodeid", content):
        return None  # Some other JSON file
    library = "lightgbm" if start.startswith(b"tree") else "xgboost"
    module = require(library)
    refusal = module.basic.LightGBMError if library == "lightgbm" else module.core.XGBoostError
    try:
        return as_estimator((_lightgbm if library == "lightgbm" else _xgboost)(module, content))
    except InvalidValueError as error:
        raise InvalidValueError(f"{os.fspath(path)}: {error}") from None
    except (ValueError, refusal) as error:
        problem = f"is no {LIBRARIES[library]} model that can be loaded here ({first_line(error)})"
        raise FormatError(f"{os.fspath(path)}: {problem}") from None


def _lightgbm(lightgbm: Any, content: bytes) -> Any:
    text = content.decode().replace("\r\n", "\n")
    if "\nend of parameters" not in text:
        raise ValueError("it is cut short")
    # With these sizes LightGBM parses in parallel, and then ends the process if one of them is off.
    return lightgbm.Booster(model_str=re.sub(r"\ntree_sizes=.*", "", text, count=1))


def _xgboost(xgboost: Any, content: bytes) -> Any:
    """A file that an estimator saved is loaded as one, since that stops at its best iteration."""
    if b"learner" not in content:
        raise ValueError("only a file from save_model can be loaded, and not one from dump_model")
    # XGBoost reads past the end of a UBJSON file that is cut short, and may then use up all memory.
    if content.startswith(b"{L") and not re.search(rb"version.{1,60}}\Z", content[-80:], re.DOTALL):
        raise ValueError("it is cut short")
    booster = xgboost.Booster(model_file=bytearray(content))
    check_saved(booster, _saved_by(content))
    kind = re.search("classifier|regressor", booster.attr("scikit_learn") or "")
    if kind is None:
        return booster
    estimator = xgboost.XGBClassifier() if kind[0] == "classifier" else xgboost.XGBRegressor()
    estimator.load_model(bytearray(content))
    return estimator


def _saved_by(content: bytes) -> Release:
    """The version in a file of XGBoost, which a loaded Booster forgets. The oldest format has none."""
    if found := re.search(rb'"version"\s*:\s*\[\s*(\d+)\s*,\s*(\d+)', content):
        return int(found[1]), int(found[2])
    found = re.search(rb"version\[(?:#L.{8})?i(.)i(.)", content[-80:], re.DOTALL)  # UBJSON
    return (ord(found[1]), ord(found[2])) if found else (0, 0)
