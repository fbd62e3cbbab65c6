"""numpy's .npy and .npz files. Nothing is ever unpickled, since that could run code."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, ZipFile

import numpy as np
import numpy.typing as npt

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.files import accessing
from bridge.testdata.binding import Side, listed

Array = npt.NDArray[Any]


def read_npy(path: Path) -> Array:
    with _opened(path, ".npy") as file:
        return np.lib.format.read_array(file, allow_pickle=False)


def read_npz(path: Path, keys: tuple[str, ...] | None = None) -> dict[str, Array]:
    """The arrays of `keys`, all of which must be there, or with None every array."""
    with _opened(path, ".npz") as file, ZipFile(file) as archive:
        members = {name.removesuffix(".npy"): name for name in archive.namelist()}
        arrays = {}
        for key in members if keys is None else keys:
            if key not in members:
                raise FormatError(f"{path}: has no array {key!r}, only {listed(members)}")
            if archive.getinfo(members[key]).compress_type not in (ZIP_STORED, ZIP_DEFLATED):
                raise ValueError("numpy and .NET write only stored or deflated entries")
            with archive.open(members[key]) as member:
                arrays[key] = np.lib.format.read_array(member, allow_pickle=False)
        return arrays


@contextmanager
def _opened(path: Path, kind: str) -> Iterator[IO[bytes]]:
    with accessing(path), path.open("rb") as file:
        try:
            yield file
        except FormatError:
            raise
        except Exception as error:  # zipfile, zlib and numpy's header parser share no base for damage.
            if "allow_pickle" in str(error):
                raise FormatError(
                    f"{path}: holds pickled objects, which could run code: save plain arrays or .pb files"
                ) from None
            raise FormatError(f"{path}: is not a readable {kind} file: {error!s:.200}") from None


def unstack(side: Side, stacked: Array, path: Path) -> dict[str, ir.Data]:
    """The values in a model zoo's array, whose leading axis counts them. A lone value may lack that axis."""
    count = len(side.positions)
    declared = side.types[side.positions[0]] if count == 1 else None
    shape = declared.shape if isinstance(declared, ir.TensorType) else None
    if count == 1 and (stacked.shape[:1] != (1,) or (shape is not None and len(shape) == stacked.ndim)):
        stacked = stacked[np.newaxis]
    if stacked.shape[:1] != (count,):
        raise FormatError(
            f"{path}: '{side.role}s' has the shape {list(stacked.shape)}, "
            f"whose first axis should count the model's {count} {side.role}(s)"
        )
    try:
        values: dict[str, ir.Data] = {
            name: ir.tensor(stacked[index, ...], name=name) for index, name in enumerate(side.positions)
        }
        values = {
            name: ir.Optional(data, name=name) if isinstance(side.types[name], ir.OptionalType) else data
            for name, data in values.items()
        }
        for name, data in values.items():
            side.check(name, data)
        return side.complete(values)
    except (InvalidTypeError, InvalidValueError) as error:
        raise FormatError(f"{path}: {error}") from None
