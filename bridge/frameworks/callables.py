"""Any Python function, or a PyTorch module, as the Source of the user's own ONNX file."""

import math
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.frameworks import calling, graph_ends
from bridge.frameworks.calling import Form, Function
from bridge.frameworks.graph_ends import BY_CASES, End
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat, assemble, item_type
from bridge.tables.columns import Column, Schema, parse_column
from bridge.tables.reading import IN_MEMORY, ROW, Table
from bridge.tables.time_cells import clock_of
from bridge.validation import Export, LabelRule, Signature, Source
from bridge.validation.probes import probe_rows
from bridge.validation.source import RefusedRowsError

if TYPE_CHECKING:
    from bridge.frameworks.containers import Held

_SAMPLE_ROWS, _SEARCHED_ROWS = 13, 100
_BATCH_SIZES = (1, 2, 3, 7)
_NO_EXPORT = "a function has no converter"
# A batch's size changes the order of sums, and so the last digits, which are not what is looked for here.
_ROUNDING, _HALF_ROUNDING = 1e-4, 1e-2


@dataclass(frozen=True)
class CallableSource(Source):
    """The first axis of every input and output counts the rows.

    Attributes:
        takes, gives: The graph's inputs and outputs.
        columns: The inputs, in the types in which the data is read.
        given_as: For each input, the type and the shape of one row in which the function gets it.
        outputs: One column for each array of the function's answer, under the graph's name for it.
        stated: The types that the user has stated for some inputs.
        held: How the user holds their rows, if the function takes them as one object.
    """

    function: Function
    takes: tuple[End, ...]
    gives: tuple[End, ...]
    columns: tuple[Column, ...]
    files: tuple[str, ...] = ()
    form: Form = Form.POSITIONAL
    given_as: tuple[tuple[ir.DataType, tuple[int, ...]], ...] = ()
    fields: Mapping[str, Sequence[str]] = field(default_factory=dict)
    outputs: tuple[Column, ...] = ()
    stated: Mapping[str, ir.DataType] = field(default_factory=dict)
    held: "Held | None" = None

    @classmethod
    def of(cls, function: Function, model: ir.Model) -> "CallableSource":
        takes = graph_ends.inputs_of(model)
        return cls(function, takes, graph_ends.outputs_of(model), tuple(end.column for end in takes))

    def with_types(self, types: Mapping[str, str]) -> "CallableSource":
        known = [end.name for end in self.takes]
        if unknown := [name for name in types if name not in known]:
            raise InvalidValueError(f"the ONNX model has no input {unknown[0]!r}, only {', '.join(known)}")
        return replace(self, stated={name: parse_column(name, kind).dtype for name, kind in types.items()})

    @cached_property
    def signature(self) -> Signature:
        is_torch = calling.torch_module(self.function) is not None
        zipped = next((end for end in self.gives if end.classes), None)
        required = frozenset(end.name for end in self.takes)
        return Signature(
            "PyTorch" if is_torch else "Python",
            Schema(self.columns, required, named=len(self.takes) > 1, loader="pandas"),
            self.outputs,
            frozenset(column.name for column in self.outputs),
            label_rule=LabelRule(zipped.name, frozenset(), None, zipped.classes) if zipped else None,
            versions={"torch": str(sys.modules["torch"].__version__)} if is_torch else {},
            exact_columns=False,
            vector_rows=False,
            is_opaque=True,
        )

    def score(self, batch: Any, outputs: Sequence[Column]) -> Any:
        answer, arrays = self._answer(batch), {}
        sizes = [array.size / batch.num_rows for _, array in answer]
        if sizes != [column.size for column in self.outputs]:
            raise InvalidValueError(
                f"the function's answer changes shape with the rows: it is {_shapes(answer)} for "
                f"{batch.num_rows} of them. {BY_CASES}"
            )
        for column, (_, array) in zip(self.outputs, answer, strict=True):
            items = _as_items(array, column)
            arrays[column.name] = assemble(column, pa.array(items, item_type(column)))
        return pa.record_batch({column.name: arrays[column.name] for column in outputs})

    def _arguments(self, batch: Any) -> dict[str, Any]:
        # astype copies, so a function may change its arguments.
        inputs = {
            c.name: Flat.of(batch.column(c.name)).items.astype(dtype.numpy()).reshape(batch.num_rows, *row)
            for c, (dtype, row) in zip(self.columns, self.given_as, strict=True)
        }
        if self.form in calling.FRAMES:
            ordered = {name: inputs[name] for name in self._names}
            frame = calling.frame(self.form, ordered, self.fields, self.held.blanks if self.held else ())
            for column in (column for column in self.columns if column.clock):
                from bridge.frameworks.containers import time_series

                at = sum(
                    math.prod(ordered[n].shape[1:]) for n in self._names[: self._names.index(column.name)]
                )
                frame.isetitem(at, time_series(ordered[column.name].ravel(), column.clock))
            inputs = {"": frame}
        return (
            {name: self.held.container.typed(rows) for name, rows in inputs.items()} if self.held else inputs
        )

    def _answer(self, batch: Any) -> list[tuple[str, Array]]:
        inputs = self._arguments(batch)
        if self.held and self.form in calling.FRAMES:
            inputs = {"": self.held.container.held(inputs[""])}
        return self._call(inputs, batch.num_rows)

    def _call(self, inputs: Mapping[str, Any], count: int) -> list[tuple[str, Array]]:
        answer = calling.call(self.function, self.form, inputs)
        is_list_of_rows = len(answer) == count and len(self.gives) == 1 and not answer[0][0]
        if is_list_of_rows and len({array.shape for _, array in answer}) == 1 and len(self.outputs) < 2:
            rows = np.stack([array for _, array in answer])
            return [("", rows)] if len(answer) > 1 else answer
        return answer

    def stock_export(self, outputs: Sequence[Column]) -> Export:
        return Export(b"", _NO_EXPORT)

    def repaired_export(self, outputs: Sequence[Column]) -> Export:
        return Export(b"", _NO_EXPORT)

    def open_data(self, data: Any, open_table: Callable[[Any], Table]) -> Table:
        """A tuple holds the inputs in the graph's order, as the arguments of `torch.onnx.export` do."""
        is_array = isinstance(data, np.ndarray | list) or hasattr(data, "detach") or hasattr(data, "toarray")
        arrays = (data,) if is_array and len(self.takes) == 1 else data
        if isinstance(arrays, tuple) and len(arrays) == len(self.takes):
            data = {end.name: array for end, array in zip(self.takes, arrays, strict=True)}
        if isinstance(data, Mapping):
            data = {name: _as_array(name, values) for name, values in data.items()}
        return open_table(data)

    def for_table(self, table: Table) -> "CallableSource":
        rows = [graph_ends.row_shape(end, table) for end in self.takes]
        columns = tuple(
            Column(
                end.name,
                self.stated.get(end.name) or graph_ends.stored_type(end, table),
                () if row == (1,) else row,
            )
            for end, row in zip(self.takes, rows, strict=True)
        )
        columns = tuple(_timed(column, end, table) for column, end in zip(columns, self.takes, strict=True))
        source = replace(self, columns=columns, fields=table.fields)
        head = table.head(columns, _SEARCHED_ROWS)
        if head is None or not head.num_rows:
            head = probe_rows(source.signature.inputs)[:_SEARCHED_ROWS]
        source, sample = _first_that_answers([*source._ways(table, rows, head)], head, table.name)
        source = replace(source, outputs=source._outputs(sample))
        source._check_rows_are_independent(sample)
        if source.held:
            table.checks.append(partial(source._check_against_original, table))
        if source.form is not Form.POSITIONAL:
            table.notes.append(f"the function was called with {source.form.value}")
        if unchecked := [end.name for end in self.gives if end.name not in source.signature.computed]:
            table.notes.append(f"not compared, since the function does not give it: {', '.join(unchecked)}")
        return source

    def _ways(self, table: Table, rows: Sequence[tuple[int, ...]], head: Any) -> Iterator["CallableSource"]:
        """Each way to call the function, the likeliest first: as the data is, then as the graph takes it."""
        as_graph = tuple((end.dtype, row) for end, row in zip(self.takes, rows, strict=True))
        as_stored = tuple(
            (c.dtype, table.shapes.get(c.name, row)) for c, row in zip(self.columns, rows, strict=True)
        )
        is_torch = calling.torch_module(self.function) is not None
        is_table = not table.shapes and any(any(names) for names in table.fields.values())
        prefers_frame = is_table and (table.name == IN_MEMORY or len(self.takes) > 1)
        for form in calling.forms(self.function, [c.name for c in self.columns], prefers_frame):
            for given_as in dict.fromkeys([as_graph, as_stored] if is_torch else [as_stored, as_graph]):
                way = replace(self, form=form, given_as=given_as)
                is_whole = form in calling.FRAMES or (form is Form.POSITIONAL and len(self.takes) == 1)
                if is_whole and not is_torch and table.original and find_spec("pandas"):
                    from bridge.frameworks.containers import Held

                    own = table.original(slice(0, len(next(iter(table.first_values.values())))), way._names)
                    if held := Held.of(own, *way._arguments(head).values()):
                        yield replace(way, held=held)
                yield way

    @property
    def _names(self) -> list[str]:
        """The inputs, in the order of a DataFrame's columns."""
        names = [column.name for column in self.columns]
        return [*dict.fromkeys([*self.fields, *names])] if self.form is Form.FRAME else names

    def _check_against_original(self, table: Table, batch: Any) -> None:
        from bridge.frameworks.lost_values import check_nothing_is_lost

        def arrays(answer: list[tuple[str, Array]], count: int) -> list[Array]:
            return [array.reshape(count, -1) for _, array in answer]

        def ask_own(rows: Any) -> list[Array]:
            return arrays(self._call({"": rows}, rows.shape[0]), rows.shape[0])

        assert table.original
        numbers, [ours] = batch.column(ROW).to_numpy(), self._arguments(batch).values()
        own = table.original(slice(numbers[0] - 1, numbers[-1]), self._names)
        own = own.set_axis(ours.columns, axis=1) if hasattr(own, "set_axis") else own
        check_nothing_is_lost(
            own, ours, ask_own, lambda at: arrays(self._answer(batch.take(at)), len(at)), numbers
        )

    def _outputs(self, sample: Any) -> tuple[Column, ...]:
        answer, count = self._answer(sample), sample.num_rows
        if not answer or not all(a.size and (count == 1 or a.shape[:1] == (count,)) for _, a in answer):
            raise InvalidValueError(
                f"the function gives {_shapes(answer)} for {count} rows, and the first axis of each output "
                f"must count the rows. {BY_CASES}"
            )
        columns = []
        for name, (_, array) in zip(graph_ends.output_names(answer, self.gives), answer, strict=True):
            row = array.shape[1:] if array.shape[:1] == (count,) else array.shape
            columns.append(Column(name, _item_type(array), () if array.size == count else row))
        return tuple(columns)

    def _check_rows_are_independent(self, sample: Any) -> None:
        """An export is compared at several batch sizes, so each row must have one right answer."""
        whole = self.score(sample, self.outputs)
        is_half = any(end.dtype in (ir.DataType.FLOAT16, ir.DataType.BFLOAT16) for end in self.gives)
        for size in _BATCH_SIZES:
            try:
                part = self.score(sample[-min(size, sample.num_rows) :], self.outputs)
            except RefusedRowsError:
                continue
            for column in self.outputs:
                among, apart = (Flat.of(b.column(column.name)).items for b in (whole[-part.num_rows :], part))
                if not _are_alike(among, apart, _HALF_ROUNDING if is_half else _ROUNDING):
                    raise InvalidValueError(
                        f"the function gives another {column.name!r} for the same row in a batch of "
                        f"{part.num_rows} than in one of {sample.num_rows}, so it is random, is in training "
                        f"mode, or mixes its rows. {BY_CASES}"
                    )


