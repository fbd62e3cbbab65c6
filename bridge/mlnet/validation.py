"""Does a model's ONNX export predict what ML.NET predicts?"""

import os
import platform
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from itertools import chain, repeat
from typing import Any

import pyarrow as pa

from bridge import __version__, ir, serde
from bridge.compare import Tolerance
from bridge.conformance.pool import engines_kept
from bridge.conformance.spreading import in_order
from bridge.errors import FormatError, InvalidValueError
from bridge.files import StrPath
from bridge.mlnet import cases, runtime
from bridge.mlnet.blame import Exporter, own_export
from bridge.mlnet.diagnosis import Diagnosis, diagnose
from bridge.mlnet.needs import Needs
from bridge.mlnet.pipeline import Pipeline, choose, load
from bridge.mlnet.probes import probe_rows
from bridge.mlnet.results import Findings, Validation, Verdict
from bridge.mlnet.schema import Column
from bridge.mlnet.tables import Rows, open_rows
from bridge.mlnet.trial import ALL_ROWS, DEFAULT_BATCH_SIZE, Outcome, Settings, Trial
from bridge.testdata.writer import check_folder

# Where batches agree, so many rows of the first part of the data are run alone, and of each later one.
_FIRST_SINGLES, _LATER_SINGLES = 1000, 16
_LOCAL_PARTS, _SPREAD_PARTS = 2, 32
_PART_ITEMS = 1 << 21
_VARYING_ITEMS = 64
_SAMPLE_ROWS = 100


def validate(
    model: StrPath | Pipeline,
    data: Any = None,
    *,
    onnx: StrPath | ir.Model | None = None,
    batch_size: int = DEFAULT_BATCH_SIZE,
    map: Mapping[str, str] | None = None,
    columns: Sequence[str] | None = None,
    probe: bool = False,
    rtol: float = 1e-4,
    atol: float = 1e-5,
    save_case: StrPath | None = None,
    ort_dir: StrPath | None = None,
    executor: Executor | None = None,
    on_rows: Callable[[int], object] = lambda _: None,
    _exporter: Exporter = own_export,
) -> Validation:
    """Score `data` with ML.NET, and run the export on it in .NET's and in Python's ONNX Runtime.

    `data` is a file or a table; without it, only edge rows are used. `onnx` is an export to check in place of
    a new one. `map` gives a column its field, and `columns` limits the outputs that are compared. `executor`
    takes the parts of the data, and `on_rows` is told the size of each as it ends.
    """
    if batch_size < 1:
        raise InvalidValueError(f"the batch size must be at least 1, got {batch_size}")
    tolerance = Tolerance(rtol, atol)
    if save_case is not None:
        check_folder(save_case)
    needs = (model if isinstance(model, Pipeline) else load(model))._needs
    rows = _no_rows(needs) if data is None else open_rows(data, needs, map or {})
    needs, settings = rows.needs, Settings(rows.given, tolerance, batch_size, ort_dir)
    outputs, notes = _compared(needs, rows, columns)
    export = _exporter(needs, outputs) if onnx is None else _users_export(onnx)
    trial = settings.trial(needs, export.content, outputs)
    parts = _parts(rows.batches, (*needs.columns, *outputs), batch_size)
    first = next(parts, None)
    if data is not None and first is None:
        raise FormatError(
            f"{os.fspath(data) if isinstance(data, str | os.PathLike) else 'the table'}: has no rows"
        )

    versions = {"bridge": __version__, "python": platform.python_version(), "mlnet": runtime.start()}
    streams = {} if first is None else {"data": chain([first], parts)}
    if probe or data is None:
        streams["probes"] = chain([probes := probe_rows(needs, first)])
    found = {name: Findings() for name in streams}
    suspects: dict[tuple[str, Verdict], Any] = {}
    with ExitStack() as stack, engines_kept():
        pool = executor or stack.enter_context(ThreadPoolExecutor(_LOCAL_PARTS))
        for name, stream in streams.items():
            for outcome in (
                (Outcome(Findings(part.num_rows), part[:0], {}) for part in stream)
                if export.failure
                else _outcomes(trial, stream, batch_size, pool, _SPREAD_PARTS if executor else _LOCAL_PARTS)
            ):
                found[name].add(outcome.findings)
                suspects.setdefault((name, outcome.findings.verdict), outcome.suspects)
                versions |= outcome.versions
                on_rows(outcome.findings.rows)
        # Where the user's own rows are wrong, that is the fault to explain, whatever the edge rows add.
        real = "data" in found and found["data"].verdict.severity >= Verdict.DIFFERS.severity
        name = "data" if real else max(found, key=lambda name: found[name].verdict.severity)
        verdict = Verdict.EXPORT_FAILED if export.failure else found[name].verdict
        ordinary = (probes if first is None else first)[:_SAMPLE_ROWS]
        sample = pa.concat_batches([suspects[name, found[name].verdict], ordinary])
        diagnosis = Diagnosis(export.stage)
        if verdict is not Verdict.AGREES and export.stage is None:
            diagnosis = diagnose(needs, settings, trial, sample, verdict, _exporter if onnx is None else None)
        if save_case is not None:
            lacking = {c for part in found.values() for t in part.engines.values() for c in t.missing}
            if export.failure:
                notes.append("no case was saved, since there is no export")
            elif lacking:
                notes.append(f"no case was saved: it would pass, with no {', '.join(sorted(lacking))}")
            else:
                cases.save_case(trial, sample, batch_size > 1, save_case)
                notes.append(f"the case was saved to {os.fspath(save_case)}")

    return Validation(
        found.get("data"),
        found.get("probes"),
        outputs,
        frozenset(column.name for made in trial.chain.layout.made for column in made),
        needs.chain.model.stages,
        diagnosis.stage,
        diagnosis.cause,
        diagnosis.repairable,
        export,
        (*rows.notes, *notes),
        batch_size,
        tolerance,
        versions,
    )


