"""Encoders of categories. Each table of codes is what the fitted encoder itself answers."""

from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.builder import Builder
from bridge.building.columns import Column, Features, OneHot
from bridge.building.operations.lookup import look_up
from bridge.building.values import DOUBLE, INT64, Value
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.blanks import is_blank, is_same_blank
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private
from bridge.ir.tensors import Array

_STOCK_LOOKUP = "skl2onnx looks up numbers as int64 or float32, and a missing value as an unseen one."
_ONE_HOT = Defect(
    "one-hot categories",
    "encodes infrequent, dropped, missing and unseen categories as scikit-learn does",
    f"{_STOCK_LOOKUP} It does not group infrequent categories.",
)


@converter("OneHotEncoder")
def one_hot_encoder(step: Step) -> Made:
    encoder = step.estimator
    is_text = all(isinstance(value, str) and value for known in encoder.categories_ for value in known)
    if not is_text or encoder.drop is not None or private(encoder, "_infrequent_enabled"):
        step.report(_ONE_HOT)
    answer, forms, widths = _answers(encoder).tocsc(), [], private(encoder, "_n_features_outs")
    for place, (width, end) in enumerate(zip(widths, np.cumsum(widths), strict=True)):
        if width:
            rows, slots = answer[:, end - width : end].nonzero()
            codes = np.full(answer.shape[0], width)
            codes[rows] = slots
            forms.append(OneHot.of(_encoded(step, place, codes), width + 1, range(width)))
    return step.gives(transform=Features.of(*forms))


@converter(
    "OrdinalEncoder TargetEncoder",
    Defect(
        "category codes",
        "gives infrequent, missing and unseen categories the codes that scikit-learn gives them",
        f"{_STOCK_LOOKUP} It holds the codes in float32.",
    ),
)
def ordinal_encoder(step: Step) -> Made:
    answer = _answers(step.estimator)
    tables = np.hsplit(answer.astype(answers.item_type(answer).numpy()), len(step.estimator.categories_))
    codes = (_encoded(step, at, own[:, 0] if own.shape[1] == 1 else own) for at, own in enumerate(tables))
    return step.gives(transform=Features.of(*codes))


def _encoded(step: Step, place: int, table: Array) -> Value:
    """The item or row of `table`, which is laid out as in `_answers`, for one feature's category."""
    b, known, refuses = step.b, step.estimator.categories_[place], _refuses_unseen(step.estimator)
    column, table = step.given.column(b, place), table[: len(known) + (not refuses)]
    if not refuses and table.ndim == 1 and table.dtype == np.int64:
        return _look_up(b, column, known, table.tolist())
    found = b("Gather", table, _look_up(b, column, known, range(len(known) + 1)))
    return found if table.ndim == 1 else b("Reshape", found, [-1, table.shape[1]])


def _refuses_unseen(encoder: Any) -> bool:
    """The graph then fails too, by an index past the end of its table, and gives no made-up answer."""
    return getattr(encoder, "handle_unknown", "") == "error"


def _answers(encoder: Any) -> Any:
    """Row n holds the answer for each feature's category n or, past its last, for an unseen one."""
    asked = deepcopy(encoder).set_output(transform="default")
    asked.sparse_output = True
    vars(asked).pop("feature_names_in_", None)
    count, columns = max(map(len, encoder.categories_)) + 1, {}
    for place, known in enumerate(encoder.categories_):
        if not all(isinstance(value, str | Real | np.bool_) or is_blank(value) for value in known):
            raise UnsupportedError(
                f"Its categories, such as {known[0]!r}, are neither text nor numbers. Convert them to text"
            )
        other = known[0] if _refuses_unseen(encoder) else _unseen(known)
        items = [*known.tolist(), *[other] * (count - len(known))]
        columns[place] = pd.Series(items, dtype=object if known.dtype.kind in "OU" else None)
    with answers.quietly():
        return asked.transform(pd.DataFrame(columns))


def _unseen(known: Any) -> str | int:
    values = set(known.tolist())
    if texts := [value for value in values if isinstance(value, str)]:
        return max(texts) + "?"
    return next(number for number in range(2, len(values) + 3) if number not in values)


def _look_up(b: Builder, column: Column, known: Any, codes: Any) -> Value:
    """Map each category to its int64 code. The last of `codes` is for every other value."""
    pairs, default = [*zip(known.tolist(), codes, strict=False)], codes[-1]
    if column.gap is not None:
        of_gaps = next((code for key, code in pairs if is_same_blank(key, column.missing)), default)
        texts = {key: code for key, code in pairs if isinstance(key, str)}
        return b("Where", column.gap, of_gaps, look_up(b, column.dense(b).value, texts, default))
    if len(blanks := [value for value, _ in pairs if is_blank(value)]) > 1:
        raise UnsupportedError(
            f"It has both {blanks[0]!r} and {blanks[1]!r} as categories, and an ONNX input has only one way "
            "to say that a value is missing. Replace one with the other before you fit it"
        )
    value = column.dense(b).value
    if value.dtype.is_string():
        texts = {key: code for key, code in pairs if isinstance(key, str) and key}
        texts[""] = next((code for key, code in pairs if is_same_blank(key, column.missing)), default)
        return look_up(b, value, texts, default)
    numbers = {np.nan if is_blank(key) else key: code for key, code in pairs if not isinstance(key, str)}
    if value.dtype.is_floating_point():
        return look_up(b, b.cast(value, DOUBLE), numbers, default)
    whole = {int(key): code for key, code in numbers.items() if float(key).is_integer()}
    return look_up(b, b.cast(value, INT64), whole, default)
