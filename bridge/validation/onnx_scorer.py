"""Scores a table's rows with an ONNX export. This runs in an engine's worker process."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from operator import attrgetter
from typing import Any

import numpy as np

from bridge import ir
from bridge.engines.sessions import MANAGED, kept_session
from bridge.errors import RunError
from bridge.ir.tensors import Array
from bridge.names import doubt_about_order, match
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column
from bridge.validation.feeds import Binding, Feeds, GraphInput, bind
from bridge.validation.results import Shape, usual_shape

_CALLS_AT_ONCE = 512  # The arrays of one row's answer take far more memory than its numbers.
_FAILED = object()


@dataclass(frozen=True)
class Candidate:
    """An ONNX model under test, and how the Source's columns map to its inputs and outputs.

    Attributes:
        inputs: The columns to feed. Any other input of the graph must have a default.
        onnx_names: For each output, the names under which the graph may give it.
        classes: For an output of class scores, the class of each score, by which a ZipMap is read.
        exact_columns, vector_rows: See `Signature`.
        fields: The data's names for the items of each column.
        program: The same model's file for the managed runtime, or nothing.
    """

    content: bytes
    inputs: tuple[Column, ...]
    outputs: tuple[Column, ...]
    onnx_names: Mapping[str, tuple[str, ...]]
    classes: Mapping[str, tuple[Any, ...]]
    exact_columns: bool
    vector_rows: bool
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    program: bytes = b""

    def bind(self, graph_inputs: Sequence[GraphInput]) -> list[Binding]:
        """The columns for each input of the graph."""
        return bind(self.inputs, graph_inputs, self.exact_columns, self.fields)

    def names_among(self, graph_outputs: Sequence[str | None]) -> dict[Column, str]:
        """The graph's name for each output column that it gives.

        In a user's own file, letter case and punctuation do not count, and the outputs that no name fits
        are the remaining columns in order. Raises RunError if their names speak against that order.
        """
        given = [name or "" for name in graph_outputs]
        wanted = {column: self.onnx_names.get(column.name, (column.name,)) for column in self.outputs}
        spelt = {name: name for name in given}
        if not self.exact_columns:
            known = match(given, [name for names in wanted.values() for name in names])
            spelt = {alike: name for alike, name in zip(known, given, strict=True) if alike} | spelt
        found = {c: spelt[name] for c, names in wanted.items() for name in reversed(names) if name in spelt}
        unnamed = [column for column in self.outputs if column not in found]
        others = [name for name in given if name not in found.values()]
        if not self.exact_columns and len(others) == len(unnamed):
            places = [column.name for column in unnamed]
            if doubt := doubt_about_order(others, places, "column", partly=bool(found)):
                raise RunError(f"among the graph's outputs, {doubt}: name each output after its column")
            found |= dict(zip(unnamed, others, strict=True))
        return {column: found[column] for column in self.outputs if column in found}


@dataclass
class Answers:
    """What the graph gave for some rows, in their order.

    Attributes:
        misfits: By column and row, a description of an answer that has the wrong type or number of rows.
        errors: By row, the engine's error for the call that held the row.
        shapes: By column, each shape that was seen, with N for the number of rows.
    """

    columns: dict[str, Flat] = field(default_factory=dict)
    misfits: dict[str, dict[int, str]] = field(default_factory=dict)
    errors: dict[int, str] = field(default_factory=dict)
    shapes: dict[str, set[Shape]] = field(default_factory=dict)


class OnnxScorer:
    """A candidate that is open on one engine. `inputs` and `outputs` are the columns that its graph has."""

    def __init__(self, engine: str, candidate: Candidate) -> None:
        self._session = session = kept_session(
            engine, candidate.program if engine == MANAGED else candidate.content
        )
        declared = _declared(session.get_inputs(), False) + _declared(
            session.get_overridable_initializers(), True
        )
        self.bindings = candidate.bind(declared)
        self.inputs = [column for binding in self.bindings for column in binding.columns]
        self._candidate = candidate
        names = candidate.names_among([arg.name for arg in session.get_outputs()])
        self.outputs, self._names = list(names), list(names.values())

    def run(self, feed: dict[str, Array]) -> list[Any]:
        # With no names, a session would give all its outputs.
        return self._session.run(self._names, feed) if self._names else []

    def answers(self, batch: Any, groups: Sequence[range]) -> Answers:
        """Run each group of consecutive rows in one call."""
        feeds = Feeds(self.bindings, batch)
        found = Answers(misfits={column.name: {} for column in self.outputs})
        found.shapes = {column.name: set() for column in self.outputs}
        items = [[np.empty(0, column.dtype.numpy())] for column in self.outputs]
        lengths: list[list[int]] = [[] for _ in self.outputs]
        for start in range(0, len(groups), _CALLS_AT_ONCE):
            some = groups[start : start + _CALLS_AT_ONCE]
            results = []
            for group in some:
                try:
                    results.append(self.run(feeds.of(group)))
                except Exception as error:  # the Python binding's exceptions share no other base
                    found.errors |= dict.fromkeys(group, str(error))
                    results.append([_FAILED] * len(self.outputs))
            for place, values in enumerate(zip(*results, strict=True)):
                items[place] += self._gathered(self.outputs[place], some, values, lengths[place], found)
        sizes = [len(group) for group in groups]
        for column, parts, own in zip(self.outputs, items, lengths, strict=True):
            found.columns[column.name] = Flat(
                np.concatenate(parts), np.repeat(np.array(own, np.int64), sizes)
            )
        return found

    def _gathered(
        self,
        column: Column,
        groups: Sequence[range],
        values: Sequence[Any],
        lengths: list[int],
        found: Answers,
    ) -> list[Array]:
        """The items of some calls' answers. The length of each call's rows goes into `lengths`."""
        first, count = values[0], len(groups[0])
        if (
            _are_alike(groups, values)
            and self._read(first, column) is first
            and self._fits(first, column, count)
        ):
            found.shapes[column.name].add(_with_rows_as_n(column, first.shape, count))
            lengths += [first.size // count] * len(values)
            return [np.array(values).reshape(-1)]
        parts, shapes = [], set()
        for group, given in zip(groups, values, strict=True):
            value, count = self._read(given, column), len(group)
            if self._fits(value, column, count):
                shapes.add((value.shape, count))
                parts.append(value.reshape(-1))
                lengths.append(value.size // count)
            else:
                lengths.append(0)
                if value is not _FAILED:
                    found.misfits[column.name] |= dict.fromkeys(group, _describe(value, count))
        found.shapes[column.name] |= {_with_rows_as_n(column, *pair) for pair in shapes}
        return [np.concatenate(parts)] if parts else []

    def _read(self, value: Any, column: Column) -> Any:
        classes = self._candidate.classes.get(column.name, ())
        if isinstance(value, list):
            value = _unzipped(value, classes)
        return value if self._candidate.exact_columns else _as_column(value, column, classes)

    def _fits(self, value: Any, column: Column, count: int) -> bool:
        return (
            isinstance(value, np.ndarray)
            and value.dtype == column.dtype.numpy()
            and (count == 1 or value.shape[:1] == (count,))
            and (self._candidate.vector_rows or _has_dimensions(value, column, count))
        )


def _are_alike(groups: Sequence[range], values: Sequence[Any]) -> bool:
    """Whether the calls had equally many rows, and gave arrays of one dtype and shape, of rank 1 or more."""
    return (
        set(map(type, values)) == {np.ndarray}
        and len(set(map(len, groups))) == len(set(map(attrgetter("dtype", "shape"), values))) == 1
        and values[0].ndim > 0
    )


def _declared(args: Sequence[Any], has_default: bool) -> list[GraphInput]:
    types = {f"tensor({dtype.name.lower()})": dtype for dtype in ir.DataType}
    return [GraphInput(arg.name, types.get(arg.type), arg.shape, has_default) for arg in args]


def _as_column(value: Any, column: Column, classes: tuple[Any, ...]) -> Any:
    """Undo the choices that are the converter's own: the width of a float or an integer, and the like."""
    if not isinstance(value, np.ndarray):
        return value
    wanted = column.dtype.numpy()
    is_binary_margin = not column.shape and len(classes) == 2 and value.shape[1:] == (2,)
    value = value[:, 1:] if is_binary_margin else value  # The first column is the other class's.
    if value.dtype == wanted or "O" in (value.dtype.kind, wanted.kind):
        return value
    with np.errstate(all="ignore"):
        converted = value.astype(wanted)
    return converted if wanted.kind == "f" or (converted == value).all() else value


def _has_dimensions(value: Array, column: Column, rows: int) -> bool:
    """Where a row has several dimensions, the same numbers in others are another answer."""
    return len(column.shape) < 2 or value.squeeze().shape == tuple(d for d in (rows, *column.shape) if d != 1)


def _with_rows_as_n(column: Column, shape: tuple[int, ...], rows: int) -> Shape:
    """A dimension that varies from row to row becomes None."""
    usual = usual_shape(column)
    dims: Shape = ("N", *shape[1:]) if shape[:1] == (rows,) else shape
    if len(dims) != len(usual):
        return dims
    return tuple(None if wanted is None else dim for dim, wanted in zip(dims, usual, strict=True))


def _unzipped(maps: list[Any], classes: tuple[Any, ...]) -> Any:
    """A ZipMap's output as a matrix in the order of `classes`, if those are exactly the keys of every row."""
    if not classes or not all(isinstance(row, dict) and row.keys() == set(classes) for row in maps):
        return maps
    return np.array([[row[label] for label in classes] for row in maps], np.float32)


def _describe(value: object, rows: int) -> str:
    kind = f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else type(value).__name__
    return f"a {kind.replace('object', 'text')} for {rows} row{'s' * (rows > 1)}"
