""".NET's exceptions as Python's."""

import concurrent.futures
from collections.abc import Sequence
from functools import cache
from typing import Any

from bridge.errors import InvalidTypeError, RunError

_BUILT_INS: dict[str, type[Exception]] = {
    "System.ArgumentException": ValueError,
    "System.FormatException": ValueError,
    "System.InvalidCastException": TypeError,
    "System.Collections.Generic.KeyNotFoundException": KeyError,
    "System.IndexOutOfRangeException": IndexError,
    "System.DivideByZeroException": ZeroDivisionError,
    "System.OverflowException": OverflowError,
    "System.OutOfMemoryException": MemoryError,
    "System.NotSupportedException": NotImplementedError,
    "System.NotImplementedException": NotImplementedError,
    "System.TimeoutException": TimeoutError,
    "System.OperationCanceledException": concurrent.futures.CancelledError,
    "System.IO.FileNotFoundException": FileNotFoundError,
    "System.IO.IOException": OSError,
}


class MisfitError(InvalidTypeError):
    """No overload takes the arguments."""


class DotNetError(RunError):
    """A .NET exception. `type_name` is the full name of its type, and a note holds its stack trace."""

    type_name: str

    def __str__(self) -> str:
        return f"{self.type_name}: {self.args[0]}"

    def __reduce__(self) -> tuple[Any, ...]:
        return failure, (self._names, self.args[0], "".join(getattr(self, "__notes__", ())))  # type: ignore[attr-defined]


@cache
def _class_for(name: str) -> type[DotNetError]:
    return type("DotNetError", (DotNetError, _BUILT_INS[name]), {}) if name else DotNetError


def failure(names: Sequence[str], message: str, trace: str) -> Exception:
    """`names` are those of the exception's type and of its bases."""
    if names[0] == "OnnxBridge.Interop.Wrapping.MisfitException":
        return MisfitError(message)
    error = _class_for(next((name for name in names if name in _BUILT_INS), ""))(message)
    vars(error).update(type_name=names[0], _names=names)
    error.add_note(trace)
    return error
