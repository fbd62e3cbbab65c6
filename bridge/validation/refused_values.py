"""Learns which values a model refuses, by asking it about changed copies of a row that it accepts."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.bisection import bisect
from bridge.errors import RunError
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat, from_items
from bridge.tables.columns import Column, Known, Route, Schema
from bridge.tables.moments import NAT
from bridge.validation.input_rules import FEW_CATEGORIES, Refusal, Rule
from bridge.validation.probes import probe_rows
from bridge.validation.refusals import score_accepted
from bridge.validation.source import Source

_MADE_UP_ROWS = 100
# How many slots of one route must refuse a value, before the others are taken to refuse it too.
_WITNESSES_OF_MISSING, _WITNESSES = 12, 3
_FAR, _MOST_RANGES, _ROWS_OF_A_RANGE = 10**6, 200, 4
_STEPS_BEYOND = np.unique(np.concatenate([np.geomspace(1, 1000, 28), [1e4, 1e5]]).round()).tolist()


@dataclass(frozen=True, eq=False)
class _Slots:
    """The slots of one column that have the same route and categories."""

    column: Column
    places: list[int]
    route: Route


_Cell = tuple[_Slots, int]


def learn_rules(source: Source, rows: Any, outputs: Sequence[Column]) -> dict[str, list[Rule]]:
    """The rules for each column that the export takes. `rows` is a batch of ordinary rows."""
    schema = source.signature.inputs
    if source.signature.fed:  # The model can be asked only about the columns that come before these.
        return {c.name: [Rule(is_key=bool(c.key_count), clock=c.clock)] for c in source.signature.fed}
    if not source.signature.reads:  # Each output reads every input, and each may cost a call of its own.
        outputs = outputs[:1]
    if (rows := _accepted(source, rows, outputs)) is None:
        return {}
    groups = [slots for column in schema.columns for slots in _slots_of(column, schema)]
    seen = {column.name: _cells(column, rows) for column in schema.columns}
    refused: defaultdict[_Cell, list[Refusal]] = defaultdict(list)
    for refusal in Refusal:
        examples = {slots: _example(refusal, slots) for slots in groups}
        cells = [
            (slots, place)
            for slots in groups
            if examples[slots] is not None
            and slots.column.name in schema.required
            and not slots.column.key_count
            for place in _never_seen(refusal, slots, seen[slots.column.name])
            if not (Refusal.UNKNOWN in refused.get((slots, place), ()) and _is_unknown(refusal, slots))
        ]
        accepts = partial(_accepts, source, rows[:1], outputs, examples)
        witnesses = _WITNESSES_OF_MISSING if refusal is Refusal.MISSING else _WITNESSES
        for cell in _refusing(cells, accepts, witnesses):
            refused[cell].append(refusal)
    least, most = (_range_ends(source, rows, outputs, groups, refused, sign) for sign in (-1, 1))

    places: defaultdict[str, defaultdict[Rule, list[int]]] = defaultdict(lambda: defaultdict(list))
    for slots in groups:
        by_refusals = defaultdict(list)
        for place in slots.places:
            cell = slots, place
            by_refusals[tuple(refused.get(cell, ())), least.get(cell), most.get(cell)].append(place)
        for (refuses, low, high), own in by_refusals.items():
            places[slots.column.name][replace(_rule(slots, refuses), least=low, most=high)] += own
    return {
        name: [replace(rule, slots=tuple(sorted(at))) if len(own) > 1 else rule for rule, at in own.items()]
        for name, own in places.items()
    }


def _example(refusal: Refusal, slots: _Slots) -> Any:
    if slots.column.clock:
        return NAT if refusal is Refusal.MISSING else None
    return refusal.example(slots.column.dtype, slots.route.categories)


def _range_ends(
    source: Source,
    rows: Any,
    outputs: Sequence[Column],
    groups: Sequence[_Slots],
    refused: defaultdict[_Cell, list[Refusal]],
    sign: int,
) -> dict[_Cell, float]:
    """The last number that each cell takes in the direction of `sign`, if it refuses one that is far out.

    A cell that takes the far negative number loses that kind in `refused`.
    """
    far, starts = {}, {}
    for slots in groups:
        column, dtype = slots.column, slots.column.dtype
        is_number = (dtype.is_integer() or dtype.is_floating_point()) and not (
            column.key_count or column.clock
        )
        if is_number and column.size and column.name in source.signature.inputs.required:
            far[slots] = dtype.numpy().type(min(max(sign * _FAR, dtype.min), dtype.max)).item()
            seen = (np.fmax if sign > 0 else np.fmin).reduce(_cells(column, rows)[:, slots.places])
            for place, start in zip(slots.places, seen.tolist(), strict=True):
                is_listed = slots.route.categories and Refusal.UNKNOWN in refused[slots, place]
                if sign * start < sign * far[slots] and not is_listed:
                    starts[slots, place] = start
    bounded = set(_refusing([*starts], partial(_accepts, source, rows[:1], outputs, far), _WITNESSES))
    for cell in [cell for cell in starts if sign < 0 and Refusal.NEGATIVE in refused[cell]]:
        if cell in bounded:
            bounded.remove(cell)
        else:
            refused[cell].remove(Refusal.NEGATIVE)

    def takes(cell: _Cell, value: Any, row: int = 0) -> bool:
        value = cell[0].column.dtype.numpy().type(value).item()
        return _accepts(source, rows[row : row + 1], outputs, {cell[0]: value}, [cell])

    ends, some_rows = {}, range(0, len(rows), -(-len(rows) // _ROWS_OF_A_RANGE))
    edges: defaultdict[Any, list[tuple[Any, Any]]] = defaultdict(list)
    for cell in [cell for cell in starts if cell in bounded][:_MOST_RANGES]:
        own, dtype = partial(takes, cell), cell[0].column.dtype
        kind = np.dtype(np.int64) if dtype.is_integer() else dtype.numpy()
        span = np.array([starts[cell], far[cell[0]]], kind)
        known = edges[dtype, cell[0].route.steps]
        if (end := _range_end(own, span, some_rows, known)) is not None:
            ends[cell] = end
    return ends


def _range_end(takes: Callable[..., bool], span: Array, rows: range, edges: list[tuple[Any, Any]]) -> Any:
    """The number in `span` beyond which all are refused, or None if that depends on the row or has gaps.

    `edges` are the last number taken and the first refused in similar cells. A new pair is added to them.
    """
    start, far = span.tolist()
    sign = 1 if far > start else -1

    def is_edge(last: Any, first: Any) -> bool:
        return sign * last >= sign * start and all(takes(last, at) and not takes(first, at) for at in rows)

    if edge := next((edge for edge in edges if is_edge(*edge)), None):
        return edge[0]
    last, first = (one.item() for one in bisect(lambda at: np.array(takes(at.item())), span[:1], span[1:]))
    beyond = (last + sign * step for step in _STEPS_BEYOND if step <= abs(far - last))
    if not is_edge(last, first) or any(map(takes, beyond)):
        return None
    edges.append((last, first))
    return last


def _accepted(source: Source, rows: Any, outputs: Sequence[Column]) -> Any:
    """Those of the rows that the model accepts, or else such made-up rows, or else None."""
    if not len(kept := score_accepted(source, rows, outputs).kept):
        rows = source.with_made_up_files(probe_rows(source.signature.inputs)[:_MADE_UP_ROWS])
        kept = score_accepted(source, rows, outputs).kept
    return rows.take(kept) if len(kept) else None


def _slots_of(column: Column, schema: Schema) -> Iterator[_Slots]:
    """The first slot of a column of varying length stands for all."""
    places = defaultdict(list)
    for place, route in enumerate(schema.routes.get(column.name) or [Route()] * (column.size or 1)):
        places[route].append(place)
    for route, own in places.items():
        values = route.categories or schema.known.get(column.name, Known()).values
        categories = () if column.clock else _in_type(values, column.dtype)
        yield _Slots(column, own, replace(route, categories=categories))


def _in_type(values: Sequence[Any], dtype: ir.DataType) -> tuple[Any, ...]:
    """An encoder that was fitted on floats knows 1.0, which a column of integers holds as 1."""
    if dtype.is_string():
        return tuple(value for value in values if value)
    if dtype.is_floating_point():
        return tuple(float(value) for value in values if np.isfinite(value))
    kind = bool if dtype is ir.DataType.BOOL else int
    return tuple(kind(value) for value in values if np.isfinite(float(value)) and kind(value) == value)


def _cells(column: Column, rows: Any) -> Array:
    return Flat.of(rows.column(column.name)).items.reshape(-1, column.size or 1)


def _never_seen(refusal: Refusal, slots: _Slots, accepted: Array) -> list[int]:
    """The places at which no accepted row has a value of this kind."""
    is_seen = refusal.among(accepted[:, slots.places], slots.route.categories).any(axis=0)
    return [slots.places[at] for at in np.flatnonzero(~is_seen)]


def _is_unknown(refusal: Refusal, slots: _Slots) -> bool:
    """Whether a slot that refuses unknown values may refuse this kind's example only as one of those."""
    return bool(slots.route.categories) or refusal in (Refusal.NEGATIVE, Refusal.ZERO)


