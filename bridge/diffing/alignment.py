"""Lines up two batches of unpadded token ids, as the same texts between different special tokens."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product

import numpy as np

from bridge.diffing.padding import STAND_INS, USUAL_SPECIALS
from bridge.ir.tensors import Array

_MAX_REPEATS = 3
_MAX_PAIR_GAP = 2
# Microsoft.ML.Tokenizers truncates between words, so a row may stop a few tokens short of the limit.
_WORD = 4
_USUAL = np.array(sorted(USUAL_SPECIALS))


@dataclass(frozen=True, eq=False)
class Framed:
    """Rows read as a `head` of special tokens, a text, and a `tail` of special tokens."""

    rows: list[Array]
    head: tuple[int, ...]
    tail: tuple[int, ...]
    unclosed: frozenset[int]
    """The rows that lack the tail. They are the longest, and so may have lost it to truncation."""
    paired: bool = False
    """Whether special tokens inside a row separate two texts, and are left out of `text`."""

    def inside(self, place: int) -> Array:
        row = self.rows[place]
        after = int(row[-1] == self.tail[0]) if place in self.unclosed else len(self.tail)
        return row[len(self.head) : len(row) - after]

    def text(self, place: int) -> Array:
        inside = self.inside(place)
        return inside[(inside != self.head[0]) & (inside != self.tail[0])] if self.paired else inside

    def separators(self, place: int) -> list[int]:
        """How many tokens of text stand before each separator."""
        if not self.paired:
            return []
        found = np.flatnonzero(np.isin(self.inside(place), self.head + self.tail))
        return list(found - np.arange(len(found)))

    @cached_property
    def longest(self) -> int:
        return max(map(len, self.rows))

    @cached_property
    def words(self) -> Array:
        return np.concatenate([self.text(place) for place in range(len(self.rows))])

    @property
    def has_twin_ends(self) -> bool:
        """Whether the ids at the two ends are neighbors, as those of [CLS] and [SEP] are."""
        return bool(self.head and self.tail) and abs(self.head[0] - self.tail[0]) <= _MAX_PAIR_GAP

    def is_special(self, token: int) -> bool:
        """Whether the id is a usual one, comes after all the text's, or is next to that of the other end."""
        if token in self.words:
            return token in USUAL_SPECIALS and bool(self.head and self.tail)
        return token in USUAL_SPECIALS or self.has_twin_ends or bool((token > self.words).all())


@dataclass(frozen=True)
class Alignment:
    """B's texts are A's plus `offset`, as far as both go. `cut` has each side's rows that stop early."""

    a: Framed
    b: Framed
    offset: int
    cut: tuple[list[int], list[int]]
    shared: Array
    """A's ids that were matched."""

    def same(self, ours: int, theirs: int) -> bool:
        """Whether an id of A and one of B are one special token, which an offset may or may not move."""
        return theirs in (ours, ours + self.offset)


def alignments(a: list[Array], b: list[Array]) -> Iterator[Alignment]:
    """Yield each way in which the rows hold the same texts from their start."""
    for ours, theirs in product(list(_framings(a)), list(_framings(b))):
        if (found := _aligned(ours, theirs)) and _has_special_ends(found):
            yield found


def _framings(rows: list[Array]) -> Iterator[Framed]:
    shortest, longest = min(rows, key=len), max(map(len, rows))
    for before, after in product(range(_MAX_REPEATS + 1), repeat=2):
        head, tail = shortest[:before].tolist(), shortest[len(shortest) - after :].tolist()
        if before + after > len(shortest) or len(set(head)) > 1 or len(set(tail)) > 1:
            continue
        if any(row[:before].tolist() != head for row in rows):
            continue
        unclosed = frozenset(i for i, row in enumerate(rows) if row[len(row) - after :].tolist() != tail)
        if any(len(rows[place]) < longest for place in unclosed) or (unclosed and len(shortest) == longest):
            continue
        framed = Framed(rows, tuple(head), tuple(tail), unclosed)
        yield framed
        first = framed.inside(0)
        if head and tail and tail[0] in first[1:-1] and first[0] != head[0] and first[-1] != tail[0]:
            yield Framed(rows, framed.head, framed.tail, unclosed, paired=True)


def _aligned(a: Framed, b: Framed) -> Alignment | None:
    offset, shared = None, []
    cut: tuple[list[int], list[int]] = [], []
    for place in range(len(a.rows)):
        ours, theirs = a.text(place), b.text(place)
        if len(ours) != len(theirs):
            side = int(len(theirs) < len(ours))
            own = (a, b)[side]
            short = own.longest - len(own.rows[place])
            lost = (theirs, ours)[side][min(len(ours), len(theirs)) :]
            if short > _WORD or (
                len(lost) <= _MAX_REPEATS and lost[0] in (USUAL_SPECIALS if short else own.tail)
            ):
                return None
            if (
                len(lost) > _MAX_REPEATS
                and (lost[-_MAX_REPEATS - 1 :] == lost[-1]).all()
                and lost[-1] in USUAL_SPECIALS
            ):
                return None  # that is padding, which another reading has
            cut[side].append(place)
            ours, theirs = ours[: len(theirs)], theirs[: len(ours)]
        moved = ours != theirs
        if offset is None and (moved.any() or not np.isin(ours, _USUAL).all()):
            offset = int((theirs - ours)[moved][0]) if moved.any() else 0
        # An offset may leave special tokens inside the text, such as the unknown token, as they are.
        stray = theirs - ours != (offset or 0)
        if stray.any() and (moved[stray].any() or not np.isin(ours[stray], _USUAL).all()):
            return None
        splits = set(a.separators(place)), set(b.separators(place))
        if not (splits[0] <= splits[1] or splits[1] <= splits[0]):
            return None
        shared.append(ours[~stray])
    for own, places in zip((a, b), cut, strict=True):
        if places and max(len(own.rows[place]) for place in places) < own.longest - 1:
            return None  # a longer row came through whole, so these are shorter texts
    return None if offset is None else Alignment(a, b, offset, cut, np.concatenate(shared))


def _has_special_ends(found: Alignment) -> bool:
    a, b = found.a, found.b
    for ours, theirs in ((a.head, b.head), (a.tail, b.tail)):
        special = [side.is_special(end[0]) for side, end in ((a, ours), (b, theirs)) if end]
        if len(special) == 2 and found.same(ours[0], theirs[0]):
            special = [any(special)]
        elif len(special) == 2 and len(a.rows) == 1:  # or else one word was replaced by another
            special = [ours[0] in USUAL_SPECIALS, theirs[0] in USUAL_SPECIALS]
        elif len(special) == 1 and len(a.rows) == 1:  # or else one text has another word there
            framed, end = (a, ours) if ours else (b, theirs)
            special.append(end[0] in USUAL_SPECIALS - STAND_INS or framed.has_twin_ends)
        if not all(special):
            return False
    return True
