"""The cases of ONNX's suite that a runtime itself fails, from known_failures.toml."""

import re
import tomllib
from functools import cache
from importlib.resources import files
from typing import Any

from bridge.conformance.cases import CaseFolder
from bridge.conformance.results import Result, Status
from bridge.engines.sessions import ENGINES


@cache
def _entries() -> list[dict[str, Any]]:
    text = files("bridge.conformance").joinpath("known_failures.toml").read_text(encoding="utf-8")
    return list(tomllib.loads(text)["failure"])


def reason(case: CaseFolder, result: Result, engine: str | None = None) -> str | None:
    """Return the listed reason for exactly this failure on `engine` (by default any of ours), or None."""
    if case.suite is None or result.unreadable or engine not in (None, *ENGINES):
        return None
    parts = result.detail.split("\n") if result.status is Status.MISMATCH else [result.detail]
    for entry in _entries():
        if (
            result.status == entry["status"]
            and (engine is None or (engine == "reference") == entry.get("reference", False))
            and case.path.name in entry.get(case.suite, ())
            and all(re.search(entry["detail"], part) for part in parts)
        ):
            return str(entry["reason"])
    return None
