"""The methods of `str` and the functions of `re` for single Cells, as the code in `apply` gets them."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from types import CodeType, GeneratorType
from typing import Any, NoReturn

import numpy as np

from bridge.building.text.regexes import Regex
from bridge.building.values import Value
from bridge.frameworks.tracing.branches import row_refused
from bridge.frameworks.tracing.objects import FUNCTIONS, MEMBERS, TAKE_CELLS, Cell
from bridge.frameworks.tracing.texts.numbers import spelling
from bridge.frameworks.tracing.texts.values import PLAIN, Parts, Text, check_fixed, parts_of_split, regex_of
from bridge.frameworks.tracing.trace import STEP, UNKNOWN, Trace


def _computed(cell: Any, real: Callable[[str], Any], name: str, *args: Any) -> list[Cell]:
    """The results of a method of Text. `real` gives the same for the example, as a tuple if there are two."""
    trace = cell.trace
    if not isinstance(cell, Cell) or not cell.term.is_text:
        trace.refuse(UNKNOWN, name)
    check_fixed(trace, args)
    if (key := ("text", cell.number, name, repr(args))) not in trace.remembered:
        made = getattr(Text(trace, cell.term), name)(*args)
        shown = real(cell.term.example if isinstance(cell.term.example, str) else "")
        pairs = [(made, shown)] if isinstance(made, Value) else zip(made, shown, strict=True)
        terms = [
            trace.made(value, value.dtype.numpy(), [one], sources=[cell.term])[0] for value, one in pairs
        ]
        trace.remembered[key] = trace.cells(terms)[0] // STEP
    return [Cell(trace, number * STEP + cell.row) for number in trace.remembered[key]]


def _item(cell: Cell, real: Callable[[str], Sequence[str]], name: str, *args: Any) -> Cell:
    """The last of `args` is an index. Python raises if it is past the end."""
    if not isinstance(index := args[-1], int | np.integer):
        cell.trace.refuse("It takes several items of a list of texts. Pick each by a fixed index")
    item, exists = _computed(cell, lambda text: _at(real(text), index), name, *args)
    if not exists:
        raise row_refused(IndexError)
    return item


def _at(items: Sequence[str], index: Any) -> tuple[Any, bool]:
    return (items[index], True) if -len(items) <= index < len(items) else ("", False)


@dataclass(frozen=True, eq=False, repr=False)
class Words:
    """The list that `split` or `findall` makes of a Cell."""

    cell: Cell
    parts: Parts
    real: Callable[[str], list[str]]
    imitated = list

    def length(self) -> Cell:
        return _computed(self.cell, lambda text: len(self.real(text)), "part_count", self.parts)[0]

    def joined(self, separator: str, dropped: tuple[str, ...] = ()) -> Cell:
        def real(text: str) -> str:
            return separator.join(word for word in self.real(text) if word not in dropped)

        return _computed(self.cell, real, "rejoined", self.parts, separator, dropped)[0]

    def __getitem__(self, index: Any) -> Cell:
        return _item(self.cell, self.real, "part", self.parts, index)

    def __bool__(self) -> bool:
        return bool(self.length())

    def __contains__(self, word: Any) -> bool:
        if self.parts != parts_of_split(None, -1) or not isinstance(word, str):
            self.__next__()
        return word.split() == [word] and bool(
            _has(self.cell, Regex(rf"(?:\A|\s){re.escape(word)}(?:\s|\Z)"))
        )

    def __iter__(self) -> "Words":
        return self

    def __next__(self, *_: Any) -> NoReturn:
        self.cell.trace.refuse(
            "It goes through the parts of a text, whose number differs from row to row. Pick them by index, "
            "count them with `len`, use `re.sub`, or drop words with "
            '`" ".join(word for word in text.split() if word not in WORDS)`'
        )

    __eq__ = __ne__ = __repr__ = __next__


@dataclass(frozen=True, repr=False)
class Match:
    cell: Cell
    regex: Regex
    imitated = re.Match

    def group(self, name: int | str = 0, *others: int | str) -> Any:
        if others:
            return tuple(map(self.group, (name, *others)))
        number = self.regex.items.state.groupdict.get(name, name)

        def real(text: str) -> tuple[str, bool]:
            found = _found(self.regex, text)
            return (found and found[number]) or "", found is not None and found[number] is not None

        text, takes_part = _computed(self.cell, real, "group", self.regex, number)
        return text if takes_part else _no_group(self.cell.trace)

    __getitem__ = group

    def __repr__(self) -> NoReturn:
        self.cell.trace.refuse("It writes a match as text. Use its `group()`")

    def groups(self) -> tuple[Any, ...]:
        return tuple(map(self.group, range(1, self.regex.items.state.groups)))


def _no_group(trace: Trace) -> None:
    trace.path.has_missing = True


def _found(regex: Regex, text: str) -> re.Match[str] | None:
    return (re.search, re.match, re.fullmatch)[regex.anchors](regex.pattern, text, regex.flags)


def _has(cell: Cell, regex: Regex) -> Cell:
    return _computed(cell, lambda text: bool(_found(regex, text)), "has", regex)[0]


def _plain(name: str, cell: Cell, *args: Any) -> Cell:
    return _computed(cell, lambda text: getattr(text, name)(*args), "plain", name, *args)[0]


def _getitem(cell: Cell, key: Any) -> Cell:
    if isinstance(key, slice):
        return _computed(cell, lambda text: text[key], "sliced", key.start, key.stop, key.step)[0]
    return _item(cell, str, "letter", key)


def _literal(cell: Cell, text: Any) -> Regex:
    check_fixed(cell.trace, text)
    return Regex(re.escape(text))


def _replace(cell: Cell, old: str, new: str, count: int = -1) -> Cell:
    return _computed(
        cell, lambda text: text.replace(old, new, count), "replaced", _literal(cell, old), new, count
    )[0]


def _split(cell: Cell, sep: str | None = None, maxsplit: int = -1) -> Words:
    check_fixed(cell.trace, sep, maxsplit)
    return Words(cell, parts_of_split(sep, max(maxsplit, -1)), lambda text: text.split(sep, maxsplit))


def _search(anchors: int, pattern: Any, string: Cell, flags: int = 0) -> Match | None:
    regex = replace(regex_of(pattern, flags), anchors=anchors)
    return Match(string, regex) if _has(string, regex) else _no_group(string.trace)  # type: ignore[func-returns-value]


def _sub(pattern: Any, repl: Any, string: Cell, count: int = 0, flags: int = 0) -> Cell:
    regex = regex_of(pattern, flags)
    real = partial(re.compile(regex.pattern, regex.flags).sub, repl, count=count)
    return _computed(string, real, "substituted", regex, repl, max(count, 0) if count else -1)[0]


def _findall(pattern: Any, string: Cell, flags: int = 0) -> Words:
    regex = regex_of(pattern, flags)
    return Words(string, Parts(regex, False), re.compile(regex.pattern, regex.flags).findall)


def _split_by(pattern: Any, string: Cell, maxsplit: int = 0, flags: int = 0) -> Words:
    regex = regex_of(pattern, flags)
    real = partial(re.compile(regex.pattern, regex.flags).split, maxsplit=maxsplit)
    return Words(string, Text(string.trace, string.term).cut_at(regex, maxsplit), real)


def _str(trace: Trace, cell: Any) -> Cell:
    if not isinstance(cell, Cell):
        cell.needs_values()
    if (key := ("str", cell.number)) not in trace.remembered:
        made = trace.made(
            spelling(trace, cell.term), np.dtype(object), [str(cell.term.example)], None, [cell.term]
        )
        trace.remembered[key] = trace.cells(made)[0, 0] // STEP
    return Cell(trace, trace.remembered[key] * STEP + cell.row)


def _without_trace(rule: Callable[..., Any], _: Trace, *args: Any, **kwargs: Any) -> Any:
    return rule(*args, **kwargs)


def _of_compiled(rule: Callable[..., Any], count: int, trace: Trace, *args: Any, **kwargs: Any) -> Any:
    if len(args) > count or "pos" in kwargs or "endpos" in kwargs:
        trace.refuse("It searches from a position. Slice the text first")
    return rule(*args, **kwargs)


METHODS: dict[str, Callable[..., Any]] = {
    **{name: partial(_plain, name) for name in PLAIN.split()},
    "getitem": _getitem,
    "contains": lambda cell, part: _has(cell, _literal(cell, part)),
    "count": lambda cell, part: _computed(cell, lambda text: text.count(part), "count", _literal(cell, part))[
        0
    ],
    "replace": _replace,
    "split": _split,
}
_OF_RE: dict[str, Callable[..., Any]] = {
    **{name: partial(_search, anchors) for anchors, name in enumerate(("search", "match", "fullmatch"))},
    "sub": _sub,
    "findall": _findall,
    "split": _split_by,
}
_FUNCTIONS: dict[Any, Callable[..., Any]] = {
    **{
        getattr(str, name): partial(_without_trace, rule)
        for name, rule in METHODS.items()
        if hasattr(str, name)
    },
    **{getattr(re, name): partial(_without_trace, rule) for name, rule in _OF_RE.items()},
    **{
        getattr(re.Pattern, name): partial(_of_compiled, rule, {"sub": 4, "split": 3}.get(name, 2))
        for name, rule in _OF_RE.items()
    },
    len: lambda _, cell: _computed(cell, len, "length")[0],
    str: _str,
}
FUNCTIONS.update(_FUNCTIONS)
MEMBERS.update({(str, name): rule for name, rule in METHODS.items()})
TAKE_CELLS.update(_FUNCTIONS.values())


def _filter_codes() -> list[bytes]:
    """The instructions of a generator that only drops listed words, for a global list and for a local one."""
    words, listed = [""], [""]
    models: Any = (
        (word for word in words if word not in METHODS),
        (word for word in words if word not in listed),
    )
    return [model.gi_code.co_code for model in models]


def _without_listed(parts: Any, separator: str) -> Cell | None:
    """The join of `(word for word in text.split() if word not in listed)`, or None for any other parts."""
    if not isinstance(parts, GeneratorType) or parts.gi_code.co_code not in _filter_codes():
        return None
    code, frame = parts.gi_code, parts.gi_frame
    words = frame.f_locals[".0"] if frame else None
    if not frame or not isinstance(words, Words) or words.parts != parts_of_split(None, -1):
        return None
    [name] = code.co_freevars or code.co_names
    listed = (frame.f_locals if code.co_freevars else frame.f_globals)[name]
    if type(listed) not in (set, frozenset, list, tuple) or not all(isinstance(one, str) for one in listed):
        return None
    return words.joined(separator, tuple(sorted(listed)))


class _Separator(str):
    """A text in the user's code. The `join` of `str` itself takes only real texts."""

    __slots__ = ()

    def join(self, parts: Any) -> Any:
        if isinstance(parts, Words):
            return parts.joined(str(self))
        if (kept := _without_listed(parts, str(self))) is not None:
            return kept
        parts = [*parts]
        if not any(isinstance(part, Cell) for part in parts):
            return str(self).join(parts)
        return reduce(lambda first, second: first + str(self) + second, parts)


def with_separators(code: CodeType) -> CodeType:
    """The same code, in which `" ".join` also takes Cells."""

    def changed(item: Any) -> Any:
        if isinstance(item, CodeType):
            return with_separators(item)
        is_separator = isinstance(item, str) and "join" in code.co_names and not item.isalnum()
        return _Separator(item) if is_separator else item

    return code.replace(co_consts=tuple(map(changed, code.co_consts)))
