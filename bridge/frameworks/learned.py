"""What a model's first steps have learned about its inputs: their categories and their usual ranges."""

from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd

from bridge.frameworks.encoded_columns import Listed
from bridge.frameworks.structure import Reader
from bridge.tables.columns import Column, Known, Route

_DEVIATIONS = 3


def known_values(columns: Sequence[Column], readers: Sequence[Sequence[Reader]]) -> dict[str, Known]:
    """`readers` are those of each feature. A column of which nothing is known is left out."""
    known, start = {}, 0
    for column in columns:
        slots = [[*filter(_sees_input, own)] for own in readers[start : start + column.size]]
        start += column.size
        ranges = tuple(next(filter(None, map(_range, own)), None) for own in slots)
        if not column.shape and (values := _categories(column, slots[0])):
            known[column.name] = Known(values=values)
        elif any(ranges):
            known[column.name] = Known(ranges=ranges)
    return known


def routes(columns: Sequence[Column], readers: Sequence[Sequence[Reader]]) -> dict[str, tuple[Route, ...]]:
    """`readers` are those of each feature."""
    features = iter(readers)
    return {
        column.name: tuple(_route(column, next(features)) for _ in range(column.size)) for column in columns
    }


def _route(column: Column, readers: Sequence[Reader]) -> Route:
    # One encoder treats its features differently, if only some of them had gaps in training.
    lists = (r.step.categories_[r.place] for r in readers if hasattr(r.step, "categories_"))
    steps = (*(id(r.step) for r in readers), *((pd.isna(own).any(), "" in own.tolist()) for own in lists))
    direct = [*filter(_sees_input, readers)]
    if not (categories := _categories(column, direct)):
        return Route(steps)
    markers = _values(column, (getattr(reader.step, "missing_values", None) for reader in direct))
    return Route(steps, tuple(dict.fromkeys(categories + markers)))


def _sees_input(reader: Reader) -> bool:
    """Whether only imputers come before it."""
    return all(hasattr(earlier.step, "missing_values") for earlier in reader.before)


def _categories(column: Column, readers: Sequence[Reader]) -> tuple[Any, ...]:
    listing = (r for r in readers if not (isinstance(r.step, Listed) and r.step.is_hashed))
    lists = (r.step.categories_[r.place].tolist() for r in listing if hasattr(r.step, "categories_"))
    return _values(column, next(lists, ()))


def _values(column: Column, values: Iterable[Any]) -> tuple[Any, ...]:
    """Those that the column can hold, and that are not missing."""
    kind = str if column.dtype.is_string() else int | float
    return tuple(value for value in values if isinstance(value, kind) and not pd.isna(value))


def _range(reader: Reader) -> tuple[float, float] | None:
    step, at = reader.step, reader.place
    match type(step).__name__:
        case "MinMaxScaler":
            low, high = step.data_min_[at], step.data_max_[at]
        case "QuantileTransformer":
            low, high = step.quantiles_[[0, -1], at]
        case "StandardScaler" if step.with_std:
            low, high = (step.mean_[at] + side * _DEVIATIONS * step.scale_[at] for side in (-1, 1))
        case _:
            return None
    return (float(low), float(high)) if low < high else None
