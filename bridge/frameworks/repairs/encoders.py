"""Encoders of categories. Each table of codes is what the fitted encoder itself answers."""

from copy import deepcopy
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bridge import ir
from bridge.building.builder import DOUBLE, FLOAT, INT64, Builder
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.blanks import is_blank, is_same_blank
from bridge.frameworks.private import private
from bridge.frameworks.repairs.features import Block, Features
from bridge.frameworks.repairs.step import Made, Step, repair

_STOCK_LOOKUP = "skl2onnx looks up numbers as int64 or float32, and a missing value as an unseen one."


@repair(
    "one-hot categories",
    "encodes infrequent, dropped, missing and unseen categories as scikit-learn does",
    defect=f"{_STOCK_LOOKUP} It does not group infrequent categories.",
    classes="OneHotEncoder",
)
def one_hot_categories(step: Step) -> Made | None:
    encoder, b = step.estimator, step.b
    is_plain = all(isinstance(value, str) and value for known in encoder.categories_ for value in known)
    if is_plain and encoder.drop is None and not private(encoder, "_infrequent_enabled"):
        return None
    answer, blocks = _answers(encoder).tocsc(), []
    widths = private(encoder, "_n_features_outs")
    ends = np.cumsum(widths)
    for place, (known, width) in enumerate(zip(encoder.categories_, widths, strict=True)):
        if not width:
            continue
        rows, columns = answer[:, ends[place] - width : ends[place]].nonzero()
        hot = np.full(answer.shape[0], -1)
        hot[rows] = columns
        block = step.given.column(b, place)
        if _refuses_unseen(encoder):
            code = b("Gather", hot[: len(known)], _look_up(b, block, known, range(len(known) + 1)))
        else:
            code = _look_up(b, block, known, hot[: len(known) + 1].tolist())
        blocks.append(Block(one_hot(b, code, width), FLOAT, width))
    return {answers.FEATURES: Features(tuple(blocks))}


def one_hot(b: Builder, codes: ir.Value, count: int) -> ir.Value:
    """For int64 codes [N, C], float32 flags [N, C * count]. A code outside 0 to `count` - 1 sets none."""
    return b("Flatten", b("OneHotEncoder", codes, cats_int64s=[*range(count)], zeros=1), axis=1)


@repair(
    "category codes",
    "gives infrequent, missing and unseen categories the codes that scikit-learn gives them",
    defect=f"{_STOCK_LOOKUP} It holds the codes in float32.",
    classes="OrdinalEncoder TargetEncoder",
)
def category_codes(step: Step) -> Made:
    encoder, b = step.estimator, step.b
    answer, blocks = _answers(encoder), []
    dtype = answers.item_type(answer)
    tables = np.hsplit(answer, len(encoder.categories_))
    for place, (known, table) in enumerate(zip(encoder.categories_, tables, strict=True)):
        found = _look_up(b, step.given.column(b, place), known, range(len(known) + 1))
        table, width = table[: len(known) + (not _refuses_unseen(encoder))], table.shape[1]
        codes = b("Gather", b.constant(table[:, 0] if width == 1 else table, dtype), found)
        blocks.append(Block(codes if width == 1 else b("Flatten", codes, axis=1), dtype, width))
    return {answers.FEATURES: Features(tuple(blocks))}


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


def _look_up(b: Builder, block: Block, known: Any, codes: Any) -> ir.Value:
    """Map each category to its int64 code. The last of `codes` is for every other value."""
    pairs, default = [*zip(known.tolist(), codes, strict=False)], codes[-1]
    if len(blanks := [value for value, _ in pairs if is_blank(value)]) > 1:
        raise UnsupportedError(
            f"It has both {blanks[0]!r} and {blanks[1]!r} as categories, and an ONNX input has only one way "
            "to say that a value is missing. Replace one with the other before you fit it"
        )
    if block.dtype.is_string():
        table = {value: code for value, code in pairs if isinstance(value, str) and value}
        table[""] = next((code for value, code in pairs if is_same_blank(value, block.blank)), default)
        return b.look_up(block.value, table, default)
    numbers = {np.nan if is_blank(v) else v: code for v, code in pairs if not isinstance(v, str)}
    value = Features((block,)).matrix
    if not block.dtype.is_floating_point():
        whole = {int(key): code for key, code in numbers.items() if float(key).is_integer()}
        return b.look_up(value(b, INT64), whole, default)
    numbers = numbers or {np.nan: default}
    return b(
        "LabelEncoder",
        value(b, DOUBLE),
        keys_tensor=ir.tensor(np.array([*numbers], np.float64)),
        values_tensor=ir.tensor(np.array([*numbers.values()], np.int64)),
        default_tensor=ir.tensor(np.array([default], np.int64)),
    )


REPAIRS = (one_hot_categories, category_codes)