def _timed(column: Column, end: End, table: Table) -> Column:
    """An int64 input takes the data's timestamps as microseconds since 1970."""
    values = table.first_values.get(column.name)
    if (
        values is None
        or column.shape
        or end.dtype is not ir.DataType.INT64
        or not (clock := clock_of(values))
    ):
        return column
    return replace(column, dtype=end.dtype, clock=clock)


def _as_items(array: Array, column: Column) -> Array:
    items = array.astype(str if column.dtype.is_string() else column.dtype.numpy())
    if items.dtype.kind in "ib" and array.dtype.kind in "fi" and (items != array).any():
        raise InvalidValueError(f"the function gives {column.name!r} as {column.type}, then as {array.dtype}")
    return items.ravel()


def _as_array(name: str, values: Any) -> Any:
    if hasattr(values, "detach"):
        return calling.from_tensor(values)
    try:
        return np.array(values) if isinstance(values, list) else values
    except ValueError:
        raise InvalidValueError(f"the rows of {name!r} differ in shape: pad them to one") from None


def _first_that_answers(ways: Sequence[CallableSource], head: Any, name: str) -> tuple[CallableSource, Any]:
    """Return the first way in which the function accepts some rows, and a batch of those."""
    reasons = []

    def accepts(way: CallableSource, batch: Any) -> bool:
        try:
            way._answer(batch)
        except RefusedRowsError as error:
            reasons.append(f"when given {way.form.value}, it raises {error}")
            return False
        return True

    for way in ways:
        if accepts(way, head[:_SAMPLE_ROWS]):
            return way, head[:_SAMPLE_ROWS]
    for way in ways:
        if kept := [row for row in range(head.num_rows) if accepts(way, head[row : row + 1])]:
            sample = head.take(kept[:_SAMPLE_ROWS])
            return way, sample if accepts(way, sample) else sample[:1]
    raise InvalidValueError(f"the function refuses the first rows of {name}: {reasons[0]}")


def _item_type(array: Array) -> ir.DataType:
    if array.dtype.kind == "O" and not all(isinstance(item, str) for item in array.flat):
        array = np.array(array.tolist())
        if array.dtype.kind == "O":
            raise InvalidValueError(f"the function must give numbers or text, got {array.flat[0]!r:.60}")
    if array.dtype.kind == "f":
        return ir.DataType.DOUBLE if array.dtype == np.float64 else ir.DataType.FLOAT
    if array.dtype.kind not in "OUbiu":
        raise InvalidValueError(f"the function must give real numbers or text, got {array.dtype}")
    return {"b": ir.DataType.BOOL, "i": ir.DataType.INT64, "u": ir.DataType.INT64}.get(
        array.dtype.kind, ir.DataType.STRING
    )


def _are_alike(first: Array, second: Array, rounding: float) -> bool:
    if first.dtype.kind != "f":
        return bool((first == second).all())
    scale = np.abs(first[np.isfinite(first)]).max(initial=0)
    return np.allclose(first, second, rounding, rounding * scale + 1e-5, equal_nan=True)


def _shapes(answer: Sequence[tuple[str, Array]]) -> str:
    return ", ".join(str(list(array.shape)) for _, array in answer[:8]) or "nothing"
