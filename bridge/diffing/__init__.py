"""What two programs really fed a model, or got from it, and the likely cause where that differs."""

from bridge.diffing.causes import explain
from bridge.diffing.pairing import diff
from bridge.diffing.results import Cause, Diff, Entry

__all__ = ["Cause", "Diff", "Entry", "diff", "explain"]
