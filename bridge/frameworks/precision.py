"""Finds the columns that a model was fitted on as float32, which a text file does not say."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from scipy.stats import poisson

from bridge import ir
from bridge.frameworks import answers, structure
from bridge.frameworks.boosters.files import library_of
from bridge.frameworks.inputs import Inputs
from bridge.frameworks.repairs import forests, histograms
from bridge.frameworks.repairs.boosters import reading
from bridge.frameworks.structure import Reader
from bridge.ir.tensors import Array
from bridge.tables.arrays import Flat
from bridge.tables.reading import Table

Readers = Sequence[Sequence[Reader]]

_DOUBLE = ir.DataType.DOUBLE
_MOST_VALUES, _MOST_MEMBERS, _MOST_DECIMALS = 2000, 30, 3
_SPACED_VALUES = 2**22
"""Fewer than the float32 values in any usual range, so that a hit by chance is never underrated."""
_MAJORITY, _DOUBT = 3, 1e-3
# The types in which a value is held, and then computed with. Beside a double, a float32 is widened.
_WAYS = (("d", "d"), ("f", "d"), ("f", "f"))


def as_fitted(inputs: Inputs, table: Table, differs: Callable[[Inputs], bool]) -> Inputs:
    """`inputs` with float32 for each double that the model shows to be one, if that can change an answer.

    `differs` says whether other types change the answers for the table's first rows.
    """
    free = [c for c in inputs.schema.columns if c.dtype is _DOUBLE and c.name not in inputs.stated]
    rows = table.head(inputs.schema.columns, _MOST_VALUES) if free else None
    if rows is None or not rows.num_rows:
        return inputs
    names = [column.name for column in inputs.columns for _ in range(column.size)]
    values: dict[int, Array] = {}
    for column in free:
        matrix = Flat.of(rows.column(column.name)).items.reshape(rows.num_rows, -1)
        values |= dict(enumerate(matrix.T, names.index(column.name)))

    def retyped(places: set[int]) -> Inputs:
        return inputs.retyped({names[at]: ir.DataType.FLOAT for at in places if at in values})

    with np.errstate(over="ignore"):
        single, widened = _shown_by_thresholds(inputs.readers, values)
    single |= set() if inputs.is_matrix else widened  # A matrix has one type for all that it holds.
    single |= _shown_by_categories(inputs.readers)
    single |= {at for at, listed in inputs.categories.items() if _is_rounded(listed)}
    learned = _shown_by_attributes(inputs.readers)
    if learned - single and (_has_jumps(inputs.estimator) or differs(retyped(single | learned))):
        single |= learned
    return retyped(single)


def _shown_by_categories(readers: Readers) -> set[int]:
    """The inputs whose known categories are float32 roundings, such as 0.10000000149."""
    return {
        at
        for at, own in enumerate(readers)
        for reader in own
        if hasattr(reader.step, "categories_") and _is_rounded(reader.step.categories_[reader.place])
    }


def _is_rounded(categories: Any) -> bool:
    if categories.dtype.kind != "f":
        return False
    with np.errstate(over="ignore"):
        single = (wide := np.asarray(categories, float)[np.isfinite(categories)]).astype(np.float32)
    return bool((single == wide).all() and (single.astype(str).astype(float) != wide).any())


def _shown_by_attributes(readers: Readers) -> set[int]:
    """The inputs of steps that have learned float32 arrays. A step that makes float32 itself hides that."""
    steps = {id(reader.step): reader.step for own in readers for reader in own}
    single = {key for key, step in steps.items() if _has_learned_float32(step)}
    return {
        at
        for at, own in enumerate(readers)
        for reader in own
        if id(reader.step) in single and not any(hasattr(r.step, "categories_") for r in reader.before)
    }


def _has_learned_float32(step: Any) -> bool:
    if not type(step).__module__.startswith("sklearn.") or hasattr(step, "categories_"):
        return False
    learned = (value for name, value in vars(step).items() if name.endswith("_") or name.startswith("_fit"))
    for value in learned:
        is_list = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object)
        value = next(iter(value), None) if is_list else value
        if isinstance(value, np.ndarray | np.dtype) and getattr(value, "dtype", value) == np.float32:
            return True
    return any(map(_has_learned_float32, structure.wrapped_models(step)[:1]))


def _has_jumps(estimator: Any) -> bool:
    """Whether the last bit of a value can decide an answer, at a tree's threshold or a bin's edge."""
    for _, step in structure.single_steps(estimator):
        is_trees = any(hasattr(step, name) for name in ("tree_", "is_categorical_", "bin_edges_"))
        if is_trees or library_of(step) or any(map(_has_jumps, _members(step)[:_MOST_MEMBERS])):
            return True
    return False


def _shown_by_thresholds(readers: Readers, values: Mapping[int, Array]) -> tuple[set[int], set[int]]:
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
        if (steps / scale == values).all() and steps[-1] - steps[0] < _MOST_VALUES:
            return np.asarray(np.arange(steps[0], steps[-1] + 1) / scale)
    return values[:_MOST_VALUES]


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
    points = np.sort(np.concatenate([values, *((values[gap:] + values[:-gap]) / 2 for gap in (1, 2, 3))]))
    margin = 4 * np.spacing(abs(cuts))
    return np.asarray(points.searchsorted(cuts + margin, "right") > points.searchsorted(cuts - margin))


def _thresholds(step: Any, is_direct: bool) -> Iterator[tuple[Array, Array, bool]]:
    """The features and thresholds of the trees in `step`, and whether those round their input to float32.

    Trees that round the inputs themselves answer alike in both precisions, and are left out.
    """
    if (library := library_of(step)) == "lightgbm":
        yield *forests.splits(reading.read(step).trees), False
    elif hasattr(step, "is_categorical_"):
        yield *histograms.splits(step), False
    elif library and not is_direct:  # XGBoost's trees are read with the float32 below each threshold.
        places, cuts = forests.splits(reading.read(step).trees)
        yield places, np.nextafter(cuts.astype(np.float32), np.float32(np.inf)).astype(float), True
    elif hasattr(step, "tree_") and not is_direct:
        yield step.tree_.feature, step.tree_.threshold, True
    elif not hasattr(step, "estimators_features_"):
        found = [part for member in _members(step)[:_MOST_MEMBERS] for part in _thresholds(member, is_direct)]
        for rounds in {part[2] for part in found}:
            places, cuts = (np.concatenate([p[at] for p in found if p[2] is rounds]) for at in (0, 1))
            yield places, cuts, rounds


def _members(step: Any) -> list[Any]:
    return structure.wrapped_models(step) or structure.members(step)
