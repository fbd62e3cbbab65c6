"""Applies a computation to each cell of traced objects, and the computations that all rules share."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bridge import ir
from bridge.building.calendar import NAT
from bridge.building.operations.lookup import look_up
from bridge.building.values import BOOL, DOUBLE, INT64, STRING, Value
from bridge.frameworks.tracing.objects import Cell, Row, Traced, cells_of, dispatch, found_in
from bridge.frameworks.tracing.shapes import RowCount
from bridge.frameworks.tracing.texts.numbers import parsed
from bridge.frameworks.tracing.times import as_keys, converted
from bridge.frameworks.tracing.trace import ANY_ROW, OTHER_ROWS, STEP, Term, Trace, held

Operand = Any
"""A list of Terms of one dtype, or else a constant: one item, or an array with an item for each Term.

Only plain numbers come several at a time, so that a wide matrix takes one node.
"""
OBJECT, FLAG, FLOAT64 = np.dtype(object), np.dtype(bool), np.dtype(np.float64)
MIXED = "It mixes text and numbers in one column. Give all of its values one type"


def each(trace: Trace, compute: Callable[..., Sequence[Term]], *operands: Any) -> Traced:
    """`compute(trace, *Operands)` for each cell. The operands broadcast as they do in NumPy and pandas."""
    for count in (operand for operand in operands if isinstance(operand, RowCount)):
        count.refuse()
    labelled, grids = _aligned(trace, operands)
    varied = [at for at, grid in enumerate(grids) if isinstance(grid, Traced) or np.ndim(grid)]
    arrays = np.broadcast_arrays(*(np.asarray(getattr(grids[at], "cells", grids[at])) for at in varied))
    codes, rows, listed = [], np.full(arrays[0].size, ANY_ROW), {}
    for at, array in zip(varied, arrays, strict=True):
        if isinstance(grids[at], Traced):
            numbers, own = np.divmod(array.ravel().astype(np.int64), STEP)
            if ((own != rows) & (own != ANY_ROW) & (rows != ANY_ROW)).any():
                trace.refuse(OTHER_ROWS)
            rows = np.minimum(rows, own)
        else:
            numbers, listed[at] = pd.factorize(array.ravel(), use_na_sentinel=False)
        codes.append(numbers)
    distinct, inverse = np.unique(np.column_stack(codes), axis=0, return_inverse=True)
    groups, traced = (
        defaultdict[Hashable, list[int]](list),
        [n for n, at in enumerate(varied) if at not in listed],
    )
    for place, combination in enumerate(distinct):
        terms = [trace.terms[combination[n]] for n in traced]
        is_plain = all(map(_is_plain, terms)) and all(own.dtype.kind in "biuf" for own in listed.values())
        groups[tuple((term.dtype, term.within) for term in terms) if is_plain else place].append(place)
    numbers = np.empty(len(distinct), np.int64)
    for key, places in groups.items():
        given = list(grids)
        for at, own in zip(varied, distinct[places].T, strict=True):
            given[at] = listed[at][own] if at in listed else [trace.terms[number] for number in own]
            given[at] = given[at][0] if at in listed and isinstance(key, int) else given[at]
        constants = [varied[n] for n in traced if given[varied[n]][0].is_constant]
        for at in constants[len(constants) == len(traced) :]:  # One term must stay, to give the rows.
            given[at] = given[at][0].example
        numbers[places] = trace.cells(compute(trace, *given))[0] // STEP
    cells = (numbers[inverse.ravel()] * STEP + rows).reshape(arrays[0].shape)
    return labelled.with_cells(cells) if labelled is not None else Traced(trace, cells)


def _is_plain(term: Term) -> bool:
    is_number = isinstance(term.dtype, np.dtype) and term.dtype.kind in "biuf"
    return is_number and term.gap is None and not term.is_constant


def _aligned(trace: Trace, operands: Sequence[Any]) -> tuple[Traced | None, list[Any]]:
    """The operand whose labels the result takes, and all operands with their columns in its order."""
    grids = [
        Traced(trace, np.asarray(cells_of(trace, one)))
        if isinstance(one, Cell | Row | list | tuple) and next(found_in(one), None) is not None
        else one
        for one in operands
    ]
    pandas = [one for one in grids if isinstance(one, Traced) and one.kind is not np.ndarray]
    first = max(pandas, key=lambda one: one.cells.ndim, default=None)
    for at, one in enumerate(grids if first is not None and first.kind is pd.DataFrame else ()):
        own = getattr(one, "cells", one)
        if first is not None and isinstance(own, pd.DataFrame | pd.Series):
            names, wanted = own.axes[-1], first.cells.columns
            if not names.equals(wanted):
                if set(names) != set(wanted) or not names.is_unique:
                    trace.refuse("Its operands have different columns. Select the same ones from each")
                common = wanted.union(names) if wanted.is_unique else wanted
                grids = [g if g is not first else Traced(trace, first.cells[common]) for g in grids]
                grids[at] = Traced(trace, own[common]) if isinstance(one, Traced) else own[common]
                return _aligned(trace, grids)
    if (
        len({one.cells.name for one in pandas if one.kind is pd.Series}) > 1
        and first is not None
        and first.kind is pd.Series
    ):
        first = Traced(trace, first.cells.rename(None))
    return first, grids


def terms_in(*operands: Operand) -> list[Term]:
    return [term for operand in operands if isinstance(operand, list) for term in operand]


def examples(operand: Operand) -> Any:
    """The operand for the sample row, in the type in which NumPy would compute with it."""
    if not isinstance(operand, list):
        return operand
    return np.array([term.example for term in operand], number_type(operand[0]))


def number_type(term: Term) -> np.dtype[Any]:
    if term.is_text:
        return OBJECT
    if term.gap is not None:
        return FLOAT64
    return (
        term.dtype if isinstance(term.dtype, np.dtype) and term.dtype != OBJECT else term.column.dtype.numpy()
    )


def value_of(trace: Trace, operand: Operand, dtype: np.dtype[Any]) -> Value:
    """An operand in this type. A constant is a scalar or a vector, which broadcasts."""
    wanted = STRING if dtype.kind in "OU" else INT64 if dtype.kind in "mM" else ir.DataType.from_numpy(dtype)
    if isinstance(operand, list):
        return trace.value(operand, wanted)
    return trace.b.constant(
        held(operand, dtype)[0] if dtype.kind in "mM" else np.asarray(operand).astype(dtype), wanted
    )


def is_text(operand: Operand) -> bool:
    return operand[0].is_text if isinstance(operand, list) else isinstance(operand, str)


def is_absent(operand: Operand) -> bool:
    """Whether this is a constant that stands for a missing value."""
    return not isinstance(operand, list | np.ndarray) and bool(pd.isna(operand))


def flags(trace: Trace, value: Value, sources: Sequence[Term], shown: Any = None) -> list[Term]:
    return trace.made(value, FLAG, [False] * value.width if shown is None else shown, sources=sources)


def never(trace: Trace, width: int = 1) -> Value:
    value = trace.b.filled(trace.b.graph.inputs[0], 1, False, BOOL)  # type: ignore[arg-type]
    return trace.b.joined([value] * width)


def gaps(trace: Trace, terms: list[Term]) -> Value:
    """Which values are missing."""
    if terms[0].gap is not None:
        return terms[0].gap
    if terms[0].is_time:
        return trace.b("Equal", trace.value(terms), NAT)
    is_float = number_type(terms[0]).kind == "f"
    return trace.b("IsNaN", trace.value(terms)) if is_float else never(trace, len(terms))


def truth(trace: Trace, terms: list[Term]) -> Value:
    """Python's `bool` of each value."""
    b = trace.b
    if not terms[0].is_text:
        return b.cast(trace.value(terms), BOOL)
    is_filled = b.cast(look_up(b, trace.value(terms), {"": 0}, 1), BOOL)
    return (
        is_filled
        if terms[0].gap is None or terms[0].column.missing is None
        else b("Or", is_filled, terms[0].gap)
    )


