"""The JSON report, format 1."""

import json
from collections.abc import Mapping

from bridge.conformance import CaseResult, Report, Status
from bridge.files import StrPath, replacing


def write_json(report: Report, path: StrPath) -> None:
    """Write `report` whole, or leave `path` as it was."""
    earlier = report.baseline
    document = {
        "versions": report.versions,
        "exit_code": report.exit_code,
        "totals": {
            engine: {status: report.counts(engine)[status] for status in Status} for engine in report.engines
        },
        **({"baseline": {"file": earlier.source, "missing": report.missing}} if earlier else {}),
        "cases": [
            {
                "name": row.case.name,
                **({"suite": row.case.suite} if row.case.suite else {"path": str(row.case.path)}),
                "results": {engine: _result(report, row, engine) for engine in row.results},
            }
            for row in report.cases
        ],
    }
    write_document(document, path)


def write_document(document: Mapping[str, object], path: StrPath) -> None:
    """The report of any command."""
    with replacing(path) as file:
        file.write(json.dumps({"format": 1, **document}, indent=1).encode() + b"\n")


def _result(report: Report, row: CaseResult, engine: str) -> dict[str, object]:
    result, before = row.results[engine], report.before(row, engine)
    optional = {
        "known": result.known,
        "unreadable": result.unreadable,
        "change": report.change(row, engine),
        "was": before and before.status,
    }
    return {"status": result.status, "detail": result.detail, **{k: v for k, v in optional.items() if v}}
