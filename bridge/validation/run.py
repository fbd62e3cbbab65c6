"""Runs a validation from start to end, and writes an export once it is proven."""

import os
import platform
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError, Executor, ThreadPoolExecutor
from dataclasses import dataclass, field, fields, replace
from functools import partial
from itertools import chain
from typing import Any

import pyarrow as pa

from bridge import __version__
from bridge.compare import Tolerance
from bridge.engines import pool
from bridge.engines.executors import in_order
from bridge.errors import FormatError, InvalidTypeError, InvalidValueError
from bridge.files import StrPath, check_writable, replacing
from bridge.tables.columns import Column
from bridge.tables.reading import Table, open_table
from bridge.testdata import Case
from bridge.testdata.writer import check_folder
from bridge.validation.choice import Request, UsersExport, choose_export
from bridge.validation.comparison import DEFAULT_BATCH_SIZE, Comparison, Outcome, Settings
from bridge.validation.faulty_stage import Diagnosis, diagnose
from bridge.validation.metadata import with_metadata
from bridge.validation.probes import describe_made_up, probe_rows
from bridge.validation.results import Findings, Validation, Verdict
from bridge.validation.saved_case import passing_case, save_case
from bridge.validation.single_rows import RowSampler
from bridge.validation.source import Source

_LOCAL_CHUNKS, _SPREAD_CHUNKS = 2, 32
_CHUNK_ITEMS = 1 << 21
_CHUNK_ROWS = 1 << 15  # One call to a worker, with one time limit, may have to run each of them alone.
_VARYING_ITEMS = 64
_SAMPLE_ROWS = 100
_TIMED_OUT = "An engine ran out of time. If the model is only slow, raise --timeout."
_BLANK = (
    "every value is NaN or within tolerance of 0 or of all the others, so agreement shows "
    "little: check the data, --atol and --rtol"
)

OnProven = Callable[[Validation, Case], Iterable[str]]


@dataclass(frozen=True, kw_only=True)
class Options:
    """The keyword arguments of `validate` and `export`.

    Attributes:
        batch_size: The rows in one call. With 1, an export that is wrong only in batches is accepted.
        all_rows: Whether to run every row alone, even beyond the first 100,000.
        map: The field of the data that feeds a column, by name or by number.
        encoding: The encoding of a text file of data, such as utf-16 or cp1252.
        probe: Whether to check edge rows too. Without data, they and made-up usual rows are always checked.
        from_stage: The stage at which the export starts, by its number or name. The caller runs those before.
        save_case: A folder for a test case that holds the Source's answers.
        ort_dir: A .NET build output folder, whose ONNX Runtime is used in place of ours.
        timeout: The seconds that an engine may take for one chunk of rows.
        executor: Takes the chunks of rows, in place of this process.
        on_rows: Is called with the number of rows in each chunk, once it has been checked.
    """

    batch_size: int = DEFAULT_BATCH_SIZE
    all_rows: bool = False
    map: Mapping[str, str] | None = None
    encoding: str = "utf-8"
    probe: bool = False
    from_stage: str | int | None = None
    rtol: float = 1e-4
    atol: float = 1e-5
    save_case: StrPath | None = None
    ort_dir: StrPath | None = None
    timeout: float = pool.DEFAULT_TIMEOUT
    executor: Executor | None = None
    on_rows: Callable[[int], object] = field(default=lambda _: None)

    @classmethod
    def of(cls, keywords: Mapping[str, Any]) -> "Options":
        known = [option.name for option in fields(cls)]
        if unknown := [name for name in keywords if name not in known]:
            raise InvalidTypeError(f"there is no option {unknown[0]!r}, only {', '.join(known)}")
        return cls(**keywords)

    def __post_init__(self) -> None:
        if self.batch_size < 1:
            raise InvalidValueError(f"the batch size must be at least 1, got {self.batch_size}")
        Tolerance(self.rtol, self.atol)
        pool.check_timeout(self.timeout)
        if self.save_case is not None:
            check_folder(self.save_case)


def validate(
    source: Source,
    data: Any = None,
    *,
    onnx: UsersExport | None = None,
    columns: Sequence[str] | None = None,
    **options: Any,
) -> Validation:
    """Score `data` with the Source, and with its ONNX export on .NET's and Python's ONNX Runtime.

    `data` is a file or a table. `onnx` is the export to check; by default that is a new stock export.
    `columns` limits the outputs that are compared. For the other keywords, see `Options`.
    """
    settings = Options.of(options)
    source = source.with_options(opset=None, from_stage=settings.from_stage)
    return _validate(source, data, Request(False, onnx, columns), settings)


