"""Traces users' own NumPy and pandas code into the builder.

The function sees its globals and its closure through views, and gets traced objects of three rows. The rule
of each computing function is declared with `@function` or `@member`.
"""

from bridge.frameworks.tracing import (  # noqa: F401  They declare their rules.
    arrays,
    dates,
    formulas,
    frames,
    loops,
    merging,
    numerics,
    python_numbers,
    raising,
    reductions,
    scalars,
    scikit,
    series,
    time_index,
    ufuncs,
)
from bridge.frameworks.tracing.running import trace_function
from bridge.frameworks.tracing.texts import accessor  # noqa: F401

__all__ = ["trace_function"]
