"""Compiles RE2's patterns to the tables of Patterns.cs, which read a text in linear time."""

import re
from collections.abc import Iterable, Sequence
from functools import cache
from typing import Any

import numpy as np

from bridge.building.text import searching
from bridge.building.text.patterns import CODES
from bridge.building.text.regexes import Regex, Spans, syntax
from bridge.errors import UnsupportedError
from bridge.managed.fields import ints
from bridge.managed.values import lacks

Fields = tuple[Any, ...]
_MOST_STEPS, _MOST_STATES = 5000, 10_000


class _Written(Regex):
    """Sets that are written out are read without a pass over all characters."""

    def spans(self, item: Any) -> Spans:
        parts = item[1] if item[0] is syntax.IN else []
        if not parts or self.items.state.flags & re.I or any(kind is syntax.CATEGORY for kind, _ in parts):
            return super().spans(item)
        mask = np.zeros(CODES, bool)
        for kind, detail in parts:
            if kind is not syntax.NEGATE:
                low, high = detail if kind is syntax.RANGE else (detail, detail)
                mask[low : high + 1] = True
        mask ^= parts[0][0] is syntax.NEGATE
        return tuple(np.flatnonzero(np.diff(mask, prepend=False, append=False)).tolist())


def _read(pattern: str) -> Regex:
    """RE2's pattern in Python's syntax. What the two might read differently is refused."""

    def translated(found: re.Match[str]) -> str:
        if found[1]:
            return f"\\U{int(found[1], 16):08x}"
        if found[0][0] != "\\" or (found[0][1].isalnum() and found[0][1] not in "AzdDwWtnrf"):
            raise UnsupportedError(f"has `{found[0]}`")
        return r"\Z" if found[0] == r"\z" else found[0]

    written = re.sub(r"(?s)\\x\{([0-9a-fA-F]+)\}|\\.|\[:|\{,|\{0\d|\$", translated, pattern)
    regex = _Written(written, re.ASCII)
    # RE2 folds the case of all scripts, in which k and s have a third form.
    if regex.items.state.flags & re.I and re.search(
        r"(?i)[ks]|[^ -~]|\\[uw]|[^t]-", written.partition(")")[2]
    ):
        raise UnsupportedError("ignores the case of letters")
    return regex


def set_of(pattern: str) -> Spans:
    return _read(pattern).single_set


def classes(*sets: Spans) -> Fields:
    """The fields of a CodeClasses, in which each set has one bit."""
    starts = sorted({0}.union(*sets) - {CODES})
    bits = (np.searchsorted(spans, starts, "right") % 2 << at for at, spans in enumerate(sets))
    return ints(starts), ints(sum(bits))


def runs(spans: Spans, shortest: int) -> Fields:
    """The fields of a Finder for the runs of one set."""
    return classes(spans), shortest, 0, 0, *[ints([])] * 3


def tables(search: searching.Search) -> Fields:
    """The fields of a Finder."""
    widths = search.backward.shape[1], search.forward.shape[1]
    passes = map(ints, (search.backward, search.forward, search.marks))
    return ints(search.starts), ints(search.classes), 0, *widths, *passes


@cache
def finder(pattern: str) -> Fields:
    """The fields of a Finder, for a pattern whose first match is always its longest."""
    try:
        regex = _read(pattern)
        kind, detail = regex.items[0]
        is_run = len(regex.items) == 1 and kind is syntax.MAX_REPEAT and detail[1] == syntax.MAXREPEAT
        if is_run and detail[0] and len(detail[2]) == 1 and detail[2][0][0] is syntax.IN:
            return runs(regex.spans(detail[2][0]), detail[0])
        return tables(searching.compiled(regex))
    except UnsupportedError as error:
        lacks(f"a pattern that {error}")


@cache
def full_matcher(pattern: str) -> Fields:
    """The fields of a FullMatcher."""
    try:
        return _Steps(_read(pattern)).automaton()
    except UnsupportedError as error:
        lacks(f"a pattern that {error}")


class _Steps:
    """Each step is a set, an anchor or None, and then the steps that may follow. Step 0 ends the match."""

    def __init__(self, regex: Regex) -> None:
        self._regex, self._sets = regex, dict[str, Spans]()
        self._steps: list[tuple[Any, list[int]]] = [(None, [])]
        self._start = self._sequence(regex.items, 0)

    def _added(self, test: Any, *then: int) -> int:
        if len(self._steps) > _MOST_STEPS:
            raise UnsupportedError("is too long")
        self._steps.append((test, [*then]))
        return len(self._steps) - 1

    def _sequence(self, items: Any, then: int) -> int:
        for kind, detail in reversed([*items]):
            if kind is syntax.AT:
                then = self._added(detail, then)
            elif kind is syntax.SUBPATTERN:
                then = self._sequence(detail[3], then)
            elif kind is syntax.BRANCH:
                then = self._added(None, *[self._sequence(way, then) for way in detail[1]])
            elif kind in (syntax.MAX_REPEAT, syntax.MIN_REPEAT):
                (least, most, body), after = detail, then
                if most == syntax.MAXREPEAT:
                    then, most = self._added(None, after), least
                    self._steps[then][1].append(self._sequence(body, then))
                for _ in range(most - least):
                    then = self._added(None, self._sequence(body, then), after)
                for _ in range(least):
                    then = self._sequence(body, then)
            else:
                if (name := repr((kind, detail))) not in self._sets:
                    self._sets[name] = self._regex.spans((kind, detail))
                then = self._added(name, then)
        return then

    def _reached(self, steps: Iterable[int], anchors: Sequence[Any] = ()) -> frozenset[int]:
        found, waiting = set[int](), [*steps]
        while waiting:
            if (at := waiting.pop()) not in found:
                found.add(at)
                test, then = self._steps[at]
                waiting += then if test is None or test in anchors else []
        return frozenset(at for at in found if not at or self._steps[at][0] is not None)

    def automaton(self) -> Fields:
        starts, numbers, members = searching.classes_of([(), *self._sets.values()])
        holding = [
            {name for name, is_in in zip(self._sets, own[1:], strict=True) if is_in} for own in members
        ]
        beginnings = [syntax.AT_BEGINNING, syntax.AT_BEGINNING_STRING]
        states = [frozenset[int](), self._reached([self._start], beginnings)]
        known, table = {states[0]: 0}, []
        for state in states:
            for names in holding:
                new = self._reached(self._steps[at][1][0] for at in state if self._steps[at][0] in names)
                if known.setdefault(new, len(states)) == len(states):
                    states.append(new)
                table.append(known[new])
            if len(states) > _MOST_STATES:
                raise UnsupportedError("is too intricate")
        accepts = [
            0 in self._reached(state, [syntax.AT_END_STRING, *beginnings * (at == 1)])
            for at, state in enumerate(states)
        ]
        return ints(starts), ints(numbers - 1), len(members), ints(table), ints(accepts)
