"""How far a float may lie from the expected one."""

import reprlib
import sys
from dataclasses import dataclass
from numbers import Real

from bridge import ir
from bridge.errors import InvalidTypeError, InvalidValueError

_DEFAULT_RTOL = 1e-3
_BFLOAT16_RTOL = 2.0**-6


@dataclass(frozen=True)
class Tolerance:
    """Floats agree if `|actual - expected| <= atol + rtol * |expected|`. The defaults are ONNX's."""

    rtol: float = _DEFAULT_RTOL
    atol: float = 1e-7

    def __post_init__(self) -> None:
        for name in ("rtol", "atol"):
            value = getattr(self, name)
            if isinstance(value, bool) or not isinstance(value, Real):
                raise InvalidTypeError(f"{name} must be a number, got {reprlib.repr(value)}")
            try:
                number = float(value)
            except OverflowError:
                number = float("inf")
            if not 0 <= number <= sys.float_info.max:
                raise InvalidValueError(f"{name} must be finite and not negative, got {number}")
            object.__setattr__(self, name, number)

    def for_dtype(self, dtype: ir.DataType) -> "Tolerance":
        """The tolerance that applies to `dtype`.

        One step of bfloat16 is wider than the default rtol, so ONNX allows it two steps.
        Whoever tightens rtol below the default gets what they asked for.
        """
        if dtype == ir.DataType.BFLOAT16 and _DEFAULT_RTOL <= self.rtol < _BFLOAT16_RTOL:
            return Tolerance(_BFLOAT16_RTOL, self.atol)
        return self
