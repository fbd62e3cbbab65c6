"""Explains how two tensors of the same picture differ, when they were also decoded or resized differently.

Their elements never agree, so both are blurred, aligned and then compared. No cause from here is exact.
"""

from dataclasses import replace

import numpy as np

from bridge.diffing.pictures import alignment, colors, layouts, remainder, tones
from bridge.diffing.pictures.monotony import may_hold_the_same_values, rules_out_exact_causes
from bridge.diffing.results import Cause
from bridge.ir.tensors import Array

__all__ = ["explain", "may_hold_the_same_values", "rules_out_exact_causes"]

_MAX_PICTURES = 16


def explain(a: Array, b: Array) -> tuple[Cause, ...]:
    """Return the mistakes and then what is left, or nothing unless both arrays show the same pictures."""
    ours, theirs = layouts.read(a, b), layouts.read(b, a)
    if ours is None or theirs is None or len(ours.pixels) != len(theirs.pixels):
        return ()
    count = len(ours.pixels)
    matches = []
    for index in np.linspace(0, count - 1, min(count, _MAX_PICTURES), dtype=int):
        x, y = ours.colors[index], theirs.colors[index]
        if count > 1 and (x == x[:, :1, :1]).all() and (y == y[:, :1, :1]).all():
            continue  # a blank picture that fills up the batch
        if (match := alignment.align(x, y)) is None:
            return ()
        matches.append(match)
    # A symmetric picture hides a flip, so only two different orientations contradict each other.
    turned = {match.orientation for match in matches} - {alignment.UPRIGHT}
    if not matches or len(turned) > 1 or (mapping := colors.fit(matches)) is None:
        return ()
    if (misfit := tones.misfit(matches, mapping)) == "mix":
        return ()
    orientation = turned.pop() if turned else alignment.UPRIGHT
    has_formula = ours.has_own_values and theirs.has_own_values and (not misfit or tones.is_gross(mapping))
    rest = remainder.causes(matches, mapping, whole=not (ours.overrun or theirs.overrun))
    causes = [
        *layouts.causes(ours, theirs, orientation),
        *mapping.channel_causes,
        *(mapping.number_causes(ours, theirs) if has_formula else ()),
        *([tones.CURVE, *(cause for cause in rest if cause.kind == "crop")] if misfit else rest),
    ]
    return tuple(replace(cause, exact=False) for cause in causes)