def export(
    source: Source,
    data: Any,
    output: StrPath,
    *,
    outputs: Sequence[str] | None = None,
    all_outputs: bool = False,
    opset: int | None = None,
    plain_names: bool = False,
    onnx: UsersExport | None = None,
    on_proven: OnProven | None = None,
    **options: Any,
) -> Validation:
    """Validate a repaired export on `data`, and write it to `output` only if the result's `exit_code` is 0.

    `outputs` are the columns that the file gives; by default the predictions or, with `all_outputs`, all
    that the data determines. `plain_names` names the outputs as their columns, where no input has the name.
    `on_proven` is called before the file is written, with the result and a case of usual and edge rows that
    the export passes. It returns notes for the result.
    """
    check_writable(output)
    for path in (*source.files, data):
        if isinstance(path, str | os.PathLike) and os.path.realpath(path) == os.path.realpath(output):
            raise InvalidValueError(f"{os.fspath(output)}: writing it would overwrite an input")
    settings = Options.of(options)
    source = source.with_options(opset=opset, from_stage=settings.from_stage)
    request = Request(True, onnx, outputs, all_outputs, plain_names)
    result = _validate(source, data, request, settings, on_proven)
    if not result.exit_code:
        with replacing(output) as file:
            file.write(result.export.content)
    return result


