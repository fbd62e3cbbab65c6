"""Chooses a reading of a table's fields and says which, or refuses and gives the flags for the likeliest."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.errors import InvalidValueError
from bridge.tables.columns import Schema
from bridge.tables.matching import Fields, Places, Reading, by_names
from bridge.tables.sample import STRANGE, Sample
from bridge.tables.search import Search

_LISTED = 40


@dataclass(frozen=True)
class Match:
    places: Reading
    notes: list[str]


def match(
    schema: Schema, fields: Fields, overrides: Mapping[str, str], first: Sequence[Any], infer: bool
) -> Match:
    """Match by `overrides` and by name and then, if `infer`, by similar names, order and the `first` values.

    Raises InvalidValueError if a required column has no field, or if several readings fit.
    """
    stated, named = by_names(schema.columns, fields, overrides)
    places, notes = named, []
    if len(named) < len(schema.columns) and (infer or not _is_enough(schema, named)):
        if not fields.names:
            raise InvalidValueError(f"{_lack(schema, fields, named)}.")
        search = Search(schema, fields, Sample(first), named, stated)
        if infer:
            search.run()
        if not _is_enough(schema, places := dict(search.places)):
            raise InvalidValueError(_refusal(schema, fields, named, search))
        if pairs := [
            f"{c.name} = {_shown(places[c.name], fields)}"
            for c in schema.columns
            if c.name in places and c.name not in named
        ]:
            how = "position" if search.by_order else "similar names, types and values"
            notes.append(f"columns were matched by {how}: {_listed(pairs)}")
    return Match(places, [*notes, *_warnings(schema, fields, places, first)])


def _is_enough(schema: Schema, places: Reading) -> bool:
    return len(places) == len(schema.columns) or (bool(places) and schema.required <= places.keys())


def _warnings(schema: Schema, fields: Fields, places: Reading, first: Sequence[Any]) -> Iterator[str]:
    columns = [c for c in schema.columns if c.name in places and c.name in schema.known]
    sample = Sample(first) if columns else None
    for column in columns:
        at, known = places[column.name], schema.known[column.name]
        if sample and sample.familiar(column, known, np.array([at]))[0] <= STRANGE:
            usual = [f"{value!r:.30}" for value in (known.values or known.words)[:3]]
            ends = None if column.shape or not known.ranges else known.ranges[0]
            hint = f" (it knows {', '.join(usual)})" if usual else ""
            hint = hint or (f" (it is used to {ends[0]:g} to {ends[1]:g})" if ends else "")
            yield (
                f"warning: the model knows almost none of the values of {column.name}{hint}, and "
                f"{_shown(at, fields)} has {sample.example(at[0])!r:.40}: if it is the wrong one, use --map"
            )


def _refusal(schema: Schema, fields: Fields, named: Reading, search: Search) -> str:
    problem = _lack(schema, fields, search.places)
    likeliest = search.likeliest()
    if search.doubt:
        problem = f"{search.doubt}, so there is {problem}"
    elif _is_enough(schema, likeliest):
        problem = f"no reading is certain, so there is {problem}"
    flags = [
        _flag(column.name, at[0], fields)
        for column in schema.columns
        if column.name not in named and (at := likeliest.get(column.name)) and _is_run(at)
    ]
    advice = f"{problem}. Name each with --map COLUMN=FIELD"
    return (
        f"{advice}. Check the likeliest reading, which the fields suggest: {' '.join(flags)}"
        if flags
        else advice
    )


def _lack(schema: Schema, fields: Fields, places: Reading) -> str:
    columns = schema.columns
    lacking = [
        c for c in columns if c.name not in places and (c.name in schema.required or not schema.required)
    ]
    has = _listed([*map(repr, fields.names)]) if any(fields.names) else "no header"
    return (
        f"no field for the column(s) {_listed([f'{c.name} ({c.type})' for c in lacking])}. "
        f"The model's columns are {_listed([c.name for c in columns])}, "
        f"{sum(c.size or 1 for c in columns)} fields in all; the data has {len(fields.names)}: {has}"
    )


def _flag(column: str, place: int, fields: Fields) -> str:
    """Double quotes work in every shell. A name that they do not protect is replaced by its number."""
    name = fields.names[place]
    is_safe = re.fullmatch(r"[\w ().\[\]/-]+", name) and fields.names.count(name) == 1
    pair = f"{column}={name if is_safe else place + 1}"
    return f"--map {pair}" if re.fullmatch(r"[\w=.-]+", pair) else f'--map "{pair}"'


def _is_run(places: Places) -> bool:
    return places == tuple(range(places[0], places[0] + len(places)))


def _shown(places: Places, fields: Fields) -> str:
    first, last = fields.label(places[0]), fields.label(places[-1])
    skipped = [fields.label(place) for place in set(range(places[0], places[-1])) - set(places)]
    but = f" except {skipped[0]}" if len(skipped) == 1 else ""
    return f"field {first}" if len(places) == 1 else f"fields {first} to {last}{but}"


def _listed(items: Sequence[str]) -> str:
    return ", ".join(items[:_LISTED]) + (f" and {len(items) - _LISTED} more" if items[_LISTED:] else "")
