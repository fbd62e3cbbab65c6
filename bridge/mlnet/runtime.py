"""The calls into ML.NET: loading a saved model, and describing, scoring and exporting its stages."""

import io
import json
import re
import struct
import zipfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cache, cached_property, lru_cache
from typing import Any

import pyarrow as pa

from bridge import system_libraries
from bridge.dotnet.assemblies import load_components, load_mlnet
from bridge.dotnet.wire import Operation, Reply, Request
from bridge.errors import FormatError, InvalidValueError, RunError, SetupError, UnsupportedError
from bridge.mlnet.wire import read_column, read_schema, write_column, write_schema
from bridge.tables.arrays import take_apart
from bridge.tables.columns import Column
from bridge.validation import Export, Stage

MAX_UNPACKED_BYTES = 2**32
_UNSUPPORTED = {
    "Microsoft.ML.Recommender": "a MatrixFactorization recommender",
    "Microsoft.ML.TimeSeries": "a forecaster or another model of time series",
}


class _Call(IntEnum):
    LOAD = 0
    DESCRIBE = 1
    TRANSFORM = 2
    EXPORT = 3
    SPLIT = 4
    EXPORT_LAST = 5
    PARAMETER = 6
    KEY_VALUES = 7
    NORMALIZED = 8
    STOP_WORDS = 9
    LAST_ALONE = 10


class SavedModel:
    """A loaded model.zip. It pickles as the file's bytes and the paths of its assemblies."""

    def __init__(self, content: bytes, assemblies: tuple[str, ...], name: str) -> None:
        self._source = content, assemblies, name
        self.name, self.assemblies = name, assemblies
        _check_zip(content, name)
        load_mlnet()
        request = Request(Operation.MLNET, _Call.LOAD, len(assemblies))
        for path in assemblies:
            request.text(load_components(path))
        request.bytes(content)
        reply = request.send()
        if reason := reply.text():
            _check_native_library(name, reason)
            raise _load_error(name, reason, reply.text(), reply.word())
        self.handle = reply.handle()
        self.stages = tuple(Stage(index, reply.text()) for index in range(reply.word()))
        self.schema = read_schema(reply) or None

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, self._source

    @cached_property
    def steps(self) -> "SavedModel":
        """The model with stages such as FeaturizeText split into steps, which keep their stage's index."""
        request = Request(Operation.MLNET, _Call.SPLIT)
        request.handle(self.handle)
        reply = request.send()
        handle = reply.handle()
        return self.part(
            handle, tuple(Stage(reply.word(), reply.text()) for _ in range(reply.word())), self.schema
        )

    def part(self, handle: Any, stages: tuple[Stage, ...], schema: tuple[Column, ...] | None) -> "SavedModel":
        """A model of some of this one's transformers, which .NET holds under `handle`. It does not pickle."""
        part = object.__new__(SavedModel)
        part.name, part.schema, part.stages, part.handle = self.name, schema, stages, handle
        handle.roots = self.handle
        return part


@lru_cache(maxsize=2)  # A worker is sent the same model with each chunk of the data.
def _unpickled(content: bytes, assemblies: tuple[str, ...], name: str) -> SavedModel:
    return SavedModel(content, assemblies, name)


def _check_zip(content: bytes, name: str) -> None:
    """ML.NET does not verify a zip's checksums, and would score with damaged weights."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            if not any(entry.endswith("Model.key") for entry in archive.namelist()):
                raise FormatError("it is a zip with no Model.key")
            if sum(entry.file_size for entry in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise FormatError("it unpacks to over the limit of 4 GiB")
            if (damaged := archive.testzip()) is not None:
                raise FormatError(f"its entry {damaged!r} is damaged")
    except Exception as error:  # zipfile and zlib share no base for damage
        raise FormatError(f"{name}: not an ML.NET model: {error}") from None


def _check_native_library(name: str, reason: str) -> None:
    """A native library that does not load is the installation's fault, and not the model's or the data's."""
    if found := re.match(r"DllNotFoundException: [^']*'([^']+)'", reason):
        raise SetupError(
            f"{name}: needs the native library {found[1]}, which is missing or does not load. Reinstall "
            f"onnx-dotnet-bridge, or use a platform that has it. {system_libraries.remedy(reason)}".strip()
        ) from None


def _load_error(name: str, reason: str, assembly: str, lacks_contract: int) -> Exception:
    if kind := _UNSUPPORTED.get(assembly):
        return UnsupportedError(f"{name}: is {kind}, which is not supported: go on running it with ML.NET")
    if assembly:
        ours = assembly.startswith("Microsoft.ML")
        origin = f"the NuGet package {assembly}" if ours else "the program that saved it"
        return SetupError(f"{name}: needs a component from {origin}: pass {assembly}.dll with --assembly")
    hint = ": pass its library with --assembly" if lacks_contract else ""
    return FormatError(f"{name}: ML.NET cannot load it: {' '.join(reason.split())}{hint}")