def _no_rows(needs: Needs) -> Rows:
    notes = ["no data was given, so only made-up edge rows were checked: they reach few of the model's paths"]
    return Rows(needs, frozenset(column.name for column in needs.columns), notes, iter(()))


def _compared(needs: Needs, rows: Rows, names: Sequence[str] | None) -> tuple[tuple[Column, ...], list[str]]:
    scoring, determined = needs.scoring(rows.given)
    outputs, notes = choose(determined, names), []
    made = {column.name for stage in scoring.layout.made for column in stage}
    if not outputs or (made and made.isdisjoint(column.name for column in outputs)):
        subject = "the data determines" if names is None else f"{', '.join(names)} would check"
        raise InvalidValueError(f"{subject} none of the columns that the model computes")
    if absent := [column.name for column in needs.columns if column.name not in rows.given]:
        notes.append(f"the data lacks {', '.join(absent)}")
    if left_out := [column.name for column in scoring.layout.outputs if column not in outputs]:
        notes.append(f"not compared: {', '.join(left_out)}")
    return outputs, notes


def _users_export(onnx: StrPath | ir.Model) -> runtime.Export:
    model = onnx if isinstance(onnx, ir.Model) else serde.load(onnx)
    return runtime.Export(serde.to_proto(model).SerializeToString(), "", ())


def _parts(batches: Iterable[Any], columns: Sequence[Column], batch_size: int) -> Iterator[Any]:
    """The rows in parts of one size, whatever the file's blocks: whole batches, and bounded in memory."""
    size = _PART_ITEMS // sum(column.size or _VARYING_ITEMS for column in columns)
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


def _outcomes(
    trial: Trial, parts: Iterable[Any], batch_size: int, pool: Executor, ahead: int
) -> Iterator[Outcome]:
    singles = repeat(ALL_ROWS) if batch_size == 1 else chain([_FIRST_SINGLES], repeat(_LATER_SINGLES))
    return in_order(pool, map(partial, repeat(trial.run), parts, singles), ahead)
