"""Matches fields to columns where that takes no judgement: as the user says, by name, or in order."""

import re
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from bridge.errors import InvalidValueError
from bridge.tables.columns import Column, Schema, plain_name

Places = tuple[int, ...]
Reading = dict[str, Places]
"""The fields of each column, by its name."""


@dataclass(frozen=True)
class Fields:
    names: Sequence[str]
    """Empty strings where there is no header."""
    lists: Collection[int] = ()
    """The places of fields that hold a whole vector each."""
    margin: int = 0
    """The count of empty fields to the left of the table, which a match by position leaves out."""
    is_text: bool = False
    """Whether they are those of a text file or a worksheet, which may hold an index as one of them."""

    def label(self, place: int) -> str:
        return repr(self.names[place]) if self.names[place] else str(place + 1)


def by_names(
    columns: Sequence[Column], fields: Fields, overrides: Mapping[str, str]
) -> tuple[Reading, Reading]:
    """Return the columns that `overrides` states, and those together with the ones that the header names."""
    stated = dict(_override(columns, fields, name, field) for name, field in overrides.items())
    known, alike = {column.name for column in columns}, defaultdict(list)
    for place, name in enumerate(fields.names):
        alike[plain_name(name)].append(place)
    found = {
        c.name: at for c in columns if c.name not in stated and (at := _by_name(c, known, fields, alike))
    }
    taken = {place for at in stated.values() for place in at}
    named = {name: at for name, at in found.items() if taken.isdisjoint(at)} | stated
    owners: dict[int, str] = {}
    for name in named.keys() - stated.keys():
        for place in named[name]:
            if (other := owners.setdefault(place, name)) != name:
                both = " and ".join(sorted([name, other]))
                raise InvalidValueError(f"the field {fields.label(place)} would feed both {both}: use --map")
    return stated, named


def layouts(schema: Schema) -> list[Sequence[Column]]:
    """The columns that a file in the model's order may have: all, all but the label, or the required ones."""
    columns = schema.columns
    unlabelled = [c for c in columns if c.name in schema.required or plain_name(c.name) != "label"]
    return [columns, unlabelled, [c for c in columns if c.name in schema.required]]


def _override(columns: Sequence[Column], fields: Fields, name: str, field: str) -> tuple[str, Places]:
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
    at = span(columns[index], place, fields, len(fields.names))
    if at is None:
        raise InvalidValueError(f"{name} is {columns[index].type}, and too few fields follow {field!r}")
    return known[index], at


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


def _by_name(
    column: Column, known: set[str], fields: Fields, alike: Mapping[str, list[int]]
) -> Places | None:
    if not column.shape:
        places = alike.get(plain_name(column.name), [])
        places = [p for p in places if fields.names[p] == column.name or fields.names[p] not in known]
        index = _find(column.name, [fields.names[place] for place in places])
        return None if index is None else (places[index],)
    others = known - {column.name}
    theirs = set(map(plain_name, others)) - {plain_name(column.name)}
    ours = [
        place
        for place, name in enumerate(fields.names)
        if names(name, column) and name not in others and plain_name(name) not in theirs
    ]
    if len(ours) < 2:
        return span(column, ours[0], fields, ours[0] + 1) if ours else None
    if len(ours) != (column.size or len(ours)):
        raise InvalidValueError(f"{column.name} is {column.type}, but {len(ours)} fields have its name")
    return tuple(sorted(ours, key=lambda place: [*map(int, re.findall("[0-9]+", fields.names[place]))]))


def span(column: Column, start: int, fields: Fields, end: int) -> Places | None:
    """The fields of a column that begins at `start`. One of varying size goes on to `end`."""
    stop = start + 1 if start in fields.lists else start + column.size if column.size else end
    return tuple(range(start, stop)) if start < stop <= len(fields.names) else None


def in_order(columns: Sequence[Column], fields: Fields, taken: set[int]) -> Reading | None:
    """Give the columns, in their order, all the fields that are not `taken`, if their number fits."""
    free = [place for place in range(fields.margin, len(fields.names)) if place not in taken]
    places, done, later = {}, 0, sum(column.size or 1 for column in columns)
    for column in columns:
        later -= column.size or 1
        at = span(column, free[done], fields, len(fields.names) - later) if done < len(free) else None
        if at is None or free[done : done + len(at)] != list(at):
            return None
        places[column.name], done = at, done + len(at)
    return places if done == len(free) else None
