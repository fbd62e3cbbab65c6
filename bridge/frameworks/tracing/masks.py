"""The rows that a mask selects. Their terms are computed for all rows, and remember the mask."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing.elementwise import FLAG, Operand, choose, each
from bridge.frameworks.tracing.fingerprints import Fingerprints
from bridge.frameworks.tracing.objects import Traced
from bridge.frameworks.tracing.trace import FEWER_ROWS, STEP, Term, Trace


@dataclass(frozen=True)
class Index:
    """The index of the selected rows, with which `loc` selects them again."""

    mask: Traced

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        self.mask.trace.refuse(FEWER_ROWS)


def _lined_up(mask: Traced, whole: Traced) -> Traced:
    if any(term.dtype != FLAG or term.within for term in mask.terms()):
        mask.trace.refuse(FEWER_ROWS)
    if mask.cells.ndim == whole.cells.ndim:
        return mask
    return Traced(mask.trace, np.asarray(mask.cells)[:, None])


def chosen(whole: Traced, mask: Traced) -> Traced:
    def marked(trace: Trace, terms: list[Term], flags: list[Term]) -> list[Term]:
        keys = [*map(Fingerprints(trace).of_term, flags)]
        trace.remembered.update({("mask", key): flag for key, flag in zip(keys, flags, strict=True)})
        return [replace(term, within=key, is_constant=False) for term, key in zip(terms, keys, strict=True)]

    whole = whole.with_cells(
        whole.trace.cells([replace(t, is_constant=False) for t in whole.terms()]).reshape(whole.cells.shape)
    )
    return whole.with_cells(np.asarray(each(whole.trace, marked, whole, _lined_up(mask, whole)).cells))


def assigned(old: Traced, mask: Traced, new: Any) -> Traced:
    """`new` in the rows of the mask, and `old` in the others."""

    def compute(trace: Trace, flags: list[Term], new: Operand, old: Operand) -> list[Term]:
        if isinstance(new, list):
            keys = map(Fingerprints(trace).of_term, flags)
            if any(term.within and term.within != key for term, key in zip(new, keys, strict=True)):
                trace.refuse("Its two sides select different rows. Use the same mask on both")
            new = [replace(term, within=b"") for term in new]
        return choose(trace, flags, new, old)

    if isinstance(new, Traced) and new.cells.ndim == 1 and old.cells.ndim == 2 and old.kind is not np.ndarray:
        new = Traced(new.trace, np.asarray(new.cells)[:, None])
    made = each(old.trace, compute, _lined_up(mask, old), new, old)
    return made[old.cells.columns] if made.kind is pd.DataFrame else old.with_cells(np.asarray(made.cells))


def _mask_of(thing: Any) -> Traced | None:
    cells: Any = np.ravel(thing.cells)[:1] if isinstance(thing, Traced) else ()
    if not len(cells) or not (key := thing.trace.terms[cells[0] // STEP].within):
        return None
    return Traced(thing.trace, pd.Series(thing.trace.cells([thing.trace.remembered["mask", key]])[:, 0]))


def index_of(whole: Traced) -> Any:
    return whole.trace.index if (mask := _mask_of(whole)) is None else Index(mask)


def spread(value: Any, frame: Traced) -> Any:
    """A selection that becomes a column of a whole frame is missing in the other rows."""
    if (mask := _mask_of(value)) is None or _mask_of(frame) is not None:
        return value
    return assigned(value.with_cells(np.full(value.cells.shape, value.trace.constant(np.nan))), mask, value)
