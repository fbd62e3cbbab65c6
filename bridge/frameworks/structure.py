"""The structure of a scikit-learn model: its single steps, their order, and the columns that each reads."""

from collections.abc import Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.base import OneToOneFeatureMixin
from sklearn.compose import ColumnTransformer
from sklearn.feature_selection import SelectorMixin
from sklearn.impute import SimpleImputer
from sklearn.pipeline import FeatureUnion, Pipeline
from sklearn.preprocessing import FunctionTransformer

from bridge.frameworks.encoded_columns import is_encoder, listed, passed_on
from bridge.frameworks.private import private

_OF_TREES = ("Random", "ExtraTrees", "GradientBoosting", "IsolationForest")
_LIBRARIES = ("sklearn", "lightgbm", "xgboost", "catboost", "imblearn", "category_encoders", "skl2onnx")


def is_own(step: Any) -> bool:
    """Whether the step runs code of the user's, or of a library that has no converters here."""
    if type(step) is FunctionTransformer:
        return step.func is not None and not isinstance(step.func, np.ufunc)
    library = type(step).__module__.partition(".")[0]
    if library == "bridge":  # A bare booster and a DictVectorizer are wrapped in estimators of ours.
        return not hasattr(step, "booster") and not hasattr(step, "vocabulary_")
    return library not in _LIBRARIES and not passes_through(step)


@dataclass(frozen=True)
class OwnCode:
    """Stands for such a step among the readers, since its attributes need not mean what they usually do."""

    step: Any


def unwrapped(estimator: Any) -> Any:
    """scikit-learn's searches for parameters, and its frozen estimator, only pass calls on."""
    if not type(estimator).__module__.startswith("sklearn."):
        return estimator
    if hasattr(estimator, "best_estimator_"):
        return unwrapped(estimator.best_estimator_)
    return unwrapped(estimator.estimator) if type(estimator).__name__ == "FrozenEstimator" else estimator


def passes_through(estimator: Any) -> bool:
    if type(estimator) is FunctionTransformer:
        return estimator.func is None
    return estimator is None or (isinstance(estimator, str) and estimator == "passthrough")


def parts(estimator: Any) -> list[tuple[str, Any]] | None:
    """The named steps or branches that are in use, or None for a single step."""
    if type(estimator) is Pipeline:
        return [(name, unwrapped(part)) for name, part in estimator.steps]
    if type(estimator) is FeatureUnion:
        return [(name, unwrapped(part)) for name, part in estimator.transformer_list if part != "drop"]
    if type(estimator) is ColumnTransformer:
        used = ((name, part) for name, part, _ in estimator.transformers_ if part != "drop")
        return [(name, unwrapped(part)) for name, part in used if places_read(estimator, name)]
    return None


def places_read(transformer: ColumnTransformer, branch: str) -> list[int]:
    return [int(place) for place in private(transformer, "_transformer_to_input_indices")[branch]]


def places_by_name(estimator: Any, rows: Any) -> list[int] | None:
    """Where a frame has the columns that a first ColumnTransformer was fitted on, if those have moved.

    The first column stands in for one that the frame lacks, which is then one that no branch reads.
    """
    if type(estimator) is Pipeline:
        return places_by_name(unwrapped(estimator.steps[0][1]), rows)
    if type(estimator) is not ColumnTransformer or not hasattr(rows, "iloc"):
        return None
    fitted, names = [*getattr(estimator, "feature_names_in_", ())], [*getattr(rows, "columns", ())]
    if not fitted or fitted == names or not all(isinstance(name, str) for name in names):
        return None
    return [names.index(name) if name in names else 0 for name in fitted]


def as_fitted(estimator: Any, rows: Any) -> Any:
    """The rows with their columns at those places."""
    if (places := places_by_name(estimator, rows)) is None:
        return rows
    return rows.iloc[:, places].set_axis(estimator.feature_names_in_, axis=1)


