"""The methods of text, as values in the graph. pandas' `.str` and the methods of single Cells share them."""

import inspect
import re
from bisect import bisect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from bridge import ir
from bridge.building.builder import Operation
from bridge.building.operations.edit_text import (
    ChangeLetters,
    JoinWords,
    ReplaceText,
    SliceText,
    SplitText,
    TextLength,
)
from bridge.building.operations.search_text import (
    SPARE,
    ExtractMatch,
    KeepTokens,
    PickMatch,
    PickToken,
    ReplaceMatches,
)
from bridge.building.text import searching
from bridge.building.text.regexes import Regex, syntax, written_set
from bridge.building.values import BOOL, INT64, STRING, Value
from bridge.errors import UnsupportedError
from bridge.frameworks.tracing.objects import found_in
from bridge.frameworks.tracing.texts import letters
from bridge.frameworks.tracing.trace import Term, Trace

Result = TypeVar("Result")
PLAIN = f"""
    lower upper casefold strip lstrip rstrip startswith endswith removeprefix removesuffix zfill
    {letters.TESTS}
"""
"""The methods that `str` and pandas' `.str` have in common."""
_WIDEST = 100


@dataclass(frozen=True)
class Parts:
    """How a text becomes a list: it is cut at the first `limit` matches, or the matches are the items."""

    regex: Regex
    is_between: bool
    limit: int = -1


def parts_of_split(separator: str | None, limit: int) -> Parts:
    if separator is None:
        return Parts(Regex(r"\S+"), False, limit)
    return Parts(Regex(re.escape(separator)), True, limit)


def regex_of(pattern: Any, flags: int = 0) -> Regex:
    """`pattern` is text, or compiled, or the view of a compiled one."""
    if isinstance(pattern, str):
        return Regex(pattern, int(flags))
    return Regex(pattern.pattern, int(pattern.flags | flags) & ~int(re.UNICODE))


def check_fixed(trace: Trace, *arguments: Any) -> None:
    if next(found_in(arguments), None) is not None:
        trace.refuse(
            "Its arguments differ from row to row. Only fixed texts and numbers can be exported here"
        )


