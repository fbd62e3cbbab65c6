"""Narrows the default tolerance to a thousandth of an output's spread, so that no constant can pass."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from bridge.compare import Tolerance
from bridge.compare.elements import differing, typical_size
from bridge.ir.tensors import Array
from bridge.tables.columns import Column

SHARE = 1e-3
_WIDEST_SHARE = 0.1  # However coarse the export's type is, a constant must still fail.
# In steps of a type: for rounding a result, for the arithmetic before that, and for a sum that never varies.
_ROUNDING, _ARITHMETIC, _CONSTANT = 2, 16, 64


@dataclass(frozen=True)
class Spread:
    """The lowest and highest finite answer in each slot of a float output, over so many `rows`.

    Attributes:
        is_joint: Whether the slots are computed together, as probabilities are. A slot that hardly varies is
            then as exact as the large ones, and no more.
        typical: The usual size of an answer.
    """

    column: Column
    is_joint: bool
    low: Array
    high: Array
    rows: int = 0
    typical: float = 0

    @classmethod
    def of(cls, column: Column, is_joint: bool) -> "Spread":
        ends = np.full(column.size or 1, np.inf)
        return cls(column, is_joint, ends, -ends)

    def widened(self, items: Array) -> "Spread":
        """The spread with these further answers, given row after row."""
        table = items.reshape(-1, len(self.low))
        finite = np.isfinite(table)
        return replace(
            self,
            low=np.minimum(self.low, table.min(axis=0, initial=np.inf, where=finite)),
            high=np.maximum(self.high, table.max(axis=0, initial=-np.inf, where=finite)),
            rows=self.rows + len(table),
            typical=self.typical or typical_size(items),
        )

    def wrong(self, actual: Array, expected: Array, tolerance: Tolerance, made_up: bool) -> Array:
        """The places at which whole rows of answers differ. The spread must hold `expected`.

        Among thousands of `made_up` rows, some answer cancels to near 0 by chance. It is asked to be as exact
        as an answer of the usual size, and no more.
        """
        with np.errstate(all="ignore"):
            places = np.flatnonzero(actual != expected)
            got, wanted = actual[places], expected[places]
            is_single = bool((got.astype(np.float32) == got)[np.isfinite(got)].all())
            coarsest = np.float32 if is_single else expected.dtype.type
            if made_up and (noise := _ARITHMETIC * _step(self.typical, coarsest)) > tolerance.atol:
                tolerance = replace(tolerance, atol=float(noise))
            allowed = self._allowed(wanted, places % len(self.low), coarsest)
            is_wrong = abs(got.astype(np.float64) - wanted) > allowed
        is_wrong[differing(got, wanted, self.column.dtype, tolerance)] = True
        return places[is_wrong]

    def _allowed(self, wanted: Array, slots: Array, coarsest: type) -> Array:
        own, low, high = self.column.dtype.numpy().type, self.low[slots], self.high[slots]
        spread = np.maximum(high - low, 0)
        if self.is_joint:
            low, high = self.low.min(), self.high.max()
        whole, size = high - low, np.maximum(abs(low), abs(high))
        varying = np.maximum(
            np.maximum(SHARE * spread, np.minimum(_ARITHMETIC * _step(size, coarsest), SHARE * whole)),
            np.minimum(_ROUNDING * _step(wanted, coarsest), _WIDEST_SHARE * whole),
        )
        constant = SHARE * size if self.rows < 2 else _CONSTANT * _step(size, coarsest)
        return np.where(whole > _step(size, own), np.maximum(varying, _step(wanted, own)), constant)

    def loosest(self) -> tuple[float, float]:
        """An rtol and an atol, either of which alone allows all that this spread does."""
        slots = np.flatnonzero(self.low <= self.high)
        low, high = self.low[slots], self.high[slots]
        with np.errstate(all="ignore"):
            allowed = self._allowed(np.maximum(abs(low), abs(high)), slots, np.float32)
            least = np.maximum(0, np.maximum(low, -high))
            return float(np.nan_to_num(allowed / least).max(initial=0)), float(allowed.max(initial=0))


def for_a_case(tolerance: Tolerance, spreads: Iterable[Spread]) -> Tolerance:
    """A test case has one tolerance for all outputs. This is the tightest that passes what was proven."""
    if not (limits := [spread.loosest() for spread in spreads]):
        return tolerance
    rtol, atol = np.max(limits, axis=0)
    return Tolerance(min(tolerance.rtol, rtol), min(tolerance.atol, atol))


def _step(values: Array | float, dtype: type) -> Array:
    """The distance to the next number of this type."""
    return np.asarray(np.nan_to_num(np.spacing(np.abs(values).astype(dtype))), np.float64)
