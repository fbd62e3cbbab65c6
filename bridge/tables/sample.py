"""Some rows of every field, and how well they suit a column's type and what the model knows of it."""

import re
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge import ir
from bridge.ir.tensors import Array
from bridge.tables.cells import BOOLS, MISSING, NUMBER
from bridge.tables.columns import Column, Known

STRANGE = 0.1
"""A model that knows no more than this share of some values knows almost none of them."""
_ROWS, _LEAST_ROWS, _CELLS = 200, 20, 100_000
_SLOTS = 64
_COUNTED_ROWS = 8
_TELLING_WORDS = 20


class Sample:
    """Rows spread over a table's first batch. Its arrays have one entry, or one row, for each field."""

    def __init__(self, fields: Sequence[Any]) -> None:
        self.count, total = len(fields), len(fields[0]) if fields else 0
        rows = min(total, _ROWS, max(_LEAST_ROWS, _CELLS // max(1, self.count)))
        self._rows = np.arange(rows) * (total // max(1, rows))
        chosen = pa.array(self._rows)
        self._text = pa.chunked_array([_as_text(field.take(chosen)) for field in fields], pa.string())
        self._text = self._text.combine_chunks().fill_null("")
        cells = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(self._text)), "−", "-")
        self._filled = ~self._grid(pc.is_in(cells, MISSING))
        self._numeric = self._grid(pc.match_substring_regex(cells, f"^({NUMBER.pattern})$"))
        self._bool = self._grid(pc.is_in(cells, BOOLS))
        cells = pc.replace_substring(cells, ",", ".")
        plain = pc.match_substring_regex(cells, r"^[-+]?[0-9]*\.?[0-9]+(e[-+]?[0-9]{1,2})?$")
        self.numbers = self._grid(pc.if_else(plain, cells, "nan").cast(pa.float64()))

    @cached_property
    def has_words(self) -> Array:
        return np.asarray(self._share(self._numeric) < 0.5)

    @cached_property
    def has_bools(self) -> Array:
        return np.asarray(self._share(self._bool) == 1)

    def numbers_rows(self, place: int) -> bool:
        """Whether a field may be a row index, of rows that may since have been shuffled or filtered."""
        numbers = self.numbers[place]
        if len(numbers) < _COUNTED_ROWS:
            return len(numbers) > 1 and numbers[0] in (0, 1) and bool((np.diff(numbers) == 1).all())
        return bool((numbers == np.round(abs(numbers))).all()) and len(set(numbers)) == len(numbers)

    def readable(self, column: Column) -> Array:
        """For each field, the share of its values that have the column's type. Without values, it is 1."""
        if column.dtype.is_string():
            return np.ones(self.count)
        fits = self._bool if column.dtype is ir.DataType.BOOL else self._numeric
        if column.dtype.is_integer():
            fits = self.numbers == np.round(self.numbers)
        return np.nan_to_num(self._share(fits), nan=1)

    def familiar(self, column: Column, known: Known, places: Array) -> Array:
        """The share of the values that the model knows, or NaN if that cannot be told.

        Each row of `places` is one way to read the column, and holds a field for each slot.
        """
        if known.values and column.dtype.is_string():
            values = pa.array(map(str, known.values), pa.string())
            hits = self._grid(pc.is_in(self._text, values))
            hits = hits | self._grid(pc.is_in(pc.ascii_ltrim(self._text, " "), values))
            return _mean(self._share(hits)[places])
        if known.words:
            return _mean(self._known_words(known, places)[0][places])
        if column.dtype.is_string() or column.dtype is ir.DataType.BOOL:
            return np.full(len(places), np.nan)
        if known.values:
            with np.errstate(over="ignore"):
                hits = np.isin(self.numbers.astype(np.float32), np.array(known.values, np.float32))
            return _mean(self._share(hits, ~np.isnan(self.numbers))[places])
        slots = [(slot, ends) for slot, ends in enumerate(known.ranges[: places.shape[1]]) if ends]
        shares = [self._within(places[:, slot], *ends) for slot, ends in slots[:: len(slots) // _SLOTS + 1]]
        return _mean(np.array(shares).reshape(len(shares), len(places)).T)

    def variety(self, known: Known) -> Array:
        """From 0 to 1 for each field. Categories have few of a model's words, and prose has many."""
        distinct = self._known_words(known, np.arange(self.count))[1]
        return np.asarray(np.minimum(1, distinct / min(_TELLING_WORDS, len(known.words))))

    def example(self, place: int) -> str:
        row = int(self._filled[place].argmax())
        return str(self._text[place * len(self._rows) + row].as_py())

    def _within(self, places: Array, low: float, high: float) -> Array:
        """New data goes somewhat beyond the usual range, so the range is widened by half on each side."""
        slack, numbers = (high - low) / 2 or max(abs(high), 1), self.numbers[places]
        inside, beyond = abs(numbers - (low + high) / 2), (high - low) / 2 + slack
        return _ratio((inside <= beyond).sum(axis=1), (inside >= 0).sum(axis=1))

    def _known_words(self, known: Known, places: Array) -> tuple[Array, Array]:
        """For the fields at `places`, the share of their words that is known, and how many differ."""
        vocabulary, rows = set(_words(" ".join(known.words))), len(self._rows)
        shares, distinct = np.full(self.count, np.nan), np.zeros(self.count)
        for place in np.unique(places):
            cells = self._text[place * rows : (place + 1) * rows].to_pylist()
            words = _words(" ".join(cell[:500] for cell in cells))
            if self._filled[place].any():
                shares[place] = sum(word in vocabulary for word in words) / max(1, len(words))
                distinct[place] = len(vocabulary.intersection(words))
        return shares, distinct

    def _grid(self, cells: Any) -> Array:
        return np.asarray(cells.to_numpy(zero_copy_only=False)).reshape(self.count, len(self._rows))

    def _share(self, hits: Array, among: Array | None = None) -> Array:
        among = self._filled if among is None else among
        return _ratio((hits & among).sum(axis=1), among.sum(axis=1))


def _as_text(values: Any) -> Any:
    """Lists and other nested values count as missing."""
    try:
        return values.cast(pa.string())
    except (pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return pa.nulls(len(values), pa.string())


def _words(text: str) -> list[str]:
    return re.findall(r"\w+", text.casefold())


def _mean(shares: Array) -> Array:
    return _ratio(np.nansum(shares, axis=1), (~np.isnan(shares)).sum(axis=1))


def _ratio(part: Array, whole: Array) -> Array:
    return np.where(whole > 0, part / np.maximum(whole, 1), np.nan)
