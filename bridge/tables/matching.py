"""Decides which fields of a table feed which of the wanted columns."""

import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bridge.errors import InvalidValueError
from bridge.tables.columns import Column, Schema, plain_name
from bridge.tables.resemblance import is_index, resemblance

_Places = tuple[int, ...]


@dataclass(frozen=True)
class Fields:
    names: Sequence[str]
    """Empty strings where there is no header."""
    lists: Collection[int] = ()
    """The places of fields that hold a whole vector each."""
    margin: int = 0
    """The count of empty fields to the left of the table, which a match by position leaves out."""

    def label(self, place: int) -> str:
        return repr(self.names[place]) if self.names[place] else str(place + 1)


@dataclass(frozen=True)
class Match:
    places: dict[str, _Places]
    by_position: bool = False


def match(schema: Schema, fields: Fields, overrides: Mapping[str, str], positions: bool = True) -> Match:
    """Match by `overrides` and by name, or else by position if the number of fields fits.

    Raises InvalidValueError if a required column has no field.
    """
    columns = schema.columns
    stated = dict(_override(columns, fields, name, field) for name, field in overrides.items())
    found = {c.name: span for c in columns if c.name not in stated and (span := _by_name(c, columns, fields))}
    taken = {place for span in stated.values() for place in span}
    named = {name: span for name, span in found.items() if taken.isdisjoint(span)} | stated
    owners: dict[int, str] = {}
    for name in named.keys() - stated.keys():
        for place in named[name]:
            if (other := owners.setdefault(place, name)) != name:
                both = " and ".join(sorted([name, other]))
                raise InvalidValueError(f"the field {fields.label(place)} would feed both {both}: use --map")
    if len(named) == len(columns):
        return Match(named)
    complete = schema.required <= named.keys() and bool(named)
    if positions and schema.ordered:
        unlabelled = [c for c in columns if c.name in schema.required or plain_name(c.name) != "label"]
        only_required = [c for c in columns if c.name in schema.required]
        for candidates in [columns] if complete else [columns, unlabelled, only_required]:
            places = _in_order([c for c in candidates if c.name not in stated], fields, taken)
            # A name that stands elsewhere shows that the order is not the model's.
            if places and all(stated.get(name, places.get(name)) == span for name, span in named.items()):
                doubt = _doubt(columns, places, fields, taken)
                if not doubt:
                    return Match(places | stated, by_position=True)
                if not complete:
                    advice = _advice(columns, named, fields)
                    raise InvalidValueError(f"the fields are not in the model's order: {doubt}. {advice}")
    if complete:
        return Match(named)
    lacking = [
        c for c in columns if c.name not in named and (c.name in schema.required or not schema.required)
    ]
    width = sum(column.size or 1 for column in columns)
    has = ", ".join(map(repr, fields.names[:40])) if any(fields.names) else "no header"
    raise InvalidValueError(
        f"no field for the column(s) {', '.join(f'{c.name} ({c.type})' for c in lacking)}. "
        f"The model's columns are {', '.join(c.name for c in columns)}, {width} fields in all; "
        f"the data has {len(fields.names)}: {has}. {_advice(columns, named, fields)}"
    )


def _doubt(columns: Sequence[Column], places: Mapping[str, _Places], fields: Fields, taken: set[int]) -> str:
    """What the header says against a match by position, or the empty text."""
    if not any(fields.names):
        return ""
    for name, span in places.items():
        field = fields.names[span[0]]
        if fit := resemblance(field, name):
            rival = max(columns, key=lambda column: resemblance(field, column.name)).name
            if fit == resemblance(field, rival):
                continue
        if span[0] == fields.margin and is_index(field):
            return f"field {fields.label(span[0])} looks like a row index, but would feed {name}"
        for place, other in enumerate(fields.names):
            if place not in span and place not in taken and resemblance(other, name) > fit:
                owner = next((owner for owner in places if place in places[owner]), "")
                if resemblance(other, name) > resemblance(other, owner):
                    return f"{other!r} resembles {name}, but would feed {owner}"
    return ""


