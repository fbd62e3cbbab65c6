import unicodedata
from itertools import combinations

import ml_dtypes
import numpy as np
import pytest

from bridge import ir
from bridge.diffing import explain

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])
PIXELS = np.random.default_rng(0).integers(0, 256, (1, 3, 20, 24)).astype(np.float32)
FLOATS = np.random.default_rng(1).normal(0, 30, (1, 3, 20, 24)).astype(np.float32)
TABLE = np.float32([*FLOATS.reshape(-1, 12)[:3], np.arange(12) % 2]).T.copy()


def normalized(x):
    return (x / np.float32(255) - MEAN[:, None, None]) / DEVIATION[:, None, None]


# In the order in which a program could make them.
SLIPS = {
    "channels": lambda x: x[:, ::-1],
    "normalization": normalized,
    "scale": lambda x: x / np.float32(4),
    "truncated": lambda x: x.astype(np.int32),
    "float16-bits": lambda x: x.astype(np.float16).view(np.uint16),
    "layout": lambda x: x.transpose(0, 2, 3, 1).reshape(x.shape),
    "axes": lambda x: x.transpose(0, 2, 3, 1),
}
# A scale after a normalization is another normalization, and so on.
MERGING = [("normalization", "scale"), ("layout", "axes")]


def causes(a, b):
    return explain(ir.to_data(a), ir.to_data(b))


def kinds(a, b):
    return sorted(cause.kind for cause in causes(a, b))


@pytest.mark.parametrize(
    "slips", [s for n in (1, 2) for s in combinations(SLIPS, n) if s not in MERGING], ids="+".join
)
def test_each_slip_and_each_pair_is_named_from_either_side(slips):
    right = wrong = FLOATS * (20 if slips[:2] == ("normalization", "truncated") else 1)
    for slip in slips:
        wrong = SLIPS[slip](wrong)
    assert kinds(right, wrong) == kinds(wrong, right) == sorted(slips)


def test_an_opencv_image_is_told_from_a_normalized_one_with_the_numbers():
    opencv = PIXELS[0, ::-1].transpose(1, 2, 0).astype(np.uint8)
    axes, channels, numbers = causes(opencv, normalized(PIXELS))
    assert (axes.kind, channels.kind, numbers.details["of"]) == ("axes", "channels", "B")
    np.testing.assert_allclose(numbers.details["mean"], MEAN * 255, rtol=1e-5)
    np.testing.assert_allclose(numbers.details["deviation"], DEVIATION * 255, rtol=1e-5)
    assert "(A / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]" in numbers.text


