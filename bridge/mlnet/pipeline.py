"""The public API for a saved ML.NET model: loading, scoring, validating and exporting it."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, Unpack

import pyarrow as pa

from bridge import ir, validation
from bridge.errors import FormatError, InvalidTypeError, UnsupportedError
from bridge.files import StrPath, accessing
from bridge.mlnet import model_builder
from bridge.mlnet.inputs import bind_inputs
from bridge.mlnet.runtime import SavedModel
from bridge.mlnet.source import MLNetSource
from bridge.tables.columns import Column
from bridge.tables.reading import open_table
from bridge.validation import Stage, Validation
from bridge.validation.choice import UsersExport
from bridge.validation.keywords import ExportKeywords, ValidateKeywords, spelled_out
from bridge.validation.source import choose

_MAX_BYTES = 2**31 - 1


class Pipeline:
    """A loaded model, as `load` returns it. It pickles, and several threads may use it at once."""

    def __init__(self, model: SavedModel, types: Mapping[str, str], config: Path | None = None) -> None:
        self._model = model
        self._types = dict(types)
        self._config = config

    @property
    def schema(self) -> tuple[Column, ...] | None:
        """The input columns that were saved with the model, if any were."""
        return self._model.schema

    @property
    def stages(self) -> tuple[Stage, ...]:
        return self._model.stages

    @property
    def output_schema(self) -> tuple[Column, ...]:
        return self._source.chain.layout.outputs

    @cached_property
    def _source(self) -> MLNetSource:
        source = MLNetSource.of(*bind_inputs(self._model, self._types))
        files = self._model.name, self._config, *self._model.assemblies
        source = replace(source, files=tuple(os.fspath(path) for path in files if path))
        if self._config is None:
            return source
        description, notes = model_builder.describe(self._config, source.inputs)
        return replace(source, inputs=replace(source.inputs, description=description), notes=notes)

    def transform(self, table: Any, columns: Sequence[str] | None = None) -> Any:
        """Score a pyarrow, pandas or polars table, or a dict of arrays. Gives a pyarrow Table.

        Columns match by name, ignoring case, spaces and underscores. Numbers are converted to the model's
        types if they fit. The result has `columns`, or else every output that the given columns determine;
        asking for fewer is faster. Keys are their raw numbers, and sparse vectors come dense.
        """
        if isinstance(table, str | os.PathLike):
            raise InvalidTypeError("transform takes a table, not a path: read the file with pyarrow first")
        rows = open_table(table, self._source.inputs, {})
        source = self._source.for_table(rows)
        wanted = choose(source.signature.determined_by(rows.given), columns)
        return pa.Table.from_batches(
            [source.score(batch, wanted) for batch in rows.batches(source.inputs.columns)]
        )

    def to_onnx(self, outputs: Sequence[str] = ()) -> ir.Model:
        """ML.NET's own export, of all columns or of `outputs`. Its warnings become Python's."""
        import onnx

        from bridge import serde

        choose(self.output_schema, outputs or None)  # ML.NET passes over a name that it does not know
        export = self._source.chain.export(outputs)
        for warning in export.warnings:
            warnings.warn(f"ML.NET: {warning}", stacklevel=2)
        if export.failure:
            raise UnsupportedError(
                f"{self._model.name}: ML.NET cannot export it ({export.failure}); validate names the stage"
            )
        return serde.from_proto(onnx.ModelProto.FromString(export.content))

    def __repr__(self) -> str:
        return f"<Pipeline {' -> '.join(stage.name for stage in self.stages)}>"


def load(
    path: StrPath, assemblies: Iterable[StrPath] = (), types: Mapping[str, str] | None = None
) -> Pipeline:
    """Load a .zip or .mlnet model. It can make ML.NET load and run code, so load only what you trust.

    Model Builder's .mbconfig file beside it tells how to read text files, and `path` may name that instead.
    `assemblies` are your libraries, for CustomMapping and other components. For a model that was saved with
    no schema, `types` gives the types that its stages do not record, as in {"Age": "int32"}.
    """
    config = Path(path).absolute()
    if config.suffix.lower() == model_builder.SUFFIX:
        path = model_builder.find_model(Path(path))
    else:
        config = config.parent / f"{config.stem}{model_builder.SUFFIX}"
    with accessing(path), Path(path).open("rb") as file:
        if os.fstat(file.fileno()).st_size > _MAX_BYTES:
            raise FormatError(f"{os.fspath(path)}: is over the limit of 2 GiB")
        content = file.read()
    return Pipeline(
        SavedModel(content, tuple(str(Path(dll).absolute()) for dll in assemblies), os.fspath(path)),
        types or {},
        config,
    )


@spelled_out
def validate(
    model: StrPath | Pipeline,
    data: Any = None,
    onnx: UsersExport | None = None,
    **options: Unpack[ValidateKeywords],
) -> Validation:
    """Check that `onnx`, or else ML.NET's own export, predicts what ML.NET does on a file or a table."""
    return validation.validate(source_of(model), data, onnx, **options)


@spelled_out
def export(
    model: StrPath | Pipeline, data: Any, output: StrPath, **options: Unpack[ExportKeywords]
) -> Validation:
    """Export and repair the model, and write it to `output` only if it agrees with ML.NET on `data`."""
    return validation.export(source_of(model), data, output, **options)


def source_of(model: StrPath | Pipeline) -> MLNetSource:
    return (model if isinstance(model, Pipeline) else load(model))._source
