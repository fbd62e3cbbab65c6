"""Candidate causes for token ids: special tokens, an offset, padding and truncation."""

import re
from collections.abc import Iterator
from itertools import product

import numpy as np

from bridge import ir
from bridge.diffing.alignment import Alignment, alignments
from bridge.diffing.padding import USUAL_SPECIALS, Padding, as_rows, paddings
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

_NAMES = re.compile(r"input_?(word_?)?ids|token(s|_?ids)", re.IGNORECASE)
_LEAST_VOCABULARY = 10
_VARIED = 16
_LEAST_BITS = 12
_LEAST_BARE_ROW = 6
_LEAST_LOST_AT_START = 3
_ROUND_LENGTH = 8
_MAX_PIXEL = 255
_LEAST_PIXELS = 4096


def explain_ids(a: ir.Data, b: ir.Data, name: str = "") -> tuple[Cause, ...]:
    """Return the fewest slips that make two tokenizations of the same texts differ, or none."""
    ours, theirs = as_rows(a), as_rows(b)
    if ours is None or theirs is None or not (isinstance(a, ir.Tensor) and isinstance(b, ir.Tensor)):
        return ()
    if len(ours) != len(theirs):  # a batch in one flat array
        count = max(len(ours), len(theirs))
        if min(len(a.shape), len(b.shape)) > 1 or ours.size % count or theirs.size % count:
            return ()
        ours, theirs = ours.reshape(count, -1), theirs.reshape(count, -1)
    if np.array_equal(ours, theirs) or min(a.numpy().itemsize, b.numpy().itemsize) == 1:
        return ()
    if _has_one_word_replaced(ours, theirs):
        return ()
    named = bool(_NAMES.search(name))
    if not named and ours.size >= _LEAST_PIXELS and min(ours.max(), theirs.max()) <= _MAX_PIXEL:
        return ()
    floats = a.dtype.is_floating_point() and b.dtype.is_floating_point()
    candidates = _candidates(ours, theirs, named, floats)
    _, causes = min(candidates, key=lambda candidate: candidate[0], default=(0, []))
    if causes and len(a.shape) != len(b.shape):
        causes.append(Cause("shape", f"another rank: {ir.Shape(a.shape)} in A and {ir.Shape(b.shape)} in B"))
    if causes and a.dtype is not b.dtype:
        causes.append(Cause("dtype", f"the ids are {a.dtype} in A and {b.dtype} in B"))
    return tuple(causes)


def could_be_text(padding: Padding) -> bool:
    """Whether the rows are unlike labels of a few classes, positions, sorted indices and sparse counts."""
    ids = np.concatenate(padding.rows)
    if not ids.size or ids.min() < 0 or ids.max() < _LEAST_VOCABULARY:
        return False
    if padding.side and (ids == padding.value).sum() > len(padding.rows) + ids.size / 10:
        return False
    varied = len(np.unique(ids)) >= min(_VARIED, max(map(len, padding.rows)) / 2)
    return varied and any((np.diff(row) < 0).any() and (np.diff(row) > 0).any() for row in padding.rows)


def _has_one_word_replaced(a: Array, b: Array) -> bool:
    """Whether all that differs is one word inside a row, which the other side may have as unknown."""
    if a.shape != b.shape or len(places := np.argwhere(a != b)) != 1:
        return False
    row, column = places[0]
    ids = {int(a[row, column]), int(b[row, column])}
    return 0 < column < a.shape[1] - 1 and min(ids) >= 0 and not ids <= USUAL_SPECIALS


def _candidates(a: Array, b: Array, named: bool, floats: bool) -> Iterator[tuple[float, list[Cause]]]:
    """Yield each explanation with its cost. Rows are aligned backwards too, in case their start was cut."""
    readings = ([(each, could_be_text(each)) for each in paddings(ids)] for ids in (a, b))
    for (ours, our_text), (theirs, their_text) in product(*readings):
        alike = (ours.side, ours.value) == (theirs.side, theirs.value)
        if alike and ours.spares_one != theirs.spares_one:
            continue
        if alike and ours.value and all((pad.counts == 1).all() for pad in (ours, theirs)):
            continue  # what stands once at the end of every row is a special token, not padding
        if not (ours.is_credible and theirs.is_credible):
            continue
        for step in (1, -1) if named or our_text or their_text else ():
            for found in alignments(*([row[::step] for row in side.rows] for side in (ours, theirs))):
                pads = ours, theirs
                if any(0 in (side.tail if step > 0 else side.head) for side in (found.a, found.b)):
                    continue  # a 0 at the end is padding, which another reading has
                if _may_be_chance(found, pads, step) or not (named or _shows_tokens(found, pads, floats)):
                    continue
                causes = [*_specials(found, step), *_offset(found), *_truncation(found, pads, step)]
                causes += _padding(found, ours, theirs, bool(causes))
                if causes:
                    yield _cost(causes, found, pads, step), [] if _has_a_word_more(found, step) else causes


def _cost(causes: list[Cause], found: Alignment, pads: tuple[Padding, Padding], step: int) -> float:
    """The number of causes, with fractions that favor the likelier of two equally short explanations."""
    cost = len(causes) + (step < 0) / 20
    # A missing last token is more likely a special token than a row that was cut by one.
    cost += sum(cause.kind == "truncation" for cause in causes) / 10
    for side, own, other in zip((found.a, found.b), pads, pads[::-1], strict=True):
        ends = side.head + side.tail
        cost += own.doubt - len(ends) / 1000
        if other.side and not own.side and other.value in ends:
            cost += 0.5  # what pads one side is hardly a special token of the other
    return cost


