"""Compiles a regular expression to two tables that find the very matches that backtracking would find.

The first table reads a text backwards, and notes for each character which steps of the pattern can take it
and still succeed. The second reads it forwards, and always takes the first such step. So greedy and lazy
repeats and the order of alternatives count as they do in Python and in RE2.
"""

from collections.abc import Callable, Hashable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge.building.text.patterns import CODES
from bridge.building.text.regexes import Regex, Spans, syntax
from bridge.errors import UnsupportedError
from bridge.ir.tensors import Array

STARTS, IN_MATCH, IN_GROUP, OPENS_GROUP = 1, 2, 4, 8
"""The bits of a character's mark."""
_MOST_STEPS, _MOST_STATES = 1000, 2000
_EDGE, _LAST_NEWLINE, _NEWLINE, _WORD, _OTHER = range(5)
_MATCH, _SEARCHING, _DONE = 0, -1, -2


@dataclass(frozen=True, eq=False)
class Search:
    """Both passes start in state 0. A text is followed by at least one item of class 0.

    Attributes:
        starts, classes: The code points from `starts[i]` up to the next start are of the class `classes[i]`.
        backward: The next state, by the state and the class.
        forward: The next state, by the state and the backward pass's state at the same character.
        marks: The mark of the character that leads to each forward state.
    """

    starts: Array
    classes: Array
    backward: Array
    forward: Array
    marks: Array


class _Program:
    """Each step is a kind, its detail and the number of the next step."""

    def __init__(self, regex: Regex, group: int) -> None:
        self._regex, self._group = regex, group
        self.steps: list[tuple[str, Any, int]] = [("match", None, 0)]
        whole = self._sequence(regex.items, _MATCH, group == 0, False)
        self.start = whole if group else self._added("open", None, whole)

    def _added(self, kind: str, detail: Any, then: int) -> int:
        if len(self.steps) > _MOST_STEPS:
            raise UnsupportedError("is too long")
        self.steps.append((kind, detail, then))
        return len(self.steps) - 1

    def _sequence(self, items: Any, then: int, in_group: bool, repeats: bool) -> int:
        for kind, detail in reversed([*items]):
            if kind is syntax.AT:
                then = self._added("at", detail, then)
            elif kind is syntax.SUBPATTERN:
                is_wanted = detail[0] == self._group
                if is_wanted and repeats:
                    raise UnsupportedError("repeats a group that it captures")
                then = self._sequence(detail[3], then, in_group or is_wanted, repeats)
                then = self._added("open", None, then) if is_wanted else then
            elif kind is syntax.BRANCH:
                ways = [self._sequence(way, then, in_group, repeats) for way in detail[1]]
                then = self._added("fork", ways, 0)
            elif kind in (syntax.MAX_REPEAT, syntax.MIN_REPEAT):
                then = self._repeat(detail, 1 if kind is syntax.MAX_REPEAT else -1, then, in_group, repeats)
            else:
                then = self._added("letter", (self._regex.spans((kind, detail)), in_group), then)
        return then

    def _repeat(self, detail: Any, order: int, after: int, in_group: bool, repeats: bool) -> int:
        (least, most, body), then = detail, after
        if most > 1 and not body.getwidth()[0]:
            raise UnsupportedError("repeats a part that can be empty")
        if most == syntax.MAXREPEAT:
            ways: list[int] = []
            then = self._added("fork", ways, 0)
            ways += [self._sequence(body, then, in_group, True), after][::order]
        for _ in range(0 if most == syntax.MAXREPEAT else most - least):
            ways = [self._sequence(body, then, in_group, repeats or most > 1), after]
            then = self._added("fork", ways[::order], 0)
        for _ in range(least):
            then = self._sequence(body, then, in_group, repeats or most > 1)
        return then

    def first_way(self, at: int, before: int, ahead: tuple[frozenset[int], int]) -> tuple[int, int] | None:
        """The step that takes the next character or ends the match, and whether the group opens before it."""
        waiting, seen = [(at, 0)], set()
        while waiting:
            at, mark = waiting.pop()
            kind, detail, then = self.steps[at]
            if at == _MATCH or at in ahead[0]:
                return at, mark
            if at not in seen and kind == "fork":
                waiting += [(way, mark) for way in reversed(detail)]
            elif kind == "open" or (kind == "at" and self._holds(detail, before, ahead[1])):
                waiting.append((then, mark | OPENS_GROUP * (kind == "open")))
            seen.add(at)
        return None

    def _holds(self, anchor: Any, before: int, after: int) -> bool:
        if anchor is syntax.AT_BOUNDARY:
            return (before == _WORD) != (after == _WORD)
        if anchor in (syntax.AT_BEGINNING, syntax.AT_BEGINNING_STRING):
            return before == _EDGE
        return after == _EDGE or (after == _LAST_NEWLINE and self._regex.allows_newline(anchor))


