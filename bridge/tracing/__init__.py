"""Serves `compare`: runs one model on two engines, and finds the first node at which they disagree."""

from bridge.tracing.results import Comparison, Finding
from bridge.tracing.run import compare

__all__ = ["Comparison", "Finding", "compare"]
