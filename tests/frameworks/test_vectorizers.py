"""Exports of text vectorizers, against scikit-learn's own answers for texts that they never saw."""

import random
import re

import numpy as np
import onnx
import onnxruntime
import pyarrow as pa
import pytest
from python_models.texts import reviews, tickets
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfTransformer,
    TfidfVectorizer,
)
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import bridge
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError
from bridge.models import source_of
from bridge.tables.reading import open_table

PIECES = [
    *"abAB iIsSzZ17_'-.,#!  \t\n\r\x1c\x85\u00a0\u3000",
    *"éÉßẞİıΣΣσςΑάʰ\u0345\u0301\u200d\u00adǅ\u212aﬁ℡½²٣東한가हि🙂",
    *("\U00010400", "\U00020bb7", "\U000e0100", "\U0010ffff", " the ", " THE ", " ab ", " ΑΣ", "  "),
]
VECTORIZERS = [
    TfidfVectorizer(),
    TfidfVectorizer(ngram_range=(1, 3), stop_words="english", sublinear_tf=True, norm="l1"),
    TfidfVectorizer(ngram_range=(2, 2), strip_accents="unicode", dtype=np.float32),
    CountVectorizer(strip_accents="ascii", binary=True, ngram_range=(1, 2)),
    CountVectorizer(lowercase=False, token_pattern=r"[^,.]+", ngram_range=(1, 2)),
    CountVectorizer(
        vocabulary=["ab", "ab ab", "is", "kb", "AB"], ngram_range=(1, 2), strip_accents="unicode"
    ),
    CountVectorizer(analyzer="char", ngram_range=(1, 3)),
    CountVectorizer(analyzer="char", ngram_range=(2, 6), lowercase=False),  # Over 8,192 terms.
    CountVectorizer(analyzer="char_wb", ngram_range=(1, 4)),
    HashingVectorizer(n_features=997, analyzer="char_wb", ngram_range=(5, 6)),
    CountVectorizer(analyzer="char_wb", ngram_range=(5, 6), lowercase=False),
    CountVectorizer(tokenizer=str.split, token_pattern=None),
    HashingVectorizer(n_features=61, ngram_range=(1, 2)),
    HashingVectorizer(n_features=16, analyzer="char", binary=True, norm=None),
    make_pipeline(CountVectorizer(dtype=np.uint8), FunctionTransformer(), TfidfTransformer(norm="l1")),
    make_pipeline(CountVectorizer(), TfidfTransformer(use_idf=False, sublinear_tf=True)),
]
PATTERNS = [
    r"(?u)\b\w+\b",
    r"\b[a-z]{2,3}\b",
    r"\b([^\d\W]+)\b",
    r"(?u)\b\w\w+\b|!|#",
    r"\b[\w']+\b",
    r"\b\w[\w-]*\b",
    r"#?\w+(?:['-]\w+)*|[^\w\s#]",
    r"(?i)[a-z]+",
    r"(?a)\b\w\w+\b",
]


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept():
        yield


def texts(seed, count):
    rng = random.Random(seed)
    return ["".join(rng.choices(PIECES, k=rng.randrange(24))) for _ in range(count)]


def converted(model):
    """The repaired export, without the engines that would prove it."""
    source = source_of(model)
    source = source.for_table(open_table(pa.table({"text": ["ab"]}), source.signature.inputs, {}))
    return source.repaired_export(source.signature.outputs)


def assert_same_features(model, batches):
    export = converted(model)
    assert export.content, export.failure
    session = onnxruntime.InferenceSession(export.content)
    for batch in batches:
        (found,) = session.run(None, {"text": np.array(batch, object).reshape(-1, 1)})
        expected = model.transform([*batch, ""]).toarray()[:-1]
        assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
        wrong = np.abs(found - expected).max(axis=1) > 1e-15
        assert not [text for text, is_wrong in zip(batch, wrong, strict=True) if is_wrong]


@pytest.mark.filterwarnings("ignore:Upper case characters")
@pytest.mark.parametrize("vectorizer", VECTORIZERS, ids=range(len(VECTORIZERS)))
def test_features_are_scikit_learns_on_unseen_text(vectorizer):
    unseen = texts(1, 600)
    alone = [[text] for text in ("", " ", "a", "Σ", "É", *unseen[:20])]
    assert_same_features(clone(vectorizer).fit(texts(0, 300)), [unseen, [], ["", ""], *alone])


