"""Follows which single numbers are Python's: `True + True` is 2 there, and a power has no limit."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from bridge.frameworks.tracing.objects import Cell, call

_FOLLOWED = "add sub mul truediv floordiv mod pow and or xor eq ne lt le gt ge neg abs"


def _is_pythons(operand: Any) -> bool:
    if isinstance(operand, Cell):
        return operand.term.is_text or operand.number in operand.trace.python_terms
    return isinstance(operand, int | float | str) and not isinstance(operand, np.generic)


def _is_flag(operand: Any) -> bool:
    return operand.imitated is bool if isinstance(operand, Cell) else isinstance(operand, bool | np.bool_)


def _operator(original: Any, is_reflected: bool) -> Callable[..., Any]:
    def computed(self: Cell, *other: Any) -> Any:
        trace, operands = self.trace, (self, *other)
        is_pythons = all(map(_is_pythons, operands))
        if original in (operator.add, operator.sub) and all(map(_is_flag, operands)):
            if not is_pythons:
                trace.refuse("It adds flags that may be NumPy's, whose sum is a flag. Put each in `int()`")
            operands = (call(trace, int, (self,), {}), *other)
        if original is operator.pow and is_pythons and self.imitated is int:
            operands = (call(trace, float, (self,), {}), *other)
        made = call(trace, original, operands[::-1] if is_reflected else operands, {})
        if is_pythons and isinstance(made, Cell):
            trace.python_terms.add(made.number)
        return made

    return computed


for _name in _FOLLOWED.split():
    setattr(Cell, f"__{_name}__", _operator(getattr(operator, f"__{_name}__"), False))
    if hasattr(Cell, f"__r{_name}__"):
        setattr(Cell, f"__r{_name}__", _operator(getattr(operator, f"__{_name}__"), True))
