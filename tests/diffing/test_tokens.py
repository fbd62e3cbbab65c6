import numpy as np
import pytest

from bridge import diffing, ir

TEXTS = [[7592, 2088, 1996, 4937, 2938, 2006, 1996, 13523], [2054, 2003, 2023], [3835, 2154, 2651, 999, 2748]]
ONE = TEXTS[0]


def batch(texts=TEXTS, head=(101,), tail=(102,), pad=0, width=12, left=False):
    rows = [[*head, *text, *tail] for text in texts]
    return np.int64(
        [[pad] * (width - len(r)) * left + r + [pad] * (width - len(r)) * (not left) for r in rows]
    )


def causes(a, b, name=""):
    return diffing.explain(ir.tensor(np.asarray(a)), ir.tensor(np.asarray(b)), name=name)


def kinds(a, b):
    return [cause.kind for cause in causes(a, b)]


ROBERTA, CLIP = {"head": [0], "tail": [2], "pad": 1}, {"head": [49406], "tail": [49407]}
PAIR = [101, *ONE, 102, *TEXTS[1], 102]


@pytest.mark.parametrize(
    ("a", "b", "wanted", "words"),
    [
        (
            [101, *ONE, 102],
            ONE,
            "special-tokens",
            "101 at the start is missing in B; 102 at the end is missing",
        ),
        ([101, 7592, 102], [7592], "special-tokens", "missing in B"),
        ([101, *ONE, 102], [101, *ONE, 102, 102], "special-tokens", "102 at the end is doubled in B"),
        ([1, *ONE], [1, 1, *ONE], "special-tokens", "1 at the start is doubled in B"),
        ([*ONE, 1], ONE, "special-tokens", "1 at the end is missing in B"),
        ([151644, *ONE], ONE, "special-tokens", "151644 at the start"),
        (PAIR, ONE + TEXTS[1], "special-tokens", "a separator between two texts is missing in B"),
        (PAIR, PAIR[1:-1], "special-tokens", "101 at the start"),
        (batch(), batch(head=[0], tail=[2]), "special-tokens", "A has [101] at the start, and B has [0]"),
        (batch(**ROBERTA), batch(head=[], tail=[], pad=1), "special-tokens", "0 at the start"),
        ([101, *ONE[:6], 102], ONE, "special-tokens", "missing in B"),
        (batch(), batch() + 1, "offset", "B = A + 1"),
        (batch(), batch() + 1000 * (batch() > 0), "offset", "B = A + 1000"),
        (batch(**ROBERTA), batch([np.array(t) - 1 for t in TEXTS], **ROBERTA), "offset", "B = A - 1"),
        (batch(), batch(left=True), "padding", "on the right in A and on the left in B"),
        (batch(), batch(pad=-100), "padding", "0 in A and -100 in B"),
        (batch(), batch(pad=102), "padding", "0 in A and 102 in B"),
        (batch(**CLIP, pad=49407), batch(**CLIP), "padding", "49407 in A and 0 in B"),
        (batch(**ROBERTA), batch(head=[0], tail=[2]), "padding", "1 in A and 0 in B"),
        ([101, *ONE, 102, 0], [0, 101, *ONE, 102], "padding", "on the left in B"),
        (batch(), batch(width=20), "padding", "A is padded to 12 ids, and B is padded to 20"),
        (batch([ONE]), [[101, *ONE, 102]], "padding", "B is not padded"),
        (batch(), batch([t[:4] for t in TEXTS]), "truncation", "B keeps only the first 6 ids"),
        (batch(), batch([t[-4:] for t in TEXTS], width=6), "truncation", "B keeps only the last 6 ids"),
        (batch(), batch()[:, :8], "truncation", "B keeps only the first 8 ids"),
        (
            batch([t[:6] for t in TEXTS], width=8),
            batch()[:, :8],
            "truncation",
            "cuts off the special token 102",
        ),
        (ONE, ONE[:5], "truncation", "first 5"),
        (batch(), batch(tail=[]).ravel().astype(np.int32), "special-tokens shape dtype", "102 at the end"),
        (batch().astype(np.float32), batch(pad=1).astype(np.float32), "padding", "0 in A and 1 in B"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_slip_is_named_from_either_side_and_the_words_say_what_was_done(a, b, wanted, words):
    assert kinds(a, b) == kinds(b, a) == wanted.split()
    assert words in causes(a, b)[0].text


def test_other_integers_are_not_taken_for_token_ids():
    random = np.random.default_rng(0)
    table, positions = random.integers(5, 900, (20, 4)), np.arange(24)
    pairs = [(table, table[:, :3]), (table, np.c_[np.ones(20, int), table])]
    pairs += [(positions, positions[1:]), (positions[:16], positions + 2), (positions, positions[:16])]
    for classes in (2, 3, 10, 100, 1000):
        for shape in (4,), (8,), (50,), (3, 8):
            labels, others = random.integers(0, classes, (2, *shape))
            changed = labels.copy()
            changed[..., -1] = (labels[..., -1] + 1) % classes
            pairs += [(labels, b) for b in (others, others[..., 1:], changed, np.roll(labels, 1, -1))]
            pairs += [(labels, labels + 1)] * (classes < 100)
    pixels = random.integers(0, 256, (16, 16))
    pairs += [(pixels, pixels[:, :12]), (pixels, pixels + 1)]
    found = [(a, b, diffing.tokens.explain_ids(ir.tensor(a), ir.tensor(b))) for a, b in pairs]
    assert [each for each in found if each[2]] == []


def test_a_slip_is_not_named_if_one_token_differs_as_well():
    wrong = batch(head=[], tail=[])
    wrong[2, 1] += 1
    assert kinds(batch(), wrong) == []


def test_a_name_shows_that_bare_rows_are_token_ids():
    assert [cause.kind for cause in causes(ONE, np.add(ONE, 1), "input_ids")] == ["offset"]
    assert kinds(ONE, np.add(ONE, 1)) == ["normalization"]


IDS, LEFT = batch(), batch(left=True)
MASK = np.int64(IDS > 0)


@pytest.fixture
def diff(tmp_path):
    def run(ids, mask, names=("input_ids", "attention_mask"), right=(IDS, MASK)):
        for side, values in (("a", right), ("b", (ids, mask))):
            np.savez(tmp_path / side, **dict(zip(names, values, strict=True)))
        return [entry.causes for entry in diffing.diff(tmp_path / "a.npz", tmp_path / "b.npz").entries]

    return run


@pytest.mark.parametrize("names", [("input_ids", "attention_mask"), ("x", "y")])
@pytest.mark.parametrize(
    ("mask", "words"),
    [
        (np.ones_like(MASK), "all ones"),
        (1 - MASK, "inverted"),
        (MASK[:, ::-1].astype(bool), "other side"),
        (np.int64(IDS > 102), "0 on 6 of the tokens"),
        (MASK * (IDS != 102), "0 on 3 of the tokens"),
        (np.c_[MASK[:, :1], MASK[:, :-1]], "1 on 3 of the padding"),
        (MASK[:, :10], "the shape [3, 10]"),
    ],
    ids=lambda given: given if isinstance(given, str) else "",
)
def test_a_mask_that_does_not_fit_its_ids_is_named_with_its_side(diff, names, mask, words):
    (), (cause,) = diff(IDS, mask, names)
    assert (cause.kind, cause.details) == ("mask", {"of": "B", "ids": names[0]})
    assert words in cause.text


def test_a_mask_that_agrees_but_no_longer_fits_is_named_with_the_ids(diff):
    assert [[cause.kind for cause in each] for each in diff(LEFT, MASK)] == [["padding", "mask"], []]


def test_a_mask_that_fits_has_only_the_causes_of_its_ids(diff):
    assert [[cause.kind for cause in each] for each in diff(LEFT, np.int64(LEFT > 0))] == [["padding"]] * 2
    other = batch([[2009, 2001], [2204, 2305, 2000, 2017], [2053]])
    assert diff(other, np.int64(other > 0)) == [(), ()]


def test_segment_ids_are_not_taken_for_a_mask(diff):
    names, segments = ("input_ids", "token_type_ids"), MASK * (np.arange(12) > 2)
    assert diff(IDS, np.zeros_like(MASK), names, (IDS, segments)) == [(), ()]


@pytest.mark.parametrize(
    ("a", "b"),
    [
        ([101, *ONE, 102], [101, *ONE[:-1], 100, 102]),
        ([101, *ONE, 102], [101, 100, *ONE[1:], 102]),
        ([0, *ONE, 2], [0, *ONE[:-1], 3, 2]),
        (ONE, [100, *ONE[1:]]),
        (ONE, [*ONE[:-1], 103]),
        (ONE[:7], [20000, *ONE[:7]]),
        (ONE[:7], [*ONE[:7], 20000]),
        (ONE, [*ONE, 13, 13, 13]),
        (ONE, [220, 220, 220, *ONE]),
    ],
)
def test_an_unknown_rare_or_repeated_word_at_an_end_is_no_special_token_and_no_padding(a, b):
    found = {cause.kind for pair in ((a, b), (b, a)) for cause in causes(*pair, "input_ids")}
    # A row that ends early cannot be told from one that was cut.
    assert found <= ({"truncation"} if len(a) != len(b) else set())


def test_one_other_word_above_the_padding_is_no_scale_of_its_column():
    texts = [ONE, *np.arange(2000, 2035).reshape(5, 7).tolist()]
    assert kinds(batch(texts, tail=[]), batch([[*ONE[:-1], 5000], *texts[1:]], tail=[])) == []
