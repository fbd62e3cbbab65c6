"""The values for which Python raises, where the user's code has a `try` that may catch that.

Elsewhere the file may give any answer for such a value, since the code gives none.
"""

import datetime
import dis
import inspect
import math
import operator
from functools import cache, partial, reduce
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing.branches import explore, row_refused
from bridge.frameworks.tracing.objects import CHECKS, FUNCTIONS, Cell, Traced, call, dispatch
from bridge.frameworks.tracing.trace import MARK, Trace

_OVERFLOWING = (math.exp, math.expm1, math.sinh, math.cosh)
_WITH_A_DOMAIN = "acos acosh asin atanh cos log log10 log1p log2 sin sqrt tan"


@cache
def _is_in_try(code: CodeType, offset: int) -> bool:
    """Comprehensions and generators have handlers too, which only pass the exception on."""
    for entry in dis.Bytecode(code).exception_entries:  # type: ignore[attr-defined]
        if entry.start <= offset < entry.end:
            is_own = dis.opname[code.co_code[entry.target]] == "PUSH_EXC_INFO"
            return is_own or _is_in_try(code, entry.target)
    return False


def _may_be_caught() -> bool:
    """Whether a `try` is open in the function that now gets single values."""
    frame = inspect.currentframe()
    while frame and frame.f_code is not explore.__code__:
        if MARK in frame.f_globals and _is_in_try(frame.f_code, frame.f_lasti):
            return True
        frame = frame.f_back
    return False


def _check(rule: Any, *originals: Any) -> None:
    def checked(original: Any, trace: Trace, args: Any, kwargs: dict[str, Any]) -> None:
        if any(isinstance(arg, Cell) for arg in args) and _may_be_caught():
            rule(original, trace, *args, **kwargs)

    CHECKS.update({original: partial(checked, original) for original in originals})


def _is_no_number(is_whole: bool, text: Traced) -> Any:
    plain = text.str.strip().str.lower()
    is_unread = text.astype(np.float64).isna() & ~plain.isin(["nan", "+nan", "-nan"])
    is_misplaced = (" " + plain + " ").str.contains("[^0-9]_|_[^0-9]", na=False)
    return is_unread | is_misplaced | (is_whole and plain.str.contains("[.en]", na=False))


def _of_conversion(original: Any, trace: Trace, x: Any, digits: Any = None) -> None:
    if x.term.is_text:
        if dispatch(trace, _is_no_number, (original is int, x), {}):
            raise row_refused(ValueError)
    elif original is not float and digits is None and x.term.dtype.kind == "f":
        for test, kind in ((np.isnan, ValueError), (np.isinf, OverflowError)):
            if call(trace, test, (x,), {}):
                raise row_refused(kind)


def _of_math(original: Any, trace: Trace, *args: Any) -> None:
    made = dispatch(trace, FUNCTIONS[original], (trace, *args), {})
    is_number = reduce(operator.and_, (~np.isnan(arg) for arg in args))
    if np.isnan(made) & is_number:
        raise row_refused(ValueError)
    if np.isinf(made) & reduce(operator.and_, map(np.isfinite, args)):
        raise row_refused(OverflowError if original in _OVERFLOWING else ValueError)


def _of_division(_: Any, trace: Trace, dividend: Any, divisor: Any) -> None:
    if isinstance(divisor, Cell):
        trace.refuse(
            "It divides inside a `try`. A division by 0 raises for Python's numbers and not for NumPy's, so "
            "test the divisor with `if`, and leave out the `try`"
        )


def _of_power(_: Any, trace: Trace, base: Any, exponent: Any) -> None:
    if isinstance(exponent, Cell) or exponent < 0:
        trace.refuse("It takes a power inside a `try`. Test the operands with `if`, and leave out the `try`")


def _of_dates(_: Any, trace: Trace, *args: Any, errors: str = "raise", **kwargs: Any) -> None:
    if errors == "raise" and isinstance(args[0], Cell) and args[0].term.is_text:
        trace.refuse('It parses a date inside a `try`. Use `pd.to_datetime(..., errors="coerce")`')


_check(_of_conversion, int, float, round, math.floor, math.ceil, math.trunc)
_check(_of_math, *_OVERFLOWING, *(getattr(math, name) for name in _WITH_A_DOMAIN.split()))
_check(_of_division, operator.__truediv__, operator.__floordiv__, operator.__mod__)
_check(_of_power, operator.__pow__, math.pow)
_check(_of_dates, pd.to_datetime, datetime.datetime.strptime)
