"""Read an earlier run's JSON report, to judge a new run against it."""

import json
import os
import reprlib
from collections.abc import Sequence
from pathlib import Path

from bridge.conformance.cases import CaseFolder
from bridge.conformance.results import Baseline, Result, Status
from bridge.errors import FormatError, InvalidValueError
from bridge.files import StrPath, accessing

_MAX_BYTES = 256 * 2**20


def read_baseline(
    path: StrPath, cases: Sequence[CaseFolder], engines: Sequence[str], keyword: str = ""
) -> Baseline:
    """Read the report at `path`. It must share at least one case and one engine with this run.

    Cases without `keyword` in their name are left out, as `collect` does, so they do not count as missing.
    """
    with accessing(path), open(path, "rb") as file:
        content = file.read(_MAX_BYTES + 1)
    try:
        if len(content) > _MAX_BYTES:
            raise FormatError(f"it is larger than {_MAX_BYTES >> 20} MiB")
        results, names_by_folder = _parse(json.loads(content))
    except (ValueError, RecursionError) as error:
        raise FormatError(f"{os.fspath(path)}: not a report of `conform --json`: {error}") from error

    # A case gets a longer name when another of the same name is added, so match by folder too.
    for case in cases:
        earlier = names_by_folder.get(case.path)
        if case.name not in results and earlier in results and all(c.name != earlier for c in cases):
            results[case.name] = results.pop(earlier)

    shared = [results[case.name] for case in cases if case.name in results]
    if not shared:
        example = f"; its first is {next(iter(results))!r}" if results else ""
        raise InvalidValueError(f"{os.fspath(path)}: the baseline shares no case with this run{example}")
    if not any(engine in row for row in shared for engine in engines):
        theirs = ", ".join(dict.fromkeys(engine for row in shared for engine in row))
        raise InvalidValueError(
            f"{os.fspath(path)}: the baseline shares no engine with this run; it has {theirs or 'none'}"
        )
    kept = {name: row for name, row in results.items() if keyword.casefold() in name.casefold()}
    return Baseline(os.fspath(path), kept)


def _parse(document: object) -> tuple[dict[str, dict[str, Result]], dict[Path, str]]:
    match document:
        case {"format": 1, "cases": list(rows)}:
            pass
        case {"format": found} if found != 1:
            raise FormatError(f"its format is {reprlib.repr(found)}, and this version reads format 1")
        case _:
            raise FormatError("expected an object with 'format' and a list of 'cases'")
    results: dict[str, dict[str, Result]] = {}
    names_by_folder = {}
    for index, row in enumerate(rows):
        match row:
            case {"name": str(name)} if name in results:
                raise FormatError(f"case {name!r} stands twice")
            case {"name": str(name), "results": dict(entries)}:
                results[name] = {engine: _result(name, engine, entry) for engine, entry in entries.items()}
                if isinstance(row.get("path"), str):
                    names_by_folder[Path(row["path"])] = name
            case _:
                raise FormatError(f"cases[{index}] needs a 'name' and its 'results' by engine")
    return results, names_by_folder


def _result(name: str, engine: str, entry: object) -> Result:
    if not isinstance(entry, dict) or entry.get("status") not in list(Status):
        raise FormatError(
            f"case {name!r} on {engine!r}: expected a 'status' out of {', '.join(Status)}, "
            f"got {reprlib.repr(entry)}"
        )
    known = str(entry["known"]) if entry.get("known") else None
    return Result(Status(entry["status"]), unreadable=entry.get("unreadable") is True, known=known)
