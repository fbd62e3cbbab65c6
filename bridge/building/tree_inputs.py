"""Has trees read the code of a one-hot column, and only those slots of a sparse one that they split on."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Column, Features, OneHot
from bridge.building.mapping import above
from bridge.building.operations.linear import linear
from bridge.building.operations.sparse import Sparse
from bridge.building.trees import Tree, counting_sets, used_slots
from bridge.building.values import FLOAT, Value


def on_codes(
    b: Builder, trees: Sequence[Tree], features: Features, dtype: ir.DataType
) -> tuple[Sequence[Tree], Features, list[Value]]:
    """The trees as the Forest operation takes them, the columns that are not one-hot, and the codes."""
    trees, features = _with_counts(b, trees, features)
    if not any(isinstance(column.form, OneHot | Sparse) for column in features.columns):
        return trees, features, []
    used, starts = used_slots(trees), features.starts
    used = used if len(used) else np.zeros(1, int)
    places, keys = np.zeros(features.width, int), np.full(features.width, -1)
    off, on = np.zeros((2, features.width), dtype.numpy())
    plain, hot, width = list[Column](), list[tuple[OneHot, slice]](), 0
    for column, start, end in zip(features.columns, starts, starts[1:], strict=False):
        own = used[(start <= used) & (used < end)]
        if len(own) and isinstance(column.form, OneHot):
            hot.append((column.form, slice(start, end)))
        elif len(own):
            own = own if isinstance(column.form, Sparse) else np.arange(start, end)
            places[own] = np.arange(width, width := width + len(own))
            plain.append(column.select(b, own - start))
    for place, (form, span) in enumerate(hot, width):
        places[span], keys[span], off[span], on[span] = place, form.keys, form.off, form.on

    def coded(tree: Tree) -> Tree:
        slots = np.where(tree.left < 0, used[0], tree.features).astype(int)
        slots[[*tree.sets]] = [own[0] for own in tree.sets.values()]
        is_hot = (tree.left >= 0) & (keys[slots] >= 0)
        is_hot[[*tree.sets]] = False
        nodes = np.flatnonzero(is_hot)
        if_off, if_on = (tree.goes_left(nodes, levels[slots[nodes]]) for levels in (off, on))
        left, right, thresholds = tree.left.copy(), tree.right.copy(), tree.thresholds.astype(np.float64)
        swapped = nodes[~if_off]
        left[swapped], right[swapped] = right[swapped], left[swapped]
        thresholds[nodes] = np.where(if_off == if_on, -1, keys[slots[nodes]])
        return replace(
            tree,
            left=left,
            right=right,
            features=places[slots],
            thresholds=thresholds,
            bands={node: bounds for node, bounds in tree.bands.items() if not is_hot[node]},
            sets={node: [int(keys[s]) for s in own if on[s] > 0] for node, own in tree.sets.items()},
        )

    return [*map(coded, trees)], Features(tuple(plain)), [form.codes for form, _ in hot]


def _with_counts(b: Builder, trees: Sequence[Tree], features: Features) -> tuple[Sequence[Tree], Features]:
    """A set that does not lie within one one-hot column gets a feature, which counts its positive slots."""
    starts = features.starts
    is_plain = [isinstance(c.form, OneHot) and not (c.form.off > 0).any() for c in features.columns]

    def is_within_one(slots: Sequence[int]) -> bool:
        first, last = starts.searchsorted([min(slots), max(slots)], "right") - 1
        return bool(first == last and is_plain[first])

    trees, counted = counting_sets(trees, features.width, is_within_one)
    if not counted:
        return trees, features
    slots = np.unique(np.concatenate(counted))
    present = above(b, features.select(b, slots), FLOAT, 0)
    members = np.column_stack([np.isin(slots, own) for own in counted])
    return trees, Features.joined([features, Features.of(linear(b, present, members, 0, FLOAT))])
