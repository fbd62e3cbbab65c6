"""Serves `conform` and `record`: runs test case folders on engines, and writes such folders."""

from bridge.conformance.cases import CaseFolder, collect
from bridge.conformance.recording import record, save_cases
from bridge.conformance.results import CaseResult, Change, Report, Result, Status
from bridge.conformance.runner import run

__all__ = [
    "CaseFolder",
    "CaseResult",
    "Change",
    "Report",
    "Result",
    "Status",
    "collect",
    "record",
    "run",
    "save_cases",
]
