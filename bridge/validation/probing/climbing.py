"""A bounded random search for the leaves that steering misses, behind mixed columns or a text's words.

Each leaf keeps the row that comes nearest to its path, and tries changed copies of it.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from bridge.ir.tensors import Array
from bridge.validation.probing.cells import Cells, Domain
from bridge.validation.trees import Nodes

_ROUNDS, _PATIENCE, _MOST_LEAVES, _FIRST_TRIES = 24, 6, 512, 32
# These bound the work of one round. A text costs as much as several rows of numbers.
_MOST_ROWS, _MOST_ITEMS, _MOST_CONDITIONS, _COST_OF_TEXT = 2048, 1 << 18, 1 << 17, 4
_MOST_WORDS = 4096


@dataclass(frozen=True)
class Climber:
    """`compute` gives the features of rows, and `is_clear` says for which features no rounding decides.

    Attributes:
        choices: The values to try in the slots that hold no measurements.
        words: The words that the model knows, for each slot of free text.
    """

    nodes: Nodes
    domain: Domain
    usual: Cells
    choices: Mapping[int, Array]
    words: Mapping[int, Sequence[str]]
    compute: Callable[[Cells], Array]
    is_clear: Callable[[Array], Array]
    random: np.random.Generator = field(default_factory=lambda: np.random.default_rng(0))

    def rows(self, leaves: Array, pool: Cells, seen: Array) -> tuple[Cells, Array]:
        """Rows for some of the `leaves`, and those leaves. `seen` are the features of the first `pool`."""
        nodes, width = self.nodes, max(seen.shape[1], int(pool.starts[-1]))
        most = min(_MOST_ITEMS // width, _MOST_CONDITIONS // int(nodes.depth[leaves].max()))
        most = max(1, min(most, _MOST_ROWS // (_COST_OF_TEXT if self.words else 1)))
        leaves = self.random.permutation(leaves)[: min(_MOST_LEAVES, most)]
        scales = np.array([np.ptp(b) or 1 if (b := nodes.bounds(s)).size else 1 for s in nodes.by_feature()])
        paths, terms = self._paths(leaves), {slot: self._terms(slot, width) for slot in self.words}
        tried = self.random.integers(len(pool), size=(len(leaves), _FIRST_TRIES))
        found, reached, idle = pool.take(leaves[:0]), leaves[:0], 0
        for _ in range(_ROUNDS):
            splits = nodes.parent[paths][:, None]
            values = seen[tried[:, :, None], nodes.features[splits]]
            is_wrong = nodes.goes_left(splits, values) != (nodes.left[splits] == paths[:, None])
            with np.errstate(all="ignore"):
                gaps = abs(values - nodes.thresholds[splits]) / scales[nodes.features[splits]]
            misses = (is_wrong * (np.nan_to_num(gaps, nan=1).clip(max=1e6) + 1e-4)).sum(axis=2)
            each = np.arange(len(leaves))
            best = misses.argmin(axis=1)
            rows, is_wrong, done = tried[each, best], is_wrong[each, best], misses[each, best] == 0
            done[done] = self.is_clear(seen[rows[done]])
            found, reached = found.then(pool.take(rows[done])), np.append(reached, leaves[done])
            leaves, paths, rows, is_wrong = leaves[~done], paths[~done], rows[~done], is_wrong[~done]
            if not leaves.size or (idle := 0 if done.any() else idle + 1) == _PATIENCE:
                break
            tries = min(most // len(leaves), 2 * _FIRST_TRIES)
            changed = self._changed(pool.take(rows.repeat(tries)), pool)
            for slot, own in terms.items():
                self._reword(changed.slot(slot).reshape(-1, tries), slot, own, paths, is_wrong)
            # The unchanged rows come last, so that a change that does no harm is kept.
            changed = self.domain.fitted(changed, self.usual)
            pool, seen = changed.then(pool.take(rows)), np.concatenate([self.compute(changed), seen[rows]])
            tried = np.arange(len(changed)).reshape(-1, tries)
            tried = np.column_stack([tried, len(changed) + np.arange(len(leaves))])
        return found, reached

    def _paths(self, leaves: Array) -> Array:
        """For each leaf, the nodes from it up to a child of the root, which repeats to fill the row."""
        steps = [leaves]
        while (is_deep := self.nodes.depth[steps[-1]] > 1).any():
            steps.append(np.where(is_deep, self.nodes.parent[steps[-1]], steps[-1]))
        return np.column_stack(steps)

    def _changed(self, cells: Cells, pool: Cells) -> Cells:
        """Some cells get another category, or move by a random share of the gap between two other rows."""
        random, count, slots = self.random, len(cells), int(cells.starts[-1])
        chances, sizes = random.uniform(1 / slots, 1, count), 10 ** random.uniform(-2.5, 0.3, count)
        others = pool.take(random.integers(len(pool), size=count))
        for slot in sorted({*range(slots)} - self.words.keys()):
            values, draws = cells.slot(slot), random.random(count)
            if slot in self.choices:
                values[:] = np.where(draws < chances / 4, random.choice(self.choices[slot], count), values)
                continue
            usual = random.choice(self.usual.slot(slot), count)
            moves = np.nan_to_num(others.slot(slot) * 1.0 - usual) * sizes * random.normal(size=count)
            moved = values + (moves if values.dtype.kind == "f" else np.round(moves))
            if values.dtype.kind != "f":
                limits = np.iinfo(values.dtype)
                moved = moved.clip(max(limits.min, -(2**62)), min(limits.max, 2**62))
            values[:] = np.where(draws < chances, moved, values)
            values[:] = np.where(draws < chances / 8, usual, values)
        return cells

    def _terms(self, slot: int, width: int) -> Array:
        """For each feature, the word or pair of words that raises it most, or the empty text."""
        texts = [text.split() for text in self.usual.slot(slot)]
        pairs = (" ".join(words[at : at + 2]) for words in texts for at in range(len(words) - 1))
        terms = np.array([*dict.fromkeys(["", *self.words[slot], *pairs])], object)
        terms = terms[: min(_MOST_WORDS, 16 * _MOST_ITEMS // width + 1)]
        cells = self.usual.take(np.zeros(len(terms), int))
        cells.slot(slot)[:] = terms
        return np.asarray(terms[np.nan_to_num(self.compute(cells)).argmax(axis=0)])

    def _reword(self, texts: Array, slot: int, terms: Array, paths: Array, is_wrong: Array) -> None:
        """Give each leaf's texts the words that its path asks for, and take out those that it bars."""
        nodes, known = self.nodes, self.words[slot]
        asked, is_above = (
            terms[nodes.features[nodes.parent[paths]]],
            nodes.right[nodes.parent[paths]] == paths,
        )
        for own, words, above, wrong in zip(texts, asked, is_above, is_wrong, strict=True):
            wanted, lacking = [*dict.fromkeys(words[above])], [*dict.fromkeys(words[above & wrong])]
            barred, old = {*words[~above & wrong]} - {*wanted}, own[0].split()
            for at, (kind, place, word) in enumerate(self.random.random((len(own), 3)).tolist()):
                new, cut = [w for w in old if w not in barred], int(place * len(old))
                if kind < 0.1:
                    new = wanted
                elif kind < 0.5:
                    new += lacking
                elif kind < 0.75:
                    del new[cut : cut + 1]
                else:  # Another word lowers the weights of the rest.
                    new.append(known[int(word * len(known))])
                own[at] = " ".join(filter(None, new))