def _accepts(
    source: Source, row: Any, outputs: Sequence[Column], examples: dict[_Slots, Any], cells: Sequence[_Cell]
) -> bool:
    """Whether the model accepts the row with all of these cells set to their examples."""
    changed: dict[str, tuple[Column, list[Any]]] = {}
    for slots, place in cells:
        if (name := slots.column.name) not in changed:
            changed[name] = slots.column, Flat.of(row.column(name)).items.tolist()
        changed[name][1][place : place + 1] = [examples[slots]]
    arrays = dict(zip(row.schema.names, row.columns, strict=True))
    arrays |= {name: from_items(column, [items]) for name, (column, items) in changed.items()}
    try:
        source.score(pa.record_batch(arrays), outputs)
    except RunError:  # A Source that cannot tell a refusal from a failure raises this too.
        return False
    return True


def _refusing(cells: list[_Cell], accepts: Callable[[list[_Cell]], bool], witnesses: int) -> list[_Cell]:
    """Find the cells that the model refuses, by bisection.

    One call can clear any number of cells, but it can show only that one of them is refused. So a run of
    cells with one route counts as refused once `witnesses` of them, spread over the run, each are.
    """
    if not cells or accepts(cells):
        return []
    if len(cells) == 1:
        return cells
    by_route: defaultdict[Hashable, list[_Cell]] = defaultdict(list)
    for slots, place in cells:
        by_route[slots.route.steps, slots.column.dtype, bool(slots.route.categories)].append((slots, place))
    parts = list(by_route.values())
    if len(parts) == 1:
        spread = np.linspace(0, len(cells) - 1, min(witnesses, len(cells))).round().astype(int)
        if not any(accepts([cells[at]]) for at in spread):
            return cells
        parts = [cells[: len(cells) // 2], cells[len(cells) // 2 :]]
    return [cell for part in parts for cell in _refusing(part, accepts, witnesses)]


def _rule(slots: _Slots, refuses: tuple[Refusal, ...]) -> Rule:
    categories = slots.route.categories
    if not categories:  # The model may refuse what it has not seen, but nothing tells what that is.
        refuses = tuple(refusal for refusal in refuses if refusal is not Refusal.UNKNOWN)
    is_listed = Refusal.UNKNOWN in refuses or len(categories) <= FEW_CATEGORIES
    column = slots.column
    return Rule(refuses, categories if is_listed else (), is_key=bool(column.key_count), clock=column.clock)
