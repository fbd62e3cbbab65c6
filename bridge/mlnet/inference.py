"""Finds the inputs of a model that was saved with no schema: their names, types, widths and order."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.mlnet.converters.step import Transformer
from bridge.mlnet.runtime import Chain, SavedModel
from bridge.mlnet.saved_types import SavedType, saved_types, written
from bridge.tables.columns import ITEM_TYPES, Column, parse_column, plain_name

_FLOAT, _TEXT, _KEY = ir.DataType.FLOAT, ir.DataType.STRING, ir.DataType.UINT32
_SOME = 2
"""A width or a key count that stands in until a later step shows the true one."""
_GUESSES = (
    *(Column("", dtype) for dtype in ITEM_TYPES),
    Column("", _KEY, (), _SOME),
    *(Column("", dtype, (width,)) for width in (0, _SOME) for dtype in (_FLOAT, ir.DataType.DOUBLE, _TEXT)),
)


def infer_inputs(model: SavedModel, types: Mapping[str, str]) -> tuple[tuple[Column, ...], frozenset[str]]:
    """Return the inputs, and the names of those whose items' type neither `types` nor any stage settles."""
    search = _Search(model, types)
    for count in range(1, len(model.steps.stages) + 1):
        search.add_step(count)
    search.check()
    return search.in_order(), frozenset(search.columns.keys() - search.typed)


def schema_error(model: SavedModel, inputs: Iterable[Column], count: int) -> str:
    """Why the first `count` stages do not accept these inputs, or "" if they do."""
    try:
        _ = Chain(model, tuple(inputs), count).layout
    except InvalidValueError as error:
        return " ".join(str(error).split())
    return ""