def choose(trace: Trace, condition: Operand, first: Operand, second: Operand) -> list[Term]:
    """`first` where the condition holds, and elsewhere `second`."""
    b, sides, sources = trace.b, (first, second), terms_in(condition, first, second)
    mask = truth(trace, condition) if isinstance(condition, list) else b.constant(condition, BOOL)
    holds = np.asarray(examples(condition), bool)
    times = [side[0].dtype for side in sides if isinstance(side, list) and side[0].is_time]
    if not times and not any(map(is_text, sides)):
        given = [np.nan if is_absent(side) else side for side in sides]
        dtype = np.result_type(*map(examples, given))
        wide = dtype if dtype.kind == "f" else np.dtype(np.int64)
        value = b("Where", mask, *(value_of(trace, side, wide) for side in given))
        shown = np.where(holds, *map(examples, given)).astype(dtype)
        return trace.made(b.cast(value, ir.DataType.from_numpy(dtype)), dtype, shown, sources=sources)
    shown = [side[0].example if isinstance(side, list) else side for side in sides][not holds.all()]
    if times:
        values = [
            trace.value(side)
            if isinstance(side, list)
            else held(pd.NaT if is_absent(side) else side, times[0])[0]
            for side in sides
        ]
        return trace.made(b("Where", mask, *values), times[0], [shown], sources=sources)
    if not all(is_text(side) or is_absent(side) for side in sides):
        trace.refuse(MIXED)
    values = [value_of(trace, "" if is_absent(side) else side, OBJECT) for side in sides]
    absent = [side[0].gap if isinstance(side, list) else is_absent(side) or None for side in sides]
    gap = None
    if any(one is not None for one in absent):
        gap = b(
            "Or",
            *(
                b("And", m, False if one is None else one)
                for m, one in zip((mask, b("Not", mask)), absent, strict=True)
            ),
        )
    kinds = [side[0].dtype for side in sides if isinstance(side, list)]
    dtype = kinds[0] if kinds and (len(set(kinds)) == 1) else OBJECT
    return trace.made(b("Where", mask, *values), dtype, [shown], gap, sources)