def _may_be_chance(found: Alignment, pads: tuple[Padding, Padding], step: int) -> bool:
    """Whether two different texts could match as well as this."""
    words = set(found.shared.tolist()) - USUAL_SPECIALS
    vocabulary = max(int(pad.ids.max()) for pad in pads) + 1
    if (len(words) - 2 * bool(found.offset)) * np.log2(max(vocabulary, 2)) < _LEAST_BITS:
        return True
    if found.offset and len(np.unique(np.diff(found.shared))) < 3:  # any two runs of ids are an offset apart
        return True
    return step < 0 and not any(found.cut)  # aligning forwards has found the same


def _has_a_word_more(found: Alignment, step: int) -> bool:
    """Whether one text is just a little longer than the other, at a length that is no usual limit."""
    cut = found.cut[0] + found.cut[1]
    if len(cut) != 1 or any(side.longest % _ROUND_LENGTH == 0 for side in (found.a, found.b)):
        return False
    lost = abs(len(found.a.text(cut[0])) - len(found.b.text(cut[0])))
    return found.a.longest != found.b.longest and lost < (2 if step > 0 else _LEAST_LOST_AT_START)


def _shows_tokens(found: Alignment, pads: tuple[Padding, Padding], floats: bool) -> bool:
    """Whether tensors whose name does not say so are token ids, and not labels, pixels or a table."""
    sides = found.a, found.b
    if any(side.has_twin_ends for side in sides):
        return True
    if floats:
        return False
    if any(not pad.doubt and (pad.counts > 1).mean() >= 1 / 3 for pad in pads):
        return True
    if len(found.a.rows) > 1 and min(side.longest for side in sides) < _LEAST_BARE_ROW:
        return False
    if any(token in USUAL_SPECIALS for side in sides for token in side.head + side.tail):
        return True
    resized = pads[0].ids.shape != pads[1].ids.shape
    return resized and bool(found.shared.max() > _MAX_PIXEL)


def _specials(found: Alignment, step: int) -> Iterator[Cause]:
    a, b = found.a, found.b
    parts = []
    ends = [(a.head, b.head), (a.tail, b.tail)][::step]
    for where, (ours, theirs) in zip(("start", "end"), ends, strict=True):
        if ours and theirs and not found.same(ours[0], theirs[0]):
            parts.append(f"A has {list(ours)} at the {where}, and B has {list(theirs)}")
        elif len(ours) != len(theirs):
            more, fewer = sorted([("A", ours), ("B", theirs)], key=lambda side: -len(side[1]))
            how = "doubled" if len(more[1]) == 2 * len(fewer[1]) else "repeated"
            how = f"{how} in {more[0]}" if fewer[1] else f"missing in {fewer[0]}"
            parts.append(f"{more[1][0]} at the {where} is {how}")
    whole = set(range(len(a.rows))).difference(*found.cut)
    if surplus := sum(len(a.separators(place)) - len(b.separators(place)) for place in whole):
        parts.append(f"a separator between two texts is missing in {'B' if surplus > 0 else 'A'}")
    if parts:
        details: dict[str, object] = {
            where: {"A": ours, "B": theirs}
            for where, (ours, theirs) in zip(("start", "end"), ends, strict=True)
        }
        yield Cause("special-tokens", f"special tokens differ: {'; '.join(parts)}", details)


def _offset(found: Alignment) -> Iterator[Cause]:
    if found.offset:
        text = f"an offset in the token ids: B = A {'+' if found.offset > 0 else '-'} {abs(found.offset)}"
        yield Cause("offset", text, {"of": "B", "offset": found.offset})


def _truncation(found: Alignment, pads: tuple[Padding, Padding], step: int) -> Iterator[Cause]:
    sides = found.a, found.b
    for own, (name, other) in enumerate((("A", "B"), ("B", "A"))):
        side, rival = sides[own], sides[1 - own]
        # Under one limit, the side with more special tokens keeps less text. That is no slip of its own.
        same_limit = side.longest in (rival.longest, pads[1 - own].ids.shape[1])
        details: dict[str, object] = {"of": name, "length": side.longest}
        if found.cut[own] and not same_limit:
            kept = "first" if step > 0 else "last"
            text = f"truncation: {name} keeps only the {kept} {side.longest} ids of a row"
            yield Cause("truncation", f"{text}, and {other} has up to {rival.longest}", details)
        elif (
            side.unclosed - rival.unclosed
            and rival.tail
            and not (found.cut[1 - own] and rival.longest < side.longest)
        ):
            text = f"truncation to {side.longest} ids cuts off the special token {side.tail[0]} in {name}"
            yield Cause("truncation", f"{text}, and {other} keeps it", details)


def _padding(found: Alignment, a: Padding, b: Padding, explained: bool) -> Iterator[Cause]:
    if a.side and b.side and a.side != b.side:
        text = f"padded on the {a.side} in A and on the {b.side} in B"
        yield Cause("padding", text, {"side": {"A": a.side, "B": b.side}})
    if a.side and b.side and not found.same(a.value, b.value):
        text = f"another padding value: {a.value} in A and {b.value} in B"
        yield Cause("padding", text, {"value": {"A": a.value, "B": b.value}})
    widths = a.ids.shape[1], b.ids.shape[1]
    # Other slips change the longest row, and so the width of a batch that is padded to its longest row.
    spare = [width > side.longest for width, side in zip(widths, (found.a, found.b), strict=True)]
    limited = explained and any(found.cut[own] and not spare[own] for own in (0, 1))
    if widths[0] != widths[1] and any(spare) and not limited:
        ours, theirs = (f"padded to {pad.ids.shape[1]} ids" if pad.side else "not padded" for pad in (a, b))
        text = f"another padding length: A is {ours}, and B is {theirs}"
        yield Cause("padding", text, {"length": {"A": widths[0], "B": widths[1]}})
