"""What a trace of the user's own code shows about a model's inputs, which its steps alone do not."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.frameworks.structure import Reader
from bridge.tables import moments
from bridge.tables.columns import Column, Known, Schema

_MOST_CONSTANTS = 500
SPELLED = object()
"""Stands among the constants of a column of times whose fields are written as text."""


@dataclass(frozen=True)
class Call:
    """Traced code calls a method of `owner`, which was converted as `estimator`.

    It `is_repeated` if it shows the estimator no new features, as `predict_proba` does after `predict`.
    It `is_per_row` if the code makes it once for each row.
    """

    owner: Any
    method: str
    estimator: Any
    is_repeated: bool
    is_per_row: bool


@dataclass(frozen=True)
class Parsed:
    """Stands among the constants of a column from whose texts, in strftime's `format`, times are read."""

    format: str


@dataclass
class Survey:
    """A trace that is refused leaves what it has found until then.

    Attributes:
        readers: By the number of an input feature, the steps that get it unchanged.
        compared: By the name of an input, the constants with which values made from it are compared.
        needed: The inputs that the answers depend on, if the trace came to its end.
    """

    readers: dict[int, list[Reader]] = field(default_factory=dict)
    compared: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    calls: list[Call] = field(default_factory=list)
    needed: frozenset[str] | None = None

    def add_compared(self, compared: Mapping[str, set[Any]]) -> None:
        for name, constants in compared.items():
            self.compared[name] |= constants


def joined(first: Sequence[Reader], second: Sequence[Reader]) -> list[Reader]:
    seen = {(id(reader.step), reader.place) for reader in first}
    return [*first, *(reader for reader in second if (id(reader.step), reader.place) not in seen)]


def with_constants(schema: Schema, compared: Mapping[str, set[Any]]) -> Schema:
    """The constants become probe rows: texts as they are, and numbers with their neighbours."""
    known = dict(schema.known)
    for column in schema.columns:
        own = compared.get(column.name, set())
        constants = sorted(own, key=repr)[:_MOST_CONSTANTS]
        formats = sorted(one.format for one in own if isinstance(one, Parsed))
        if column.clock or (formats and column.dtype.is_string()):
            times = _of_times(constants, "" if column.clock else formats[0])
            known[column.name] = replace(
                known.get(column.name, Known()), edges=times, is_parsed=not column.clock
            )
        elif edges := tuple(dict.fromkeys(edge for one in constants for edge in _edges(column, one))):
            known[column.name] = replace(known.get(column.name, Known()), edges=edges)
    return replace(schema, known=known)


def _of_times(constants: Sequence[Any], format: str) -> tuple[Any, ...]:
    numbers = [float(one) for one in constants if isinstance(one, int | float | np.integer | np.floating)]
    times = [time for number in numbers for time in moments.around(number)]
    if not format:
        return tuple(dict.fromkeys(times))
    texts = (np.datetime64(time, "us").item().strftime(format) for time in (*moments.EDGES, *times))
    return tuple(dict.fromkeys(texts))


def _edges(column: Column, constant: Any) -> Iterator[Any]:
    dtype = column.dtype
    if dtype.is_string():
        yield from [str(constant)] if isinstance(constant, str) else []
    elif dtype is ir.DataType.BOOL or not isinstance(constant, int | float | np.integer | np.floating):
        return
    elif dtype.is_integer() and abs(float(constant)) < np.inf:
        near = (int(constant) + step for step in (-1, 0, 1))
        yield from (number for number in near if dtype.min <= number <= dtype.max)
    elif dtype.is_floating_point() and abs(float(constant)) < dtype.max:
        kind = dtype.numpy().type
        yield from (float(np.nextafter(kind(constant), kind(side))) for side in (-np.inf, constant, np.inf))
