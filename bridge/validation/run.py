"""Runs a validation from start to end, and writes an export once it is proven."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from typing import Any, Unpack

from bridge.engines import pool
from bridge.engines.sessions import MANAGED
from bridge.errors import InvalidValueError
from bridge.files import StrPath, check_writable, replacing
from bridge.testdata import Case
from bridge.validation.choice import Request, UsersExport
from bridge.validation.faulty_stage import Diagnosis, diagnose
from bridge.validation.keywords import ExportKeywords, ValidateKeywords, spelled_out
from bridge.validation.metadata import for_program, with_metadata
from bridge.validation.options import Options
from bridge.validation.proof import Proof
from bridge.validation.results import Validation, Verdict
from bridge.validation.saved_case import passing_case, save_case
from bridge.validation.source import Compiler, Source
from bridge.validation.warning_filters import filters_kept

_TIMED_OUT = "An engine ran out of time. If the model is only slow, raise --timeout."
_FREQUENT_FLIPS = "The labels flip where the scores nearly tie, and on too many rows for rounding to excuse."
_ONLY_MANAGED = "Only the managed runtime differs. Leave out `--runtime managed`, to use ONNX Runtime."
_BLANK = (
    "every value is NaN or within tolerance of 0 or of all the others, so agreement shows "
    "little: check the data, --atol and --rtol"
)

OnProven = Callable[[Validation, Case], Iterable[str]]


@spelled_out
def validate(
    source: Source, data: Any = None, onnx: UsersExport | None = None, **options: Unpack[ValidateKeywords]
) -> Validation:
    """Score `data` with the Source, and with its ONNX export on .NET's and Python's ONNX Runtime.

    `data` is a file or a table. `onnx` is the export to check; by default that is a new stock export.
    """
    settings = Options(**options)
    source = source.with_options(opset=None, from_stage=settings.from_stage)
    with pool.engines_kept(), filters_kept():
        return _result(Proof(source, data, Request(False, onnx, settings.columns), settings))


@spelled_out
def export(
    source: Source,
    data: Any,
    output: StrPath,
    *,
    on_proven: OnProven | None = None,
    compiler: Compiler | None = None,
    **options: Unpack[ExportKeywords],
) -> Validation:
    """Validate a repaired export on `data`, and write it to `output` only if the result's `exit_code` is 0.

    `on_proven` is called before the file is written, with the result and a case of some of the proven
    rows. It returns notes for the result. With `compiler`, the export's program for the managed runtime is
    proven too, and is written to `<output>.managed` unless `on_proven` takes it.
    """
    program_path = f"{os.fspath(output)}.managed" if compiler and not on_proven else None
    for written in (output, program_path) if program_path else (output,):
        check_writable(written)
        for path in (*source.files, data):
            if isinstance(path, str | os.PathLike) and os.path.realpath(path) == os.path.realpath(written):
                raise InvalidValueError(f"{os.fspath(written)}: writing it would overwrite an input")
    settings = Options(**options)
    source = source.with_options(opset=settings.opset, from_stage=settings.from_stage)
    request = Request(
        True, settings.onnx, settings.outputs, settings.all_outputs, settings.plain_names, compiler
    )
    with pool.engines_kept(), filters_kept():
        proof = Proof(source, data, request, settings)
        result = _result(proof)
        if result.exit_code:
            return result
        if request.is_ours:
            data_name = None if data is None else proof.table.name
            content = with_metadata(result, proof.source.signature, proof.rules, data_name)
            result = replace(result, export=replace(result.export, content=content))
        if compiler:
            sealed = compiler.sealed(proof.program, for_program(result.export.content))
            result = replace(result, export=replace(result.export, program=sealed))
        if on_proven:
            comparison = proof.comparison.of(result.export.content)
            case, notes = passing_case(comparison, proof.ordinary, proof.probes)
            result = replace(result, notes=(*result.notes, *notes, *on_proven(result, case)))
    with replacing(output) as file:
        file.write(result.export.content)
        if program_path:
            with replacing(program_path) as beside:
                beside.write(result.export.program)
            result = replace(result, notes=(*result.notes, f"the managed runtime's file is {program_path}"))
    return result


def _result(proof: Proof) -> Validation:
    """Run the proof, and say what it found and why."""
    proof.check()
    signature, options, notes = proof.source.signature, proof.options, proof.notes
    diagnosis = _diagnosis(proof)
    if proof.blank and proof.verdict.severity < Verdict.DIFFERS.severity:
        notes.append(f"{', '.join(sorted(proof.blank))}: {_BLANK}")
    if options.save_case is not None:
        notes.append(_save_case(proof, options.save_case))
    return Validation(
        proof.found.get("data"),
        proof.found.get("probes"),
        proof.comparison.outputs,
        signature.computed,
        signature.stages,
        diagnosis.stage,
        diagnosis.cause or proof.export.failure,
        diagnosis.repairable,
        proof.export,
        (*proof.table.notes, *notes),
        proof.comparison.settings.batch_size,
        options.tolerance,
        proof.versions,
        signature.framework,
        signature.vector_rows,
        proof.plan.coverage,
        options.follows_spread,
    )


def _diagnosis(proof: Proof) -> Diagnosis:
    if proof.found[proof.worst_part].timed_out:  # Every part of the model might time out too, and be blamed.
        return Diagnosis(None, _TIMED_OUT)
    if proof.verdict is Verdict.AGREES or proof.export.stage is not None:
        return Diagnosis(proof.export.stage)
    tallies = proof.found[proof.worst_part].engines
    if {name for name, tally in tallies.items() if tally.verdict is not Verdict.AGREES} == {MANAGED}:
        return Diagnosis(None, _ONLY_MANAGED)
    if stage := proof.wrong_alone:
        return Diagnosis(
            stage, "Its export is wrong on rows of its own inputs, which were made for its leaves."
        )
    comparison = replace(proof.comparison, made_up=proof.worst_part == "probes")
    repaired = proof.request.repaired if proof.request.onnx is None else None
    found = diagnose(comparison, proof.sample, proof.verdict, repaired)
    return replace(found, cause=f"{_FREQUENT_FLIPS} {found.cause}".strip()) if proof.flips_often else found


def _save_case(proof: Proof, folder: StrPath) -> str:
    """Save the case unless it would mislead, and return a note that says which."""
    if not proof.comparison.content:
        return "no case was saved, since there is no export"
    tallies = [tally for part in proof.found.values() for tally in part.engines.values()]
    if lacking := {name for tally in tallies for name in tally.missing}:
        return f"no case was saved: it would pass, with no {', '.join(sorted(lacking))}"
    save_case(proof.comparison, proof.sample, folder)
    return f"the case was saved to {os.fspath(folder)}"
