"""The operations on the texts of Python's models: counting terms, editing, searching and parsing."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.building.operations import edit_text, parse_number, parse_time, search_text
from bridge.building.operations.terms import Terms
from bridge.building.text.normalizing import Changes, sigma_contexts
from bridge.building.text.regexes import Regex
from bridge.building.values import BOOL, DOUBLE, FLOAT, INT64, STRING
from bridge.managed import automata
from bridge.managed.arithmetic import cast, each
from bridge.managed.automata import Fields
from bridge.managed.fields import ints, texts
from bridge.managed.operations import with_rows
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.values import Items, Value, dtype_of, lacks

_FURTHEST = 2**40


def _changes(how: Changes) -> Fields:
    """The fields of a LetterChanges."""
    table = {code: new for new, codes in how.table.items() if new for code in codes}
    # These may be nearly all code points, so only the edges of their runs are stored.
    removed = np.asarray(how.table.get("", ()), np.int64)
    edges = tuple(np.setxor1d(removed, removed + 1).tolist())
    ascii_case = (ord("A"), 32) if how.lower else (ord("a"), -32 * how.upper)
    growth = max((len(new.encode("utf-16-le", "surrogatepass")) // 2 for new in how.table), default=0)
    sigma = automata.classes(*map(automata.set_of, sigma_contexts())) if how.final_sigma else ()
    replaced = np.array([*table], np.int64), texts([*table.values()])
    return *ascii_case, growth, *replaced, automata.classes(edges), bool(sigma), sigma


@lowers(Terms)
def _terms(p: Program, own: Terms, text: Value) -> list[Value]:
    is_padded, condition = own.analyzer == "char_wb", own.tokens.condition if own.tokens else ""
    if own.tokens:
        finder = automata.finder(own.tokens.pattern)
    else:
        finder = automata.runs(Regex(r"\S" if is_padded else r"\s").single_set, 1 if is_padded else 2)
    slots, items = p.emit_all(
        "Terms",
        _changes(own.changes),
        (own.tokens is not None, is_padded, own.least, own.most, finder),
        (True, automata.full_matcher(condition)) if condition else False,
        texts(own.stops),
        False if own.vocabulary is None else (True, texts(own.vocabulary)),
        ints([*(own.vocabulary or {}).values()]),
        (own.width, own.signed, own.binary, p.place(text)),
        gives=[(INT64, None), (FLOAT, None)],
    )
    return with_rows(p, slots, items)


def edited(p: Program, text: Value, *fields: Any) -> list[Any]:
    """The text and the number that a TextEdit gives."""
    shape = None if isinstance(text, Items) else text.shape
    return p.emit_all(*fields, p.place(text), gives=[(STRING, shape), (INT64, shape)])


def _parts(sought: str | Fields, limit: int = -1) -> Fields:
    """The fields of a PartFinder, for a fixed text or a Finder."""
    return (False, sought, limit) if isinstance(sought, str) else (True, sought, "", limit)


@lowers(edit_text.SliceText)
def _slice(p: Program, own: edit_text.SliceText, text: Value) -> Any:
    return edited(p, text, "SliceText", own.start, _FURTHEST if own.stop is None else own.stop)[0]


@lowers(edit_text.SplitText)
def _split(p: Program, own: edit_text.SplitText, text: Value) -> Any:
    return edited(p, text, "PickPart", _parts(own.separator, own.limit), own.index, True, False)


@lowers(edit_text.ReplaceText)
def _replace(p: Program, own: edit_text.ReplaceText, text: Value) -> Any:
    return edited(p, text, "ReplaceParts", _parts(own.old, own.limit), own.new)[0]


@lowers(edit_text.JoinWords)
def _join(p: Program, own: edit_text.JoinWords, text: Value) -> Any:
    words = _parts(automata.runs((0, ord(" "), ord(" ") + 1), 1))
    return edited(p, text, "JoinParts", words, own.separator, texts(own.dropped))[0]


@lowers(edit_text.ChangeLetters)
def _change(p: Program, own: edit_text.ChangeLetters, text: Value) -> Any:
    return edited(p, text, "ChangeLetters", _changes(own.changes))[0]


@lowers(search_text.ExtractMatch)
def _extract(p: Program, own: search_text.ExtractMatch, text: Value) -> Any:
    group, is_found = edited(p, text, "ExtractMatch", automata.tables(own.search))
    return group, cast(p, is_found, BOOL)


@lowers(search_text.PickMatch)
def _pick_match(p: Program, own: search_text.PickMatch, text: Value) -> Any:
    matches = _parts(automata.tables(own.search))
    return edited(p, text, "PickPart", matches, own.index, own.is_between, own.takes_rest)


@lowers(search_text.ReplaceMatches)
def _replace_matches(p: Program, own: search_text.ReplaceMatches, text: Value) -> Any:
    return edited(p, text, "ReplaceParts", _parts(automata.tables(own.search), own.limit), own.new)[0]


@lowers(search_text.KeepTokens)
def _keep_tokens(p: Program, own: search_text.KeepTokens, text: Value) -> Any:
    return edited(p, text, "JoinParts", _parts(automata.finder(own.pattern)), "", texts([]))[0]


@lowers(search_text.PickToken)
def _pick_token(p: Program, own: search_text.PickToken, text: Value) -> Any:
    return edited(p, text, "PickPart", _parts(automata.finder(own.pattern)), own.index, False, False)


@lowers(parse_number.ParseInteger)
def _parse_integer(p: Program, _: parse_number.ParseInteger, text: Value) -> Any:
    return each(p, ["ParseInteger"], INT64, text), each(p, ["IsInteger"], BOOL, text)


@lowers(parse_time.ParseTime)
def _parse_time(p: Program, own: parse_time.ParseTime, text: Value) -> Any:
    matchers = map(automata.full_matcher, (own.pattern, parse_time.MISSING))
    runs = texts([run[1::2] for run in own.runs])
    return each(p, ["ParseTime", *matchers, runs, own.coerces, own.limit], INT64, text)


@lowers("RegexFullMatch")
def _matches(p: Program, text: Value, pattern: str) -> Any:
    return each(p, ["MatchesFully", automata.full_matcher(pattern)], BOOL, text)


@lowers("CastText")
def _cast(p: Program, value: Value, to: ir.DataType) -> Any:
    if not (old := dtype_of(value)).is_integer():
        lacks(f"a Cast from {old} to {to}")
    return each(p, ["WriteInteger", old is not ir.DataType.UINT64], STRING, value)


RULES["StringConcat"] = lambda p, first, second: each(p, ["ConcatTexts"], STRING, first, second)
RULES[edit_text.TextLength] = lambda p, _, text: each(p, ["TextLength"], INT64, text)
RULES[parse_number.ParseDouble] = lambda p, _, text: each(p, ["ParseDouble"], DOUBLE, text)
