"""scikit-learn's DictVectorizer, for dicts that all have the same keys. Each key is a column."""

from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import pandas as pd

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Column, Features, OneHot
from bridge.building.operations.lookup import look_up
from bridge.building.values import INT64, STRING
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.step import Defect, Made, Step, converter

_DEFECT = Defect(
    "columns for dicts",
    "takes a column for each key, and gives each of its texts a one-hot feature",
    "skl2onnx's export of a DictVectorizer takes one map, whose keys the caller must build, and no table.",
)


@converter("DictVectorizer FrameVectorizer", _DEFECT)
def dict_vectorizer(step: Step) -> Made:
    b, own, keys = step.b, step.estimator, [*pd.DataFrame(step.sample).columns]
    if np.dtype(own.dtype) not in (np.float32, np.float64):
        raise UnsupportedError("Its dtype is no float32 or float64. Fit it with one of those")
    dtype = ir.DataType.from_numpy(np.dtype(own.dtype))
    columns = {key: step.given.column(b, place) for place, key in enumerate(keys)}
    prefixes = {f"{key}{own.separator}": key for key, column in columns.items() if column.dtype is STRING}

    def owner(name: Any) -> Any:
        found = [key for prefix, key in prefixes.items() if str(name).startswith(prefix)]
        found += [name] * (name in columns)
        if len(found) > 1:
            raise UnsupportedError(f"Its feature {name!r} can come from two keys. Use another separator")
        return found[0] if found else None

    parts = []
    for key, run in groupby(own.feature_names_, owner):
        names = [*run]
        if key is None:
            never = b.filled(b.graph.inputs[0], 1, 0, INT64)  # type: ignore[arg-type]
            parts.append(Features.of(OneHot.of(never, len(names) + 1, range(1, len(names) + 1), dtype)))
        elif columns[key].dtype is STRING:
            texts = [None if name == key else name[len(f"{key}{own.separator}") :] for name in names]
            parts.append(Features.of(_one_hot(b, columns[key], texts, dtype)))
        else:
            number = Features((columns[key],)).cast(b, dtype).columns[0]
            parts.append(Features((replace(number, stores_zeros=bool(own.sparse)),)))
    return step.gives(transform=Features.joined(parts))


def _one_hot(b: Builder, column: Column, texts: list[str | None], dtype: ir.DataType) -> OneHot:
    """The slot of None is for a missing text, which the vectorizer gets as NaN or as another number."""
    blank, width = "" if isinstance(column.missing, str) or column.gap is not None else None, len(texts)
    table = {text or "": slot for slot, text in enumerate(texts) if text or text == blank}
    fill = column.missing if isinstance(column.missing, int | float) else np.nan
    on = np.array([fill if text is None else 1 for text in texts], dtype.numpy())
    codes = look_up(b, column.dense(b).value, table, width)
    if column.gap is not None:
        codes = b("Where", column.gap, texts.index(None) if None in texts else width, codes)
    return OneHot(codes, width + 1, np.arange(width), np.zeros_like(on), on)