class _Search:
    """Goes through the steps, and adds or changes inputs until each step gets what it was trained on.

    Attributes:
        typed, shaped: The inputs whose items' type, and whose shape, is settled.
        trained: The columns that reached the first predictor in training.
        last_written: For a column that steps before that predictor write, the count of steps up to the last.
    """

    def __init__(self, model: SavedModel, types: Mapping[str, str]) -> None:
        self.model = model.steps
        self.stated = {plain_name(name): parse_column(name, type) for name, type in types.items()}
        self.columns: dict[str, Column] = {}
        self.typed: set[str] = set()
        self.shaped: set[str] = set()
        counts = range(1, len(self.model.stages) + 1)
        predictor = next((count for count in counts if "<" in self.model.stages[count - 1].name), 0)
        self.trained = saved_types(Chain(self.model, (), predictor)) if predictor else []
        self.last_written = {
            name: count for count in range(1, predictor) for name in written(Chain(self.model, (), count))
        }

    def add_step(self, count: int) -> None:
        saved = saved_types(Chain(self.model, (), count))
        # What the predictor remembers of a column holds from the last step that writes it.
        saved += [kind for kind in self.trained if self.last_written.get(kind.column.name) == count - 1]
        made = {column.name for step in self._chain(count - 1).layout.made for column in step}
        given = {k.column.name: k for k in (*saved, *self._kept()) if k.column.name not in made}
        for name in given.keys() & self.columns.keys():
            self._adopt(given[name])
        self._satisfy(count - 1, {})
        reads = self._chain(count - 1).layout.reads
        computed = [kind for kind in saved if kind.column.name in made and kind.column.name in reads]
        # A column that few inputs feed settles those, which leaves fewer open for the others.
        for kind in sorted(computed, key=lambda kind: len(reads[kind.column.name])):
            self._fit(kind, reads[kind.column.name], count - 1)
        self._satisfy(count, given)

    def check(self) -> None:
        if unknown := [c.name for key, c in self.stated.items() if key not in map(plain_name, self.columns)]:
            raise InvalidValueError(
                f"{self.model.name}: reads no column {unknown[0]!r}, only {', '.join(self.columns)}"
            )
        for name, column in self.columns.items():
            if _SOME in (column.size, column.key_count) and name not in self.shaped:
                raise self._refusal(f"No stage tells the size of {name}")

    def in_order(self) -> tuple[Column, ...]:
        """As in the training data if that is known, else as in the features, and then as they were found."""
        names = [kind.column.name for kind in self._kept()]
        if not self.columns.keys() <= set(names):
            names = list(self._concatenated())
        return tuple(self.columns[n] for n in dict.fromkeys([*names, *self.columns]) if n in self.columns)

    def _kept(self) -> list[SavedType]:
        return [kind for kind in self.trained if kind.column.name not in self.last_written]

    def _concatenated(self) -> Iterator[str]:
        for count in range(len(self.model.stages), 0, -1):
            if self.model.stages[count - 1].name.startswith("ColumnConcatenating"):
                step = Transformer(self._chain(count))
                for sources in step.get("_columns.*._sources.*.0"):
                    reads = (step.before.layout.reads[source] for source in sources)
                    yield from (name for read in reads for name in self.columns if name in read)

    def _chain(self, count: int, changes: Iterable[Column] = ()) -> Chain:
        return Chain(self.model, tuple((self.columns | {c.name: c for c in changes}).values()), count)

    def _error(self, count: int, changes: Iterable[Column] = ()) -> str:
        return schema_error(self.model, self._chain(count, changes).inputs, count)

    def _refusal(self, reason: str) -> InvalidValueError:
        return InvalidValueError(
            f"{self.model.name}: has no saved schema, and its columns ({', '.join(self.columns)}) need "
            f"--type COLUMN=TYPE, such as Features=float32[4]. {reason}"
        )

    def _adopt(self, kind: SavedType) -> None:
        """Give an input the type that a step remembers for it, unless the user stated one."""
        name = kind.column.name
        if plain_name(name) not in self.stated:
            shape = (kind.column if kind.has_shape else self.columns[name]).shape
            self.columns[name] = replace(kind.column, shape=shape)
            self.typed.add(name)
            self.shaped |= {name} if kind.has_shape else set()

    def _satisfy(self, count: int, given: Mapping[str, SavedType]) -> None:
        """Add and retype inputs until ML.NET accepts them.

        ML.NET's exceptions have no field for the column, so each name that the message quotes is tried, and
        a guess is kept if it changes the error. The wording of the message does not matter.
        """
        while error := self._error(count):
            quoted = re.findall(r"(?<!\w)'(.+?)'(?=[ :.,)]|$)", error)
            # A predictor's message quotes the role of the column that it lacks, in place of the name.
            lacking = [name for name in given if name not in self.columns and name in error]
            named = (guess for name in (*quoted, *lacking) for guess in self._guesses(name, count))
            # The column that a step complains of may have been computed from the input at fault.
            others = (guess for name in self.columns for guess in self._guesses(name, count))
            better = next((guess for guess in named if self._error(count, [guess]) != error), None)
            if not (better := better or next((g for g in others if not self._error(count, [g])), None)):
                raise self._refusal(f"ML.NET says: {error}")
            self.columns[better.name] = better
            if plain_name(better.name) in self.stated:
                self.typed.add(better.name)
                self.shaped.add(better.name)
            elif better.name in given and better.name not in self.typed:
                self._adopt(given[better.name])

    def _guesses(self, name: str, count: int) -> list[Column]:
        if (now := self.columns.get(name)) is None:
            hashed = self.model.stages[count - 1].name.startswith("Hashing")
            likeliest = Column(name, _TEXT if hashed else _FLOAT)
            return [replace(self.stated.get(plain_name(name), likeliest), name=name)]
        if (unnamed := replace(now, name="")) not in _GUESSES:
            return []
        return [
            replace(guess, name=name)
            for guess in _GUESSES[_GUESSES.index(unnamed) + 1 :]
            if (name not in self.typed or _item(guess) == _item(now))
            and (name not in self.shaped or guess.shape == now.shape)
        ]

    def _fit(self, kind: SavedType, reads: frozenset[str], count: int) -> None:
        """Change the open inputs behind a computed column, so that it comes out as a step remembers it."""
        wanted = kind.column

        def result(changes: Iterable[Column] = ()) -> Column | None:
            try:
                outputs = self._chain(count, changes).layout.outputs
            except InvalidValueError:
                return None
            return next(column for column in outputs if column.name == wanted.name)

        if (now := result()) and now.dtype is not wanted.dtype:
            retyped = [replace(self.columns[name], dtype=wanted.dtype) for name in reads - self.typed]
            if (now := result(retyped)) and now.dtype is wanted.dtype:
                self.columns |= {column.name: column for column in retyped}
                self.typed |= reads
        if not kind.has_shape or not wanted.size or not (unsettled := reads - self.shaped):
            return
        if len(unsettled) == 1 and (now := result()) and now.shape != wanted.shape:
            (column,) = (self.columns[name] for name in unsettled)
            # A computed column's size grows evenly with an input's width, or with its count of keys.
            two, three = (result([_resized(column, size)]) for size in (2, 3))
            if two and three and (slope := three.size - two.size) > 0:
                resized = _resized(column, max(1, 2 + (wanted.size - two.size) // slope))
                for guess in (replace(resized, shape=wanted.shape), resized):
                    if (now := result([guess])) and now.shape == wanted.shape:
                        self.columns[column.name] = guess
                        break
        if (now := result()) and now.shape == wanted.shape:
            self.shaped |= reads


def _item(column: Column) -> tuple[ir.DataType, int]:
    return column.dtype, column.key_count


def _resized(column: Column, size: int) -> Column:
    return replace(column, key_count=size) if column.key_count == _SOME else replace(column, shape=(size,))