def single_steps(estimator: Any, path: str = "") -> Iterator[tuple[str, Any]]:
    """Yield each single step with its path, such as `columntransformer/standardscaler`, in running order."""
    if (inner := parts(estimator)) is not None:
        for name, part in inner:
            yield from single_steps(part, f"{path}/{name}" if path else name)
    elif not passes_through(estimator):
        yield path or type(estimator).__name__.lower(), estimator


def last_step(estimator: Any) -> Any:
    return last_step(unwrapped(estimator.steps[-1][1])) if type(estimator) is Pipeline else estimator


def cut_after(estimator: Any, count: int) -> Any:
    """A model whose output is that of single step number `count`, from 1. It shares the fitted steps."""
    inner = parts(estimator)
    for place, (name, part) in enumerate(inner or ()):
        if count > (size := len([*single_steps(part)])):
            count -= size
            continue
        assert inner is not None
        last, cut = cut_after(part, count), copy(estimator)
        if type(cut) is Pipeline:
            cut.steps = [*inner[:place], (name, last)]
            if place < len(inner) - 1 and hasattr(last, "predict"):  # The pipeline uses its `transform`.
                cut.steps.append((inner[place + 1][0], "passthrough"))
        elif type(cut) is FeatureUnion:
            cut.transformer_list, cut.transformer_weights = [(name, last)], None
        else:
            cut.transformers_ = [(name, last, cols) for key, _, cols in cut.transformers_ if key == name]
            cut.transformer_weights, cut.sparse_output_ = None, False
        return cut
    return estimator


@dataclass(frozen=True)
class Reader:
    """A single step that reads one of the model's inputs, as its feature number `place`.

    `before` holds the earlier readers that the value has passed through, each of which kept it one feature.
    """

    step: Any
    place: int
    before: tuple["Reader", ...]


def readers(estimator: Any, width: int, *, wrapped: bool = False) -> list[list[Reader]]:
    """For each of the model's `width` inputs, the steps that read it while it is a feature of its own.

    With `wrapped`, the steps of the pipelines inside a wrapper, such as a calibration, follow the wrapper.
    """
    found: list[list[Reader]] = [[] for _ in range(width)]
    _trace(estimator, {place: (place, ()) for place in range(width)}, found, wrapped)
    return found


def followed(steps: Sequence[Any], origins: Mapping[int, int]) -> dict[int, list[Reader]]:
    """The readers among steps that run in turn. `origins` gives the input that some of their features are."""
    found: dict[int, list[Reader]] = {origin: [] for origin in origins.values()}
    given: _Origins = {place: (origin, ()) for place, origin in origins.items()}
    for step in steps:
        given = _trace(unwrapped(step), given, found, True)
    return found


_Origins = dict[int, tuple[int, tuple[Reader, ...]]]
"""For some of a step's features, the input that it comes from, and the readers on the way."""


def _trace(estimator: Any, given: _Origins, found: Any, wrapped: bool) -> _Origins:
    inner = parts(estimator)
    if passes_through(estimator):
        return given
    if inner is None and is_own(estimator):
        code = OwnCode(estimator)
        for place, (origin, before) in given.items():
            found[origin].append(Reader(code, place, before))
        return {}
    if inner is None:
        made, unchanged = {}, passed_on(estimator)
        kept = {new: given[old] for new, old in unchanged.items() if old in given}
        for place, (origin, before) in given.items():
            if place in unchanged.values():
                continue
            found[origin].append(reader := _reader(estimator, place, before))
            made[place] = origin, (*before, reader)
        for member, places in _wrapped_readers(estimator) if wrapped else ():
            own = {new: given[old] for new, old in enumerate(places or ()) if old in given}
            _trace(member, given if places is None else own, found, wrapped)
        return made if _keeps_features(estimator) else kept
    made = {}
    for name, part in inner:
        if type(estimator) is Pipeline:
            given = made = _trace(part, given, found, wrapped)
        elif type(estimator) is FeatureUnion:
            _trace(part, given, found, wrapped)
        else:
            chosen = {new: given[old] for new, old in enumerate(places_read(estimator, name)) if old in given}
            start = estimator.output_indices_[name].start
            made |= {start + place: origin for place, origin in _trace(part, chosen, found, wrapped).items()}
    return made


