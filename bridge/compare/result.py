"""What a comparison found, as plain data and as one line of text."""

from dataclasses import dataclass
from typing import Literal

from bridge.compare.tolerance import Tolerance

Key = int | bytes
Scalar = bool | int | float | complex | bytes
Kind = Literal["type", "shape", "length", "keys", "presence", "values"]

_SHOWN_CHARACTERS = 40


@dataclass(frozen=True)
class Element:
    """One element that differs. `index` is its place in a tensor, or its key in a map.

    `path` has the sequence positions and map keys that lead to that tensor or map.
    """

    index: tuple[Key, ...]
    actual: Scalar
    expected: Scalar
    path: tuple[Key, ...] = ()

    @property
    def place(self) -> str:
        """Such as `[2][0,1]`, and empty for a scalar that is in no container."""
        return _steps(self.path) + (f"[{','.join(map(show, self.index))}]" if self.index else "")

    def __str__(self) -> str:
        return self.describe("got", "expected")

    def describe(self, actual: str, expected: str) -> str:
        start = _shared_start(self.actual, self.expected)
        where = f"{self.place} " if self.place else ""
        return f"{where}{actual} {show(self.actual, start)}, {expected} {show(self.expected, start)}"


@dataclass(frozen=True)
class Difference:
    """How two values differ: the first place, and counts and extremes over the whole value.

    Attributes:
        kind: What differs at the first place.
        path: The sequence positions and map keys that lead to the place.
        actual, expected: The two sides in words, for every kind but "values".
        mismatched, total: How many elements differ, and how many were compared. Members of another
            type, shape, length or set of keys have no elements to compare.
        first: The first few elements that differ.
        worst: The element with the largest absolute error; None for strings and bools.
        max_abs_error, max_rel_error: The largest errors among the elements that differ. A NaN or an
            infinity out of place counts as an infinite error. None for strings and bools.
        tolerance: The tolerance that was applied; None where the comparison is exact.
        others: How many more members of the enclosing sequences and maps differ.
    """

    kind: Kind
    path: tuple[Key, ...] = ()
    actual: str = ""
    expected: str = ""
    mismatched: int = 0
    total: int = 0
    first: tuple[Element, ...] = ()
    worst: Element | None = None
    max_abs_error: float | None = None
    max_rel_error: float | None = None
    tolerance: Tolerance | None = None
    others: int = 0

    def __str__(self) -> str:
        return self.describe("got", "expected")

    def describe(self, actual: str, expected: str) -> str:
        """With these names for the two sides."""
        if self.kind == "values":
            text = self._describe_values(actual, expected)
        else:
            verb = "differ" if self.kind == "keys" else "differs"
            text = f"{self.kind} {verb}: {actual} {self.actual}, {expected} {self.expected}"
            if self.path:
                text = f"at {_steps(self.path)}: {text}"
            if self.mismatched:
                text += f"; elsewhere {self._describe_values(actual, expected)}"
        if self.others:
            text += f"; {self.others} more {'member differs' if self.others == 1 else 'members differ'}"
        return text

    def _describe_values(self, actual: str, expected: str) -> str:
        text = f"{self.mismatched} of {self.total} elements differ"
        if self.tolerance is not None:
            text += f" (rtol {self.tolerance.rtol:g}, atol {self.tolerance.atol:g})"
        parts = [element.describe(actual, expected) for element in self.first]
        if self.mismatched > len(self.first):
            parts.append("...")
        if self.worst is not None:
            error = self.max_abs_error
            amount = str(error) if isinstance(error, int) else f"{error:.3g}"
            where = f" at {self.worst.place}" if self.mismatched > 1 else ""
            parts.append(f"largest error {amount}{where}, largest relative error {self.max_rel_error:.3g}")
        return f"{text}: {'; '.join(parts)}"


def show(value: Scalar, start: int = 0) -> str:
    """A short printable form of `value`. A string is shown from byte `start` on."""
    if not isinstance(value, bytes):
        return repr(value)
    end = start + _SHOWN_CHARACTERS
    part = value[start:end]
    try:
        text = repr(part.decode())
    except UnicodeDecodeError:
        text = repr(part)
    return f"{'...' if start else ''}{text}{'...' if end < len(value) else ''}"


def _steps(path: tuple[Key, ...]) -> str:
    return "".join(f"[{show(key)}]" for key in path)


def _shared_start(actual: Scalar, expected: Scalar) -> int:
    """Where to start showing two strings, so that their first difference is in sight."""
    if not isinstance(actual, bytes) or not isinstance(expected, bytes):
        return 0
    pairs = enumerate(zip(actual, expected, strict=False))
    shared = next((i for i, (a, b) in pairs if a != b), min(len(actual), len(expected)))
    return 0 if shared < _SHOWN_CHARACTERS else shared - _SHOWN_CHARACTERS // 4
