"""The inputs and the expected outputs that a user gives to `record`, from files of values or from tables."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from bridge import ir
from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.frames import exactly, frame_arrays, is_frame
from bridge.ir.tensors import Array
from bridge.passes.zipmap import zipmap_labels
from bridge.testdata.binding import Side, bind_side, listed, sides
from bridge.testdata.inputs import read_values
from bridge.testdata.layout import read_layout
from bridge.testdata.raw import bind_raw, files_in, stored_raw

Given = Sequence[str | os.PathLike[str]] | str | os.PathLike[str] | Any
"""Sources as `read_inputs` takes them, the path of a table, or a DataFrame."""
Run = dict[str, ir.Data]

_TABLES = {".csv", ".tsv", ".tab", ".psv", ".data", ".xlsx", ".xls", ".parquet", ".pq"}
_TABLES |= {".arrow", ".arrows", ".feather", ".ipc", ".gz", ".bz2", ".zst", ".lz4"}
_MAX_DATA_SETS = 1000


def is_given(given: Given) -> bool:
    return is_frame(given) or bool(given)


def check_given(inputs: Given, outputs: Given, shapes: Sequence[str]) -> None:
    if is_given(outputs) and not is_given(inputs):
        raise InvalidValueError("expected outputs need the inputs that they belong to: give --inputs too")
    if is_given(inputs) and shapes:
        raise InvalidValueError("shapes are for random inputs: give either inputs or shapes")


@dataclass
class GivenValues:
    """Reads values for `model`. `map` and `encoding` apply to tables, and `notes` says how all was read.

    `mapped` holds the names in `map` that have been used.
    """

    model: ir.Model
    map: Mapping[str, str]
    encoding: str
    notes: list[str] = field(default_factory=list)
    mapped: set[str] = field(default_factory=set)

    def inputs(self, given: Given) -> list[Run]:
        """A table is one run or, if the model's batch size is fixed, one run for each batch."""
        side = sides(self.model)[0]
        if (arrays := self._table(side, given)) is None:
            return read_values(side, _sources(given))
        rows = max(map(len, arrays.values()), default=0)
        shapes = [value.shape for value in self.model.graph.inputs if value.name in arrays]
        size = next((s[0] for s in shapes if s and isinstance(s[0], int) and s[0] > 0), max(rows, 1))
        if rows % size or not 0 < rows <= size * _MAX_DATA_SETS:
            raise InvalidValueError(
                f"the model takes batches of {size}, and the table has {rows} rows: "
                f"give 1 to {_MAX_DATA_SETS:,} whole batches"
            )
        starts = range(0, rows, size)
        return [bind_side(side, {name: a[at : at + size] for name, a in arrays.items()}) for at in starts]

    def outputs(self, given: Given, inputs: Sequence[Run]) -> list[Run]:
        """The expected outputs for each run of `inputs`."""
        side = sides(self.model)[1]
        matrices = {n: ir.TensorType(ir.DataType.FLOAT, [None, len(k)]) for n, k in self._labels.items()}
        arrays = self._table(replace(side, types={**side.types, **matrices}), given)
        if arrays is None:
            runs = read_values(side, _sources(given), self._expected)
        else:
            runs = [bind_side(side, {name: self._expected(name, array) for name, array in arrays.items()})]
        if arrays is not None or len(runs) == 1 < len(inputs):
            runs = _split(runs[0], inputs)
        if len(runs) != len(inputs):
            raise InvalidValueError(f"the inputs are for {len(inputs)} run(s), the outputs for {len(runs)}")
        if absent := [name for name in side.types if not any(name in run for run in runs)]:
            self.notes.append(
                f"no expected values were given for {listed(absent)}, which will not be checked"
            )
        return runs

    def check_map(self) -> None:
        """Once all is read, raise if a name in `map` went unused."""
        if unused := sorted(self.map.keys() - self.mapped):
            raise InvalidValueError(f"--map names {unused[0]!r}, which is not read from a table's file")

    @cached_property
    def _labels(self) -> Mapping[str, Sequence[object]]:
        return zipmap_labels(self.model)

    def _table(self, side: Side, given: Given) -> dict[str, Array] | None:
        """The arrays in a table, or None if `given` is something else."""
        if is_frame(given):
            return frame_arrays(given, side.types, side.required, side.role)
        path, *others = map(Path, _sources(given))
        if others or not (path.suffix.lower() in _TABLES or _holds_parquet(path)):
            return None
        from bridge.testdata.tabular import read_table  # It needs pyarrow, which is optional.

        outputs = {value.name for value in self.model.graph.outputs}
        overrides = {n: at for n, at in self.map.items() if (n in outputs) == (side.role == "output")}
        self.mapped.update(overrides)
        return read_table(side, path, overrides, self.encoding, self.notes)

    def _expected(self, name: str, value: object) -> object:
        """An array as the model gives it. A framework's own answers are mostly float64, and flat."""
        declared = next(output.type for output in self.model.graph.outputs if output.name == name)
        if not isinstance(value, np.ndarray):
            return value
        try:
            if labels := self._labels.get(name):
                if value.shape[1:] != (len(labels),):
                    raise InvalidValueError(f"expected [rows,{len(labels)}], got {list(value.shape)}")
                return [ir.Map(list(labels), row) for row in self._typed(name, value, ir.DataType.FLOAT)]
            if not isinstance(declared, ir.TensorType) or not declared.dtype:
                return value
            if declared.shape is not None and value.shape[1:] in ((), (1,)) and value.ndim:
                is_column = len(declared.shape) == 2 and declared.shape[1] == 1
                value = value.reshape(
                    (-1, 1) if is_column else -1 if len(declared.shape) == 1 else value.shape
                )
            return value if declared.dtype.is_string() else self._typed(name, value, declared.dtype)
        except (InvalidTypeError, InvalidValueError) as error:
            raise type(error)(f"output {name!r}: {error}") from None

    def _typed(self, name: str, values: Array, dtype: ir.DataType) -> Array:
        if values.dtype.kind != "f" or not dtype.is_floating_point() or values.dtype == dtype.numpy():
            return exactly(values, dtype)
        self.notes.append(f"output {name!r} was converted from {values.dtype} to {dtype}")
        with np.errstate(over="ignore"):
            return values.astype(dtype.numpy())


