"""Looks for the fields of the columns which no field names exactly.

A column is settled only on evidence that would also hold if the file's fields were in another order, or if
the file had an index or the label in place of that column. Anything weaker is only proposed.

After the steps of matching.py that go by name, a field is taken for a column in these cases, in this order:

1. Its name is clearly an abbreviation, extension or misspelling. For a model that was fitted on a DataFrame,
   only punctuation may differ.
2. It holds the categories or words that the model learned for the column.
3. A model with no column names, or with one column, takes the fields in order, without an unnamed index and a
   field named `target` or `label`.
4. An ML.NET model's order is used if the file has every column, and the values allow no other order.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import product

import numpy as np

from bridge.ir.tensors import Array
from bridge.tables.columns import Column, Schema, plain_name
from bridge.tables.evidence import MARGIN, weigh
from bridge.tables.matching import Fields, Places, Reading, in_order, layouts, span
from bridge.tables.resemblance import is_index, is_target, is_unnamed_index, resemblance
from bridge.tables.sample import Sample


class Search:
    """Settles columns step by step, on the strongest evidence first.

    Attributes:
        places: The columns that are settled.
        by_order: Whether some of them were settled by their order.
        doubt: Why the fields were not taken in order although their number fits, or the empty text.
    """

    def __init__(
        self, schema: Schema, fields: Fields, sample: Sample, named: Reading, stated: Reading
    ) -> None:
        self._schema, self._fields, self._sample = schema, fields, sample
        self._stated = stated
        self._has_names = len(named) > len(stated)
        self._columns = [column for column in schema.columns if column.name not in named]
        self._rows = {column.name: row for row, column in enumerate(self._columns)}
        self._evidence = weigh(schema, self._columns, fields, sample)
        self._free = np.arange(len(fields.names)) >= fields.margin
        self.places: Reading = {}
        self.by_order = False
        self.doubt = ""
        self._settle(named)

    def run(self) -> None:
        self._take_numbered_fields()
        while self._take_telling_fields():
            pass
        if self._lacking() or not self.places:
            reading = self._by_position() if self._is_positional() else self._confirmed_order()
            self.by_order = bool(reading)
            self._settle(reading)

    def likeliest(self) -> Reading:
        """Add the model's order if the values allow it, or else each column's best field. Ends the search."""
        first, last = self._fields.margin, len(self._free) - 1
        skips = [set(), {last}, {first}, {first, last}]
        if self._may_be_index(first) or is_target(self._fields.names[first]):
            skips = skips[2:] + skips[:2]
        orders = [reading for skip in skips for reading in self._orders(skip) if self._is_familiar(reading)]
        if orders and self._schema.ordered:
            best = max(map(self._total, orders))
            self._settle(next(reading for reading in orders if self._total(reading) >= best - MARGIN))
        while choices := [(c, self._scores(c)) for c in self._lacking()]:
            # The column with the fewest good fields chooses first. Among very many, the order decides.
            if len(choices) < 100:
                choices.sort(key=lambda choice: (choice[1] >= choice[1].max() - MARGIN).sum())
            before = len(self.places)
            for column, _ in choices:
                scores = self._scores(column)
                scores[~self._choices(column) & (scores <= MARGIN)] = -np.inf
                if scores.max() > (-np.inf if self._schema.ordered else 0):
                    self._settle({column.name: self._span(column, int(scores.argmax()))})
            if len(self.places) == before:
                break
        return self.places

    def _take_numbered_fields(self) -> None:
        """C1 to C32 are a vector of 32, if no other columns could account for them."""
        runs = defaultdict(list)
        for place in map(int, np.flatnonzero(self._free)):
            if found := re.fullmatch(r"(\D*)(\d{1,9}(?:\D\d{1,9})*)\]?", self._fields.names[place]):
                runs[found[1]].append(([*map(int, re.findall(r"\d+", found[2]))], place))
        for column in [column for column in self._open() if column.size > 1]:
            others = sum(other.size or 1 for other in self._open() if other != column)
            stems = [stem for stem, run in runs.items() if len(run) == column.size]
            stems = [stem for stem in stems if column.size > others or resemblance(stem, column.name)]
            if len(stems) == 1:
                run = runs.pop(stems[0])
                counts_down = run == sorted(run, reverse=True)  # as lag3, lag2, lag1 do
                self._settle(
                    {column.name: tuple(place for _, place in (run if counts_down else sorted(run)))}
                )

    def _take_telling_fields(self) -> bool:
        """Pair a column and a field if each is clearly the other's best."""
        columns, before = self._open(), len(self.places)
        rows = [self._rows[column.name] for column in columns]
        telling = self._evidence.telling[rows] & self._free
        for index in map(int, np.flatnonzero(telling.any(axis=1))):
            scores = self._scores(columns[index])
            place = int(scores.argmax())
            rivals = np.where(telling[:, place], self._evidence.score[rows, place], -np.inf)
            if telling[index, place] and _leads(scores, place) and _leads(rivals, index):
                self._settle({columns[index].name: self._span(columns[index], place)})
        return len(self.places) > before

    def _is_positional(self) -> bool:
        """Whether a position is all that the model, or an array that is given to it, knows a column by."""
        columns, names = self._schema.columns, self._fields.names
        if not self._schema.named or not (self._fields.is_text or any(names)):
            return True
        if len(columns) == 1:
            return not (self._schema.by_name_only and any(names))
        return all(
            re.fullmatch(rf"(col|column|f|x)?{at}", plain_name(c.name)) for at, c in enumerate(columns)
        )

    def _by_position(self) -> Reading:
        """Take all the fields in order, but those that are named as an index or as the target."""
        names, first = self._fields.names, self._fields.margin
        free = [*map(int, np.flatnonzero(self._free))] if any(names) else []
        extra = {place for place in free if is_target(names[place])}
        if first in free and is_unnamed_index(names[first]):
            extra.add(first)
        if not self._fields.is_text and (reading := next(self._orders(set()), {})):
            return reading
        # Beside 0, 1 and 2, which pandas calls the columns of a matrix, any other name is no feature.
        if any(names[place] == "0" for place in free):
            extra |= {place for place in free if not names[place].isdecimal()}
        reading = next(self._orders(extra), {})
        kept, columns = tuple(place for place in free if place not in extra), self._open()
        if not reading and [c.size for c in columns] == [len(kept)] and kept and not self._fields.lists:
            reading = {columns[0].name: kept} if columns[0].shape else {}  # The target may be in their midst.
        used = sorted(place for at in reading.values() for place in at)
        numbers = [int(names[place]) for place in used if names[place].isdecimal()]
        if not reading and extra and next(self._orders(set()), None):
            self.doubt = f"field {self._fields.label(min(extra))} looks like a row index or the target"
        elif first in used and self._fields.is_text and self._may_be_index(first):
            self.doubt = f"field {self._fields.label(first)} looks like a row index"
        elif numbers != sorted(numbers) and max(numbers) < len(names):
            self.doubt = "the numbers in the header are not in order"
        return {} if self.doubt else reading

    def _confirmed_order(self) -> Reading:
        """The model's order, if every column has its field there, the label too, and no other order fits."""
        columns = self._open()
        has_label = any(column.name not in self._schema.required for column in self._schema.columns)
        if not self._schema.ordered or self._has_names or self._schema.by_name_only or not has_label:
            return {}
        reading = next((found for found in self._orders(set()) if len(found) == len(columns)), {})
        if not reading or not self._is_familiar(reading):
            return {}
        if self._free[self._fields.margin] and self._may_be_index(self._fields.margin):
            return {}
        # A column that has one choice takes its fields from all the others.
        choices = {column.name: self._choices(column) for column in columns}
        while certain := [name for name, own in choices.items() if own.sum() == 1]:
            taken = [reading[name] for name in certain]
            choices = {name: own for name, own in choices.items() if name not in certain}
            for (name, own), at in product(choices.items(), taken):
                own[max(0, at[0] - len(reading[name]) + 1) : at[-1] + 1] = False
        return reading if self._schema.required.isdisjoint(choices) else {}

    def _orders(self, skipped: set[int]) -> Iterator[Reading]:
        """The open columns' places in each layout that agrees with the settled columns and the types."""
        spare = {n: at for n, at in self.places.items() if n not in self._schema.required}
        for apart in (self._stated, self._stated | spare):
            taken = skipped.union(*apart.values())
            for layout in layouts(self._schema):
                reading = in_order([c for c in layout if c.name not in apart], self._fields, taken)
                if reading and all((reading | apart).get(n) == at for n, at in self.places.items()):
                    reading = {name: at for name, at in reading.items() if name not in self.places}
                    if all(self._score(name, at[0]) > -np.inf for name, at in reading.items()):
                        yield reading

    def _may_be_index(self, place: int) -> bool:
        names = self._fields.names
        return is_index(names[place]) if any(names) else self._sample.numbers_rows(place)

    def _total(self, reading: Reading) -> float:
        return sum(self._score(name, at[0]) for name, at in reading.items())

    def _settle(self, reading: Reading) -> None:
        self.places |= reading
        for at in reading.values():
            self._free[list(at)] = False

    def _open(self) -> list[Column]:
        return [column for column in self._columns if column.name not in self.places]

    def _lacking(self) -> list[Column]:
        return [column for column in self._open() if column.name in self._schema.required]

    def _span(self, column: Column, start: int) -> Places:
        return span(column, start, self._fields, start + 1) or ()

    def _score(self, name: str, place: int) -> float:
        return float(self._evidence.score[self._rows[name], place])

    def _is_familiar(self, reading: Reading) -> bool:
        return not any(self._evidence.strange[self._rows[name], at[0]] for name, at in reading.items())

    def _scores(self, column: Column) -> Array:
        """The column's score at each field, or minus infinity if a field that it needs is taken."""
        room = self._free.copy()
        if column.shape:
            taken = np.concatenate([[0], np.cumsum(~room), np.full(column.size, len(room) + 1)])
            room = (taken[column.size :][: len(room)] == taken[: len(room)]) & bool(column.size)
            room[list(self._fields.lists)] = self._free[list(self._fields.lists)]
        return np.where(room, self._evidence.score[self._rows[column.name]], -np.inf)

    def _choices(self, column: Column) -> Array:
        """The fields from which the column could be read."""
        choices = (self._scores(column) > -np.inf) & ~self._evidence.strange[self._rows[column.name]]
        return np.asarray(choices)


def _leads(scores: Array, index: int) -> bool:
    return bool(scores[index] > -np.inf and (scores > scores[index] - MARGIN).sum() == 1)