@pool.engines_kept()
def _validate(
    source: Source, data: Any, request: Request, options: Options, on_proven: OnProven | None = None
) -> Validation:
    schema = source.signature.inputs
    if data is None:
        table = Table.empty(schema, describe_made_up(schema))
    else:
        table = source.open_data(
            data, lambda rows: open_table(rows, schema, options.map or {}, options.encoding)
        )
    source = source.for_table(table)
    signature, tolerance = source.signature, Tolerance(options.rtol, options.atol)
    taken = signature.fed or (() if signature.fixed_layout else signature.inputs.columns)
    taken += () if signature.fixed_layout else signature.outputs  # A vectorizer's may be a million wide.
    if options.batch_size == DEFAULT_BATCH_SIZE and (fed := sum(column.size for column in taken)):
        options = replace(options, batch_size=min(DEFAULT_BATCH_SIZE, max(2, _CHUNK_ITEMS // fed)))
    export, outputs, notes = choose_export(source, table.given, request)
    notes += [f"the caller must first {step}" for step in signature.caller_must]
    settings = Settings(
        table.given, tolerance, options.batch_size, options.ort_dir, options.timeout, table.fields
    )
    comparison = Comparison(source, export.content, outputs, settings)

    columns = signature.inputs.columns
    regroup = partial(_chunks, columns=(*columns, *signature.fed, *outputs), batch_size=options.batch_size)
    chunks = regroup(table.batches(columns))
    first = next(chunks, None)
    if data is not None and first is None:
        raise FormatError(f"{table.name}: has no rows")
    streams: dict[str, Iterator[Any]] = {} if first is None else {"data": chain([first], chunks)}
    if options.probe or data is None:
        streams["probes"] = regroup(
            [probes := source.with_made_up_files(probe_rows(signature.inputs, first))]
        )

    versions = {"bridge": __version__, "python": platform.python_version(), **signature.versions}
    found = {name: Findings() for name in streams}
    suspects: dict[tuple[str, Verdict], Any] = {}
    blank = {column.name for column in outputs}
    for name, stream in streams.items():
        for outcome in _outcomes(None if export.failure else comparison, stream, options):
            found[name].add(outcome.findings)
            suspects.setdefault((name, outcome.findings.verdict), outcome.suspects)
            versions |= outcome.versions
            blank &= outcome.blank
            options.on_rows(outcome.findings.rows)
        if not found[name].rows and (name == "data" or data is None):
            raise InvalidValueError(f"{signature.framework} itself refuses every row, {found[name].refusal}")
    # Where the user's own rows are wrong, that is the fault to explain, whatever the edge rows add.
    real = "data" in found and found["data"].verdict.severity >= Verdict.DIFFERS.severity
    name = "data" if real else max(found, key=lambda name: found[name].verdict.severity)
    verdict = Verdict.EXPORT_FAILED if export.failure else found[name].verdict
    ordinary = (probes if first is None else first)[:_SAMPLE_ROWS]
    sample = pa.concat_batches([suspects[name, found[name].verdict], ordinary])
    diagnosis = Diagnosis(export.stage)
    if found[name].timed_out:  # Every part of the model might time out too, and be blamed.
        diagnosis = Diagnosis(None, _TIMED_OUT)
    elif verdict is not Verdict.AGREES and export.stage is None:
        diagnosis = diagnose(comparison, sample, verdict, request.repaired if request.onnx is None else None)
    if blank and verdict.severity < Verdict.DIFFERS.severity:
        notes.append(f"{', '.join(sorted(blank))}: {_BLANK}")
    if options.save_case is not None:
        notes.append(_save_case(comparison, sample, found.values(), options.save_case))

    result = Validation(
        found.get("data"),
        found.get("probes"),
        outputs,
        signature.computed,
        signature.stages,
        diagnosis.stage,
        diagnosis.cause,
        diagnosis.repairable,
        export,
        (*table.notes, *notes),
        options.batch_size,
        tolerance,
        versions,
        signature.framework,
        signature.fixed_layout,
    )
    if request.repaired and request.onnx is None and not result.exit_code:
        content = with_metadata(result, source, ordinary, None if data is None else table.name)
        result = replace(result, export=replace(export, content=content))
    if on_proven and not result.exit_code:
        edges = source.with_made_up_files(probe_rows(signature.inputs, ordinary if first is None else first))
        case, notes = passing_case(comparison.of(result.export.content), ordinary, edges)
        result = replace(result, notes=(*result.notes, *notes, *on_proven(result, case)))
    return result


def _chunks(batches: Iterable[Any], columns: Sequence[Column], batch_size: int) -> Iterator[Any]:
    """Regroup rows into chunks of one size: a whole number of batches, and bounded in memory."""
    size = min(_CHUNK_ROWS, _CHUNK_ITEMS // sum(column.size or _VARYING_ITEMS for column in columns))
    size = max(2, batch_size, size - size % batch_size)
    waiting: list[Any] = []
    for batch in batches:
        waiting.append(batch)
        if sum(part.num_rows for part in waiting) >= size:
            table = pa.Table.from_batches(waiting)
            whole = table.num_rows - table.num_rows % size
            yield from (pa.concat_batches(table[at : at + size].to_batches()) for at in range(0, whole, size))
            waiting = table[whole:].to_batches()
    if any(part.num_rows for part in waiting):
        yield pa.concat_batches(waiting)


class _Turns:
    """Lets one chunk at a time use the engines. After Ctrl-C, one that waited must not start them again."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self.over = False

    def __enter__(self) -> None:
        self._lock.acquire()
        if self.over:
            self._lock.release()
            raise CancelledError

    def __exit__(self, *_: object) -> None:
        self._lock.release()


def _outcomes(comparison: Comparison | None, chunks: Iterable[Any], options: Options) -> Iterator[Outcome]:
    """Check each chunk. With no export to compare, the rows are only read and counted."""
    if comparison is None:
        yield from (Outcome(Findings(chunk.num_rows), chunk[:0], {}) for chunk in chunks)
        return
    sampler = RowSampler(comparison.source.signature.inputs.columns)
    every_row = options.all_rows or options.batch_size == 1
    # Here, the Source scores the next chunk while one process for each engine checks the last.
    turns = _Turns()
    run = partial(comparison.run, turn=None if options.executor else turns)
    calls = (partial(run, chunk, None if every_row else sampler.choose(chunk)) for chunk in chunks)
    executor = options.executor or ThreadPoolExecutor(_LOCAL_CHUNKS)
    try:
        yield from in_order(executor, calls, _SPREAD_CHUNKS if options.executor else _LOCAL_CHUNKS)
    finally:
        turns.over = True
        if not options.executor:
            executor.shutdown(wait=False)  # After Ctrl-C, its threads end only when the engines are stopped.


def _save_case(comparison: Comparison, rows: Any, found: Iterable[Findings], folder: StrPath) -> str:
    """Save the case unless it would mislead, and return a note that says which."""
    if not comparison.content:
        return "no case was saved, since there is no export"
    if lacking := {name for part in found for tally in part.engines.values() for name in tally.missing}:
        return f"no case was saved: it would pass, with no {', '.join(sorted(lacking))}"
    save_case(comparison, rows, folder)
    return f"the case was saved to {os.fspath(folder)}"