def mapped(trace: Trace, terms: list[Term], table: Mapping[Any, Any], default: Any) -> list[Term]:
    """Each value's item in `table`, or else `default`. A missing key stands for missing values."""
    b, items, term = trace.b, [*table.values(), default], terms[0]
    if term.is_time:
        counts = trace.made(trace.value(terms), np.dtype(np.int64), [0], sources=terms)
        return mapped(trace, counts, dict(zip(as_keys(trace, term, table), items, strict=False)), default)
    trace.compares(terms, table)
    of_gaps = next((item for key, item in table.items() if is_absent(key)), default)
    kind = number_type(term)
    keys = {key: item for key, item in table.items() if not is_absent(key) and _can_equal(key, kind)}
    are_texts = {isinstance(item, str) for item in items if not is_absent(item)}
    if len(are_texts) > 1:
        trace.refuse(MIXED)
    if not all(
        is_absent(item) or isinstance(item, str | int | float | np.number | np.bool_) for item in items
    ):
        trace.refuse("It maps to objects, and a model can hold only numbers and text")
    shown = [of_gaps if is_absent(one.example) else keys.get(one.example, default) for one in terms]
    dtype = OBJECT if True in are_texts else pd.Series([np.nan if is_absent(i) else i for i in items]).dtype
    dtype = FLOAT64 if dtype == OBJECT and True not in are_texts else dtype
    held_as = STRING if dtype == OBJECT else DOUBLE if dtype.kind == "f" else INT64

    def found(of: Callable[[Any], Any], held_as: ir.DataType) -> Value:
        table = {key: of(item) for key, item in keys.items()}
        if term.is_text and term.gap is not None and (term.column.name or "" not in table):
            if term.column.name:  # An input's empty text is the missing one.
                return look_up(b, trace.value(terms), table | {"": of(of_gaps)}, of(default), held_as)
        elif kind.kind == "f":
            table[np.nan] = of(of_gaps)
        value = look_up(b, trace.value(terms), table, of(default), held_as)
        return b("Where", term.gap, of(of_gaps), value) if term.is_text and term.gap is not None else value

    blank = "" if dtype == OBJECT else np.nan
    value, gap = found(lambda item: blank if is_absent(item) else item, held_as), None
    if dtype == OBJECT and any(map(is_absent, items)):
        gap = b.cast(found(is_absent, INT64), BOOL)
    value = value if dtype == OBJECT else b.cast(value, ir.DataType.from_numpy(dtype))
    return trace.made(value, dtype, [np.nan if is_absent(one) else one for one in shown], gap, terms)


def _can_equal(key: Any, kind: np.dtype[Any]) -> bool:
    if kind == OBJECT or not isinstance(key, int | float | np.number | np.bool_):
        return kind == OBJECT and isinstance(key, str)
    try:
        return bool(kind.type(key).item() == key)
    except OverflowError:
        return False


def looked_up(cell: Cell, table: Mapping[Any, Any], default: Any) -> Any:
    return dispatch(cell.trace, _look_up, (cell, table, default), {})


def _look_up(column: Traced, table: Mapping[Any, Any], default: Any) -> Traced:
    return each(column.trace, lambda trace, terms: mapped(trace, terms, table, default), column)


def cast(trace: Trace, terms: list[Term], dtype: np.dtype[Any]) -> list[Term]:
    """Numbers as numbers of another type."""
    if terms[0].dtype == dtype and terms[0].gap is None:
        return terms
    if terms[0].is_time:
        return converted(trace, terms[0], dtype)
    if terms[0].is_text and isinstance(dtype, np.dtype) and dtype.kind in "iuf" and dtype != np.float16:
        return parsed(trace, terms[0], dtype)
    if terms[0].is_text and dtype.kind == "M":
        trace.refuse("It converts text to times with `astype`. Use `pd.to_datetime`")
    if terms[0].is_text or not isinstance(dtype, np.dtype) or dtype.kind not in "biuf" or dtype == np.float16:
        trace.refuse(
            f"It converts {terms[0].dtype} to {dtype}, which cannot be exported. Do that before the model"
        )
    features = trace.features(terms).cast(trace.b, ir.DataType.from_numpy(dtype))
    return trace.made(features, dtype, examples(terms).astype(dtype), sources=terms)


def as_array(trace: Trace, thing: Any) -> Traced:
    """`np.asarray`: numbers get one common type, and beside text they stay as they are."""
    array = Traced(trace, np.asarray(cells_of(trace, thing)))
    terms = [trace.terms[number] for number in np.unique(array.cells // STEP)]
    kinds = {number_type(term) for term in terms}
    is_mixed_flags = FLAG in kinds and isinstance(thing, Traced) and thing.kind is pd.DataFrame
    if len(kinds) < 2 or any(kind.kind not in "biuf" for kind in kinds) or is_mixed_flags:
        return array
    return each(trace, lambda trace, own: cast(trace, own, np.result_type(*kinds)), array)
