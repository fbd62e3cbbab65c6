"""Random expressions of the supported operations give what pandas gives."""

import random

import numpy as np
import pandas as pd
import pytest

_RANDOM = np.random.default_rng(1)
ROWS = pd.DataFrame(
    {
        "x": _RANDOM.choice([np.nan, -7.5, -2, -0.25, 0, 0.5, 1, 2.5, 3, 1e6], 200),
        "y": _RANDOM.normal(0, 5, 200).round(2),
        "i": _RANDOM.integers(-4, 5, 200),
        "j": _RANDOM.integers(-40, 40, 200),
        "s": pd.Series(
            _RANDOM.choice(["a", "Ab b", " ", "Straße", "東京", "É-x", "😀", "-"], 200), dtype=object
        ),
    }
)
ROWS.loc[::9, "s"] = np.nan
LEAVES = {
    "N": ["X.x", "X.y", "X.i", "X.j"],
    "B": ["X.x.isna()", "(X.i > 0)"],
    "T": ["X.s", "X.s.str.strip()"],
}
FORMS = {
    "N": [
        *(f"({{N}} {sign} {{{other}}})" for sign in ("+", "-", "*", "/", "//", "%") for other in "NC"),
        *("({C} - {N})", "({C} // {N})", "({C} % {N})", "(-{N})", "({N} ** 2)", "{N}.abs()", "{N}.round(1)"),
        *(f"np.{name}({{N}})" for name in ("floor", "ceil", "sign", "sqrt", "trunc", "rint")),
        *("np.maximum({N}, {N})", "np.fmin({N}, {C})", "{N}.clip(-1, 2.5)", "{N}.clip(lower={N})"),
        *(
            "{N}.fillna({C})",
            "{N}.fillna({N})",
            "{N}.where({B})",
            "{N}.mask({B}, {N})",
            "{N}.replace(0, {C})",
        ),
        *("{N}.map({{0: 5, 1: -1, 2.5: 3}})", "{B}.astype(int)", "pd.cut({N}, [-3, 0, 1, 9], labels=False)"),
        *(f"pd.concat([{{N}}, {{N}}], axis=1).{name}(axis=1)" for name in ("sum", "max", "min", "count")),
        "pd.Series(np.where({B}, {N}, {C}))",
        "{N}.apply(lambda v: 1 - v if v < 1 else 2 if v > 2.5 else v * 3)",
        *("{T}.str.len()", "{T}.map({{'a': 1, '': 2, '東京': 3}})"),
    ],
    "B": [
        *(f"({{N}} {sign} {{{other}}})" for sign in ("<", "<=", "==", "!=", ">") for other in "NC"),
        *("({B} & {B})", "({B} | {B})", "({B} ^ {B})", "(~{B})", "{N}.isna()", "{N}.isin([0, 1, 2.5])"),
        *("{N}.between(-2, 1)", "({T} == 'a')", "({T} != '')", "{T}.notna()", "{T}.isin(['', 'É-x'])"),
        "{T}.str.contains('b|東', na=False)",
    ],
    "T": [
        *("{T}.str.lower()", "{T}.str.upper()", "{T}.str[1:]", "{T}.str.replace('-', '')", "({T} + {T})"),
        *("{T}.fillna('a')", "{T}.where({B}, 'b')", "{T}.replace('a', '')", "{T}.mask({B}, {T})"),
    ],
}


class Parts(dict):
    def __init__(self, choices, depth):
        self.choices, self.depth = choices, depth

    def __missing__(self, kind):
        if kind == "C":
            return self.choices.choice(["2", "(-3)", "0", "0.5", "(-1.5)"])
        if not self.depth:
            return self.choices.choice(LEAVES[kind])
        return self.choices.choice(FORMS[kind]).format_map(
            Parts(self.choices, self.choices.randrange(self.depth))
        )


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("seed", range(200))
def test_a_random_expression_gives_what_pandas_gives(seed, assert_traced):
    source = Parts(random.Random(seed), 4)["N"]
    print(source)
    assert_traced(eval(f"lambda X: {source}.astype(float)", {"np": np, "pd": pd}), ROWS)