def raw_files(given: Given, inputs: Given, runs: int) -> Sequence[Mapping[str, bytes]]:
    """Each run's raw files: the files and folders given or, without any, those in the case `inputs`."""
    if not is_given(given):
        paths = [] if is_frame(inputs) or not inputs else [Path(source) for source in _sources(inputs)]
        if len(paths) == 1 and os.path.isdir(paths[0]) and not _holds_parquet(paths[0]):
            return [stored_raw(data_set) for data_set in read_layout(paths[0]).data_sets or paths]
        return [{}] * runs
    if runs > 1:
        raise InvalidValueError(f"raw files belong to one data set, and the inputs make {runs}: record one")
    files: dict[str, Path] = {}
    for source in map(Path, _sources(given)):
        found = files_in(source) if os.path.isdir(source) else {source.name: source}
        if not found:
            raise InvalidValueError(f"{source}: holds no file")
        if twice := sorted(found.keys() & files.keys()):
            raise InvalidValueError(f"{source}: the raw file {twice[0]!r} is given twice")
        files |= found
    return [bind_raw(files)]


def _sources(given: Given) -> list[str]:
    sources = [given] if isinstance(given, str | os.PathLike) else given
    if not isinstance(sources, list | tuple) or not all(isinstance(s, str | os.PathLike) for s in sources):
        raise InvalidTypeError(f"expected paths or a DataFrame, got {type(given).__name__}")
    return [os.fspath(source) for source in sources]


def _holds_parquet(path: Path) -> bool:
    """Spark writes its parts into a folder, or into subfolders named key=value."""
    if not os.path.isdir(path) or any(path.glob("*.onnx")):
        return False
    return any(path.glob("*.parquet")) or any(path.glob("*=*/**/*.parquet"))


def _split(outputs: Run, inputs: Sequence[Run]) -> list[Run]:
    """Give each run as many rows of the outputs as its inputs have."""
    ends = np.cumsum([max(map(_rows, run.values()), default=0) for run in inputs]).tolist()
    for name, data in outputs.items():
        if _rows(data) != ends[-1]:
            raise InvalidValueError(f"output {name!r} has {_rows(data)} rows, and the inputs have {ends[-1]}")
    spans = map(slice, [0, *ends], ends)
    return [{name: _part(data, span) for name, data in outputs.items()} for span in spans]


def _rows(data: ir.Data) -> int:
    if isinstance(data, ir.Optional) and data.value is not None:
        return _rows(data.value)
    if isinstance(data, ir.Tensor) and len(data.shape):
        return len(data.numpy())
    return len(data) if isinstance(data, ir.Sequence) else 0


def _part(data: ir.Data, rows: slice) -> ir.Data:
    if isinstance(data, ir.Optional) and data.value is not None:
        return ir.Optional(_part(data.value, rows))
    if isinstance(data, ir.Sequence):
        return ir.Sequence(data[rows], data.elem_type)
    return ir.tensor(data.numpy()[rows]) if isinstance(data, ir.Tensor) else data
