"""Serves `diff`: compares the values that two programs saved, and names the likely cause of a difference."""

from bridge.diffing.causes import explain
from bridge.diffing.pairing import diff
from bridge.diffing.results import Cause, Diff, Entry

__all__ = ["Cause", "Diff", "Entry", "diff", "explain"]
