"""Opens a file of any supported format, or a table in memory, as fields whose values are not yet typed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

import numpy as np
import pyarrow as pa

from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.tables.arrays import is_list
from bridge.tables.cells import Cells
from bridge.tables.delimited import open_delimited
from bridge.tables.layout import Wanted
from bridge.tables.matching import Fields
from bridge.tables.originals import Cut, as_pandas_reads, cut
from bridge.tables.rows import Batches
from bridge.tables.workbooks import open_workbook


@dataclass(frozen=True)
class RawTable:
    fields: Fields
    batches: Batches
    """Yields at least once."""
    cells: Cells = field(default_factory=Cells)
    notes: list[str] = field(default_factory=list)
    is_text: bool = False
    """Whether it was read from rows of text, in which a null is a field that a short row lacks."""
    shapes: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    """For each field that is a numpy array, by its place, the shape of a row."""
    original: Cut | None = None
    """Gives rows of the latest batch as the user's own program holds them. A text file has none."""


def open_file(path: Path, wanted: Wanted, encoding: str) -> RawTable:
    if path.is_dir():
        return _open_parts(path)
    with path.open("rb") as file:
        magic = file.read(6)
    if magic.startswith(b"PAR1"):
        from pyarrow.parquet import ParquetFile

        parquet = ParquetFile(path)
        return _open_arrow(parquet.schema_arrow, parquet.iter_batches())
    if magic == b"ARROW1":
        reader = pa.ipc.open_file(pa.OSFile(str(path)))
        return _open_arrow(reader.schema, map(reader.get_batch, range(reader.num_record_batches)))
    if magic.startswith(b"\xff\xff\xff\xff"):
        stream = pa.ipc.open_stream(pa.OSFile(str(path)))
        return _open_arrow(stream.schema, iter(stream))
    if magic.startswith(b"\xd0\xcf\x11\xe0"):
        raise FormatError("is an .xls workbook, or has a password: save it as .xlsx with no password")
    if magic == b"\x93NUMPY" or (magic.startswith(b"PK") and _holds_arrays(path)):
        return open_memory(_numpy_file(path))
    if magic.startswith(b"PK\x03\x04"):
        layout, batches = open_workbook(path, wanted)
        return RawTable(layout.fields, batches, Cells(wanted.schema), layout.notes, is_text=True)
    text = open_delimited(path, encoding, wanted)
    cells = Cells(wanted.schema, text.commas_are_decimal)
    return RawTable(text.layout.fields, text.batches(), cells, text.layout.notes, is_text=True)


def _holds_arrays(path: Path) -> bool:
    try:
        with ZipFile(path) as archive:
            return all(name.endswith(".npy") for name in archive.namelist())
    except BadZipFile:
        return path.suffix.lower() == ".npz"


def _numpy_file(path: Path) -> Any:
    """The array of an .npy file, or those of an .npz file by name. Nothing is unpickled."""
    with path.open("rb") as file:
        try:
            found = np.load(file, allow_pickle=False)
            return found if isinstance(found, np.ndarray) else dict(found)
        except Exception as error:  # zipfile, zlib and numpy's header parser share no base for damage.
            if "allow_pickle" in str(error):
                raise FormatError("holds pickled objects, which could run code: save plain arrays") from None
            raise FormatError(f"is no readable numpy file: {error!s:.200}") from None


def _open_parts(folder: Path) -> RawTable:
    """Arrow leaves out files such as _SUCCESS and .crc, and makes a field of subfolders named key=value."""
    import pyarrow.dataset

    dataset = pyarrow.dataset.dataset(folder, format="parquet", partitioning="hive")
    if not (parts := list(dataset.get_fragments())):
        raise FormatError("is a folder with no Parquet files")
    for part in parts:
        if set(part.physical_schema.names) != set(parts[0].physical_schema.names):
            raise FormatError(f"{part.path} and {parts[0].path} have different fields")
    # A part whose values are all null has no type for them, and a key such as 01 is not the number 1.
    stored = pa.unify_schemas([part.physical_schema for part in parts], promote_options="permissive")
    keys = pa.schema((name, pa.string()) for name in dataset.schema.names if name not in stored.names)
    schema = pa.schema([*stored, *keys], stored.metadata)
    partitioning = pyarrow.dataset.partitioning(keys, flavor="hive")
    parts = pyarrow.dataset.dataset(folder, schema, "parquet", partitioning=partitioning).get_fragments()
    return _open_arrow(schema, (batch for part in parts for batch in part.to_batches(schema=schema)))


def _open_arrow(schema: Any, batches: Iterator[Any]) -> RawTable:
    # pandas stores an index that has no name as a field at the end.
    kept = [place for place, name in enumerate(schema.names) if not name.startswith("__index_level_")]
    schema = pa.schema(map(schema.field, kept), schema.metadata)
    batches = (batch.select(kept).replace_schema_metadata(schema.metadata) for batch in batches)
    latest, done = pa.record_batch([pa.nulls(0, f.type) for f in schema], schema=schema), 0
    empty = [_without_views(pa.nulls(0, field.type)) for field in schema]

    def numbered() -> Batches:
        nonlocal latest, done
        for latest in batches:
            yield [*map(_without_views, latest.columns)], np.arange(done + 1, done + 1 + latest.num_rows)
            done += latest.num_rows
        if not done:
            yield empty, np.arange(0)

    def original(rows: slice, places: Sequence[int]) -> Any:
        return as_pandas_reads(latest[rows.start - done : rows.stop - done], places)

    lists = [place for place, array in enumerate(empty) if is_list(array)]
    return RawTable(Fields(schema.names, lists), numbered(), original=original)


