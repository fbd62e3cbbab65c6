"""Traced text methods, against pandas and Python on the same rows."""

import random
import re

import numpy as np
import pandas as pd
import pytest
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

DTYPES = [object, *["str"] * (int(pd.__version__.split(".")[0]) >= 3)]
_RANDOM = random.Random(0)
_LETTERS = "aaabbAB  ,,..-_/12\n\t\v\x1c\xa0éßİıKΣς٣²東😀"
TEXTS = [
    *(
        "Braund, Mr. Owen Harris",
        "Rothes, the Countess. of (Lucy)",
        "a, . b",
        "B/12/S",
        "ΟΔΟΣ ΑΣ.",
        "-7",
        "ab\n",
    ),
    *(np.nan, " ", "abab", "12"),
    *("".join(_RANDOM.choices(_LETTERS, k=_RANDOM.randint(1, 9))) for _ in range(150)),
]
NUMBERS = ["29.85", " 7 ", "-.5", "+3.", "1e5", "1E-3", "007", "inf", "-Infinity", "1e250", "0e999", "1e-400"]
ODD = [" ", "a", "1,5", "1 2", "0x10", "1e", "--1", ".", "nan", " inf", "1_0", "٣", "1.5f", "\xa01", np.nan]
STOP_WORDS = {"a", "Mr.", "é", "of"}
WORD = re.compile(r"[a-z]+", re.IGNORECASE)


def rows(texts=TEXTS, dtype=object):
    return pd.DataFrame({"t": pd.Series(texts, dtype=dtype), "n": np.arange(len(texts)) - 3})


def shown(results):
    """The results side by side as text, in which a missing value differs from the empty text."""
    texts = [
        r.fillna("<missing>") if kind else r.astype(float).fillna(-1).astype(int).astype(str)
        for r, kind in results
    ]
    return pd.concat(texts, axis=1, ignore_index=True)


def random_pattern(chance, depth=0):
    text = ""
    for _ in range(chance.randint(1, 3 - depth)):
        if depth < 1 and chance.random() < 0.25:
            text += f"(?:{random_pattern(chance, 1)}|{random_pattern(chance, 1)})"
        else:
            text += chance.choice(
                ["a", "b", "k", " ", ".", r"\.", r"\d", r"\s", r"\S", r"\w", "[ab]", "[^a,]", "é"]
            )
        text += chance.choice(
            ["", "", "+", "+?", "{1,2}", *["*", "?", "*?"] * bool(text[1:] and text[0] != "\\")]
        )
    return text if re._parser.parse(text).getwidth()[0] else text + "a"