def _wrapped_readers(step: Any) -> list[tuple[Any, list[int] | None]]:
    """The models inside `step` that have steps of their own, each with its features if it gets only some."""
    subsets = getattr(step, "estimators_features_", None)
    return [
        (member, None if subsets is None else subsets[index].tolist())
        for index, member in enumerate(wrapped_models(step))
        if parts(member) is not None
        or own_encoder(member) is not None
        or wrapped_models(member)
        or is_own(member)
    ]


def wrapped_models(step: Any) -> list[Any]:
    """The fitted models to which a wrapper or an ensemble passes its own input."""
    name = type(step).__name__
    if is_own(step):
        return []
    if name.startswith(("FixedThreshold", "TunedThreshold", "SelfTraining", "RANSAC")):
        return [unwrapped(step.estimator_ if hasattr(step, "estimator_") else step.estimator)]
    if not type(step).__module__.startswith("sklearn.") or name.startswith(_OF_TREES):
        return []
    return [unwrapped(member) for member in members(step) if type(member).__name__ != "_ConstantPredictor"]


def first_steps(estimator: Any) -> Iterator[Any]:
    """The model, then its first single step, and so on into each wrapper's first model."""
    first = next(single_steps(estimator), ("", estimator))[1]
    yield from (estimator, first)
    for member in wrapped_models(first)[:1]:
        yield from first_steps(member)


def own_encoder(step: Any) -> Any:
    """The OrdinalEncoder with which HistGradientBoosting reads its categorical features, or None."""
    preprocessor: Any = private(step, "_preprocessor", None)
    return preprocessor.named_transformers_["encoder"] if type(preprocessor) is ColumnTransformer else None


def _reader(step: Any, place: int, before: tuple[Reader, ...]) -> Reader:
    if (encoder := own_encoder(step)) is not None and step.is_categorical_[place]:
        return Reader(encoder, int(step.is_categorical_[:place].sum()), before)
    known = listed(step, place)
    return Reader(known, 0, before) if known else Reader(step, place, before)


def _keeps_features(step: Any) -> bool:
    if isinstance(step, SimpleImputer):  # It drops a column that had no values.
        return step.keep_empty_features or all(value == value for value in step.statistics_)
    return isinstance(step, OneToOneFeatureMixin) and not is_encoder(step)


def only_copies(step: Any) -> bool:
    """Whether the step does no arithmetic on the values that it passes on."""
    return isinstance(step, SimpleImputer | SelectorMixin)


def places_dropped(estimator: Any) -> set[int]:
    """The inputs that no step reads."""
    inner = parts(estimator)
    if inner is None and is_own(estimator):
        return set()
    if inner and type(estimator) is Pipeline:
        return places_dropped(inner[0][1])
    if type(estimator).__name__.startswith(("Bagging", "AdaBoost")) or getattr(
        estimator, "passthrough", False
    ):
        return set()
    if inner is None and (models := wrapped_models(estimator)):
        return set.intersection(*map(places_dropped, models))
    if inner is None or type(estimator) is not ColumnTransformer:
        return set()
    return set(range(estimator.n_features_in_)).difference(
        *(places_read(estimator, name) for name, _ in inner)
    )


def selects_columns(estimator: Any) -> bool:
    inner = parts(estimator)
    first = [inner[0][1]] if inner else wrapped_models(estimator)
    return type(estimator) is ColumnTransformer or any(map(selects_columns, first))


def members(step: Any) -> list[Any]:
    """The fitted estimators inside `step` that read its own input."""
    if is_own(step):
        return []
    if hasattr(step, "calibrated_classifiers_"):
        return [calibrated.estimator for calibrated in step.calibrated_classifiers_]
    if isinstance(found := getattr(step, "estimators_", None), list | np.ndarray):
        return [*found.flat] if isinstance(found, np.ndarray) else found
    return [getattr(step, name) for name in ("regressor_",) if hasattr(step, name)]
