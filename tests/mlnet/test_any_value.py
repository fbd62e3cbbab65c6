"""Stages that depend on the very bytes of a value, compared with ML.NET on seeded random values."""

import numpy as np
import onnxruntime
import pyarrow as pa
import pytest

from bridge import mlnet

RANGES = [
    (0, 0x80),
    (0x20, 0x21),
    (0x61, 0x63),
    (0x80, 0x800),
    (0x800, 0xD800),
    (0xE000, 0x10000),
    (0x10000, 0x110000),
]
EDGES = ["", " ", "   ", "\0", " é ", "a\n", "\x7f\x80", "\u07ff\u0800", "\uffff\U00010000", "\U0010ffff"]


def texts(random, count):
    def one():
        kinds = random.choice(len(RANGES), random.integers(1, 4))
        return "".join(chr(random.integers(*RANGES[k])) for k in random.choice(kinds, random.integers(14)))

    return [*EDGES, *(one() for _ in range(count - len(EDGES)))]


def floats(random, dtype, count):
    limits = np.finfo(dtype)
    edges = [
        0,
        -0.0,
        np.nan,
        np.inf,
        -np.inf,
        limits.max,
        limits.tiny,
        limits.smallest_subnormal,
        0.1,
        9999999.5,
    ]
    tens = np.array([float(f"1e{power}") for power in range(-8, 24)], dtype)
    twos = np.ldexp(1.0, random.integers(limits.minexp - limits.nmant, limits.maxexp, 30)).astype(dtype)
    # Many of these lie halfway between two texts.
    halves = random.integers(2 ** (limits.nmant - 2), 2**limits.nmant, 100) / 2.0 ** random.integers(
        1, 4, 100
    )
    near = [np.nextafter(exact, dtype(to)) for exact in (tens, twos) for to in (0, np.inf)]
    anything = np.frombuffer(random.bytes(count * limits.bits // 8), dtype)
    chosen = np.concatenate([edges, tens, twos, halves, *near]).astype(dtype)
    return np.concatenate([chosen, anything])[:count]


def table(name, count):
    random = np.random.default_rng(0)
    if "numbers" not in name:
        pairs = [*map(list, zip(texts(random, count), texts(random, count)[::-1], strict=True))]
        both = {"Messy": texts(random, count), "Pair": pairs}
        return pa.table(
            {
                "one_hot_hash_city": {"City": both["Messy"]},
                "hashed_word_bags_messy": {"Messy": both["Messy"]},
            }.get(name, both)
        )
    columns = {"Flag": random.random(count) < 0.5}
    for kind in ("Int8", "UInt16", "Int32", "Int64", "UInt64"):
        limits = np.iinfo(kind.lower())
        values = random.integers(limits.min, limits.max, count, limits.dtype)
        values[:4] = limits.min, limits.max, 0, 7
        columns[kind] = values
    return pa.table(
        columns | {"Single": floats(random, np.float32, count), "Double": floats(random, np.float64, count)}
    )


@pytest.mark.parametrize(
    "name",
    [
        "hash_any_text",
        "hash_ordered_text",
        "hash_combined_text",
        "hash_old_text",
        "one_hot_hash_city",
        "hashed_word_bags_messy",
        "hash_ordered_numbers",
        "hash_combined_numbers",
        "hash_old_numbers",
        "convert_numbers_to_text",
    ],
)
def test_random_values_agree_and_an_empty_batch_runs(trained, tmp_path, name):
    rows = table(name, 500 if "numbers" in name else 200)
    result = mlnet.export(trained / name / "model.zip", rows, tmp_path / "m.onnx", all_outputs=True)
    assert (result.verdict, result.export.caveats) == ("agrees", ())

    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    dtypes = {
        field.name: field.type.to_pandas_dtype() for field in rows.schema if pa.types.is_primitive(field.type)
    }
    nothing = {v.name: np.empty((0, v.shape[1]), dtypes.get(v.name, object)) for v in session.get_inputs()}
    assert {len(output) for output in session.run(None, nothing)} == {0}


def test_each_row_loses_the_stop_words_of_its_own_language(trained, tmp_path):
    languages = "English French German Dutch Danish Swedish Italian Spanish Portuguese Portuguese_Brazilian"
    languages = [*languages.split(), "Norwegian_Bokmal", "Russian", "Polish", "Czech", "Arabic", "Japanese"]
    text = "The le Und het og och della pero não você ikke ЧТО się jsem في これ dog"
    rows = pa.table({"Kind": [*languages, "french", ""], "Messy": [text] * 18})
    model = trained / "stop_words_by_row" / "model.zip"
    assert len({tuple(words) for words in mlnet.load(model).transform(rows)["Out"]}) > 10
    assert mlnet.export(model, rows, tmp_path / "m.onnx", all_outputs=True).verdict == "agrees"


@pytest.mark.parametrize(
    ("name", "column"), [("one_hot_hash_city", "City"), ("hashed_word_bags_messy", "Messy")]
)
def test_a_long_text_among_many_short_ones_is_hashed_without_padding(trained, tmp_path, name, column):
    model, cells = trained / name / "model.zip", [*(f"São {row}" for row in range(5000)), "é日 🙂x" * 20_000]
    assert mlnet.export(model, {column: cells[:3]}, tmp_path / "m.onnx", outputs=["Out"]).verdict == "agrees"
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (found,) = session.run(None, {column: np.array(cells, object)[:, None]})
    expected = mlnet.load(model).transform({column: cells})["Out"].to_pylist()
    np.testing.assert_array_equal(found.reshape(len(cells), -1), np.reshape(expected, (len(cells), -1)))