def _without_views(array: Any) -> Any:
    """Most of Arrow's functions do not take the view types, which polars writes."""
    if pa.types.is_string_view(array.type):
        return array.cast(pa.large_string())
    if pa.types.is_dictionary(array.type):
        return _without_views(array.dictionary).take(array.indices)
    if isinstance(array, pa.ListViewArray | pa.LargeListViewArray):
        starts = np.cumsum([0, *array.value_lengths().fill_null(0).to_numpy()], dtype=np.int64)
        return pa.LargeListArray.from_arrays(starts, _without_views(array.flatten()), mask=array.is_null())
    return array


def open_memory(data: Any) -> RawTable:
    if isinstance(data, list) and data and all(isinstance(row, Mapping) for row in data):
        data = _of_records(data)
    arrays = [data] if isinstance(data, np.ndarray) and data.ndim > 2 else []
    if isinstance(data, np.ndarray | list) or hasattr(data, "toarray") or hasattr(data, "to_frame"):
        table = _unnamed(data.toarray() if hasattr(data, "toarray") else data)
    elif isinstance(data, Mapping):
        arrays = [*data.values()]
        columns = {str(name): _array(name, values) for name, values in data.items()}
        if len({len(values) for values in columns.values()}) > 1:
            counts = ", ".join(f"{name!r} has {len(values)}" for name, values in columns.items())
            raise InvalidValueError(f"every column needs the same number of rows, but {counts:.300}")
        table = pa.table(columns)
    elif type(data).__module__.startswith("pandas") and hasattr(data, "columns"):
        if data.columns.has_duplicates:
            raise InvalidValueError(f"two columns are named {data.columns[data.columns.duplicated()][0]!r}")
        table = pa.table([_from_pandas(column) for _, column in data.items()], [*map(str, data.columns)])
    elif hasattr(data, "__arrow_c_stream__"):
        table = pa.table(data)
    else:
        raise InvalidTypeError(
            f"expected a pyarrow, pandas or polars table or a dict, got {type(data).__name__}"
        )
    shapes = {
        place: a.shape[1:]
        for place, a in enumerate(arrays)
        if isinstance(a, np.ndarray) or hasattr(a, "toarray")
    }
    raw = replace(_open_arrow(table.schema, iter(table.to_batches())), shapes=shapes)
    if isinstance(data, Mapping):  # It means the DataFrame of its columns, or its only matrix.
        is_matrix = len(arrays) == 1 and getattr(arrays[0], "ndim", 1) == 2
        return replace(raw, original=lambda rows, _: _whole_rows(arrays[0], rows)) if is_matrix else raw
    is_sliced = isinstance(data, list) or (hasattr(data, "shape") and not isinstance(data, pa.RecordBatch))
    return replace(raw, original=partial(cut, data if is_sliced else table))


def _of_records(rows: list[Mapping[Any, Any]]) -> Any:
    """An absent key is refused, since one model reads it as 0 and another as a missing value."""
    for number, row in enumerate(rows, 1):
        if odd := row.keys() ^ rows[0].keys():
            raise InvalidValueError(
                f"only one of the rows 1 and {number} has the key {min(odd, key=str)!r}: give every dict the "
                "same keys, with the value that your model takes for an absent one"
            )
    return pa.table({str(key): pa.array([row[key] for row in rows], from_pandas=True) for key in rows[0]})


def _whole_rows(matrix: Any, rows: slice) -> Any:
    return cut(matrix, rows, range(matrix.shape[1]))


def _from_pandas(column: Any) -> Any:
    """A Series, or an array of objects. If those are of several types, they are read as text."""
    column = column.sparse.to_dense() if hasattr(column, "sparse") else column
    try:
        return pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError):
        is_missing = (item is None or (isinstance(item, float) and item != item) for item in column)
        return pa.array([None if gap else str(item) for item, gap in zip(column, is_missing, strict=True)])


def _unnamed(rows: Any) -> Any:
    """A matrix has a field for each column. A list, or an array of more dimensions, is one field."""
    array = np.asarray(rows, None if isinstance(rows, np.ndarray) else object)
    fields = [*array.T] if array.ndim == 2 else [array]
    arrays = [_from_pandas(field) if field.dtype == object else _array("", field) for field in fields]
    return pa.table(arrays, [""] * len(arrays))


def _array(name: object, values: Any) -> Any:
    if isinstance(values, str | bytes) or not isinstance(values, Iterable) or not getattr(values, "ndim", 1):
        raise InvalidTypeError(f"column {name!r} needs a value for each row, got {values!r:.60}")
    values = values.toarray() if hasattr(values, "toarray") else values  # scipy's sparse matrices
    if isinstance(values, np.ndarray) and values.ndim > 1:
        return pa.FixedSizeListArray.from_arrays(pa.array(values.reshape(-1)), int(np.prod(values.shape[1:])))
    return values if isinstance(values, pa.Array | pa.ChunkedArray) else pa.array(values)