@pytest.mark.parametrize("pattern", PATTERNS)
def test_a_token_pattern_finds_pythons_tokens(pattern):
    vectorizer = HashingVectorizer(n_features=997, token_pattern=pattern, lowercase=False, norm=None)
    assert_same_features(vectorizer, [texts(2, 600)])


@pytest.mark.parametrize(
    ("settings", "reason"),
    [
        ({"token_pattern": r"a|ab|\w+"}, "token_pattern can match one text in several ways"),
        ({"token_pattern": r"\w+?"}, "not greedy"),
        ({"token_pattern": r"(?<!#)\w+"}, "lookaround"),
        ({"token_pattern": r"(\w+)b"}, "captures only a part"),
        ({"token_pattern": r"\w*"}, "matches the empty text"),
        ({"token_pattern": r"\b[a-z-]+\b"}, r"has \b around"),
        ({"preprocessor": str.strip}, "preprocessor is a Python function. Use token_pattern"),
        ({"analyzer": list}, "analyzer is a Python function"),
    ],
)
def test_what_onnx_cannot_match_is_refused_by_name(settings, reason):
    export = converted(CountVectorizer(**settings).fit(["ab cab"]))
    assert not export.content
    assert re.search(f"^countvectorizer cannot be exported.*{re.escape(reason)}", export.failure)


@pytest.mark.parametrize("norm", ["l1", "l2"])
def test_tfidf_weights_and_normalizes_the_counts_of_several_vectorizers_together(norm):
    counts = make_union(CountVectorizer(), CountVectorizer(analyzer="char", binary=True))
    model = make_pipeline(counts, TfidfTransformer(norm=norm, sublinear_tf=True)).fit(texts(0, 300))
    assert_same_features(model, [texts(1, 200), [], [""]])


def test_a_model_of_dicts_is_refused_with_a_way_round():
    with pytest.raises(InvalidValueError, match=r"FeatureHasher takes an object for each row.*OneHotEncoder"):
        source_of(FeatureHasher().fit([{"city": "Oslo"}]))


def test_counts_stay_sparse_up_to_a_linear_model():
    model = make_pipeline(TfidfVectorizer(), LogisticRegression()).fit(*reviews())
    graph = onnx.load_from_string(converted(model).content).graph
    constants = [onnx.numpy_helper.to_array(each).tolist() for each in graph.initializer]
    assert [-1, len(model[0].vocabulary_)] not in constants


@pytest.mark.slow(suite="python-exports")
def test_text_columns_agree_on_the_oldest_release(tmp_path, build_output):
    rows, targets = tickets()
    columns = make_column_transformer(
        (TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), sublinear_tf=True), "subject"),
        (TfidfVectorizer(ngram_range=(2, 3), strip_accents="unicode"), "body"),
        (HashingVectorizer(n_features=64, analyzer="char"), "channel"),
        (CountVectorizer(analyzer="char", ngram_range=(1, 3)), "subject"),
        ("passthrough", ["length"]),
    )
    model = make_pipeline(columns, LogisticRegression(max_iter=1000)).fit(rows, targets)
    options = {"probe": True, "ort_dir": build_output("1.20.1")}
    result = bridge.export(model, rows[:50], tmp_path / "m.onnx", **options)
    assert result.verdict == "agrees", result


def test_probes_catch_an_export_that_knows_only_ascii(tmp_path):
    rows = ["good food", "bad food", "good service"]
    model = CountVectorizer(lowercase=False, token_pattern="[a-z]{2,}").fit(rows)
    (tmp_path / "m.onnx").write_bytes(converted(model).content)
    model.token_pattern = r"[^\W\d_A-Z]{2,}"
    assert bridge.validate(model, rows, onnx=tmp_path / "m.onnx", probe=False).exit_code == 0
    assert bridge.validate(model, rows, onnx=tmp_path / "m.onnx").exit_code == 1


@pytest.mark.slow(suite="python-exports")
def test_a_hash_space_of_a_million_slots_is_compared_in_small_batches(tmp_path):
    result = bridge.export(HashingVectorizer(), ["one text", "another", "a third"], tmp_path / "m.onnx")
    assert (result.exit_code, result.batch_size) == (0, 2)


@pytest.mark.slow(suite="python-exports")
def test_tfidf_weights_a_table_of_counts(tmp_path):
    counts = np.random.default_rng(0).poisson(0.5, (60, 5)).astype(float)
    assert (
        bridge.export(TfidfTransformer(sublinear_tf=True).fit(counts), counts, tmp_path / "m.onnx").exit_code
        == 0
    )
