"""Reads from the thresholds of trees whether their inputs were float32 when they were fitted."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.stats import poisson

from bridge.bisection import bisect
from bridge.building.trees import plain_splits
from bridge.frameworks import answers, sklearn_trees, structure
from bridge.frameworks.boosters import reading
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.structure import Reader
from bridge.ir.tensors import Array

Readers = Sequence[Sequence[Reader]]

MOST_VALUES, MOST_MEMBERS, _MOST_DECIMALS = 2000, 30, 3
_SPACED_VALUES = 2**22
"""Fewer than the float32 values in any usual range, so that a hit by chance is never underrated."""
_MAJORITY, _DOUBT = 3, 1e-3
_MOST_CUTS, _FAR, _CLEAR_LEAD = 100, 1e18, 10
# The types in which a value is held, and then computed with. Beside a double, a float32 is widened.
_WAYS = (("d", "d"), ("f", "d"), ("f", "f"))


def shown_by_thresholds(readers: Readers, values: Mapping[int, Array]) -> tuple[set[int], set[int]]:
    """The inputs whose trees' thresholds lie on `values`, or halfway between two, in float32 only.

    The first set was computed with in float32. The second was rounded to it, beside wider columns.
    """
    tried = {at: _likely_values(own) for at, own in values.items() if np.isfinite(own).any()}
    by_step: dict[int, list[tuple[int, Reader]]] = defaultdict(list)
    for at in tried:
        for reader in readers[at]:
            by_step[id(reader.step)].append((at, reader))
    hits: dict[int, dict[int, list[Array]]] = defaultdict(lambda: defaultdict(list))
    chances: dict[int, float] = defaultdict(float)
    seen: dict[Any, dict[int, Array]] = {}
    direct = set[int]()  # The steps with trees. Any other first step computes all its columns in one type.
    for read in by_step.values():
        step, is_direct = read[0][1].step, not any(reader.before for _, reader in read)
        for places, cuts, rounds in _thresholds(step, is_direct):
            direct.add(id(step))
            for at, reader in read:
                own, first = np.unique(cuts[places == reader.place]), id((*reader.before, reader)[0].step)
                given = [_given(at, reader, way, tried, by_step, seen) for way in _WAYS]
                hits[first][at].append(np.array([_lie_on(own, one, rounds) for one in given]))
                chances[first] += 4 * len(own) * len(tried[at]) / _SPACED_VALUES
    single, widened = set[int](), set[int]()
    for first, found in hits.items():
        each = {at: np.hstack(parts) for at, parts in found.items()}
        double, wide, narrow = np.hstack([*each.values()])
        if _beats(narrow, double, chances[first]) and not _beats(wide, narrow, chances[first]):
            single |= {
                at for at, own in each.items() if first not in direct or _may_be_single(own, values[at])
            }
        elif _beats(wide, double, chances[first]):
            widened |= {at for at, own in each.items() if _beats(own[1], own[0], 0)}
    return single, widened


def shown_without_rows(readers: Readers, free: Sequence[int]) -> tuple[set[int], dict[int, Array]]:
    """The inputs whose trees' thresholds only float32 arithmetic explains, and values of few decimals.

    Those values lie around the thresholds, once these are traced back through the earlier steps.
    """
    by_step: dict[int, list[tuple[int, Reader]]] = defaultdict(list)
    for at in free:
        for reader in readers[at]:
            by_step[id(reader.step)].append((at, reader))
    single, origins = set[int](), {}
    for read in by_step.values():
        if not (later := {at: reader for at, reader in read if reader.before}):
            continue
        for places, cuts, rounds in _thresholds(read[0][1].step, False):
            own = [np.unique(cuts[(places == r.place) & (abs(cuts) < _FAR)]) for r in later.values()]
            own = [one[:: len(one) // _MOST_CUTS + 1] for one in own]
            if not (width := max(map(len, own))):
                continue
            given = partial(_all_given, later, by_step, free)
            found, missed = _traced(given, np.array([np.resize(one, width) for one in own]), rounds)
            misses: dict[int, Any] = defaultdict(int)
            firsts = {at: id(reader.before[0].step) for at, reader in later.items()}
            for row, (at, one) in enumerate(zip(later, own, strict=True)):
                misses[firsts[at]] += missed[:, row, : len(one)].sum(axis=1)
                origins[at] = _short_decimals(found[row, : len(one)])
            clear = {key for key, own in misses.items() if _CLEAR_LEAD * (own[0] + 1) <= own[1:].min()}
            single |= {at for at in later if firsts[at] in clear}
    return single, {at: origins.get(at, np.empty(0)) for at in free}


def _all_given(
    later: Mapping[int, Reader], by_step: Mapping[int, Any], free: Sequence[int], rows: Array, kind: str
) -> Array:
    """A row of values for each input in `later`, as they reach its reader if computed in the type `kind`."""
    values = dict.fromkeys(free, np.ones(rows.shape[1])) | dict(zip(later, rows, strict=True))
    seen: dict[Any, dict[int, Array]] = {}
    given = (_given(at, reader, (kind, kind), values, by_step, seen) for at, reader in later.items())
    return np.array([one if len(one) else np.full(rows.shape[1], np.nan) for one in given], float)


def _traced(given: Callable[[Array, str], Array], cuts: Array, rounds: bool) -> tuple[Array, Array]:
    """The float32 input that leads to each cut, and three masks of what float32 arithmetic cannot give.

    The first is of the cuts. The others are of the cuts that the same inputs would give as doubles, once
    widened and once read from text. They show how many misses to expect of a model fitted on doubles.
    """

    def origin(ends: Array) -> Array:
        far = np.full(ends.shape, _FAR, np.float32)
        return bisect(lambda values: given(values, "f") >= ends, far, -far)[0]

    found = origin(cuts)
    ends = np.array([cuts, *(given(one.astype(float), "d") for one in (found, found.astype(str)))])
    if rounds:  # XGBoost's cuts are values that it was fitted on.
        ends = ends.astype(np.float32)
        return found, np.array([given(origin(one), "f") != one for one in ends])
    digits = np.frexp(ends)[0] * 2.0**32  # Halfway between two float32 values, there are few more bits.
    return found, abs(digits - digits.round()) > 1e-5


def _short_decimals(cuts: Array) -> Array:
    """The numbers of few decimals around the cuts, if most cuts are such numbers or halfway between two."""
    for scale in 10.0 ** np.arange(_MOST_DECIMALS + 1):
        halves = np.round(2 * scale * cuts.astype(float))
        near = halves[abs(halves - 2 * scale * cuts) < 0.01] // 2
        # A large float32 has few decimals whatever it was rounded from, and so may a few cuts by chance.
        if len(near) > max(0.9 * len(cuts), _MAJORITY) and abs(near).max() < MOST_VALUES:
            return np.asarray(np.arange(near.min() - 1, near.max() + 2) / scale)
    return np.empty(0)


def _may_be_single(hits: Array, values: Array) -> bool:
    """Trees may read columns of both types. One that shows nothing counts if float32 keeps its digits."""
    if (hits[0] != hits[2]).any():
        return _beats(hits[2], hits[0], 0)
    return np.array_equal(values.astype(np.float32).astype(str).astype(float), values, equal_nan=True)


def _beats(one: Array, other: Array, chance: float) -> bool:
    """Whether the thresholds that only `one` hits are a clear majority, and too many for `chance` hits."""
    wins, losses = int((one & ~other).sum()), int((other & ~one).sum())
    return wins > _MAJORITY * losses and bool(poisson.sf(wins - 1, chance) < _DOUBT)


def _likely_values(values: Array) -> Array:
    """The distinct values. If they have few decimals, the others of that kind were likely trained on too."""
    values = np.unique(values[np.isfinite(values)])
    for scale in 10.0 ** np.arange(_MOST_DECIMALS + 1):
        steps = np.round(values * scale)
        if (steps / scale == values).all() and steps[-1] - steps[0] < MOST_VALUES:
            return np.asarray(np.arange(steps[0], steps[-1] + 1) / scale)
    return values[:MOST_VALUES]


def _given(
    at: int,
    reader: Reader,
    way: tuple[str, str],
    values: Mapping[int, Array],
    by_step: Mapping[int, Sequence[tuple[int, Reader]]],
    seen: dict[Any, dict[int, Array]],
) -> Array:
    """The values of input `at` as they reach `reader`. Each earlier step is called once for each way."""
    if not reader.before:
        return values[at].astype(way[0]).astype(way[1])
    earlier = reader.before[-1]
    if (key := (id(earlier.step), way)) not in seen:
        step, count = earlier.step, max(map(len, values.values()))
        rows = np.ones((count, step.n_features_in_), way[1])
        for origin, other in by_step[id(step)]:
            rows[:, other.place] = np.resize(_given(origin, other, way, values, by_step, seen), count)
        try:
            with answers.quietly():
                seen[key] = dict(enumerate(np.asarray(step.transform(rows), way[1]).T))
        except Exception:  # A step that refuses these rows, or the user's own, shows nothing.
            seen[key] = {}
    return seen[key].get(earlier.place, np.empty(0))


def _lie_on(cuts: Array, values: Array, rounds: bool) -> Array:
    """A mask of the cuts that are a value, or halfway between two near ones, but for the last bits."""
    values = np.unique(values.astype(np.float32) if rounds else values).astype(float)
    gaps = () if rounds and (cuts.astype(np.float32) == cuts).all() else (1, 2, 3)  # XGBoost cuts at values.
    points = np.sort(np.concatenate([values, *((values[gap:] + values[:-gap]) / 2 for gap in gaps)]))
    margin = 4 * np.spacing(abs(cuts))
    return np.asarray(points.searchsorted(cuts + margin, "right") > points.searchsorted(cuts - margin))


def _thresholds(step: Any, is_direct: bool) -> Iterator[tuple[Array, Array, bool]]:
    """The features and thresholds of the trees in `step`, and whether those round their input to float32.

    Trees that round the inputs themselves answer alike in both precisions, and are left out.
    """
    if (library := library_of(step)) == "lightgbm":
        yield *plain_splits(reading.read(step).trees), False
    elif hasattr(step, "is_categorical_"):
        yield *sklearn_trees.histogram_splits(step), False
    elif library and not is_direct:  # XGBoost's trees are read with the float32 below each threshold.
        places, cuts = plain_splits(reading.read(step).trees)
        yield places, np.nextafter(cuts.astype(np.float32), np.float32(np.inf)).astype(float), True
    elif hasattr(step, "tree_") and not is_direct:
        yield step.tree_.feature, step.tree_.threshold, True
    elif not hasattr(step, "estimators_features_"):
        found = [part for member in members(step)[:MOST_MEMBERS] for part in _thresholds(member, is_direct)]
        for rounds in {part[2] for part in found}:
            places, cuts = (np.concatenate([p[at] for p in found if p[2] is rounds]) for at in (0, 1))
            yield places, cuts, rounds


def members(step: Any) -> list[Any]:
    return structure.wrapped_models(step) or structure.members(step)
