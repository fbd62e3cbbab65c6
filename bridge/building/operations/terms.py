"""Counts the words, characters and n-grams of texts, by the rules of scikit-learn's vectorizers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from bridge.building.builder import Builder
from bridge.building.operations.lookup import look_up
from bridge.building.operations.sparse import Entries, Sparse
from bridge.building.text import analyzers, characters, flat, murmur, patterns
from bridge.building.text.normalizing import Changes, normalized, with_single_spaces
from bridge.building.values import FLOAT, INT64, Value

# Up to so many n-grams of characters are counted by TfIdfVectorizer, which writes a dense matrix but is
# quicker than making a string of each.
_MOST_DENSE = 8192


@dataclass(frozen=True, eq=False)
class Terms:
    """Takes texts [N, 1], and gives the rows, slots, float32 items and count of a sparse matrix.

    Attributes:
        analyzer: "word", "char", or "char_wb" for the characters of each word with a space on each side.
        least, most: The lengths of the n-grams.
        tokens, stops: For the analyzer "word", what a word is and which words are left out.
        vocabulary: The slot of each term. With None, it is the magnitude of the term's signed Murmur3 hash,
            modulo `width`.
        signed: Whether a term with a negative hash counts as -1.
        binary: Whether each entry is 1, even one whose signed counts add up to 0.
    """

    changes: Changes
    analyzer: str
    least: int
    most: int
    tokens: patterns.Tokens | None
    stops: Sequence[str]
    vocabulary: Mapping[str, int] | None
    width: int
    signed: bool
    binary: bool

    def counts(self, b: Builder, texts: Value) -> Sparse:
        rows, slots, items, count = b.apply(self, [texts], *map(Value, (INT64, INT64, FLOAT, INT64)))
        return Sparse(rows, slots, items, count, self.width)

    def expand(self, b: Builder, inputs: Sequence[Value]) -> Sequence[Value]:
        # The spare text gives no terms. It is there because the text operators fail on a batch of no rows.
        cells = self._normalized(b, b("Concat", b("Reshape", inputs[0], [-1]), [""], axis=0))
        dense = self._dense(b, cells)
        rows, slots, items = self._sparse(b, cells) if dense is None else Entries().expand(b, [dense])
        if self.binary:
            items = b("Expand", np.float32(1), b("Shape", items))
        return rows, slots, items, b.size(inputs[0], 0)

    def _normalized(self, b: Builder, cells: Value) -> Value:
        alphabet = None if self.vocabulary is None else {" ", *"".join([*self.vocabulary, *self.stops])}
        sets = self.tokens.sets if self.tokens else [patterns.matching(r"\s")]
        cells = normalized(b, cells, self.changes, alphabet, sets)
        return with_single_spaces(b, cells, sets[0]) if self.analyzer == "char" else cells

    def _sparse(self, b: Builder, cells: Value) -> Sequence[Value]:
        if self.analyzer == "char_wb":
            found, groups = analyzers.letters_of_padded_words(b, cells)
        else:
            found = (
                analyzers.words(b, cells, self.tokens, self.stops)
                if self.tokens
                else analyzers.letters(b, cells)
            )
            groups = found.rows
        terms = analyzers.ngrams(b, found, groups, self.analyzer, self.least, self.most)
        if self.vocabulary is None:
            unsigned = murmur.native(b, terms.items, 0)
            is_negative = b("Div", unsigned, 2**31)
            slots = b("Mod", b("Abs", b("Sub", unsigned, b("Mul", is_negative, 2**32))), self.width)
            rows, signs = terms.rows, b("Gather", [1, -1], is_negative) if self.signed else None
        else:
            slots = look_up(b, terms.items, self.vocabulary, -1)
            known = b("Greater", slots, -1)
            rows, slots, signs = b("Compress", terms.rows, known), b("Compress", slots, known), None
        places, items = flat.counted(b, b("Add", b("Mul", rows, self.width), slots), signs)
        return b("Div", places, self.width), b("Mod", places, self.width), items

    def _dense(self, b: Builder, cells: Value) -> Value | None:
        """The counts, or None if TfIdfVectorizer does not suit. Columns at the end may be left out."""
        slots, is_padded = self.vocabulary, self.analyzer == "char_wb"
        # A lone space occurs twice for each padded word. For all longer terms, two words can share one.
        if self.tokens or slots is None or len(slots) > _MOST_DENSE or (is_padded and " " in slots):
            return None
        if not (terms := sorted(filter(self._can_occur, slots), key=len)):
            return None
        keys = {letter: key for key, letter in enumerate(sorted({" ", *"".join(slots)}), 1)}
        if is_padded:
            cells = b("StringConcat", b("StringConcat", " ", cells), " ")
            keys |= dict.fromkeys(analyzers.white_space(), keys[" "])
        sizes = np.bincount([*map(len, terms)])
        return b(
            "TfIdfVectorizer",
            look_up(b, characters.tokenized(b, cells), keys, 0),
            mode="TF",
            min_gram_length=1,
            max_gram_length=len(sizes) - 1,
            max_skip_count=0,
            ngram_counts=np.cumsum(sizes * np.arange(len(sizes)))[:-1].tolist(),
            ngram_indexes=[slots[term] for term in terms],
            pool_int64s=[keys[letter] for term in terms for letter in term],
        )

    def _can_occur(self, term: str) -> bool:
        """A padded word that is too short for any n-gram counts as a whole."""
        if self.analyzer == "char":
            return self.least <= len(term) <= self.most
        inside = term.removeprefix(" ").removesuffix(" ")
        is_long_enough = self.least <= len(term) or term == f" {inside} "
        return inside.split() == [inside] and is_long_enough and len(term) <= self.most