def compiled(regex: Regex, group: int | None = None) -> Search:
    """Marks all matches, or with a `group` only the first. Raises UnsupportedError as `Regex` does."""
    if group is None and not regex.items.getwidth()[0]:
        raise UnsupportedError("matches the empty text")
    program = _Program(regex, group or 0)
    letters = {at: step for at, step in enumerate(program.steps) if step[0] == "letter"}
    anchors = {detail for kind, detail, _ in program.steps if kind == "at"}
    word = regex.word_set if syntax.AT_BOUNDARY in anchors else ()
    newline = (10, 11) if syntax.AT_END in anchors else ()
    starts, classes, members = classes_of([word, newline, *(step[1][0] for step in letters.values())])

    def back(state: Any, letter: int) -> Hashable:
        if not letter:
            return frozenset(), _EDGE
        is_word, is_newline, *takes = members[letter - 1]
        kind = _WORD if is_word else _OTHER if not is_newline else _NEWLINE if state[1] else _LAST_NEWLINE
        able = (at for at, is_taken in zip(letters, takes, strict=True) if is_taken)
        return frozenset(at for at in able if program.first_way(letters[at][2], kind, state)), kind

    aheads, backward = _table((frozenset(), _EDGE), len(members) + 1, back)

    def forth(state: Any, number: int) -> Hashable:
        (at, before, _), ahead, mark = state, aheads[number], 0
        way = program.first_way(at, before, ahead) if at >= 0 else None
        if at == _SEARCHING or (way and way[0] == _MATCH and group is None):
            way, mark = program.first_way(program.start, before, ahead), STARTS
            if not way:
                return _SEARCHING if ahead[1] else _DONE, ahead[1], 0
        if not way or way[0] == _MATCH:
            return _DONE, _EDGE, mark | (way[1] if way else 0)
        _, (_, in_group), then = letters[way[0]]
        return then, ahead[1], mark | way[1] | IN_MATCH | IN_GROUP * in_group

    states, forward = _table((_SEARCHING, _EDGE, 0), len(aheads), forth)
    return Search(starts, classes, backward, forward, np.array([state[2] for state in states], np.int64))


def classes_of(sets: Sequence[Spans]) -> tuple[Array, Array, list[list[bool]]]:
    """Parts the code points as far as the sets do, and says for each class which sets hold it."""
    starts = np.array(sorted({0}.union(*sets) - {CODES}), np.int64)
    inside = np.column_stack([np.searchsorted(spans, starts, "right") % 2 == 1 for spans in sets])
    members, classes = np.unique(inside, axis=0, return_inverse=True)
    return starts, classes.ravel().astype(np.int64) + 1, members.tolist()


def _table(first: Hashable, width: int, after: Callable[[Any, int], Hashable]) -> tuple[list[Any], Array]:
    states, numbers, rows = [first], {first: 0}, []
    for state in states:
        row = [after(state, symbol) for symbol in range(width)]
        for new in row:
            if numbers.setdefault(new, len(states)) == len(states):
                states.append(new)
        if len(states) > _MOST_STATES:
            raise UnsupportedError("is too intricate")
        rows.append([numbers[new] for new in row])
    return states, np.array(rows, np.int64)
