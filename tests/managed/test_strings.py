"""Holds the kernels for the texts of Python's models to their ONNX expansions."""

import random

import numpy as np
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

from bridge.building.operations import edit_text, parse_number, search_text
from bridge.building.operations.parse_time import ParseTime
from bridge.building.operations.terms import Terms
from bridge.building.text import patterns, searching
from bridge.building.text.normalizing import Changes
from bridge.building.text.regexes import Regex
from bridge.building.values import BOOL, DOUBLE, INT64, STRING, Value
from bridge.managed.lowering import applied
from bridge.managed.program import Program

CHANGES = Changes(True, {"e": [0xC9], "ss": [0xDF], "": [0x301]}, True)
LETTERS = [*"aabbA1  ,'\n\xc9\xdf\u03a3\u0301\U0001d400\U0001f600", "ab"]
NUMERALS = [*"0019.-+eE ", "inf", "9223372036854775808", "400"]


def texts(pieces=LETTERS, most=14):
    chance = random.Random(1)
    return np.array([["".join(chance.choices(pieces, k=chance.randrange(most)))] for _ in range(600)], object)


def applying(cases):
    return lambda b, x: [y for own, *kinds in cases for y in b.apply(own, [x], *(Value(k, 1) for k in kinds))]


@pytest.mark.parametrize("analyzer", ["char", "char_wb", r"\b\w\w+\b", r"\b[ab]+\b", r"\w+|,"])
def test_terms(assert_same, analyzer):
    tokens = None if "char" in analyzer else patterns.tokens(analyzer)
    known = {term: at for at, term in enumerate(["ab", " a ", "a b", "bb", "ab ab", "a\u03c2"])}
    cases = [(1, 1, None, 64, True, False), (4, 5, None, 7, True, True), (1, 3, known, 6, False, False)]
    owns = [Terms(CHANGES, "word" if tokens else analyzer, *c[:2], tokens, ["aa"], *c[2:]) for c in cases]
    assert_same(lambda b, x: [own.counts(b, x).dense(b) for own in owns], texts(most=30))


@pytest.mark.parametrize("width", [2**18, 2**18 + 1, 2**20, 2**31 - 1])
@pytest.mark.parametrize(("signed", "binary"), [(True, False), (False, False), (True, True)])
def test_wide_hashes_are_those_of_scikit_learn(run_managed, width, signed, binary):
    own, given = (
        Terms(Changes(False, {}, False), "char", 1, 2, None, [], None, width, signed, binary),
        texts(most=60),
    )
    options = {
        "n_features": width,
        "alternate_sign": signed,
        "binary": binary,
        "norm": None,
        "lowercase": False,
    }
    expected = HashingVectorizer(analyzer="char", ngram_range=(1, 2), **options).transform(given[:, 0])

    def build(b, x):
        found = own.counts(b, x)
        items, slots = b.cast(found.items, DOUBLE), b.cast(found.slots, DOUBLE)
        return [found.row_sums(b, b("Mul", items, factor)) for factor in (items, slots)]

    expected = expected.tocoo()
    for actual, factor in zip(run_managed(build, given), (expected.data, expected.col), strict=True):
        assert (
            actual.ravel().tolist() == np.bincount(expected.row, expected.data * factor, len(given)).tolist()
        )


def test_edits(assert_same):
    cases = [(edit_text.TextLength(), INT64), (edit_text.ChangeLetters(CHANGES), STRING)]
    cases += [(edit_text.SliceText(start, stop), STRING) for start in (0, 2, -3) for stop in (None, 4, -1)]
    cases += [(edit_text.SplitText("a", limit, at), STRING, INT64) for limit in (-1, 1) for at in (0, 2, -2)]
    cases += [(edit_text.ReplaceText("ab", "xyz", 1), STRING), (edit_text.JoinWords("--", ("a",)), STRING)]
    cases += [(search_text.KeepTokens(one), STRING) for one in ("[^b]+", r"(?s).{1,3}\z", r"(?s)\A.{1,2}")]
    assert_same(applying([*cases, (search_text.PickToken("[ab]", -2), STRING, INT64)]), texts())


@pytest.mark.parametrize("pattern", [r"(a|ab)\w*?b", r"\b(\w+)", r"(a*)[^a]$"])
def test_searches(assert_same, pattern):
    search, flags = searching.compiled(Regex(pattern)), (False, True)
    picks = [search_text.PickMatch(search, at, x, y) for at in (0, 1, -2) for x in flags for y in flags]
    cases = [(search_text.ExtractMatch(searching.compiled(Regex(pattern), 1)), STRING, BOOL)]
    cases += [(search_text.ReplaceMatches(search, "<>", limit), STRING) for limit in (-1, 1)]
    assert_same(applying(cases + [(pick, STRING, INT64) for pick in picks]), texts())


def test_operators(assert_same):
    wanted = ["", r"(?s).*\Aa.*", r"(a*|b)*.?", r"(?s).*[^\x{0}-\x{ffff}]\z.*", r"(?is)[ \t-\r].*a.*"]
    assert_same(lambda b, x: [b("RegexFullMatch", x, pattern=one) for one in wanted], texts(most=5))
    numbers = np.r_[-80:80, -(2**63), 2**63 - 1][:, None]
    assert_same(lambda b, x: b("StringConcat", b.cast(x, STRING), "!"), numbers)


def test_numbers(assert_same):
    cases = [(parse_number.ParseDouble(), DOUBLE), (parse_number.ParseInteger(), INT64, BOOL)]
    assert_same(applying(cases), texts(NUMERALS, 6))


def test_times(assert_same):
    chance, ends = (
        random.Random(2),
        ["", " 7", "T23:59", " 01:02:03.5", " 01:02:03-05:30", " 24:00", "T1:2:3Z"],
    )
    days = [(chance.choice([0, 1900, 2024]), chance.randrange(14), chance.randrange(33)) for _ in range(300)]
    given = [
        [f"{y:04}-{m}-{d}{chance.choice(ends)}" if d % 3 else f"{y % 100:02}{m:02}.{d}"] for y, m, d in days
    ]
    cases = [(ParseTime(form, not form, True, 2**62), INT64) for form in ("", "%y%m.%d", "%Y-%d-%m %H")]
    assert_same(applying(cases), np.array(given, object))


@pytest.mark.parametrize(
    ("form", "good"),
    [
        ("", "2024-02-29 23:59:59.123456789 -05:30"),
        ("%Y%m%d%H%M%S", "99991231235959"),
        ("%d.%m.%y", "9.12.68"),
    ],
)
def test_damaged_times(assert_same, form, good):
    chance, pieces = random.Random(3), ["", *"0369-+:. TZ\n\u0663", "9" * 30]
    places = (chance.randrange(len(good) + 1) for _ in range(1500))
    given = [[good[:at] + chance.choice(pieces) + good[at + chance.choice([0, 1, 1, 9]) :]] for at in places]
    assert_same(applying([(ParseTime(form, not form, True, 2**62), INT64)]), np.array(given, object))


def test_removing_every_character_beyond_ascii_takes_no_table():
    p, changes = Program(12), Changes(False, {"": range(128, 0x110000)}, False)
    changed = applied(p, edit_text.ChangeLetters(changes), [p.new(STRING, [1, 1])])
    assert len(p.finished([p.place(changed)])) < 1000
