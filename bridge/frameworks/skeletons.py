"""Drafts a `predict` function for a file that holds several fitted parts, such as a scaler and a model."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from bridge.tables.columns import plain_name

_ORDER = ("Imputer", "Encoder", "Vectorizer", "ColumnTransformer|Pipeline", "Scaler", "")
_IMPORTS = {"np.": "import numpy as np", "pd.": "import pandas as pd", "xgboost.": "import xgboost"}
_OF_TARGET = re.compile(r"(^|[\W_])y($|[\W_])|target|class|output", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class _Part:
    """`code` is the expression that gives the part, and `key` is its own key or place."""

    code: str
    key: str
    thing: Any

    @property
    def kind(self) -> str:
        return type(self.thing).__name__

    @property
    def columns(self) -> list[str]:
        """The names that it was fitted on, if it has any."""
        return [*getattr(self.thing, "feature_names_in_", ())]


def skeleton(whole: Any, loading: tuple[str, str]) -> str:
    """The text of a module, or "" if `whole` is no dict, tuple or list with a fitted part.

    `loading` holds an import, and the expression that loads `whole`.
    """
    parts = [*_parts("parts", "", whole)] if isinstance(whole, Mapping | tuple | list) else []
    if not any(hasattr(part.thing, "predict") or hasattr(part.thing, "transform") for part in parts):
        return ""
    draft = _Draft(parts)
    body = [*draft.prepared(), *draft.answered()]
    body[-1:-1] = [f"# Not used here: {part.code} ({part.kind})." for part in draft.unused]
    imports = [loading[0], *(line for use, line in _IMPORTS.items() if any(use in own for own in body))]
    head = [*imports, "", f"parts = {loading[1]}", "", "", "def predict(df):"]
    return "\n".join([*head, *(f"    {line}" for line in body)])


def _parts(code: str, key: str, thing: Any) -> Iterator[_Part]:
    if not isinstance(thing, Mapping | tuple | list) or (key and not _holds_fitted(thing)):
        yield _Part(code, key, thing)
        return
    for own, inner in thing.items() if isinstance(thing, Mapping) else enumerate(thing):
        yield from _parts(f"{code}[{own!r}]", str(own), inner)


def _holds_fitted(thing: Any) -> bool:
    inner = thing.values() if isinstance(thing, Mapping) else thing
    return any(hasattr(part, "predict") or hasattr(part, "transform") for part in inner)


def _is_names(thing: Any) -> bool:
    is_list = isinstance(thing, list | tuple) or getattr(thing, "ndim", 0) == 1
    return is_list and len(thing) > 0 and all(isinstance(item, str) for item in thing)


class _Draft:
    """Each part leaves `unused` as a line is written for it."""

    def __init__(self, parts: list[_Part]) -> None:
        self.unused = parts
        predicting = [part for part in parts if hasattr(part.thing, "predict")]
        self._models = self._take([part for part in predicting if not hasattr(part.thing, "transform")])
        self._models = self._models or self._take(predicting[-1:])
        self._classes = len(getattr(self._models[0].thing, "classes_", ())) if self._models else 0
        lists = [part for part in parts if _is_names(part.thing) and not _OF_TARGET.search(part.key)]
        self._names = self._take(sorted(lists, key=lambda part: -len(part.thing))[:1])
        self._known = [name for part in parts for name in part.columns]
        self._known += [name for part in self._names for name in part.thing]
        self._target = self._take([*filter(self._is_of_target, self.unused)][-1:])
        self._is_frame = True

    def _take(self, parts: list[_Part]) -> list[_Part]:
        self.unused = [part for part in self.unused if part not in parts]
        return parts

    def _column_of(self, encoder: _Part) -> str | None:
        """The column that a key such as `le_town` names."""
        named = (name for name in self._known if plain_name(name) == plain_name(encoder.key))
        words = f"_{encoder.key.casefold()}_"
        return next(named, None) or next((n for n in self._known if f"_{n.casefold()}_" in words), None)

    def _is_of_target(self, part: _Part) -> bool:
        if part.kind == "LabelEncoder":
            return self._column_of(part) is None and len(part.thing.classes_) == self._classes
        if not _OF_TARGET.search(part.key):
            return False
        return (
            len(part.thing) == self._classes
            if _is_names(part.thing)
            else hasattr(part.thing, "inverse_transform") and not self._classes
        )

    def prepared(self) -> Iterator[str]:
        yield "X = df.copy()"
        for part in self._take([part for part in self.unused if part.kind == "LabelEncoder"]):
            column = repr(self._column_of(part) or part.key)
            doubt = "" if self._column_of(part) else "  # Check the name of the column."
            yield f"X[{column}] = {part.code}.transform(X[{column}]){doubt}"
        steps = self._take([part for part in self.unused if hasattr(part.thing, "transform")])
        steps.sort(key=lambda part: next(at for at, own in enumerate(_ORDER) if re.search(own, part.kind)))
        for at, step in enumerate(steps):
            yield from self._transformed(step, [*steps[at + 1 :], *self._models])

    def _rows_for(self, part: _Part) -> str:
        if self._is_frame and part.columns:
            return f"X[{part.columns!r}]"
        return f"X[list({self._names[0].code})]" if self._is_frame and self._names else "X"

    def _transformed(self, step: _Part, later: list[_Part]) -> Iterator[str]:
        rows, own = self._rows_for(step), step.columns
        widths = [getattr(part.thing, "n_features_in_", 0) for part in later]
        made = _names_out(step)
        is_partial = bool(own) and self._is_frame and step.kind not in ("ColumnTransformer", "Pipeline")
        is_partial &= len(made) < max(widths, default=0) or any(part.columns for part in later)
        if step.kind == "DictVectorizer":
            yield f"X = {step.code}.transform({rows}.to_dict('records'))"
        elif hasattr(step.thing, "build_analyzer"):
            yield f"X = {step.code}.transform(X['text'])  # Check the name of the column."
        elif is_partial and made == own:
            yield f"{rows} = {step.code}.transform({rows})"
            return
        elif is_partial:
            yield f"made = {step.code}.transform({rows}){'.toarray()' * _gives_sparse(step.thing)}"
            yield f"made = pd.DataFrame(made, index=X.index, columns={step.code}.get_feature_names_out())"
            yield f"X = pd.concat([X.drop(columns={own!r}), made], axis=1)"
            return
        else:
            yield f"X = {step.code}.transform({rows})"
        self._is_frame = False

    def answered(self) -> Iterator[str]:
        answers = {}
        for model in self._models:
            prefix, rows = f"{model.key}_" * (len(self._models) > 1), self._rows_for(model)
            rows = f"xgboost.DMatrix({rows})" if type(model.thing).__module__ == "xgboost.core" else rows
            answer = f"{model.code}.predict({rows})"
            if not hasattr(model.thing, "predict_proba"):
                answers[f"{prefix}prediction"] = self._decoded(answer)
                continue
            probabilities = f"{model.code}.predict_proba({rows})"
            cuts = [p for p in self.unused if isinstance(p.thing, float) and re.search("thr|cut", p.key)]
            for cut in self._take(cuts[:1] if self._classes == 2 else []):
                answer = f"{model.code}.classes_[({probabilities}[:, 1] >= {cut.code}).astype(int)]"
            answers |= {f"{prefix}label": self._decoded(answer), f"{prefix}probabilities": probabilities}
        entries = "".join(f"\n        {name!r}: {code}," for name, code in answers.items())
        yield f"return {{{entries}\n    }}" if answers else "return X"

    def _decoded(self, answer: str) -> str:
        for part in self._target:
            if _is_names(part.thing):
                return f"np.array({part.code})[{answer}]"
            if part.kind == "LabelEncoder":
                return f"{part.code}.inverse_transform({answer})"
            return f"{part.code}.inverse_transform({answer}.reshape(-1, 1)).ravel()"
        return answer


def _names_out(step: _Part) -> list[str]:
    try:
        return [*step.thing.get_feature_names_out()]
    except (AttributeError, ValueError):  # The user's own steps seldom name what they make.
        return step.columns


def _gives_sparse(step: Any) -> bool:
    return bool(getattr(step, "sparse_output", False))
