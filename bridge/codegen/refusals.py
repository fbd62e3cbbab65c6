"""Puts the values that a model refuses into the documentation and the tests of its class."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from bridge import ir
from bridge.codegen.members import FREE, Member
from bridge.codegen.names import literal, xml_text
from bridge.validation.input_rules import FEW_CATEGORIES, Refusal, Rule

_MAX_TESTED, _MAX_RULES_SHOWN, _MAX_SLOTS_SHOWN = 100, 10, 10
_WORDS = {
    Refusal.POSITIVE_INFINITY: "infinity",
    Refusal.NEGATIVE_INFINITY: "negative infinity",
    Refusal.TOO_LARGE: "a number beyond the range of float",
    Refusal.NEGATIVE: "a negative number",
    Refusal.ZERO: "zero",
    Refusal.UNKNOWN: "an unknown category",
}

_CLOCKS = (
    "The model takes the time as its clock shows it, whatever its Kind.",
    "The model takes UTC. A time whose Kind is Local is converted, and any other is taken to be in UTC.",
)


@dataclass(frozen=True)
class Example:
    """C# for a refused value, and for its place in a row, such as `X[3]`."""

    place: str
    value: str


def remarks(member: Member) -> list[str]:
    """The lines of XML that say how to pass a missing value, what is refused, and which categories exist."""
    if member.row is None:
        return []
    if member.clock:
        return [_CLOCKS[member.clock == "utc"] + " Pass null for a missing value." * member.takes_null]
    if not member.rules:
        return ["It must not be null."] * (member.item == "string") + [
            "The file does not say whether or how the model takes a missing value."
        ]
    lines = [_slots(rule) + " ".join(_sentences(member, rule)) for rule in member.rules[:_MAX_RULES_SHOWN]]
    return lines + ["Other elements have rules of their own."] * (len(member.rules) > _MAX_RULES_SHOWN)


def _slots(rule: Rule) -> str:
    more = f" and {hidden} more" if (hidden := len(rule.slots) - _MAX_SLOTS_SHOWN) > 0 else ""
    return f"At index {', '.join(map(str, rule.slots[:_MAX_SLOTS_SHOWN]))}{more}: " if rule.slots else ""


def _sentences(member: Member, rule: Rule) -> Iterator[str]:
    missing = {"string": "null or an empty string", "float": "NaN", "double": "NaN"}.get(member.item)
    if rule.is_key:
        yield "It is a key that counts from 1. Pass 0 for a missing value."
    elif not missing:
        yield "This type has no missing value."
    elif Refusal.MISSING in rule.refuses:
        yield f"It cannot be missing: Predict throws for {missing}."
    else:
        yield f"Pass {missing} for a missing value."
    words = [word for refusal, word in _WORDS.items() if refusal in rule.refuses]
    ends = {"below": rule.least, "above": rule.most}
    words += [f"a number {side} {end}".removesuffix(".0") for side, end in ends.items() if end is not None]
    if words:
        yield f"Predict throws for {' or '.join(filter(None, [', '.join(words[:-1]), words[-1]]))}."
    if len(rule.categories) > FEW_CATEGORIES:
        yield f"The model knows {len(rule.categories):,} categories."
    elif rule.categories:
        listed = ", ".join(f"<c>{xml_text(_spelled(value))}</c>" for value in rule.categories)
        yield f"The model knows the categories {listed}."


def _spelled(value: Any) -> str:
    return literal(value) if isinstance(value, str) else str(value).lower()


def examples(inputs: Sequence[Member]) -> list[Example]:
    """A value of each kind that each rule refuses, for as many rules as a test can hold."""
    return _thinned(
        [
            Example(place, _value(member, refusal.example(member.type.dtype, rule.categories)))
            for member, rule, place in _places(inputs)
            if isinstance(member.type, ir.TensorType)
            for refusal in rule.refuses
        ]
    )


def nullable_places(inputs: Sequence[Member]) -> list[str]:
    """The places in a row at which a text may be missing."""
    texts = ((rule, place) for member, rule, place in _places(inputs) if member.item == "string")
    return _thinned([place for rule, place in texts if Refusal.MISSING not in rule.refuses])


def _places(inputs: Sequence[Member]) -> Iterator[tuple[Member, Rule, str]]:
    """One place for each rule. A row of varying length may have none."""
    for member in inputs:
        for rule in member.rules if member.rules and member.is_checked and member.width != FREE else ():
            slot = rule.slots[-1] if rule.slots else member.width - 1
            yield member, rule, member.name if member.is_scalar else f"{member.name}[{slot}]"


def _thinned(items: list[Any]) -> list[Any]:
    return items[:: len(items) // _MAX_TESTED + 1]


def _value(member: Member, value: Any) -> str:
    if not isinstance(value, float):
        return _spelled(value)
    names = {"nan": "NaN", "inf": "PositiveInfinity", "-inf": "NegativeInfinity"}
    return f"{member.item}.{names[str(value)]}" if str(value) in names else f"{value}{member.item[0]}"