class Text:
    """One term of text, by Arrow's rules or by Python's. The results for missing texts mean nothing."""

    def __init__(self, trace: Trace, term: Term, is_arrow: bool = False) -> None:
        self.trace, self.b, self.term, self.is_arrow = trace, trace.b, term, is_arrow
        self.value = trace.value([term])

    def on(self, value: Value) -> "Text":
        return Text(self.trace, self.trace.made(value, self.term.dtype, [""])[0], self.is_arrow)

    def applied(self, operation: Operation, *dtypes: ir.DataType) -> list[Value]:
        return [*self.b.apply(operation, [self.value], *(Value(one, 1) for one in dtypes or [STRING]))]

    def plain(self, name: str, *args: Any, **kwargs: Any) -> Value:
        """One of the methods PLAIN."""
        if name in letters.TESTS.split():
            self.trace.compares([self.term], ["12", "ab", "AB", " "])
            return self.b("RegexFullMatch", self.value, pattern=letters.test_pattern(name, self.is_arrow))
        if name in ("lower", "upper", "casefold"):
            return self.applied(ChangeLetters(letters.case_changes(name, self.is_arrow)))[0]
        rule = getattr(self, "_strip" if "strip" in name else "_has_end" if "with" in name else "_removed")
        rule = self._zfill if name == "zfill" else rule
        try:
            inspect.signature(rule).bind(name, *args, **kwargs)
        except TypeError:
            self.trace.refuse(f"`{name}` cannot be exported with these arguments. Give it only the first one")
        made: Value = rule(name, *args, **kwargs)
        return made

    def _strip(self, name: str, to_strip: str | None = None) -> Value:
        removed = letters.spaces(self.is_arrow) if to_strip is None else to_strip
        run = f"[{re.escape(removed)}]+"
        if removed and (kept := self._set_of(Regex(run), negated=True)):
            rest = {"lstrip": f"{kept}.*", "rstrip": f".*{kept}"}.get(name, f"{kept}(?:.*{kept})?")
            return self.applied(KeepTokens(f"(?s){rest}"))[0]
        pattern = {"lstrip": rf"\A{run}", "rstrip": rf"{run}\Z"}.get(name, rf"\A{run}|{run}\Z")
        return self.replaced(Regex(pattern), "", -1) if removed else self.value

    def _has_end(self, name: str, pat: str | tuple[str, ...]) -> Value:
        ends = "|".join(map(re.escape, [pat] if isinstance(pat, str) else pat)) if pat != () else r"[^\s\S]"
        return self.has(Regex(rf"\A(?:{ends})" if name == "startswith" else rf"(?:{ends})\Z"))

    def _removed(self, name: str, end: str, /) -> Value:
        pattern = rf"\A{re.escape(end)}" if name == "removeprefix" else rf"{re.escape(end)}\Z"
        return self.replaced(Regex(pattern), "", -1) if end else self.value

    def _zfill(self, _: str, width: int) -> Value:
        b = self.b
        if width > _WIDEST:
            self.trace.refuse(f"It pads to over {_WIDEST} characters. Use a smaller width")
        length, paddings = self.length(), ["0" * (width - size) for size in range(max(width, 0) + 1)]
        at = b("Where", b("Less", length, width), length, max(width, 0))
        zeros, is_signed = b("Gather", b.constant(paddings, STRING), at), self.has(Regex(r"\A[+-]"))
        signed = b("StringConcat", b("StringConcat", self.sliced(0, 1), zeros), self.sliced(1, None))
        return b("Where", is_signed, signed, b("StringConcat", zeros, self.value))

    def length(self) -> Value:
        return self.applied(TextLength(), INT64)[0]

    def sliced(self, start: int | None, stop: int | None, step: int | None = None) -> Value:
        if step not in (None, 1):
            self.trace.refuse("It slices a text with a step. Only `text[start:stop]` can be exported")
        if stop is None and start and -_WIDEST <= start < 0:
            return self.applied(KeepTokens(rf"(?s).{{1,{-start}}}\z"))[0]
        if not start and stop and 0 < stop <= _WIDEST:
            return self.applied(KeepTokens(rf"(?s)\A.{{1,{stop}}}"))[0]
        return self.applied(SliceText(int(start or 0), None if stop is None else int(stop)))[0]

    def letter(self, index: int) -> tuple[Value, Value]:
        """The character at a place, and whether there is one."""
        exists = self.b("Greater", self.length(), index if index >= 0 else -index - 1)
        return self.sliced(index, index + 1 or None), exists

    def _read(self, regex: Regex, use: Callable[[], Result]) -> Result:
        try:
            self.trace.compares([self.term], filter(None, regex.examples()))
            return use()
        except UnsupportedError as error:
            self.trace.refuse(
                f"The pattern {regex.pattern!r} {error}, so it cannot be matched exactly. Write it with sets "
                "of characters, repeats, alternatives and groups, so that each match has a character"
            )

    def _set_of(self, regex: Regex, negated: bool = False) -> str:
        """RE2's pattern of the one set that `regex` is made of, if the quicker operations can take it."""
        spans = self._read(regex, lambda: regex.single_set)
        is_usable = spans and any(bisect(spans, ord(letter)) % 2 != negated for letter in SPARE)
        return written_set(spans, negated) if is_usable else ""

    def _search(self, regex: Regex, group: int | None = None) -> searching.Search:
        return self._read(regex, lambda: searching.compiled(regex, group))

    def has(self, regex: Regex) -> Value:
        if pattern := self._read(regex, regex.for_full_match):
            return self.b("RegexFullMatch", self.value, pattern=pattern)
        return self.group(regex, 0)[1]

    def group(self, regex: Regex, number: int) -> list[Value]:
        """A group of the first match, and whether it takes part in one."""
        return self.applied(ExtractMatch(self._search(regex, number)), STRING, BOOL)

    def count(self, regex: Regex) -> Value:
        if self._read(regex, lambda: regex.literal):
            return self.b("Sub", self.part_count(Parts(regex, True)), 1)
        return self.part_count(Parts(regex, False))

    def replaced(self, regex: Regex, new: str, limit: int) -> Value:
        if not limit:
            return self.value
        if literal := self._read(regex, lambda: regex.literal):
            return self.applied(ReplaceText(literal, new, limit))[0]
        if not new and limit < 0 and (kept := self._set_of(regex, negated=True)):
            return self.applied(KeepTokens(f"{kept}+"))[0]
        return self.applied(ReplaceMatches(self._search(regex), new, limit))[0]

    def substituted(self, regex: Regex, template: Any, limit: int) -> Value:
        """The same, with a replacement that `re.sub` would read."""
        if not isinstance(template, str) or re.search(r"\\[\dg]" if not regex.is_arrow else r"\\", template):
            self.trace.refuse(
                "Its replacement is computed from each match. Only a fixed text can be exported"
            )
        return self.replaced(regex, re.sub("a", template, "a"), limit)

    def _picked(self, parts: Parts, index: int) -> list[Value]:
        regex, limit = parts.regex, parts.limit
        if parts.is_between and limit and (literal := self._read(regex, lambda: regex.literal)):
            return self.applied(SplitText(literal, limit, index), STRING, INT64)
        if not parts.is_between and limit < 0 and (one := self._set_of(regex)):
            repeat = "+" if regex.items[0][0] is syntax.MAX_REPEAT else ""
            return self.applied(PickToken(one + repeat, index), STRING, INT64)
        if index < 0 <= limit:
            self.trace.refuse("It counts from the end of a limited split. Count from its start")
        operation = PickMatch(self._search(regex), index, parts.is_between, index == limit >= 0)
        part, count = self.applied(operation, STRING, INT64)
        return [
            part,
            count if limit < 0 else self.b.where(self.b("Less", count, limit + 1), count, limit + 1),
        ]

    def part_count(self, parts: Parts) -> Value:
        return self._picked(parts, 0)[1]

    def part(self, parts: Parts, index: int) -> tuple[Value, Value]:
        """One item of the list, and whether it has one there."""
        if not parts.is_between and self._read(parts.regex, lambda: parts.regex.items.state.groups) > 1:
            self.trace.refuse("It picks from `findall` with groups. Use `re.search` or `.str.extract`")
        part, count = self._picked(parts, index)
        return part, self.b("Greater", count, index if index >= 0 else -index - 1)

    def rejoined(self, parts: Parts, separator: str, dropped: tuple[str, ...] = ()) -> Value:
        """`separator.join(parts)`. Only words between white space can be `dropped`."""
        if parts.is_between:
            return self.replaced(parts.regex, separator, parts.limit)
        if parts != parts_of_split(None, -1):
            self.trace.refuse("It joins the matches of a pattern. Remove the rest with `re.sub` instead")
        spaced = self.replaced(Regex(r"\s"), " ", -1)
        return self.on(spaced).applied(JoinWords(separator, dropped))[0]

    def cut_at(self, regex: Regex, limit: int) -> Parts:
        """The parts that `re.split` gives."""
        if self._read(regex, lambda: regex.items.state.groups) > 1:
            self.trace.refuse("It splits by a pattern with groups. Write them as `(?:...)`")
        return Parts(replace(regex, is_arrow=False), True, limit if limit > 0 else -1)
