"""Finds a user's subclasses inside a model, and tells whether they still predict as their bases do."""

import re
import sys
from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from inspect import getattr_static
from typing import Any

import numpy as np

from bridge.frameworks.boosters.stock import alias_of

_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "category_encoders", "skl2onnx", "bridge")
# These of imbalanced-learn differ from their bases only in how they are fitted.
_RESAMPLING = re.compile(r"imblearn\.[\w.]+\.(Pipeline|(Balanced\w+|EasyEnsemble|RUSBoost)Classifier)")
_PREDICTING = ("predict", "predict_proba", "predict_log_proba", "decision_function", "transform")
# Any other member may take part in a prediction, as `build_analyzer` and `_decision_function` do.
_HARMLESS = re.compile(
    r"_?(partial_)?fit(_\w+)?|_run_search|score|[gs]et_params|get_(feature_names_out|metadata_routing)"
    r"|set_\w+_request|_(more_tags|repr_\w+|parameter_constraints|abc_impl|sklearn_auto_wrap_output_keys)"
    r"|__(?!getattr|getitem|len)\w+__"
)
_PLAIN = (str, bytes, int, float, np.generic, type)


def override_in(model: Any) -> tuple[str, str] | None:
    """The name of the first class in `model` that has a predicting method of its own, and what it changes."""
    for part in _parts(model, set()):
        kind, base = part.__class__, _base(part.__class__)
        if base is None or (kind is not base and is_registered(kind)):
            continue
        if replaced := _replaced(part):
            return kind.__name__, f"Its method `{replaced[0]}` was replaced on this object"
        if name := _overridden(kind, base):
            return kind.__name__, f"It has a `{name}` of its own, in place of that of {base.__name__}"
    return None


def as_bases(model: Any) -> Any:
    """`model`, or a copy of it in which each subclass is its library's class, with that class's methods."""
    if not any(map(_is_altered, _parts(model, set()))):
        return model
    model = deepcopy(model)
    for part in [*filter(_is_altered, _parts(model, set()))]:
        for name in _replaced(part):
            delattr(part, name)
        if _resamples(part.__class__) and hasattr(part, "steps"):
            *earlier, last = part.steps
            part.steps = [*(pair for pair in earlier if not hasattr(pair[1], "fit_resample")), last]
        part.__class__ = _base(part.__class__)
    return model


def _is_altered(part: Any) -> bool:
    kind, base = part.__class__, _base(part.__class__)
    return base is not None and (bool(_replaced(part)) if kind is base else not is_registered(kind))


def _resamples(kind: type) -> bool:
    return bool(_RESAMPLING.fullmatch(f"{kind.__module__}.{kind.__name__}"))


def _is_librarys(kind: type) -> bool:
    return kind.__module__.partition(".")[0] in _LIBRARIES


@cache
def _base(kind: Any) -> type | None:
    """The nearest class of a library that predicts or transforms. A mixin is no model."""
    bases = (base for base in kind.__mro__ if _is_librarys(base) and not base.__name__.endswith("Mixin"))
    return next((base for base in bases if any(getattr_static(base, n, None) for n in _PREDICTING)), None)


def is_registered(kind: type) -> bool:
    """Whether the user has registered a converter for exactly this class."""
    return "skl2onnx" in sys.modules and alias_of(kind) is not None


@cache
def _overridden(kind: Any, base: Any) -> str:
    names = () if kind is base or _resamples(kind) else (*_PREDICTING, *dir(base), "__getattr__")
    changed = (n for n in names if getattr_static(kind, n, None) is not getattr_static(base, n, None))
    return next((name for name in changed if not _HARMLESS.fullmatch(name)), "")


def _replaced(part: Any) -> list[str]:
    own = (name for name, value in vars(part).items() if callable(value) and not _HARMLESS.fullmatch(name))
    return [name for name in own if name in _PREDICTING or callable(getattr(type(part), name, None))]


def _parts(thing: Any, seen: set[int]) -> Iterator[Any]:
    """Each object of a library's class, or of a subclass, that the fitted model holds."""
    if thing is None or isinstance(thing, _PLAIN) or id(thing) in seen:
        return
    seen.add(id(thing))
    inner: Any = ()
    if isinstance(thing, np.ndarray):
        inner = thing.flat if thing.dtype == object else ()
    elif isinstance(thing, list | tuple | dict):
        inner = thing.values() if isinstance(thing, dict) else thing
    elif hasattr(thing, "__dict__") and any(map(_is_librarys, type(thing).__mro__)):
        yield thing
        own = vars(thing)
        # What a search did not choose, and the unfitted pattern of a fitted part, predict nothing.
        fitted = (value for name, value in own.items() if f"{name}_" not in own)
        inner = [own["best_estimator_"]] if "best_estimator_" in own else fitted
    for part in inner:
        if not isinstance(part, _PLAIN):
            yield from _parts(part, seen)
