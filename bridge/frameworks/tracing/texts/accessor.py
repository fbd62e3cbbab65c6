"""pandas' `.str` methods. pandas itself says which dtype each gives, and what it makes of a missing text."""

import operator
import re
from dataclasses import replace
from functools import partial, reduce
from typing import Any

import numpy as np
import pandas as pd

from bridge.building.text.regexes import Regex, syntax
from bridge.frameworks.tracing.elementwise import OBJECT, Operand, each, is_text, terms_in
from bridge.frameworks.tracing.objects import SERIES, Traced, function, member, refuse_call
from bridge.frameworks.tracing.texts import numbers
from bridge.frameworks.tracing.texts.series import Columns, Lists, Real, Source
from bridge.frameworks.tracing.texts.values import PLAIN, Parts, Text, check_fixed, parts_of_split, regex_of
from bridge.frameworks.tracing.trace import Term, Trace
from bridge.frameworks.tracing.ufuncs import OF_TEXTS


def _called(name: str, *args: Any, **kwargs: Any) -> Real:
    return lambda series: getattr(series.str, name)(*args, **kwargs)


class Strings:
    """What `.str` gives."""

    def __init__(self, series: Traced) -> None:
        self._source = Source(series)
        self._trace, self._text, self._made = series.trace, self._source.text, self._source.made

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        if name == "get_dummies":
            self._trace.refuse("Its columns depend on the rows. Use `.str.contains` for each known item")
        return partial(self._plain, name) if name in PLAIN.split() else refuse_call(self._trace, name)

    def _plain(self, name: str, *args: Any, **kwargs: Any) -> Traced:
        check_fixed(self._trace, args, kwargs)
        own = {key: given for key, given in kwargs.items() if key != "na"}
        return self._made(_called(name, *args, **kwargs), self._text.plain(name, *args, **own))

    def len(self) -> Traced:
        return self._made(_called("len"), self._text.length())

    def __getitem__(self, key: Any) -> Traced:
        return self.slice(key.start, key.stop, key.step) if isinstance(key, slice) else self.get(key)

    def get(self, i: int) -> Traced:
        check_fixed(self._trace, i)
        return self._made(_called("get", i), *self._text.letter(i))

    def slice(self, start: int | None = None, stop: int | None = None, step: int | None = None) -> Traced:
        check_fixed(self._trace, start, stop, step)
        return self._made(_called("slice", start, stop, step), self._text.sliced(start, stop, step))

    def _regex(self, pat: Any, case: bool | None, flags: int, anchors: int = 0) -> Regex:
        """pandas leaves a pattern with flags to Python, whatever the dtype."""
        check_fixed(self._trace, pat, case, flags)
        regex = regex_of(pat, flags)
        if self._text.is_arrow and regex.flags and (anchors or not isinstance(pat, str)):
            self._trace.refuse(
                "pandas' versions differ on who runs such a pattern. Pass text, and `case=False`"
            )
        is_arrow = self._text.is_arrow and not regex.flags
        return Regex(regex.pattern, regex.flags | re.IGNORECASE * (case is False), is_arrow, anchors)

    def contains(self, pat: Any, case: bool = True, flags: int = 0, regex: bool = True, **na: Any) -> Traced:
        text = self._text
        if regex or (text.is_arrow and not flags):
            value = text.has(self._regex(pat if regex else re.escape(pat), bool(case), flags))
        else:
            text = text if case else Text(self._trace, text.term)
            text = text if case else text.on(text.plain("upper"))
            value = text.has(Regex(re.escape(pat if case else pat.upper())))
        return self._made(_called("contains", _real(pat), case, flags, regex=regex, **na), value)

    def match(self, pat: Any, case: bool = True, flags: int = 0, **na: Any) -> Traced:
        value = self._text.has(self._regex(pat, bool(case), flags, 1))
        return self._made(_asked("match", pat, case, flags, na), value)

    def fullmatch(self, pat: Any, case: bool = True, flags: int = 0, **na: Any) -> Traced:
        regex = self._regex(pat, bool(case), flags, 2)
        value = self._text.has(regex)
        if any(kind is syntax.BRANCH for kind, _ in regex.items) and re.fullmatch(
            r"(?s)\^.*\$", regex.pattern
        ):
            self._trace.refuse(
                "pandas can misread alternatives between `^` and `$` here. Leave those two out"
            )
        return self._made(_asked("fullmatch", pat, case, flags, na), value)

    def _unanchored(self, regex: Regex) -> None:
        if regex.is_arrow and regex.has_anchors:
            self._trace.refuse(
                "Arrow starts the text anew after each match, which moves the pattern's anchors. Use "
                "`.astype(object).str`"
            )

    def count(self, pat: Any, flags: int = 0) -> Traced:
        value = self._text.count(regex := self._regex(pat, True, flags))
        self._unanchored(regex)
        return self._made(_called("count", _real(pat), flags), value)

    def replace(
        self,
        pat: Any,
        repl: Any = None,
        n: int = -1,
        case: bool | None = None,
        flags: int = 0,
        regex: bool = False,
    ) -> Traced:
        check_fixed(self._trace, pat, repl, n)
        if isinstance(pat, dict):
            made = self._source.series
            for old, new in pat.items():
                made = Strings(made).replace(old, new, n, case, flags, regex)
            return made
        if not n:
            self._trace.refuse("pandas' dtypes differ on what `n=0` means. Leave it out")
        is_python = case is False or bool(flags) or not isinstance(pat, str)
        own = regex_of(pat if regex else re.escape(pat), flags | re.IGNORECASE * (case is False))
        own = replace(own, is_arrow=self._text.is_arrow and not is_python)
        value = (self._text.substituted if regex or is_python else self._text.replaced)(own, repl, max(n, -1))
        if n > 0 and regex:
            self._unanchored(own)
        return self._made(_called("replace", _real(pat), repl, n, case, flags, regex), value)

    def extract(self, pat: Any, flags: int = 0, expand: bool = True) -> Traced:
        check_fixed(self._trace, pat)
        regex, real = regex_of(pat, flags), _called("extract", _real(pat), flags)
        shown = self._text.term.series().astype(object).map(str).str.extract(_real(pat), flags, expand)
        columns = [
            self._made(lambda series, at=at: real(series).iloc[:, at], *self._text.group(regex, at + 1)).cells  # type: ignore[misc]
            for at in range(re.compile(regex.pattern, regex.flags).groups)
        ]
        if isinstance(shown, pd.Series):
            return Traced(self._trace, columns[0].rename(shown.name or columns[0].name))
        return Traced(self._trace, pd.DataFrame(np.column_stack(columns), columns=shown.columns))

    def split(
        self, pat: Any = None, *, n: int | None = -1, expand: bool = False, regex: bool | None = None
    ) -> Any:
        check_fixed(self._trace, pat, n)
        limit = n if n and n > 0 else -1
        if pat is None or (isinstance(pat, str) and (regex is False or (regex is None and len(pat) == 1))):
            parts = parts_of_split(pat, limit)
        else:
            parts = self._text.cut_at(regex_of(pat), limit)
        real = _called("split", _real(pat), n=n, regex=regex)
        if not expand:
            return Lists(self._source, parts, real)
        return (
            Columns(self._source, parts, real)
            if limit < 0
            else Columns(self._source, parts, real).first_columns(limit + 1)
        )

    def findall(self, pat: Any, flags: int = 0) -> "Lists":
        return Lists(self._source, Parts(regex_of(pat, flags), False), _called("findall", _real(pat), flags))

    def cat(self, others: Any = None, sep: str | None = None, na_rep: str | None = None) -> Traced:
        listed = others if isinstance(others, list | tuple) else [others]
        if not all(isinstance(other, Traced) for other in listed):
            refuse_call(self._trace, "sum")
        columns = [self._source.series]
        for other in listed:
            columns += [other[name] for name in other] if other.kind is pd.DataFrame else [other]
        filled: list[Any] = [column if na_rep is None else column.fillna(na_rep) for column in columns]
        made = reduce(lambda first, second: first + (sep or "") + second, filled)
        term = replace(made.terms()[0], dtype=self._text.term.dtype if self._text.is_arrow else OBJECT)
        return columns[0].with_cells(self._trace.cells([term])[:, 0])