def random_expression(chance):
    """Python's source for it, and whether it gives text."""
    pattern, other = random_pattern(chance), random_pattern(chance)
    anchored = chance.choice(["", "", "^", r"\b"]) + pattern + chance.choice(["", "", "$", r"\b"])
    at, to, case = chance.randint(-2, 2), chance.choice([None, -1, 0, 1, 3]), chance.random() < 0.7
    part = chance.choice(["a", " ", ",", ".", "ab", "é"])
    texts = [
        *(
            "lower()",
            "upper()",
            "strip()",
            "lstrip()",
            "rstrip('a .')",
            "zfill(4)",
            f"removeprefix({part!r})",
        ),
        *(f"get({at})", f"slice({at}, {to})", f"replace({part!r}, {chance.choice(['', 'xy'])!r})"),
        *(
            f"replace({anchored!r}, '_', regex=True)",
            f"replace({pattern!r}, '', n=1, case={case}, regex=True)",
        ),
        *(f"split({part!r}).str[{at}]", f"split().str[{at}]", f"split({pattern!r}, regex=True).str[{at}]"),
        *(
            "split(n=1).str[1]",
            f"split({part!r}, n=1).str[{at}]",
            "split().str.join('-')",
            "cat(X.t, sep='+')",
        ),
        *(
            f"extract({f'{other}({pattern})'!r}, expand=False)",
            f"extract({f'({anchored})(?:{other})?'!r})[0]",
        ),
    ]
    numbers = [
        *("len()", "split().str.len()", f"count({pattern!r})", f"findall({anchored!r}).str.len()"),
        *(f"contains({anchored!r}, case={case})", f"contains({part!r}, case={case}, regex=False, na=True)"),
        *(f"match({anchored!r}, case={case})", f"fullmatch({pattern!r}, na=False)", f"startswith({part!r})"),
        *(f"endswith(({part!r}, 'b'))", chance.choice(["isdigit()", "isalpha()", "islower()", "isspace()"])),
    ]
    steps = [*chance.choices(texts, k=chance.randint(0, 2)), chance.choice(texts + numbers)]
    source = "X.t" + "".join(f".str.{step}" for step in steps)
    try:
        for dtype in DTYPES:
            eval(source, {"X": rows(dtype=dtype)})
    except AttributeError:  # pandas has no `.str` for a column in which a step has left no text.
        return random_expression(chance)
    return source, steps[-1] in texts


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("seed", range(3))
def test_random_text_expressions_give_what_pandas_gives(assert_traced, seed, dtype):
    chance = random.Random(seed)
    listed = ", ".join(
        f"({source}, {kind})" for source, kind in (random_expression(chance) for _ in range(12))
    )
    assert_traced(eval(f"lambda X: shown([{listed}])"), rows(dtype=dtype))


def spread(X):
    X[["deck", "number", "side"]] = X.t.str.split("/", expand=True)
    return X[["deck", "number", "side"]].fillna("?")


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize(
    "function",
    [
        lambda X: X.t.str.extract(r" ([A-Za-z]+)\.", expand=False).fillna("?"),
        lambda X: X.t.str.extract(r",\s*(?P<title>[^\.]+)\.(x)?")[["title", 1]].fillna("?"),
        lambda X: X.t.str.split(",", n=1, expand=True).fillna("?"),
        lambda X: (X.t.astype(str) + "_" + X.n.astype(str) + (X.n > 0).astype(str)).fillna("?"),
        lambda X: X.t.fillna("").str.split().apply(len),
        lambda X: (X.t.str[:2] + "|" + X.t.str[-3:] + "|" + X.t.str[0] + X.t.str[-1]).fillna("?"),
        lambda X: X.t.fillna("").astype(object).str.count(r"\w"),
        lambda X: X.t.map({"12": "é"}).fillna("").str.count(r"\w"),
        lambda X: X.assign(u=np.where(X.n > 0, "é", "a")).u.str.count(r"\w"),
        lambda X: pd.Series(np.where(X.n > 0, "é", "a")).str.count(r"\w"),
        lambda X: pd.DataFrame(X.fillna("")[["t"]].to_numpy())[0].str.count(r"\w"),
        lambda X: X.t.fillna("").replace("12", "é").str.count(r"\w"),
        lambda X: X.t.where(X.n > 0, "é").fillna("").str.count(r"\w"),
        lambda X: X.t.fillna("").apply(lambda text: text + "٣").str.count(r"\d"),
    ],
)
def test_common_idioms_give_what_pandas_gives(assert_traced, function, dtype):
    assert_traced(function, rows(dtype=dtype))


@pytest.mark.parametrize("dtype", DTYPES)
def test_ignoring_case_moves_no_word_boundary(assert_traced, dtype):
    frame = rows(["\u017f", "\u212a", "a\u017f", "\u017fa", "\u0345", "k"], dtype)
    assert_traced(lambda X: X.t.str.contains(r"\b\w", case=False).astype(int), frame)
    assert_traced(lambda X: X.t.str.contains(r"a\b", case=False).astype(int), frame)


def test_a_split_is_as_wide_as_the_columns_to_which_it_is_assigned(assert_traced):
    assert_traced(spread, rows(["B/0/P", np.nan, "F//S", "G"], DTYPES[-1]))