@pytest.mark.parametrize(
    ("a", "b", "text"),
    [
        (PIXELS, PIXELS / 255, "B = A / 255"),
        (PIXELS / 255, PIXELS.astype(np.uint8), "B = A * 255"),
        (PIXELS, PIXELS / 127.5 - 1, "B = (A - 127.5) / 127.5"),
        (PIXELS, PIXELS // 255, "B = A / 255"),
        (PIXELS > 99, (PIXELS > 99) * 255, "B = A * 255"),
        (np.arange(30000, 30020), np.arange(30001, 30021), "A = B - 1"),
        (PIXELS, PIXELS.transpose(0, 2, 3, 1), "(A is NCHW, and B is NHWC)"),
        (PIXELS.ravel(), PIXELS.transpose(0, 2, 3, 1).ravel(), "another layout"),
        (FLOATS[0, 0], FLOATS[0, 0].T.reshape(20, 24), "another layout"),
        (PIXELS[0], PIXELS, "another shape"),
        (PIXELS, PIXELS.astype(np.float64), "float32 in A and float64 in B"),
        (PIXELS, PIXELS[:, :, ::-1], "reversed along axis 2"),
        (FLOATS.reshape(-1, 9, 4), FLOATS.reshape(-1, 9, 4)[..., [2, 1, 0, 3]], "RGBA as BGRA"),
        (TABLE, TABLE[:, [2, 1, 0, 3]], "axis 1 of [12,4]: B has A's [2, 1, 0, 3]"),
        (TABLE, TABLE * np.float32([1, 100, 1, 1]), "only at index 1 of axis 1"),
        (TABLE, (TABLE - TABLE.mean(0)) / TABLE.std(0), "for each channel of axis 1"),
        (np.where(TABLE > 9, np.nan, TABLE), np.where(TABLE > 9, 0, TABLE), "with 0 for NaN"),
        (np.int64([[101, 2054, 2003, 102, 0, 0]]), np.int64([[0, 0, 101, 2054, 2003, 102]]), "left in B"),
        (PIXELS, 255 - PIXELS, "= 255 - "),
        (FLOATS % 1, np.rint(FLOATS % 1 * 255), "B = A * 255"),
        (PIXELS, PIXELS.astype(np.uint16).view(np.float16), "integers that were stored as the bits"),
        (normalized(PIXELS), normalized(PIXELS * 255), "only one side divides by 255"),
        (FLOATS, FLOATS.astype(ml_dtypes.bfloat16).view(np.int16), "B holds bfloat16 bits"),
        (FLOATS, FLOATS.astype(np.float16).view(np.uint16).astype(np.float32), "B holds float16 bits"),
        (FLOATS, FLOATS.byteswap(), "bytes of each number"),
        (FLOATS, np.floor(FLOATS), "rounded down"),
        (np.int64([2**40 + 5, 7]), np.int32([5, 7]), "truncated to int32"),
        (np.int64([2**24 + 1, 7]), np.int64([2**24, 7]), "rounded to float32"),
        (np.float32([1, 2, 3, 0]), np.float32([1, 2, 3, 3e-7]), "rounding"),
        (np.where(FLOATS > 40, np.nan, FLOATS), np.where(FLOATS > 40, np.nan, FLOATS * 3), "B = A * 3"),
        (list(FLOATS[0]), list(FLOATS[0] * 2), "B = A * 2"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_the_words_say_what_was_done(a, b, text):
    assert text in causes(a, b)[0].text


WORDS = ["Crème Brûlée", "Ångström", "plain"]
TEXT_SLIPS = {
    "unicode-form": lambda word: unicodedata.normalize("NFD", word),
    "case": str.lower,
    "whitespace": lambda word: f"\ufeff{word}\r",
}
ENCODINGS = [
    lambda word: word.encode("latin-1"),
    lambda word: word.encode("utf-16-le"),
    lambda word: word.encode().decode("cp1252").encode(),
    lambda word: word.encode("ascii", "replace"),
]


def strings(words):
    return np.array(words, object)


@pytest.mark.parametrize("slips", [s for n in (1, 2) for s in combinations(TEXT_SLIPS, n)], ids="+".join)
def test_slips_in_text_are_named(slips):
    wrong = WORDS
    for slip in slips:
        wrong = list(map(TEXT_SLIPS[slip], wrong))
    assert kinds(strings(WORDS), strings(wrong)) == sorted(slips)


@pytest.mark.parametrize("encode", ENCODINGS)
def test_an_encoding_is_named_with_its_side(encode):
    (cause,) = causes(strings(WORDS), strings([encode(word) for word in WORDS]))
    assert (cause.kind, cause.details["of"]) == ("encoding", "B")
    assert kinds(strings([encode(word.lower()) for word in WORDS]), strings(WORDS)) == ["case", "encoding"]


@pytest.mark.parametrize("shape", [(), (2,), (3,), (2, 2), (2, 3), (3, 2, 2), (40,), (1, 3, 8, 8)])
def test_unrelated_data_gets_no_cause(shape):
    random = np.random.default_rng(2)
    makers = [
        lambda: random.normal(size=shape).astype(np.float32),
        lambda: random.random(shape),
        lambda: random.normal(random.integers(1, 9) * 1000, 0.01, shape),
        lambda: random.integers(0, 256, shape).astype(np.uint8),
        lambda: random.random(shape) < 0.5,
        lambda: np.zeros(shape, np.float32),
        lambda: np.eye(int(np.prod(shape)), dtype=np.int64)[random.integers(np.prod(shape))].reshape(shape),
    ]
    pairs = [(np.asarray(one()), np.asarray(other())) for one in makers for other in makers]
    found = [(a, b, kinds(a, b)) for a, b in pairs if not np.array_equal(a, b)]
    assert [each for each in found if each[2]] == []


@pytest.mark.parametrize("slip", SLIPS)
def test_a_cause_that_leaves_one_element_wrong_is_not_named(slip):
    wrong = SLIPS[slip](FLOATS).copy()
    wrong.flat[777] += 500
    assert kinds(FLOATS, wrong) == []


def test_a_shared_outlier_does_not_make_the_rest_rounding():
    a, b = FLOATS.copy(), FLOATS[..., ::-1] + PIXELS
    a.flat[0] = b.flat[0] = -1e30
    assert kinds(a, b) == []
    assert kinds(strings(WORDS), strings(["Crème", "Angst", "plain"])) == []


def test_a_windows_bitmap_and_a_reversal_before_normalizing_are_named():
    assert kinds(PIXELS, PIXELS[:, ::-1, ::-1]) == ["channels", "reversed"]
    assert "reversed before both" in causes(normalized(PIXELS), normalized(PIXELS[:, ::-1]))[1].text


def test_near_misses_get_no_cause():
    bright, mask = PIXELS // 2 + 128, np.int64([[1] * 40 + [0] * 88])
    noise = np.random.default_rng(3).integers(-1, 2, PIXELS.shape).astype(np.float32)
    pairs = [(bright, bright + noise), (bright, bright.clip(0, 254)), (mask, np.ones_like(mask))]
    pairs += [(PIXELS + 4200, PIXELS + 4200 + noise * 9), (PIXELS > 99, np.full_like(PIXELS, 255))]
    assert [kinds(a, b) + kinds(b, a) for a, b in pairs] == [[]] * len(pairs)
