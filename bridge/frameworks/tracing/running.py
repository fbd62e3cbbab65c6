"""Runs one of the user's functions on traced rows, and gives the columns that it computes."""

import inspect
from collections.abc import Callable
from typing import Any

from bridge.building.columns import Features
from bridge.errors import UnsupportedError
from bridge.frameworks import answers
from bridge.frameworks.converters.step import Step
from bridge.frameworks.tracing import records, views
from bridge.frameworks.tracing.branches import explore
from bridge.frameworks.tracing.estimators import traced
from bridge.frameworks.tracing.objects import Traced, cells_of
from bridge.frameworks.tracing.trace import FEWER_ROWS, MARK, UNKNOWN, Trace, Untraceable, place_of
from bridge.text import first_line


def trace_function(step: Step, function: Callable[..., Any], **keywords: Any) -> Features:
    """What `function` makes of the step's input. Raises UnsupportedError, which names the place."""
    trace = Trace(step)
    made: Features = run(trace, function, lambda end: trace.features(as_traced(trace, end).terms()), keywords)
    return made


def as_traced(trace: Trace, result: Any) -> Traced:
    if records.are_records(result):
        result = records.as_frame(trace, result)
    made = result if isinstance(result, Traced) else Traced(trace, cells_of(trace, result))
    return trace.refuse(FEWER_ROWS) if any(term.within for term in made.terms()) else made


def run(
    trace: Trace, function: Callable[..., Any], finish: Callable[[Any], Any], keywords: dict[str, Any]
) -> Any:
    """`finish` takes the joined result of all ways through the function."""
    step, view = trace.step, views.enter(trace, function)
    try:
        with answers.quietly():
            given, entered = traced(trace, step.given, step.sample), views.enter(trace, keywords)
            result = explore(
                trace, lambda: view(Traced(trace, given.cells.copy(), given.is_sparse), **entered)
            )
            for refusal in filter(None, (trace.refusal, *trace.doubts.values())):
                raise refusal
            try:
                made = finish(result)
            except Untraceable as error:
                code = getattr(inspect.unwrap(function), "__code__", None)
                where = f"{code.co_filename}, line {code.co_firstlineno}: `{code.co_name}`. " if code else ""
                raise Untraceable(f"{where}{error}") from None
    except Untraceable as error:
        raise UnsupportedError(str(error)) from None
    except UnsupportedError:
        raise
    except Exception as error:  # The real code has run on the sample, so the trace has lost its way.
        raise UnsupportedError(
            str(trace.refusal or f"{_place(error)}{UNKNOWN} ({first_line(error)})")
        ) from error
    step.compared(trace.compared)
    return made


def _place(error: Exception) -> str:
    place, at = "", error.__traceback__
    while at:
        place = place_of(at.tb_frame, at.tb_lasti) if MARK in at.tb_frame.f_globals else place
        at = at.tb_next
    return place
