"""Traces users' own NumPy and pandas code into the builder."""

from bridge.frameworks.tracing import (  # noqa: F401  They declare their rules.
    arrays,
    dates,
    frames,
    series,
    strings,
    ufuncs,
)
from bridge.frameworks.tracing.running import trace_function

__all__ = ["trace_function"]