def _advice(columns: Sequence[Column], named: Mapping[str, _Places], fields: Fields) -> str:
    """Suggest --map flags that pair the remaining columns and fields, the most alike first."""
    taken = {place for span in named.values() for place in span}
    pairs = [
        (score, column.name, place)
        for column in columns
        if column.name not in named
        for place, field in enumerate(fields.names)
        if place not in taken and (score := resemblance(field, column.name))
    ]
    chosen: dict[str, int] = {}
    for _, name, place in sorted(pairs, key=lambda pair: -pair[0]):
        if name not in chosen and place not in chosen.values():
            chosen[name] = place
    flags = [_flag(c.name, chosen[c.name], fields) for c in columns if c.name in chosen]
    advice = "Name each with --map COLUMN=FIELD"
    return f"{advice}. The names suggest: {' '.join(flags)}" if flags else advice


def _flag(column: str, place: int, fields: Fields) -> str:
    """Double quotes work in every shell. A name that they do not protect is replaced by its number."""
    name = fields.names[place]
    is_safe = re.fullmatch(r"[\w ().\[\]/-]+", name) and fields.names.count(name) == 1
    pair = f"{column}={name if is_safe else place + 1}"
    return f"--map {pair}" if re.fullmatch(r"[\w=.-]+", pair) else f'--map "{pair}"'


def _override(columns: Sequence[Column], fields: Fields, name: str, field: str) -> tuple[str, _Places]:
    known = [column.name for column in columns]
    if (index := _find(name, known)) is None:
        raise InvalidValueError(f"the model has no column {name!r}, only {', '.join(known)}")
    place = _find(field, fields.names)
    if place is None and field.isdecimal() and 1 <= int(field) <= len(fields.names):
        place = int(field) - 1
    if place is None:
        raise InvalidValueError(
            f"there is no field {field!r}: give a header's name, or 1 to {len(fields.names)}"
        )
    span = _span(columns[index], place, fields, len(fields.names))
    if span is None:
        raise InvalidValueError(f"{name} is {columns[index].type}, and too few fields follow {field!r}")
    return known[index], span


def _find(name: str, among: Sequence[str]) -> int | None:
    for same in (str, plain_name):
        places = [place for place, other in enumerate(among) if other and same(other) == same(name)]
        if len(places) > 1:
            both = f"{among[places[0]]!r} and {among[places[1]]!r}"
            raise InvalidValueError(f"{both} both fit {name!r}: choose one by its number, with --map")
        if places:
            return places[0]
    return None


def names(field: str, column: Column) -> bool:
    """A vector's fields are called Name, or Name0, Name.1, Name[2] and so on."""
    stem, name = plain_name(column.name), plain_name(field)
    return name.startswith(stem) and not name[len(stem) :].strip("0123456789.[]-" if column.shape else "")


def _by_name(column: Column, columns: Sequence[Column], fields: Fields) -> _Places | None:
    others = {other.name for other in columns} - {column.name}
    if not column.shape:
        place = _find(column.name, ["" if name in others else name for name in fields.names])
        return None if place is None else (place,)
    theirs = set(map(plain_name, others)) - {plain_name(column.name)}
    ours = [
        place
        for place, name in enumerate(fields.names)
        if names(name, column) and name not in others and plain_name(name) not in theirs
    ]
    if len(ours) < 2:
        return _span(column, ours[0], fields, ours[0] + 1) if ours else None
    if len(ours) != (column.size or len(ours)):
        raise InvalidValueError(f"{column.name} is {column.type}, but {len(ours)} fields have its name")
    return tuple(sorted(ours, key=lambda place: [*map(int, re.findall("[0-9]+", fields.names[place]))]))


def _span(column: Column, start: int, fields: Fields, end: int) -> _Places | None:
    """The fields of a column that begins at `start`. One of varying size goes on to `end`."""
    stop = start + 1 if start in fields.lists else start + column.size if column.size else end
    return tuple(range(start, stop)) if start < stop <= len(fields.names) else None


def _in_order(columns: Sequence[Column], fields: Fields, taken: set[int]) -> dict[str, _Places] | None:
    free = [place for place in range(fields.margin, len(fields.names)) if place not in taken]
    places = {}
    for index, column in enumerate(columns):
        later = sum(other.size or 1 for other in columns[index + 1 :])
        span = _span(column, free[0], fields, len(fields.names) - later) if free else None
        if span is None or free[: len(span)] != list(span):
            return None
        places[column.name], free = span, free[len(span) :]
    return None if free else places
