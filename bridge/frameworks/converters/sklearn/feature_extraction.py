"""Text vectorizers and TF-IDF. Their counts stay sparse."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import CountVectorizer

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.norms import rescaled, row_norms
from bridge.building.operations.sparse import Sparse
from bridge.building.operations.terms import Terms
from bridge.building.text import patterns
from bridge.building.text.normalizing import Changes
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING
from bridge.errors import UnsupportedError
from bridge.frameworks.converters.step import Defect, Made, Step, converter
from bridge.frameworks.private import private

_BLOCK = 128


@converter(
    "CountVectorizer TfidfVectorizer",
    Defect(
        "exact terms",
        "finds words and n-grams by Python's rules for letters, case and accents, with no locale",
        "skl2onnx needs the en_US.UTF-8 locale to lower the case, and its words are made of ASCII letters "
        "and digits only. It also keeps words of one letter, and does not strip accents.",
    ),
)
def exact_terms(step: Step) -> Made:
    vectorizer = step.estimator
    counts = _counts(step, {str(term): int(slot) for term, slot in vectorizer.vocabulary_.items()})
    if hasattr(vectorizer, "use_idf"):
        return step.gives(transform=_weighted(step.b, [counts], private(vectorizer, "_tfidf")))
    return step.gives(transform=Features.of(counts))


@converter(
    "HashingVectorizer",
    Defect(
        "hashed terms",
        "finds words and n-grams by Python's rules, with no locale, and hashes them as scikit-learn does",
        "skl2onnx has no converter for HashingVectorizer.",
    ),
)
def hashed_terms(step: Step) -> Made:
    return step.gives(transform=_normalized(step.b, [_counts(step, None)], step.estimator.norm))


@converter(
    "TfidfTransformer",
    Defect(
        "exact TF-IDF",
        "weights and normalizes counts in scikit-learn's own precision and order",
        "skl2onnx weights in float32, and with sublinear_tf it takes log(1 + count) for 1 + log(count).",
    ),
)
def exact_weights(step: Step) -> Made:
    b, columns = step.b, step.given.cast(step.b, step.float_type).columns
    parts = [c.form if isinstance(c.form, Sparse) else Sparse.of(b, c.dense(b).value) for c in columns]
    return step.gives(transform=_weighted(b, parts, step.estimator))


def _counts(step: Step, vocabulary: Mapping[str, int] | None) -> Sparse:
    vectorizer, b = step.estimator, step.b
    _check_settings(vectorizer)
    is_words, (least, most) = vectorizer.analyzer == "word", vectorizer.ngram_range
    counts = Terms(
        _changes(bool(vectorizer.lowercase), vectorizer.strip_accents or None),
        vectorizer.analyzer,
        int(least),
        int(most),
        tokens=_tokens(vectorizer) if is_words else None,
        stops=sorted(vectorizer.get_stop_words() or ()) if is_words else (),
        vocabulary=vocabulary,
        width=int(vectorizer.n_features) if vocabulary is None else len(vocabulary),
        signed=vocabulary is None and bool(vectorizer.alternate_sign),
        binary=bool(vectorizer.binary),
    ).counts(b, step.given.matrix(b, STRING))
    own, items = np.dtype(vectorizer.dtype), counts.items
    if own.kind in "biu" and own.itemsize < 4:  # A count overflows there as it does in scikit-learn.
        items = b.cast(b.cast(items, INT64), ir.DataType.from_numpy(own))
    return replace(counts, items=b.cast(items, FLOAT if own == np.float32 else DOUBLE))


def _check_settings(vectorizer: Any) -> None:
    if vectorizer.input != "content":
        raise UnsupportedError("It reads files. Set input='content', and pass the texts themselves")
    if vectorizer.ngram_range[0] < 1:
        raise UnsupportedError("Its ngram_range starts below 1. Fit it with a range that starts at 1")
    unused = vectorizer.analyzer != "word" or vectorizer.tokenizer is str.split
    for name in ("analyzer", "preprocessor", "strip_accents", *(() if unused else ("tokenizer",))):
        if callable(getattr(vectorizer, name)):
            raise UnsupportedError(
                f"Its {name} is a Python function. Use token_pattern, lowercase and strip_accents instead, "
                "or prepare the text before the model"
            )


def _tokens(vectorizer: Any) -> patterns.Tokens:
    try:
        return patterns.tokens(r"\S+" if vectorizer.tokenizer else vectorizer.token_pattern)
    except UnsupportedError as error:
        raise UnsupportedError(
            f"Its token_pattern {error}, and ONNX Runtime could find other tokens. "
            r"Use a simpler one, such as \b\w+\b, \S+ or \w+(?:'\w+)?"
        ) from None


@cache
def _changes(lower: bool, accents: str | None) -> Changes:
    """What scikit-learn makes of each character. Only the capital sigma minds its neighbours."""
    change = CountVectorizer(lowercase=lower, strip_accents=accents).build_preprocessor()
    letters, table = patterns.all_characters(), defaultdict[str, list[int]](list)
    for start in range(_BLOCK, len(letters), _BLOCK):
        block = letters[start : start + _BLOCK]
        if not (result := change(block)):
            table[""] += range(start, start + _BLOCK)
        elif result != block:
            for old in block:
                if (new := change(old)) != old:
                    table[new].append(ord(old))
    return Changes(lower, dict(table), lower and accents != "ascii")


def _weighted(b: Builder, parts: Sequence[Sparse], transformer: Any) -> Features:
    weighted, start = [], 0
    for part in parts:
        items = b("Add", b("Log", part.items), 1) if transformer.sublinear_tf else part.items
        if hasattr(transformer, "idf_"):
            weights = b.constant(transformer.idf_[start : (start := start + part.width)], items.dtype)
            items = b("Mul", items, b("Gather", weights, part.slots))
        weighted.append(replace(part, items=items))
    return _normalized(b, weighted, transformer.norm)


def _normalized(b: Builder, parts: Sequence[Sparse], norm: str | None) -> Features:
    """scikit-learn adds up and divides in double, whatever the type of the items."""
    if norm is None:
        return Features.of(*parts)
    return rescaled(b, parts, "Div", b("Max", row_norms(b, parts, norm, DOUBLE), np.finfo(float).tiny))
