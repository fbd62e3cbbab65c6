"""Traces users' own NumPy and pandas code into the builder."""

from bridge.frameworks.tracing import arrays, frames, series, ufuncs  # noqa: F401  They declare their rules.
from bridge.frameworks.tracing.running import trace_function

__all__ = ["trace_function"]
