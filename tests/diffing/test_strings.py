import numpy as np
import pytest

from bridge import diffing, ir


def causes(a, b):
    return diffing.explain(*(ir.tensor(np.array(side, object)) for side in (a, b)))


@pytest.mark.parametrize(
    ("a", "b", "wanted", "words"),
    [
        ("Paris", "paris", "case", "B is in lower case"),
        ("Straße", "STRAßE", "case", "B is in upper case"),
        (["id", "name"], ["\ufeffid", "name"], "whitespace", "B starts with a byte order mark"),
        (["id", "name"], ["ï»¿id", "name"], "encoding whitespace", "B is UTF-8 that was read as Latin-1"),
        (["a\u00a0", " b"], ["a", "b"], "whitespace", "at the ends differs, and B has none"),
        ("a\r\nb", "a\nb", "whitespace", "line ends"),
        ("café", "cafe\u0301", "unicode-form", "B is the decomposed one"),
        ("ﬁn", "fin", "unicode-form", "NFKC"),
        ("café", "cafe", "accents", "accents stripped"),
        ("café", "cafÃƒÂ©", "encoding", "twice"),
        ("Café", "cafã©", "encoding case", "B is UTF-8 that was read as Latin-1"),
        (["café", "thé"], ["café", "thÃ©"], "encoding", "B is UTF-8"),
        ("Привет", "РџСЂРёРІРµС‚", "encoding", "Windows-1251"),
        ("café", "caf\ufffd", "encoding", "B is Latin-1 or Windows-1252 that was read as UTF-8"),
        ("Café", "\ufeff CAFE\u0301 ", "unicode-form case whitespace", "Unicode form"),
    ],
)
def test_the_words_say_what_was_done(a, b, wanted, words):
    assert [c.kind for c in causes(a, b)] == [c.kind for c in causes(b, a)] == wanted.split()
    assert words in causes(a, b)[0].text


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ("pêche", "péché"),
        ("ice cream", "icecream"),
        ("東京", "大阪"),
        ("cat", "ca?"),
        (["A", "b"], ["a", "c"]),
    ],
)
def test_different_texts_get_no_cause(a, b):
    assert causes(a, b) == causes(b, a) == ()
