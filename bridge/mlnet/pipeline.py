"""A saved ML.NET model, as users meet it."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pyarrow as pa

from bridge import ir
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError, UnsupportedError
from bridge.files import StrPath, accessing
from bridge.mlnet.needs import Needs, needs_of
from bridge.mlnet.runtime import SavedModel
from bridge.mlnet.schema import Column, Stage
from bridge.mlnet.tables import open_rows

_MAX_BYTES = 2**31 - 1


class Pipeline:
    """See `load`. It pickles, and several threads may use it at once."""

    def __init__(self, model: SavedModel, types: Mapping[str, str]) -> None:
        self._model = model
        self._types = dict(types)

    @property
    def schema(self) -> tuple[Column, ...] | None:
        """The input columns that were saved with the model, if any were."""
        return self._model.schema

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self._model.stages

    @property
    def output_schema(self) -> tuple[Column, ...]:
        return self._needs.chain.layout.outputs

    @cached_property
    def _needs(self) -> Needs:
        return needs_of(self._model, self._types)

    def transform(self, table: Any, columns: Sequence[str] | None = None) -> Any:
        """Score a pyarrow, pandas or polars table, or a dict of arrays. Gives a pyarrow Table.

        Columns match by name, ignoring case, spaces and underscores. Numbers are converted to the model's
        types if they fit. The result has `columns`, or else every output that the given columns determine;
        asking for fewer is faster. Keys are their raw numbers, and sparse vectors come dense.
        """
        if isinstance(table, str | os.PathLike):
            raise InvalidTypeError("transform takes a table, not a path: read the file with pyarrow first")
        rows = open_rows(table, self._needs, {})
        chain, outputs = rows.needs.scoring(rows.given)
        wanted = choose(outputs, columns)
        return pa.Table.from_batches([chain.transform(batch, wanted) for batch in rows.batches])

    def to_onnx(self, outputs: Sequence[str] = ()) -> ir.Model:
        """ML.NET's own export, of all columns or of `outputs`. Its warnings become Python's."""
        import onnx

        from bridge import serde

        choose(self.output_schema, outputs or None)  # ML.NET passes over a name that it does not know
        export = self._needs.chain.export(outputs)
        for warning in export.warnings:
            warnings.warn(f"ML.NET: {warning}", stacklevel=2)
        if export.failure:
            raise UnsupportedError(
                f"{self._model.name}: ML.NET cannot export it ({export.failure}); validate names the stage"
            )
        return serde.from_proto(onnx.ModelProto.FromString(export.content))

    def __repr__(self) -> str:
        return f"<Pipeline {' -> '.join(stage.name for stage in self.stages)}>"


def choose(outputs: tuple[Column, ...], names: Sequence[str] | None) -> tuple[Column, ...]:
    if names is None:
        return outputs
    by_name = {column.name: column for column in outputs}
    if isinstance(names, str) or not names:
        raise InvalidTypeError(f"columns is a list of at least one name, got {names!r}")
    if unknown := [name for name in names if name not in by_name]:
        raise InvalidValueError(f"there is no output {unknown[0]!r}, only {', '.join(map(repr, by_name))}")
    return tuple(by_name[name] for name in dict.fromkeys(names))


def load(
    path: StrPath, assemblies: Iterable[StrPath] = (), types: Mapping[str, str] | None = None
) -> Pipeline:
    """Load a model.zip. It can make ML.NET load and run code, so load only what you trust.

    `assemblies` are your libraries, for CustomMapping and other components. For a model that was saved with
    no schema, `types` gives the columns that are not float32 or text, as in {"Age": "int32"}.
    """
    with accessing(path), Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > _MAX_BYTES:
            raise FormatError(f"{os.fspath(path)}: is over the limit of 2 GiB")
        content = file.read()
    return Pipeline(
        SavedModel(content, tuple(str(Path(dll).absolute()) for dll in assemblies), os.fspath(path)),
        types or {},
    )