def _real(pattern: Any) -> Any:
    return getattr(pattern, "__target__", pattern)


def _asked(name: str, pat: Any, case: bool, flags: int, na: dict[str, Any]) -> Real:
    """pandas 3 tells a default that is passed from one that is left out."""
    return _called(
        name, _real(pat), **({} if case else {"case": case}), **({"flags": flags} if flags else {}), **na
    )


def _concatenated(trace: Trace, *operands: Operand) -> list[Term]:
    if not all(map(is_text, operands)):
        trace.refuse("It adds a text and a number. Convert the number with `astype(str)` first")
    b, terms = trace.b, terms_in(*operands)
    value = b("StringConcat", *(trace.value(one) if isinstance(one, list) else str(one) for one in operands))
    gaps = [term.gap for term in terms if term.gap is not None]
    shown = [one[0].example if isinstance(one, list) else one for one in operands]
    example = operator.add(*shown) if all(isinstance(one, str) for one in shown) else np.nan
    dtype = next((term.dtype for term in terms if isinstance(term.dtype, pd.StringDtype)), OBJECT)
    return trace.made(value, dtype, [example], reduce(partial(b, "Or"), gaps) if gaps else None, terms)


@function(pd.to_numeric)
def to_numeric(trace: Trace, arg: Any, errors: str = "raise", downcast: Any = None) -> Traced:
    if errors not in ("raise", "coerce") or downcast is not None:
        trace.refuse('Its dtype depends on the other rows. Pass `errors="coerce"`, and no `downcast`')
    return each(trace, numbers.coerced, arg)


member("str", SERIES, is_property=True)(Strings)
OF_TEXTS[np.add] = _concatenated
