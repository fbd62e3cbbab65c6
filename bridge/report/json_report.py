"""The JSON report, format 1."""

import json

from bridge.conformance import Report, Result, Status
from bridge.files import StrPath, replacing


def write_json(report: Report, path: StrPath) -> None:
    """Write `report` whole, or leave `path` as it was."""
    document = {
        "format": 1,
        "versions": report.versions,
        "exit_code": report.exit_code,
        "totals": {
            engine: {status: report.counts(engine)[status] for status in Status} for engine in report.engines
        },
        "cases": [
            {
                "name": row.case.name,
                **({"suite": row.case.suite} if row.case.suite else {"path": str(row.case.path)}),
                "results": {engine: _result(result) for engine, result in row.results.items()},
            }
            for row in report.cases
        ],
    }
    with replacing(path) as file:
        file.write(json.dumps(document, indent=1).encode() + b"\n")


def _result(result: Result) -> dict[str, str]:
    known = {} if result.known is None else {"known": result.known}
    return {"status": result.status, "detail": result.detail, **known}
