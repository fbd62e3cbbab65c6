"""Finds a user's subclasses inside a model, and tells whether they still predict as their bases do."""

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from copy import copy, deepcopy
from functools import cache, partial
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


def override_in(model: Any, *, is_traced: bool = False) -> tuple[str, str] | None:
    """The class of the first object in `model` that has a predicting method of its own, and that method.

    A trace reaches a subclass's methods, but not those of a bare booster, nor one replaced on the object.
    """
    for part in _parts(model, set()):
        if (base := _base(kind := part.__class__)) is None or _is_taken_over(kind):
            continue
        is_reached = is_traced and base.__name__ != "Booster"
        if names := _replaced(part) + ([] if is_reached else _overridden(kind, base)):
            return kind.__name__, names[0]
    return None


def beneath(model: Any) -> Any:
    """What `super()` is to a subclass: a copy of the model that has its library's class."""
    base = _base(kind := model.__class__)
    if base is not None and _overridden(kind, base) and not _is_taken_over(kind):
        model = copy(model)
        model.__class__ = base
    return as_bases(model)


class _Reached(BaseException):
    """A library's method has asked for a member that the subclass has changed."""


def override_reached(method: Any, sample: Any) -> str:
    """The first member of the subclass's own that this bound method of its library uses, or ""."""

    def reach(name: str, _: Any) -> None:
        raise _Reached(name)

    kind: Any = type(method.__self__)
    if not (names := _overridden(kind, _base(kind) or kind)):
        return ""
    spy = copy(method.__self__)
    spy.__class__ = type(kind.__name__, (kind,), {})
    for name in names:
        setattr(type(spy), name, property(partial(reach, name)))
    try:
        with suppress(Exception):  # The same call is made again, and its error is reported then.
            method.__func__(spy, sample)
    except _Reached as reached:
        return str(reached)
    return ""


def as_bases(model: Any) -> Any:
    """`model`, or a copy of it in which each subclass that predicts as its base does is that base."""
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
    if base is None or _is_taken_over(kind) or _overridden(kind, base):
        return False
    return kind is not base or bool(_replaced(part))


def _resamples(kind: type) -> bool:
    return bool(_RESAMPLING.fullmatch(f"{kind.__module__}.{kind.__name__}"))


def _is_taken_over(kind: Any) -> bool:
    return kind is not _base(kind) and is_registered(kind)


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
def _overridden(kind: Any, base: Any) -> list[str]:
    names = () if kind is base or _resamples(kind) else (*_PREDICTING, *dir(base), "__getattr__")
    changed = (n for n in names if getattr_static(kind, n, None) is not getattr_static(base, n, None))
    return [name for name in changed if not _HARMLESS.fullmatch(name)]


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
