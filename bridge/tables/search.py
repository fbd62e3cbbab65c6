"""Looks for the one reading that fits the columns which no field names exactly."""

import re
from collections import defaultdict
from collections.abc import Iterator

import numpy as np

from bridge.ir.tensors import Array
from bridge.tables.columns import Column, Schema
from bridge.tables.evidence import MARGIN, weigh
from bridge.tables.matching import Fields, Places, Reading, in_order, layouts, span
from bridge.tables.resemblance import is_index, resemblance
from bridge.tables.sample import Sample


class Search:
    """Settles columns step by step, on the strongest evidence first.

    Attributes:
        places: The columns that are settled.
        by_order: The needed ones among them that were settled by their order.
        doubt: Why a reading in the model's order was not trusted, or the empty text.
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
        self._proposal: Reading = {}
        self.places: Reading = {}
        self.by_order: list[str] = []
        self.doubt = ""
        self._settle(named)

    def run(self) -> None:
        self._take_numbered_fields()
        while self._take_telling_fields():
            pass
        if self._schema.ordered and self._take_in_order():
            return
        if not self.doubt:
            settled = dict(self.places)
            while self._take_only_choices():
                pass
            self._doubt_label_as_feature(settled)
        if self._lacking() and self._schema.ordered and not self.doubt:
            self._take_around_extra_fields()

    def likeliest(self) -> Reading:
        """Complete the reading as far as anything speaks for it. This ends the search."""
        self._settle({name: at for name, at in self._proposal.items() if name not in self.places})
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

    def _take_in_order(self) -> bool:
        """Use the model's order if it accounts for every field, and nothing speaks for another reading."""
        first = self._fields.margin
        is_named_index = any(self._fields.names) and is_index(self._fields.names[first])
        has_index = self._free[first] and (is_named_index or self._sample.counts_rows(first))
        whole = next(self._orders(set()), None)
        rest = next(filter(self._is_familiar, self._orders({first})), None) if has_index else None
        fed = next((name for name, at in (whole or {}).items() if first in at), "")
        if whole and has_index and not is_index(fed):
            if rest and (is_named_index or fed not in self._schema.required or self._is_strange(fed, first)):
                whole = None
            elif is_named_index or rest:
                self.doubt = f"field {self._fields.label(first)} looks like a row index, but would feed {fed}"
                self._proposal = rest or {}
                return False
        reading = whole or rest
        if not reading:
            return False
        if doubt := self._rival(reading):
            moved = self._with_label_moved(set() if whole else {first})
            if not moved:
                self.doubt = doubt
                return False
            reading = moved
        elif other := self._with_label_at_other_end(reading):
            self.doubt, self._proposal = "the label's classes are in the field at the other end", other
            return False
        self._settle_by_order(reading)
        return True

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

    def _with_label_moved(self, skipped: set[int]) -> Reading | None:
        """The label is first in some files and last in others. The model must know its values there."""
        spare = [column for column in self._open() if column.name not in self._schema.required]
        ends = [place for place in map(int, np.flatnonzero(self._free)) if place not in skipped]
        for place in (ends[0], ends[-1]) if len(spare) == 1 and not spare[0].shape else ():
            others = [end for end in ends if end != place]
            if self._score(spare[0].name, place) > 0.9 and self._is_strange(
                spare[0].name, others[0] if place == ends[-1] else others[-1]
            ):
                for reading in self._orders(skipped | {place}):
                    if not self._rival(moved := reading | {spare[0].name: (place,)}):
                        return moved
        return None

    def _with_label_at_other_end(self, reading: Reading) -> Reading | None:
        """Digits and their pixels are all small numbers, but only the label has just the model's classes."""
        used = [place for at in reading.values() for place in at]
        for name in reading.keys() & self._schema.known.keys() - self._schema.required:
            classes, (place, *_) = self._schema.known[name].values, reading[name]
            other = {used[0]: used[-1], used[-1]: used[0]}.get(place, place)
            has_classes = [self._sample.has_exactly(at, classes) for at in (place, other)]
            if len(classes) > 2 and has_classes == [False, True]:
                for moved in self._orders({other}):
                    if not self._rival(moved):
                        return moved | {name: (other,)}
        return None

    def _rival(self, reading: Reading) -> str:
        """Say which column would fit clearly better in an unused field, or in exchange with another."""
        rows = np.array([self._rows[name] for name in reading])
        starts = np.array([at[0] for at in reading.values()])
        widths = np.array([len(at) for at in reading.values()])
        needed = np.array([name in self._schema.required for name in reading])
        score, unused = self._evidence.score, self._free.copy()
        unused[[place for at in reading.values() for place in at]] = False
        own = score[rows, starts]
        for index, (name, at) in enumerate(reading.items()):
            gains = np.where(unused & needed[index], self._scores(self._columns[rows[index]]), -np.inf)
            exchanged = score[rows[index], starts] + score[rows, at[0]] - own
            gains[starts] = np.where((widths == len(at)) & (needed | needed[index]), exchanged, -np.inf)
            if gains.max() > own[index] + MARGIN and score[rows[index], gains.argmax()] > own[index]:
                better, worse = (self._fields.label(place) for place in (int(gains.argmax()), at[0]))
                return f"field {better} suits {name} better than field {worse} does"
        return ""

    def _take_only_choices(self) -> bool:
        """Settle a needed column that only one field suits, or a field that suits only one column."""
        columns, before = self._open(), len(self.places)
        if not self._lacking():
            return False
        choices = np.array([self._choices(column) for column in columns])
        # If there is a field for every column and no more, each of them must be used.
        is_full = (
            sum(column.size or 1 for column in columns) == self._free.sum() and choices.any(axis=1).all()
        )
        needed = np.array([is_full or column.name in self._schema.required for column in columns])
        sole = choices & (needed & (choices.sum(axis=1) == 1))[:, None]
        if is_full and not sole.any() and not any(column.shape for column in columns):
            sole = choices & (choices.sum(axis=0) == 1)
        sole &= (sole.sum(axis=0) == 1) & (sole.sum(axis=1) == 1)[:, None]
        for index, place in np.argwhere(sole):
            column = columns[index]
            # A header that names other columns would name this one too, so its type is not enough.
            if self._scores(column)[place] > (0.9 if self._has_names else -np.inf):
                self._settle({column.name: self._span(column, int(place))})
        return len(self.places) > before

    def _doubt_label_as_feature(self, settled: Reading) -> None:
        """A file with its label and one feature too few has as many fields as one with only the features."""
        chosen = {name: at for name, at in self.places.items() if name not in settled}
        if any(self._fields.names) or not self._schema.ordered or self._lacking():
            return
        for end, place in ((0, self._fields.margin), (-1, len(self._free) - 1)):
            label = self._schema.columns[end].name
            fed = next((name for name, at in chosen.items() if place in at), "")
            fits = fed and label not in self.places and self._score(label, place) > -np.inf
            if fits and not self._is_strange(label, place):
                self.doubt = f"field {self._fields.label(place)} suits {fed}, but may as well be {label}"
                self.places, self._proposal = settled, chosen
                self._free[[place for at in chosen.values() for place in at]] = True
                return

    def _take_around_extra_fields(self) -> None:
        """Use the model's order if the fields that are left over could feed none of the open columns."""
        suited = np.zeros(len(self._free), bool)
        for column in self._lacking():
            for place in np.flatnonzero(self._choices(column)):
                suited[place : place + (column.size or 1)] = True
        kept = set(map(int, np.flatnonzero(suited))).union(*self.places.values())
        first, last = min(kept, default=0), max(kept, default=0)
        extra = set(range(len(suited))) - kept
        # With no names to go by, a gap among the columns may as well mean that they are in another order.
        if self._has_names or not any(first < place < last for place in extra):
            reading = next(self._orders(extra), {})
            if reading and self._is_familiar(reading) and not self._rival(reading):
                self._settle_by_order(reading)

    def _settle_by_order(self, reading: Reading) -> None:
        self.by_order = [name for name in reading if name in self._schema.required]
        self._settle(reading)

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

    def _is_strange(self, name: str, place: int) -> bool:
        return bool(self._evidence.strange[self._rows[name], place])

    def _is_familiar(self, reading: Reading) -> bool:
        return not any(self._is_strange(name, at[0]) for name, at in reading.items())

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