def without(listed):
    return lambda text: ", ".join(word for word in text.split() if word not in listed)


def title(name):
    found = re.search(r" ([A-Za-z]+)\.", name)
    return found.group(1) if found is not None else "none"


@pytest.mark.parametrize(
    "function",
    [
        title,
        str.lower,
        lambda text: isinstance(text.split(), list) and isinstance(WORD.search(text), re.Match),
        lambda text: re.sub(r"[^a-z\s]", "", text).strip("a").rstrip().lstrip("b\n"),
        lambda text: " ".join(word for word in text.split() if word not in STOP_WORDS),
        without(["b", "the"]),
        lambda text: " ".join(text.upper().split()),
        lambda text: len(text.split()) + len(text) + text.count("a") + len(WORD.findall(text)),
        lambda text: text.split(",")[1].split(".")[0].strip() if "," in text else text[:2],
        lambda text: text[0] + str(len(text)) if text and not text[-1].isdigit() else "-".join([text, "x"]),
        lambda text: WORD.sub("w", re.sub(r"\s+", " ", text)).replace("w", "v", 1),
        lambda text: bool(re.match(r"\w+$", text)) or "a" in text.split(),
    ],
)
def test_functions_of_one_text_give_what_python_gives(assert_traced, function):
    assert_traced(lambda X: X.t.fillna("").apply(function), rows())


@pytest.mark.parametrize("dtype", DTYPES)
def test_text_becomes_the_number_that_pandas_reads(assert_traced, dtype):
    assert_traced(lambda X: pd.to_numeric(X.t, errors="coerce"), rows(NUMBERS + ODD, dtype))
    assert_traced(
        lambda X: X.t.astype(float), rows([*NUMBERS, "1e999", "1_0", "\xa0٣", "NaN", np.nan], dtype)
    )
    whole = ["7", " -12 ", "+0", "1_0", "٣", str(2**63 - 1), str(-(2**63))]
    assert_traced(lambda X: X.t.astype(int), rows(whole, dtype))


def test_a_computed_empty_text_is_not_missing_to_later_steps(assert_traced):
    frame = rows(["a", " ", np.nan, "b "])
    stripped = frame.t.str.strip().to_frame()
    for step in (OneHotEncoder(sparse_output=False), SimpleImputer(strategy="constant", fill_value="?")):
        step.fit(stripped)
        assert_traced(lambda X, step=step: step.transform(X.t.str.strip().to_frame()), frame)
    words = CountVectorizer(analyzer="char").fit(["a b?"])
    assert_traced(lambda X: words.transform(X.t.str.strip().fillna("?")), frame)


@pytest.mark.parametrize(
    ("function", "said"),
    [
        (lambda X: X.t.str.contains(r"a(?=b)"), "lookaround"),
        (lambda X: X.t.str.replace(r"a*", "-", regex=True), "matches the empty text"),
        (lambda X: X.t.str.replace(r"(a)", r"\1\1", regex=True), "fixed text"),
        (lambda X: X.t.str.split(",", expand=True), "differs from row to row"),
        (lambda X: X.t.str.cat(sep=","), "other rows"),
        (
            lambda X: X.t.fillna("").apply(lambda t: " ".join(w for w in t.split() if w in STOP_WORDS)),
            "by index",
        ),
        (lambda X: X.t.fillna("").apply(lambda text: str(text.split())), "by index"),
        (lambda X: (X.n / 2).astype(str), "does not spell"),
        (lambda X: X.t.fillna("").apply(lambda text: f"{text}!"), "Join the parts"),
        (lambda X: X.t.fillna("").apply(lambda text: sum(len(word) for word in text.split())), "by index"),
    ],
)
def test_text_code_that_cannot_be_matched_is_refused(refusal, function, said):
    assert said in refusal(function, rows())
