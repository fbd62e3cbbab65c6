"""The values that a model refuses in each input, in the form that an export's metadata holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from itertools import count
from typing import Any

import numpy as np

from bridge import ir
from bridge.errors import FormatError
from bridge.ir.tensors import Array
from bridge.tables.moments import NAT

INPUTS = "onnx_bridge.inputs"
FEW_CATEGORIES = 20
_TINY, _BEYOND_FLOAT32, _UNUSUAL_INTEGER = 1.2345e-6, 3.5e38, 101


class Refusal(StrEnum):
    """A kind of value that a model may refuse. The generated C# has an enum of the same names."""

    MISSING = "missing"
    """NaN, a missing time, or the empty text."""
    UNKNOWN = "unknown"
    """A value that is none of the categories."""
    POSITIVE_INFINITY = "positive_infinity"
    NEGATIVE_INFINITY = "negative_infinity"
    TOO_LARGE = "too_large"
    """A finite number that overflows float32."""
    NEGATIVE = "negative"
    ZERO = "zero"

    def example(self, dtype: ir.DataType, categories: Sequence[Any]) -> Any:
        """A value of this kind, or None if the type holds none."""
        known = set(categories)
        if dtype.is_string():
            unseen = next(text for n in count(1) if (text := f"never seen before {n}") not in known)
            return {Refusal.MISSING: "", Refusal.UNKNOWN: unseen}.get(self)
        if dtype is ir.DataType.BOOL:
            return not min(known) if self is Refusal.UNKNOWN and len(known) == 1 else None
        if self is Refusal.UNKNOWN and (known or dtype.is_integer()):
            unused = next(n for n in count(_UNUSUAL_INTEGER) if n not in known)
            return unused if unused <= dtype.max else None
        if dtype.is_integer():
            return {Refusal.NEGATIVE: -1 if dtype.min else None, Refusal.ZERO: 0}.get(self)
        return {
            Refusal.MISSING: np.nan,
            Refusal.UNKNOWN: _TINY,
            Refusal.POSITIVE_INFINITY: np.inf,
            Refusal.NEGATIVE_INFINITY: -np.inf,
            Refusal.TOO_LARGE: _BEYOND_FLOAT32 if dtype is ir.DataType.DOUBLE else None,
            Refusal.NEGATIVE: -_TINY,
            Refusal.ZERO: 0.0,
        }[self]

    def among(self, items: Array, categories: Sequence[Any] = ()) -> Array:
        """A mask of the items that are of this kind. Without categories, no item counts as unknown."""
        if self is Refusal.MISSING and items.dtype == np.int64:
            return np.asarray(items == NAT)
        if self is Refusal.MISSING:
            return np.asarray(items == "" if items.dtype == object else np.isnan(items))
        if self is Refusal.UNKNOWN:
            known = set(categories)
            unknown = [bool(known) and item not in known for item in items.ravel().tolist()]
            return np.array(unknown, bool).reshape(items.shape) & ~Refusal.MISSING.among(items)
        if self is Refusal.TOO_LARGE:
            with np.errstate(over="ignore"):
                return np.asarray(np.isfinite(items) & np.isinf(items.astype(np.float32)))
        if self is Refusal.NEGATIVE:
            return items < 0
        exact = {Refusal.POSITIVE_INFINITY: np.inf, Refusal.NEGATIVE_INFINITY: -np.inf, Refusal.ZERO: 0}
        return np.asarray(items == exact[self])


@dataclass(frozen=True)
class Rule:
    """What a model refuses in some slots of one input.

    Attributes:
        categories: The values that it knows. They are listed if they are few, or if it refuses all others.
        slots: The places in a row to which the rule applies. If there are none, it applies to all.
        is_key: Whether the values are keys of categories, among which 0 is missing.
        least, most: The ends of the range of finite numbers that it takes, where that has an end.
        clock: "wall" or "utc" if the values are timestamps, in microseconds since 1970 on that clock.
    """

    refuses: tuple[Refusal, ...] = ()
    categories: tuple[Any, ...] = ()
    slots: tuple[int, ...] = ()
    is_key: bool = False
    least: float | None = None
    most: float | None = None
    clock: str = ""

    def refused(self, rows: Array) -> Array:
        """A mask of the cells that break the rule, in a matrix with a column for each slot."""
        mask, chosen = np.zeros(rows.shape, bool), list(self.slots) or slice(None)
        for refusal in self.refuses:
            mask[:, chosen] |= refusal.among(rows[:, chosen], self.categories)
        for end, is_beyond in ((self.least, np.less), (self.most, np.greater)):
            if end is not None:
                mask[:, chosen] |= is_beyond(rows[:, chosen], end) & np.isfinite(rows[:, chosen])
        return mask


Rules = Mapping[str, Sequence[Rule]]
"""By the name of the graph's input. Nothing is known of an input that is absent."""


def as_json(rules: Rules) -> dict[str, Any]:
    return {
        name: [
            {k: v for k, v in vars(rule).items() if v is not getattr(Rule, k) and v not in ((), "")}
            for rule in own
        ]
        for name, own in rules.items()
    }


def stored_rules(model: ir.Model) -> Rules:
    """The rules that `export` stored in a file. Any other file has none."""
    try:
        return {
            name: tuple(map(_rule, own))
            for name, own in json.loads(model.metadata_props.get(INPUTS, "{}")).items()
        }
    except (AttributeError, TypeError, ValueError) as error:
        raise FormatError(
            f"the model's metadata {INPUTS} is damaged or from a later release ({error}): export it again"
        ) from None


def stored_clocks(model: ir.Model) -> dict[str, str]:
    """The clock of each input that is a timestamp. A file whose rules cannot be read has none."""
    try:
        return {name: rule.clock for name, own in stored_rules(model).items() for rule in own if rule.clock}
    except FormatError:
        return {}


def _rule(stored: Mapping[str, Any]) -> Rule:
    least, most = (float(stored[end]) if end in stored else None for end in ("least", "most"))
    return Rule(
        tuple(map(Refusal, stored.get("refuses", ()))),
        tuple(stored.get("categories", ())),
        tuple(map(int, stored.get("slots", ()))),
        bool(stored.get("is_key")),
        least,
        most,
        str(stored.get("clock", "")),
    )
