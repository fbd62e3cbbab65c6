"""Exports of text pipelines: rare characters, empty batches, and the sizes of their tensors."""

import json

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pyarrow.csv
import pytest

from bridge import mlnet

PREDICTORS = ["text_linear", "text_classes", "text_trees"]
# The graph frames each cell in U+FFFF. The characters above it are two UTF-16 units for ML.NET.
PIECES = [
    "\uffff",
    "\U00010000",
    "\U00020bb7",
    "\U0010ffff",
    "🙂",
    "\x02",
    "\x03",
    "\x1f",
    "É",
    "\u0301",
    " ",
    ",",
    "THE",
]


def rows(trained, name):
    return pyarrow.csv.read_csv(trained / name / "data.csv")


def exported(trained, name, folder, data=None, **options):
    data = rows(trained, name) if data is None else data
    result = mlnet.export(trained / name / "model.zip", data, folder / "m.onnx", **options)
    assert result.verdict == "agrees"
    return folder / "m.onnx"


def feed(session, texts):
    return {value.name: np.array(texts, object).reshape(-1, 1) for value in session.get_inputs()}


@pytest.mark.parametrize(
    "name",
    [
        "text_skip_trigrams",
        "text_long_ngrams",
        "text_word_characters",
        "text_two_columns",
        "text_stop_words",
        *PREDICTORS,
    ],
)
def test_known_text_mixed_with_rare_characters_agrees(trained, tmp_path, name):
    table, random = rows(trained, name), np.random.default_rng(0)
    for column in {"Messy", "Text"} & set(table.column_names):
        texts = [list(text) for text in table[column].to_pylist()]
        for letters in texts[::2]:
            for piece in random.choice(PIECES, 3):
                letters.insert(random.integers(len(letters) + 1), piece)
        texts = [[] if random.random() < 0.2 else letters for letters in texts]
        table = table.set_column(table.column_names.index(column), column, pa.array(map("".join, texts)))
    exported(trained, name, tmp_path, table)


@pytest.mark.parametrize("name", ["normalize_text", "word_tokens", "featurize_text_default", "text_classes"])
def test_a_batch_of_no_rows_gives_no_rows(trained, tmp_path, name):
    session = onnxruntime.InferenceSession(exported(trained, name, tmp_path))
    assert {len(output) for output in session.run(None, feed(session, []))} == {0}


@pytest.mark.parametrize("name", ["featurize_text_default", "featurize_text_plain", "text_two_columns"])
def test_words_and_characters_share_one_split_of_the_text(trained, tmp_path, name):
    assert [node.op_type for node in onnx.load(exported(trained, name, tmp_path)).graph.node].count(
        "Tokenizer"
    ) == 1


def largest_tensor(path, texts):
    """The most items that any node makes, by ONNX Runtime's profiler."""
    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(path)
    session = onnxruntime.InferenceSession(path, options)
    session.run(None, feed(session, texts))
    with open(session.end_profiling()) as file:
        made = [shape for event in json.load(file) for shape in event["args"].get("output_type_shape", ())]
    return max(np.prod(shape) for typed in made for shape in typed.values())


@pytest.mark.parametrize("name", [*PREDICTORS, "text_stop_words"])
def test_a_long_text_makes_nothing_as_large_as_rows_times_its_length(trained, tmp_path, name):
    path, long = exported(trained, name, tmp_path), " ".join(rows(trained, name)["Messy"].to_pylist()) * 20
    assert largest_tensor(path, [long, *["a"] * 500]) < 1.5 * largest_tensor(path, [long])


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_predictor_needs_no_dense_matrix_of_counts(trained, tmp_path, name):
    features = mlnet.load(trained / name / "model.zip").transform(rows(trained, name))["Features"]
    assert largest_tensor(exported(trained, name, tmp_path), ["a"] * 500) < 500 * len(features[0]) / 4
