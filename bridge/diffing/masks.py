"""Checks the attention masks of a case against the token ids beside them."""

import re
from dataclasses import replace

import numpy as np

from bridge.diffing.padding import Padding, as_rows, paddings
from bridge.diffing.results import Cause, Entry
from bridge.diffing.tokens import could_be_text
from bridge.ir.tensors import Array

_NAMES = re.compile(r"att(entio)?n_?mask|(input|pad|padding)_?mask|^mask$", re.IGNORECASE)
_MAX_VALUES = 32


def with_masks(group: list[Entry]) -> list[Entry]:
    """Return the entries with a cause for each mask that fits its ids on one side only."""
    if len(group) > _MAX_VALUES or all(entry.agrees for entry in group):
        return group
    entries = {entry.name: entry for entry in group}
    masks, ids = {}, {}
    for entry in group:
        a, b = as_rows(entry.a), as_rows(entry.b)
        if a is None or b is None or any(cause.kind == "swapped" for cause in entry.causes):
            continue
        if all(0 <= side.min() <= side.max() <= 1 for side in (a, b)):
            masks[entry.name] = a, b
        elif any(map(could_be_text, (readings := (paddings(a), paddings(b)))[0] + readings[1])):
            ids[entry.name] = readings
    for name, both in masks.items():
        fits = {key: [_fitting(*side) for side in zip(both, ids[key], strict=True)] for key in ids}
        # Without a telling name, only the padding that it hides shows that a tensor is a mask.
        known = [key for key in ids if any(fit and (fit.side or _NAMES.search(name)) for fit in fits[key])]
        if not known:
            continue
        key = max(known, key=lambda key: sum(map(bool, fits[key])))
        mask, tokens = entries[name], entries[key]
        if all(fits[key]) and not tokens.agrees:
            entries[name] = replace(mask, causes=() if mask.agrees else _inherited(tokens))
        elif not (mask.agrees and tokens.agrees):
            own = _at_fault(*fits[key])
            how = _misfit(both[own], ids[key][own], fits[key][1 - own])
            text = f"{'AB'[own]}'s mask {name!r} does not fit its ids {key!r}: {how}"
            exact = tokens.agrees or bool(tokens.causes)
            cause = Cause("mask", text, {"of": "AB"[own], "ids": key}, exact)
            if mask.agrees:
                entries[key] = replace(tokens, causes=(*tokens.causes, cause) if exact else ())
            else:
                entries[name] = replace(mask, causes=(cause,))
    return list(entries.values())


def _fitting(mask: Array, readings: list[Padding]) -> Padding | None:
    fitting = (reading for reading in readings if np.array_equal(reading.mask, mask))
    return min(fitting, key=lambda reading: reading.doubt, default=None)


def _at_fault(a: Padding | None, b: Padding | None) -> int:
    """The side whose mask is wrong. If both could fit, they disagree on whether one id is padding."""
    if a is None or b is None:
        return int(b is None)
    fewer = int(b.mask.sum() < a.mask.sum())
    return fewer if (a, b)[fewer].value > 0 else 1 - fewer


def _inherited(ids: Entry) -> tuple[Cause, ...]:
    """The causes of the ids that also change a mask which fits them."""
    return tuple(
        replace(cause, text=f"as in {ids.name!r}, {cause.text}")
        for cause in ids.causes
        if cause.kind in ("special-tokens", "truncation", "padding") and "value" not in cause.details
    )


def _misfit(mask: Array, readings: list[Padding], other: Padding | None) -> str:
    if mask.shape != readings[0].ids.shape:
        return f"it has the shape {list(mask.shape)}, and they have {list(readings[0].ids.shape)}"
    alike = [each for each in readings if other and np.array_equal(each.mask, other.mask)]
    right = min(alike or readings, key=lambda reading: reading.doubt).mask
    if mask.all():
        return "it is all ones, so the model attends to the padding"
    if np.array_equal(mask, ~right):
        return "it is inverted, with 1 on the padding and 0 on the tokens"
    if np.array_equal(mask, right[:, ::-1]):
        return "its zeros are on the other side from the padding"
    hidden, shown = int((mask < right).sum()), int((mask > right).sum())
    parts = [f"0 on {hidden} of the tokens"] * bool(hidden)
    parts += [f"1 on {shown} of the padding positions"] * bool(shown)
    return f"it is {' and '.join(parts)}"
