"""Text vectorizers and TF-IDF. Their counts stay sparse: see building/sparse.py."""

from dataclasses import replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import flat, murmur, sparse
from bridge.building.builder import DOUBLE, FLOAT, INT64, Builder
from bridge.building.sparse import Entries
from bridge.frameworks.answers import FEATURES
from bridge.frameworks.private import private
from bridge.frameworks.repairs.features import Features
from bridge.frameworks.repairs.letter_counts import dense_counts
from bridge.frameworks.repairs.step import Made, Step, repair
from bridge.frameworks.repairs.terms import prepared, terms_of


@repair(
    "exact terms",
    "finds words and n-grams by Python's rules for letters, case and accents, with no locale",
    defect="skl2onnx needs the en_US.UTF-8 locale to lower the case, and its words are made of ASCII letters "
    "and digits only. It also keeps words of one letter, and does not strip accents.",
    classes="CountVectorizer TfidfVectorizer",
)
def exact_terms(step: Step) -> Made:
    vectorizer, b, column = step.estimator, step.b, step.matrix(ir.DataType.STRING)
    slots = {str(term): int(slot) for term, slot in vectorizer.vocabulary_.items()}
    texts, width = prepared(b, column, vectorizer, {" ", *"".join(slots)}), len(slots)
    if (dense := dense_counts(b, texts, vectorizer, slots)) is not None:
        cells = sparse.nonzero(b, dense)
    else:
        terms = terms_of(b, texts, vectorizer)
        found = b.look_up(terms.items, slots, -1)
        known = b("Greater", found, -1)
        cells = _added_up(b, b("Compress", terms.rows, known), b("Compress", found, known), width)
    counts = _counts(b, vectorizer, Entries(*cells, b.size(column, 0), width))
    is_weighted = hasattr(vectorizer, "use_idf")
    return _made(b, _weighted(b, counts, private(vectorizer, "_tfidf")) if is_weighted else counts)


@repair(
    "hashed terms",
    "finds words and n-grams by Python's rules, with no locale, and hashes them as scikit-learn does",
    defect="skl2onnx has no converter for HashingVectorizer.",
    classes="HashingVectorizer",
)
def hashed_terms(step: Step) -> Made:
    vectorizer, b, column = step.estimator, step.b, step.matrix(ir.DataType.STRING)
    terms, width = terms_of(b, prepared(b, column, vectorizer, None), vectorizer), int(vectorizer.n_features)
    unsigned = murmur.native(b, terms.items, 0)
    is_negative = b("Div", unsigned, 2**31)
    slots = b("Mod", b("Abs", b("Sub", unsigned, b("Mul", is_negative, 2**32))), width)
    signs = b("Gather", [1, -1], is_negative) if vectorizer.alternate_sign else None
    cells = _added_up(b, terms.rows, slots, width, signs)
    counts = _counts(b, vectorizer, Entries(*cells, b.size(column, 0), width))
    return _made(b, _normalized(b, counts, vectorizer.norm))


@repair(
    "exact TF-IDF",
    "weights and normalizes counts in scikit-learn's own precision and order",
    defect="skl2onnx weights in float32, and with sublinear_tf it takes log(1 + count) for 1 + log(count).",
    classes="TfidfTransformer",
)
def exact_weights(step: Step) -> Made:
    counts = sparse.entries_of(step.b, step.matrix(), step.given.width, step.float_type)
    return _made(step.b, _weighted(step.b, counts, step.estimator))


def _made(b: Builder, entries: Entries) -> Made:
    return {FEATURES: Features.of(sparse.matrix(b, entries), entries.dtype, entries.width)}


def _added_up(
    b: Builder, rows: ir.Value, slots: ir.Value, width: int, signs: ir.Value | None = None
) -> tuple[ir.Value, ir.Value, ir.Value]:
    """The distinct pairs of a row and a slot, and the count of each as float32."""
    found, counts = flat.counted(b, b("Add", b("Mul", rows, width), slots), signs)
    return b("Div", found, width), b("Mod", found, width), counts


def _counts(b: Builder, vectorizer: Any, counts: Entries) -> Entries:
    own, items = np.dtype(vectorizer.dtype), counts.items
    dtype = FLOAT if own == np.float32 else DOUBLE
    if vectorizer.binary:
        items = b("Expand", 1.0, b("Shape", items))
    elif own.kind in "biu" and own.itemsize < 4:  # A count overflows there as it does in scikit-learn.
        items = b.cast(b.cast(items, INT64), ir.DataType.from_numpy(own))
    return replace(counts, items=b.cast(items, dtype), dtype=dtype)


def _weighted(b: Builder, counts: Entries, transformer: Any) -> Entries:
    items, dtype = counts.items, counts.dtype
    if transformer.sublinear_tf:
        items = b("Add", b("Log", items), b.constant(1, dtype))
    if hasattr(transformer, "idf_"):
        items = b("Mul", items, b("Gather", b.constant(transformer.idf_, dtype), counts.slots))
    return _normalized(b, replace(counts, items=items), transformer.norm)


def _normalized(b: Builder, entries: Entries, norm: str | None) -> Entries:
    """scikit-learn adds up and divides in double, whatever the type of the items."""
    if norm is None:
        return entries

    def cast(value: ir.Value, dtype: ir.DataType) -> ir.Value:
        return value if entries.dtype is DOUBLE else b.cast(value, dtype)

    items = entries.items
    terms = cast(b("Mul", items, items) if norm == "l2" else b("Abs", items), DOUBLE)
    sums = sparse.row_sums(b, replace(entries, dtype=DOUBLE), terms)
    sums = b("Max", b("Sqrt", sums) if norm == "l2" else sums, b.constant(np.finfo(float).tiny, DOUBLE))
    norms = b("Gather", b("Reshape", sums, [-1]), entries.rows)
    return replace(entries, items=cast(b("Div", cast(items, DOUBLE), norms), entries.dtype))


REPAIRS = (exact_terms, hashed_terms, exact_weights)
