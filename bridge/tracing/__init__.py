"""One model on two engines, down to the first node that differs."""

from bridge.tracing.comparing import compare
from bridge.tracing.results import Comparison, Finding

__all__ = ["Comparison", "Finding", "compare"]