@dataclass(frozen=True)
class Layout:
    """The columns of a chain.

    Attributes:
        made: For each stage, the columns that it makes.
        reads: For each output, the inputs that it depends on.
        thresholded: The column that the last predictor compares with `threshold`, if it is a binary one.
        classes: The value that each key of the predicted label stands for, if the model has them.
    """

    made: tuple[tuple[Column, ...], ...]
    outputs: tuple[Column, ...]
    reads: dict[str, frozenset[str]]
    thresholded: str
    threshold: float
    classes: tuple[Any, ...]


def onnx_name(column: str) -> str:
    """The name under which ML.NET's exporter gives an output column."""
    return f"{column}.output"


@dataclass(frozen=True)
class Chain:
    """The first `count` stages of a pipeline, bound to an input schema."""

    model: SavedModel
    inputs: tuple[Column, ...]
    count: int

    @cached_property
    def layout(self) -> Layout:
        """Raises InvalidValueError, with ML.NET's message, if the stages do not accept the inputs."""
        reply = self._request(_Call.DESCRIBE).send()
        made, outputs = tuple(read_schema(reply) for _ in range(self.count)), read_schema(reply)
        reads = {output.name: frozenset(self.inputs[i].name for i in reply.counted()) for output in outputs}
        column, (threshold,) = reply.text(), struct.unpack("d", struct.pack("q", reply.word()))
        classes = [take_apart(read_column(reply, keys))[0].to_pylist() for keys in read_schema(reply)]
        return Layout(made, outputs, reads, column, threshold, tuple(classes[0] if classes else ()))

    def by_step(self, start: int = 0) -> Iterator[tuple[int, "Chain"]]:
        """For each single transformer, yield the index of its stage and the chain that ends with it."""
        for count, step in enumerate(self.model.steps.stages, 1):
            if start <= step.index < self.count:
                yield step.index, Chain(self.model.steps, self.inputs, count)

    def last_alone(self, inputs: tuple[Column, ...]) -> "Chain":
        """The last stage as a pipeline of its own, whose `inputs` are some of the columns that reach it."""
        stage = Stage(0, self.model.stages[self.count - 1].name)
        return Chain(
            self.model.part(self._request(_Call.LAST_ALONE).send().handle(), (stage,), inputs), inputs, 1
        )

    def transform(self, batch: Any, outputs: Sequence[Column]) -> Any:
        """Return a RecordBatch of `outputs`, for a RecordBatch that holds the inputs in their own types."""
        request = self._request(_Call.TRANSFORM)
        request.words.append(batch.num_rows)
        for column in self.inputs:
            if column.dtype:
                write_column(request, column, batch.column(column.name))
        reply = self._send(request, [column.name for column in outputs])
        if (rows := reply.word()) != batch.num_rows:
            raise RunError(
                f"{self.model.name}: made {rows} rows of {batch.num_rows}: it must not filter rows"
            )
        return pa.record_batch({column.name: read_column(reply, column) for column in outputs})

    def export(self, outputs: Sequence[str] = (), *, last_only: bool = False) -> Export:
        reply = self._send(self._request(_Call.EXPORT_LAST if last_only else _Call.EXPORT), outputs)
        failure, content = reply.text(), bytes(reply.bytes())
        warnings = tuple(reply.text() for _ in range(reply.word()))
        # The exporter has a log of its own here, and it warns only when it leaves a stage out.
        return Export(content, failure, warnings, drops_a_stage=bool(warnings))

    def parameter(self, path: str) -> Any:
        """Read a member of the last stage. Raises UnsupportedError if ML.NET has no such member."""
        return self._ask(_Call.PARAMETER, path)

    def key_values(self, column: str) -> Any:
        """Return the values that the keys of an output column stand for, or None."""
        return self._ask(_Call.KEY_VALUES, column)

    def _ask(self, call: _Call, question: str) -> Any:
        request = self._request(call)
        request.text(question)
        return json.loads(request.send().text())

    def _request(self, call: _Call) -> Request:
        request = Request(Operation.MLNET, call)
        request.handle(self.model.handle)
        request.words.append(self.count)
        write_schema(request, self.inputs)
        return request

    def _send(self, request: Request, names: Sequence[str]) -> Reply:
        request.words.append(len(names))
        for name in names:
            request.text(name)
        try:
            return request.send()
        except InvalidValueError as error:
            _check_native_library(self.model.name, str(error))
            raise RunError(f"{self.model.name}: ML.NET failed: {error}") from None


@cache
def normalized_characters(case: str, diacritics: bool, punctuation: bool, numbers: bool) -> dict[str, str]:
    """Map each character that NormalizeText changes to its replacement. The flags say what it keeps."""
    request = Request(Operation.MLNET, _Call.NORMALIZED)
    request.text(case)
    request.words += (diacritics, punctuation, numbers)
    return dict(json.loads(request.send().text()))


def stop_words(language: str) -> list[str]:
    request = Request(Operation.MLNET, _Call.STOP_WORDS)
    request.text(language)
    return [word for word in request.send().text().splitlines() if word.strip()]
