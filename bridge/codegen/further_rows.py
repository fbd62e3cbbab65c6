"""Makes up rows on which to compare a program with its ONNX file, beyond the few that the tests hold."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from bridge import ir
from bridge.ir.tensors import Array

Rows = dict[str, Array]

# No size of a block divides either count, so that a program runs on blocks and on single rows.
_ROWS, _FEWEST_ROWS, _MOST_CELLS = 301, 11, 2**20
_CATEGORIES = ("cats_", "keys_", "pool_strings")
_THRESHOLDS = ("nodes_values", "nodes_splits")
_ODD_SHARE, _HUGE = 0.1, 1e30


def further_rows(model: ir.Model, given: Sequence[Rows], seed: int) -> Iterator[Rows]:
    """Batches of the given values mixed anew, of small numbers, of the model's own values, and with gaps."""
    random, known = np.random.default_rng(seed), _Known(model)
    alike = [rows for rows in given if all(rows[n].shape[1:] == x.shape[1:] for n, x in given[0].items())]
    columns = {name: np.concatenate([rows[name] for rows in alike]) for name in given[0]}
    count = _ROWS if _ROWS * sum(x[0].size for x in columns.values()) <= _MOST_CELLS else _FEWEST_ROWS
    for change in (_moved, _small, known.drawn, known.drawn, _with_gaps):
        batch = {}
        for name, column in columns.items():
            cells = column.reshape(len(column), -1)
            mixed = np.take_along_axis(cells, random.integers(len(cells), size=(count, cells.shape[1])), 0)
            batch[name] = change(mixed, random).astype(column.dtype).reshape(count, *column.shape[1:])
        yield batch


def _moved(cells: Array, random: np.random.Generator) -> Array:
    """Whole numbers stay, since they may be categories."""
    if cells.dtype.kind != "f":
        return cells
    return np.where(cells == np.round(cells), cells, cells * random.uniform(0.5, 1.5, cells.shape))


def _small(cells: Array, random: np.random.Generator) -> Array:
    if cells.dtype.kind == "f":
        return random.standard_normal(cells.shape)
    return random.integers(0, 10, cells.shape) if cells.dtype.kind in "iu" else cells


def _with_gaps(cells: Array, random: np.random.Generator) -> Array:
    odd = {"f": [np.nan, 0], "O": ["", "never seen"], "i": [-1, 0]}.get(cells.dtype.kind, [0])
    drawn = random.choice(np.array(odd, cells.dtype), cells.shape)
    return np.where(random.random(cells.shape) < _ODD_SHARE, drawn, cells)


class _Known:
    """The categories that a model lists, and the thresholds of its trees for each feature."""

    def __init__(self, model: ir.Model) -> None:
        self._texts, self._numbers = list[str](), list[float]()
        self._thresholds = defaultdict[int, list[float]](list)
        for node in model.graph:
            lists = {name: _items(attribute.value) for name, attribute in node.attributes.items()}
            for item in (item for name in lists if name.startswith(_CATEGORIES) for item in lists[name]):
                (self._texts if isinstance(item, str) else self._numbers).append(item)
            splits = (item for name in lists if name.startswith(_THRESHOLDS) for item in lists[name])
            for feature, threshold in zip(lists.get("nodes_featureids", ()), splits, strict=False):
                self._thresholds[feature].append(threshold)

    def drawn(self, cells: Array, random: np.random.Generator) -> Array:
        """A third of the cells stay. A threshold is met exactly, or just passed."""
        drawn, anywhere = cells.copy(), [each for some in self._thresholds.values() for each in some]
        for slot in range(cells.shape[1]):
            own = self._thresholds[slot] if cells.shape[1] > 1 else anywhere
            values = self._texts if cells.dtype == object else [*own, *self._numbers]
            if values:
                with np.errstate(all="ignore"):
                    picked = np.array([values[i] for i in random.integers(len(values), size=len(cells))])
                    drawn[:, slot] = picked.astype(cells.dtype)
        if cells.dtype.kind == "f":
            drawn = np.where(np.abs(drawn) < _HUGE, drawn, cells)
            if anywhere:
                drawn = np.where(random.random(cells.shape) < 0.5, drawn, np.nextafter(drawn, np.inf))
        return np.where(random.random(cells.shape) < 1 / 3, cells, drawn)


def _items(value: Any) -> list[Any]:
    if isinstance(value, ir.Tensor):
        return list(value.numpy().ravel().tolist())
    items = value if isinstance(value, list | tuple) else ()
    return [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]
