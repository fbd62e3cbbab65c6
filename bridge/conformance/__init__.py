"""Run case folders on engines, each in a process of its own, and judge the results."""

from bridge.conformance.cases import CaseFolder, collect
from bridge.conformance.results import CaseResult, Report, Result, Status
from bridge.conformance.runner import run

__all__ = ["CaseFolder", "CaseResult", "Report", "Result", "Status", "collect", "run"]
