"""Reads a tensor as rows of token ids, and finds the ways in which those rows may be padded."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from bridge import ir
from bridge.diffing.significance import is_whole
from bridge.ir.tensors import Array

MAX_IDS = 2**20
# Most vocabularies begin with their special tokens. The rest are from BERT, CLIP, GPT-2, Llama 3 and Qwen.
USUAL_SPECIALS = frozenset(
    {*range(5), *range(100, 104), 49406, 49407, 50256, 128000, 128001, *range(151643, 151646)}
)
STAND_INS = frozenset({100, 103})
"""BERT's [UNK] and [MASK], which take the place of a word and never frame a text."""
_IGNORED_LABEL = -100
_LONGEST_SPECIAL_RUN = 2


@dataclass(frozen=True, eq=False)
class Padding:
    """One reading of `ids`: each row has so many `counts` of `value` on that `side`."""

    ids: Array
    counts: Array
    side: Literal["left", "right"] | None = None
    value: int = 0
    doubt: float = 0
    """Above 0 if some of the padding could be a special token, or the other way round."""
    spares_one: bool = False
    """Whether the innermost `value` of each row is taken for a special token."""

    @cached_property
    def rows(self) -> list[Array]:
        """Each row without its padding."""
        return [row[kept] for row, kept in zip(self.ids, self.mask, strict=True)]

    @cached_property
    def is_credible(self) -> bool:
        """In a single row, a run of an ordinary id is as likely to be dots or spaces."""
        if not self.side or len(self.ids) > 1 or self.value <= 0 or self.value in USUAL_SPECIALS:
            return True
        return bool((self.value >= self.rows[0]).all())

    @cached_property
    def mask(self) -> Array:
        """The attention mask that fits this reading."""
        mask: Array = np.arange(self.ids.shape[1]) >= self.counts[:, None]
        return mask if self.side == "left" else mask[:, ::-1]


def as_rows(data: ir.Data | None) -> Array | None:
    """Return a row or a batch of whole numbers as an int64 matrix, and None for any other value."""
    if not isinstance(data, ir.Tensor) or not 0 < data.size <= MAX_IDS:
        return None
    array = data.numpy()
    if array.dtype.kind not in "biuf" or not array.ndim or any(size > 1 for size in array.shape[:-2]):
        return None
    if not _IGNORED_LABEL <= float(array.min()) <= float(array.max()) < 2**31 or not is_whole(array):
        return None
    return array.reshape(-1, array.shape[-1]).astype(np.int64)


def paddings(ids: Array) -> list[Padding]:
    """Return each plausible reading. Having no padding is one of them, unless the padding is evident."""
    found = []
    sides: tuple[tuple[Literal["left", "right"], Array], ...] = ("right", ids[:, ::-1]), ("left", ids)
    for side, inward in sides:
        runs = np.logical_and.accumulate(inward == inward[:, :1], axis=1).sum(axis=1)
        edge = inward[runs == runs.max(), 0]
        # Where no run is longer than 1, the full rows end with a special token and the others with padding.
        for value in np.unique(edge)[:2].tolist():
            counts = np.where(inward[:, 0] == value, runs, 0)
            if counts.max() == 1 and value > 0 and value not in USUAL_SPECIALS - STAND_INS:
                continue
            evident = counts.max() > _LONGEST_SPECIAL_RUN or counts.max() > max(counts.min(), 1)
            doubt = 0 if evident or (value <= 0 and side == "right") else 0.3
            found.append(Padding(ids, counts, side, value, doubt))
            if counts.max() > 1:  # some tokenizers pad with the token that also ends or begins the text
                found.append(Padding(ids, np.maximum(counts - 1, 0), side, value, doubt + 0.1, True))
    longest = max((padding.counts.max() for padding in found if not padding.doubt), default=0)
    if longest <= 1:  # a single 0 at the end may be text: it is GPT-2's "!"
        found.append(Padding(ids, np.zeros(len(ids), np.int64), doubt=0.2 * int(longest)))
    return found
