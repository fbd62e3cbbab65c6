"""Counts n-grams of characters with ONNX's TfIdfVectorizer, which is quicker than making a string of each.

The operator writes a dense matrix, so it is used only for a small vocabulary.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import characters
from bridge.building.builder import Builder
from bridge.frameworks.repairs.terms import Texts, white_space

_MOST_TERMS = 8192


def dense_counts(b: Builder, texts: Texts, vectorizer: Any, slots: Mapping[str, int]) -> ir.Value | None:
    """The counts as float32, or None if the operator does not suit. Columns at the end may be left out."""
    least, most = vectorizer.ngram_range
    if texts.tokens or len(slots) > _MOST_TERMS:
        return None
    keys = {letter: key for key, letter in enumerate(sorted({" ", *"".join(slots)}), 1)}
    if vectorizer.analyzer == "char":
        cells, terms = texts.cells, [term for term in slots if least <= len(term) <= most]
    elif " " in slots:  # It occurs twice for each word. For all longer terms, two words can share one space.
        return None
    else:
        cells = b("StringConcat", b("StringConcat", " ", texts.cells), " ")
        terms = [term for term in slots if _is_part_of_word(term, least, most)]
        keys |= dict.fromkeys(white_space(), keys[" "])
    numbered = {tuple(keys[letter] for letter in term): slots[term] for term in terms}
    return _counted(b, b.look_up(characters.tokenized(b, cells), keys, 0), numbered)


def _is_part_of_word(term: str, least: int, most: int) -> bool:
    """A word that is too short for any n-gram counts as a whole."""
    inside = term.removeprefix(" ").removesuffix(" ")
    return inside.split() == [inside] and (least <= len(term) or term == f" {inside} ") and len(term) <= most


def _counted(b: Builder, padded: ir.Value, slots: Mapping[tuple[int, ...], int]) -> ir.Value | None:
    if not slots:
        return None
    ngrams = sorted(slots, key=len)
    sizes = np.bincount([*map(len, ngrams)])
    return b(
        "TfIdfVectorizer",
        padded,
        mode="TF",
        min_gram_length=1,
        max_gram_length=len(sizes) - 1,
        max_skip_count=0,
        ngram_counts=np.cumsum(sizes * np.arange(len(sizes)))[:-1].tolist(),
        ngram_indexes=[slots[ngram] for ngram in ngrams],
        pool_int64s=[key for ngram in ngrams for key in ngram],
    )
