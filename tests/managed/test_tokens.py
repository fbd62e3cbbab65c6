"""Holds the kernels for the texts and keys of ML.NET's models to their ONNX expansions."""

import random
from itertools import product

import numpy as np
import pytest

from bridge import ir
from bridge.building.operations.drop_words import DropWords
from bridge.building.operations.hash import Hash
from bridge.building.operations.lookup import place_in
from bridge.building.operations.ngrams import CountNgrams, HashNgrams, counts
from bridge.building.operations.normalize_text import NormalizeText
from bridge.building.operations.ragged import Keep, Rows, ToOutput
from bridge.building.operations.tokenize import TokenizeCharacters, TokenizeWords
from bridge.building.operations.word_vectors import WordVectors
from bridge.building.values import FLOAT, INT64, STRING, Value

LETTERS = [*"aabbA1   ,\xc9\xdf\u0416\u20ac\u4e2d\U0001f600", "ab"]
CHANGES = {"A": "a", "1": "", "\xc9": "e"}
WORDS = ["a", "b", "ab", "aa", "A"]
WAYS = [*product([False, True], repeat=3)]


def texts(width=1, most=16):
    chance = random.Random(width)
    cells = ["".join(chance.choices(LETTERS, k=chance.randrange(most))) for _ in range(300 * width)]
    return np.array(cells, object).reshape(-1, width)


def one(b, operation, dtype, *inputs, width=0):
    return b.apply(operation, inputs, Value(dtype, width))[0]


def shown(b, ragged):
    return one(b, ToOutput(), ragged.dtype, ragged)


def words(b, x, separators=" ,"):
    return one(b, TokenizeWords(separators), STRING, x)


@pytest.mark.parametrize("width", [1, 3])
def test_normalized_texts_and_words(assert_same, width):
    def build(b, x):
        lists = [one(b, NormalizeText(CHANGES, True), STRING, x), words(b, x), words(b, x, "b\u20ac")]
        lists.append(one(b, DropWords([["a", "ab"]], {"A": "a"}), STRING, lists[1]))
        return [one(b, NormalizeText(CHANGES, False), STRING, x, width=width), *(shown(b, y) for y in lists)]

    assert_same(build, texts(width))


def test_stop_words_by_language(assert_same):
    own = DropWords([["a"], ["b", "a"], ["ab"]], {})
    numbers = np.random.default_rng(0).integers(3, size=(300, 1))
    assert_same(lambda b, x, at: shown(b, one(b, own, STRING, words(b, x), at)), texts(), numbers)


@pytest.mark.parametrize(("marks", "by_row", "of_words"), WAYS)
def test_characters(assert_same, marks, by_row, of_words):
    own = TokenizeCharacters(marks, by_row)
    assert_same(lambda b, x: shown(b, one(b, own, INT64, words(b, x) if of_words else x)), texts(3, 5))


@pytest.mark.parametrize(("combines", "ordered", "old"), WAYS)
def test_hashes_of_texts(assert_same, combines, ordered, old):
    own = Hash(314489979, 31, combines, ordered, old)

    def build(b, x):
        listed = one(b, own, INT64, words(b, x), width=int(combines))
        return [one(b, own, INT64, x, width=1 if combines else 2), listed if combines else shown(b, listed)]

    assert_same(build, texts(2))


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i4", "u4", "i8", "f4", "f8", "key"])
def test_hashes_of_numbers(assert_same, dtype):
    chance, key_type = np.random.default_rng(0), ir.DataType.UINT32 if dtype == "key" else None
    if dtype in ("f4", "f8"):
        x = chance.choice([0, -0.0, np.nan, np.inf, 1e-40, *chance.normal(size=9)], (200, 3)).astype(dtype)
    else:
        x = chance.integers(-(2**40), 2**40, (200, 3)) >> chance.integers(44, size=(200, 3))
        x = x % 5 if key_type else x.astype(dtype)
    owns = [Hash(7, 20, *way, key_type) for way in WAYS]
    assert_same(lambda b, x: [one(b, own, INT64, x, width=1 if own.combines else 3) for own in owns], x)


@pytest.mark.parametrize("skips", [0, 1, 3])
def test_ngrams(assert_same, skips):
    chance = random.Random(skips)
    known = [*dict.fromkeys(tuple(chance.choices(range(5), k=chance.randint(1, 4))) for _ in range(150))]
    hashed = [HashNgrams(64, range(1 + 2 * longest, 4), skips, [4, 9], 5, *way) for longest, *way in WAYS]
    hashed += [HashNgrams(2**19, [2], skips, [4, 9], 5, False, True)]

    def build(b, x, fixed):
        keys = place_in(b, words(b, x), WORDS[:4])
        made = [counts(b, CountNgrams(known, skips, 4), [column]).dense(b) for column in (keys, fixed)]
        found = [counts(b, own, [keys, fixed]) for own in hashed]
        return made + [own.row_sums(b, b("Mul", own.items, b.cast(own.slots, FLOAT))) for own in found]

    assert_same(build, texts(most=40), np.random.default_rng(0).integers(11, size=(300, 5)))


def test_word_vectors(assert_same):
    own = WordVectors(np.random.default_rng(0).normal(size=(len(WORDS), 3)).astype(np.float32))
    assert_same(lambda b, x: one(b, own, FLOAT, place_in(b, words(b, x), WORDS), width=9), texts(most=30))


def test_joining_rows_of_fixed_and_varying_lengths(assert_same):
    def build(b, x):
        parts = [Rows.of(b, words(b, x)), Rows(x), Rows.of(b, words(b, x, "a"))]
        items, flags = b.joined([part.items for part in parts]), b.joined([part.mask(b) for part in parts])
        return shown(b, one(b, Keep(), STRING, items, flags))

    assert_same(build, texts(2))
