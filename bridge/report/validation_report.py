"""The reports of `validate` and `export`, with their JSON, JUnit and HTML content."""

from dataclasses import asdict
from functools import partial

from markupsafe import Markup

from bridge.report import validation_text as words
from bridge.report.formats import Content
from bridge.report.junit import Check, Outcome, Suites
from bridge.report.plots import error_plots
from bridge.validation.results import ENGINES, Findings, Validation, Verdict, worst

_MAX_PLOTTED_COLUMNS = 8


def validation_content(validation: Validation) -> Content:
    return Content(
        "validate",
        words.headline(validation),
        validation.versions,
        partial(words.lines, validation),
        partial(_document, validation),
        partial(_suites, validation),
        "validate",
        lambda: {"validation": validation, "words": words, "plots": partial(_plots, validation)},
    )


def _document(validation: Validation) -> dict[str, object]:
    parts = validation.parts.values()
    engines = {
        engine: {
            "verdict": worst(part.engines[engine].verdict for part in parts if engine in part.engines),
            "detail": next((text for p in parts if (text := _failure(p, engine))), ""),
        }
        if not validation.export_failure
        else {"verdict": Verdict.EXPORT_FAILED, "detail": validation.export_failure}
        for engine in dict.fromkeys([*ENGINES, *(name for part in parts for name in part.engines)])
    }
    probes = validation.probes
    return {
        "verdict": validation.verdict,
        "exit_code": validation.exit_code,
        **_part(validation, validation.data or Findings()),
        "sampled": validation.sampled,
        "made_up": validation.data is None,
        "coverage": asdict(validation.coverage),
        "engines": engines,
        "stage": validation.stage and asdict(validation.stage),
        "stages": [stage.name for stage in validation.stages],
        "cause": validation.cause,
        "repairable": validation.repairable,
        "repairs": [asdict(repair) for repair in validation.repairs],
        "caveats": validation.export.caveats,
        "probe": probes
        and {
            "verdict": (validation.export_failure and validation.verdict) or probes.verdict,
            **_part(validation, probes),
        },
        "batch_size": validation.batch_size,
        "tolerance": asdict(validation.tolerance),
        "warnings": validation.warnings,
        "notes": validation.notes,
    }


def _failure(part: Findings, engine: str) -> str:
    return part.engines[engine].failure or part.engines[engine].batch_failure


def _part(validation: Validation, part: Findings) -> dict[str, object]:
    columns = [
        {
            "name": column.name,
            "type": column.type,
            "expected_shape": validation.expected_shape(column),
            "shape": validation.shape_of(column),
            "mismatched_rows": part.most("mismatched", column.name),
            "mismatched_rows_in_batches": part.most("mismatched_in_batches", column.name),
            "near_tie_rows": part.most("near_ties", column.name),
            "missing": any(column.name in tally.missing for tally in part.engines.values()),
        }
        for column in validation.columns
        if part.engines
    ]
    return {
        "rows": part.rows,
        "refused_rows": part.refused,
        "single_rows": max((tally.single_rows for tally in part.engines.values()), default=0),
        "columns": columns,
        "examples": [asdict(example) for example in words.examples(part)],
    }


def _suites(validation: Validation) -> Suites:
    """One suite for the verdict, and one for each engine and kind of row, with a test for each column."""
    detail = "\n".join(words.explanation(validation))
    whole = Check(
        "the export agrees", "failure" if validation.exit_code else "passed", validation.verdict, detail
    )
    suites = {"verdict": [whole]}
    for name, part in validation.parts.items():
        for engine, tally in part.engines.items():
            checks = suites[f"{engine}.{name}"] = []
            for column in validation.columns:
                in_batches = validation.batch_size > 1 and tally.mismatched_in_batches[column.name]
                wrong = tally.mismatched[column.name] or in_batches
                outcome: Outcome = "error" if tally.failure else "failure" if wrong else "passed"
                text = tally.failure or words.column_result(Findings(part.rows, {engine: tally}), column.name)
                checks.append(Check(column.name, outcome, tally.verdict, text))
    return suites


def _plots(validation: Validation, part: Findings) -> dict[str, Markup]:
    """The worst engine's float columns: those that differ first, then the others that the model computes."""
    tallies = [tally for tally in part.engines.values() if tally.points]
    points = max(tallies, key=lambda tally: tally.mismatched.total()).points if tallies else {}
    latest_first = [n for n in reversed(points) if n in validation.computed or part.most("mismatched", n)]
    order = sorted(latest_first, key=lambda name: not any(point.differs for point in points[name]))
    return {
        name: error_plots(points[name], validation.framework, "ONNX")
        for name in order[:_MAX_PLOTTED_COLUMNS]
        if points[name]
    }
