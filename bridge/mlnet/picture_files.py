"""The files that LoadImages reads: finding them, listing a folder of them, and making some up."""

import os
import struct
import tempfile
import zlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np
import pyarrow as pa

from bridge import ir
from bridge.errors import FormatError, InvalidValueError, RunError
from bridge.mlnet.converters.step import Transformer
from bridge.mlnet.converters.transforms.pixels import Picture
from bridge.mlnet.runtime import Chain
from bridge.tables.arrays import Flat, assemble
from bridge.tables.columns import Column, Schema, plain_name
from bridge.tables.reading import ROW, Table

_BYTE = ir.DataType.UINT8
_SUFFIXES = {".bmp", ".gif", ".ico", ".jpeg", ".jpg", ".png", ".wbmp", ".webp"}


@dataclass(frozen=True)
class PathColumn:
    """An input column of paths.

    Attributes:
        loader: The stages up to the LoadImages that reads it, which makes the column `loaded`.
        folder: The image folder that was saved in the model, or "".
    """

    name: str
    loader: Chain
    loaded: str
    folder: str

    def find(self, path: str, beside: Path | None) -> str | None:
        """Return the path under which ML.NET finds the file. `beside` is the folder of the data file."""
        places = [Path(self.folder, path)]
        if beside is not None:
            # Either kind of system may have written the path, so both kinds of slash separate.
            whole = PureWindowsPath(self.folder, path)
            parts = whole.parts[bool(whole.anchor) :]
            places = [beside / path, *places, *(beside.joinpath(*parts[at:]) for at in range(len(parts)))]
        if (found := next(filter(os.path.isfile, places), None)) is None:
            return None
        return path if found == Path(self.folder, path) else str(found.absolute())


def path_columns(chain: Chain) -> Iterator[PathColumn]:
    for count, stage in enumerate(chain.model.stages[: chain.count], 1):
        if stage.name.startswith("ImageLoading"):
            loader = Transformer(replace(chain, count=count))
            for loaded, source in loader.pairs:
                # Paths that the model computes from several columns cannot be looked for.
                if len(reads := loader.before.layout.reads[source]) == 1:
                    yield PathColumn(min(reads), loader.chain, loaded, loader.get("ImageFolder") or "")


def open_data(chain: Chain, schema: Schema, data: Any, open_table: Callable[[Any], Table]) -> Table:
    """Open a table or a folder of pictures. In its batches, each path leads ML.NET to a file."""
    if not (columns := list(path_columns(chain))):
        return open_table(data)
    path = Path(data) if isinstance(data, str | os.PathLike) else None
    if path and path.is_dir() and (rows := _listed(path, schema, columns[0].name)):
        table = replace(open_table(rows), name=os.fspath(path))
    elif path and path.is_dir() and not any(path.rglob("*.parquet")):
        raise FormatError(f"{path}: is a folder with no pictures ({', '.join(sorted(_SUFFIXES))})")
    else:
        table = open_table(data)

    def batches(wanted: Sequence[Column]) -> Iterator[Any]:
        for batch in table.batches(wanted):
            for column in (column for column in columns if column.name in table.given):
                batch = _with_found_paths(batch, column, path and path.absolute().parent)
            yield batch

    return replace(table, batches=batches)


def _with_found_paths(batch: Any, column: PathColumn, beside: Path | None) -> Any:
    """Raises InvalidValueError for a path that leads to no file."""
    paths = batch.column(column.name).to_pylist()
    found = [column.find(path, beside) for path in paths]
    if None in found:
        place = found.index(None)
        folders = " or ".join(dict.fromkeys(str(f) for f in (beside, column.folder or Path.cwd()) if f))
        problem = (
            f"there is no picture {paths[place]!r} in {folders}" if paths[place] else "the path is empty"
        )
        raise InvalidValueError(f"{_cell(batch, place, column)}: {problem}")
    return _with_texts(batch, column.name, found)


def check_decodable(batch: Any, column: PathColumn) -> None:
    """Raise FormatError for the first file that ML.NET cannot decode, since its own error names no file."""
    for place, path in enumerate(batch.column(column.name).to_pylist()):
        try:
            column.loader.transform(batch[place : place + 1], [Column(column.loaded, _BYTE, (0,))])
        except RunError as error:
            problem = f"cannot decode {path!r} as a PNG, JPEG, BMP, GIF or WebP picture"
            raise FormatError(f"{_cell(batch, place, column)}: {problem} ({error})") from None


def decoded(batch: Any, picture: Picture) -> Any:
    """Return the column of pixels that the export takes, as ML.NET decodes and resizes them."""
    height, width, channels = picture.fed.shape
    rgba = picture.before.transform(batch, [Column(picture.source, _BYTE, (height, width, 4))])
    items = Flat.of(rgba.column(0)).items.reshape(-1, 4)[:, :channels].reshape(-1)
    return assemble(picture.fed, pa.array(items), np.arange(batch.num_rows + 1) * picture.fed.size)


def _listed(folder: Path, schema: Schema, column: str) -> dict[str, list[str]]:
    """A table of the pictures under `folder`, or {} if it has none. Subfolders give a label of text."""
    found = sorted(path.relative_to(folder) for path in folder.rglob("*") if path.suffix.lower() in _SUFFIXES)
    files = [f for f in found if (folder / f).is_file() and not any(p.startswith(".") for p in f.parts)]
    if not files:
        return {}
    table = {column: [str((folder / file).absolute()) for file in files]}
    spare = [c.name for c in schema.columns if c.dtype.is_string() and not c.shape and c.name != column]
    spare = [name for name in spare if name not in schema.required]
    labels = [name for name in spare if plain_name(name) == "label"] or spare
    if len(labels) == 1 and all(len(file.parts) > 1 for file in files):
        table[labels[0]] = [file.parts[0] for file in files]
    return table


def with_made_up_pictures(batch: Any, column: str) -> Any:
    paths = sorted(map(str, Path(_made_up_folder().name).iterdir()))
    return _with_texts(batch, column, [paths[row % len(paths)] for row in range(batch.num_rows)])


@cache
def _made_up_folder() -> tempfile.TemporaryDirectory[str]:
    """Black, white, and noise of several shapes, some of it transparent. They last as long as the process."""
    folder = tempfile.TemporaryDirectory(prefix="onnx-bridge-", ignore_cleanup_errors=True)
    random = np.random.default_rng(0)
    pictures = [np.full((16, 16, 3), level) for level in (0, 255)]
    pictures += [random.integers(256, size=s) for s in ((1, 1, 3), (9, 40, 3), (40, 9, 4), (300, 300, 3))]
    for number, pixels in enumerate(pictures):
        Path(folder.name, f"{number}.png").write_bytes(_png(pixels.astype(np.uint8)))
    return folder


def _png(pixels: Any) -> bytes:
    height, width, channels = pixels.shape
    chunks = (
        b"IHDR" + struct.pack(">IIBB3x", width, height, 8, 2 if channels == 3 else 6),
        b"IDAT" + zlib.compress(b"".join(b"\0" + row.tobytes() for row in pixels)),
        b"IEND",
    )
    framed = (struct.pack(">I", len(c) - 4) + c + struct.pack(">I", zlib.crc32(c)) for c in chunks)
    return b"\x89PNG\r\n\x1a\n" + b"".join(framed)


def _with_texts(batch: Any, name: str, texts: list[Any]) -> Any:
    return batch.set_column(batch.schema.get_field_index(name), name, pa.array(texts, pa.large_string()))


def _cell(batch: Any, place: int, column: PathColumn) -> str:
    return f"row {batch.column(ROW)[place]}, column {column.name!r}"
