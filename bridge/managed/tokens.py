"""The operations on the texts and keys of ML.NET's models: tokens, hashes and n-grams."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from bridge.building.operations.drop_words import DropWords
from bridge.building.operations.hash import Hash
from bridge.building.operations.lookup import Lookup
from bridge.building.operations.ngrams import CountNgrams, HashNgrams
from bridge.building.operations.normalize_text import NormalizeText
from bridge.building.operations.tokenize import TokenizeCharacters, TokenizeWords
from bridge.building.operations.word_vectors import WordVectors
from bridge.building.values import FLOAT, INT64, STRING
from bridge.managed.arithmetic import cast, each
from bridge.managed.fields import ints, texts
from bridge.managed.operations import look_up, with_rows
from bridge.managed.program import Program, lowers
from bridge.managed.strings import edited
from bridge.managed.values import Items, Value, dtype_of


def _changed(p: Program, text: Value, changes: Mapping[str, str]) -> list[Any]:
    """The new texts, and their lengths."""
    units = sorted(changes)
    table = ints([*map(ord, units)]), ints([ord(changes[old]) if changes[old] else -1 for old in units])
    return edited(p, text, "ChangeUnits", *table)


@lowers(NormalizeText)
def _normalize(p: Program, own: NormalizeText, text: Value) -> Any:
    changed, lengths = _changed(p, text, own.changes)
    return p("Compress", changed, p("Greater", lengths, 0)) if own.drops_empty else changed


@lowers(TokenizeWords)
def _words(p: Program, own: TokenizeWords, text: Value) -> Any:
    return p.emit("TokenizeWords", own.separators, p.place(text), gives=(STRING, None))


@lowers(TokenizeCharacters)
def _characters(p: Program, own: TokenizeCharacters, text: Value) -> Any:
    return p.emit("TokenizeCharacters", own.marks, own.by_row, p.place(text), gives=(INT64, None))


@lowers(DropWords)
def _drop(p: Program, own: DropWords, words: Value, number: Value | None = None) -> Any:
    table = Lookup(texts(own.bits), np.array([*own.bits.values(), 0], np.int64))
    found = look_up(p, table, _changed(p, words, own.changes)[0])
    if number is not None:
        found = p("BitwiseAnd", found, p("Gather", 2 ** np.arange(len(own.lists)), number))
    return p("Compress", words, p("Equal", found, 0))


@lowers(Hash)
def _hash(p: Program, own: Hash, items: Value) -> Any:
    given = dtype_of(items)
    shape = (1, 1) if own.combines else None if isinstance(items, Items) else items.shape
    how = own.seed, 2**own.bits - 1, own.combines, own.ordered, own.old
    if given is STRING:
        return p.emit("HashTexts", *how, p.place(items), gives=(INT64, shape))
    missing: tuple[bool, ...] | tuple[bool, int] = (True, 0) if own.key_type else (False,)
    if given.is_floating_point():
        items, missing = each(p, ["SingleBits" if given is FLOAT else "DoubleBits"], INT64, items), (True, -1)
    size = 8 if (own.key_type or given).bitwidth == 64 else 4
    return p.emit("HashLongs", size, missing, *how, p.place(cast(p, items, INT64)), gives=(INT64, shape))


def _counts(p: Program, *fields: Any) -> list[Value]:
    return with_rows(p, *p.emit_all(*fields, gives=[(INT64, None), (FLOAT, None)]))


@lowers(CountNgrams)
def _count(p: Program, own: CountNgrams, keys: Value) -> list[Value]:
    nodes, slots = dict[int, int](), dict[int, int]()
    for slot, ngram in enumerate(own.ngrams):
        node = 0
        for key in ngram:
            node = nodes.setdefault(node * (own.key_count + 1) + key, len(nodes) + 1)
        slots[node] = slot
    tree = np.array([*nodes], np.int64), ints([slots.get(node, -1) for node in nodes.values()])
    sizes = own.width, max(map(len, own.ngrams)), own.skips
    return _counts(p, "CountNgrams", own.key_count, *tree, p.place(cast(p, keys, INT64)), *sizes)


@lowers(HashNgrams)
def _hash_ngrams(p: Program, own: HashNgrams, *columns: Value) -> list[Value]:
    places = [p.place(cast(p, keys, INT64)) for keys in columns]
    how = min(own.lengths), own.seed, own.width - 1, own.rehashes, own.ordered
    sizes = own.width, max(own.lengths), own.skips
    return _counts(p, "HashNgrams", *how, np.array(own.key_counts, np.int64), *places, *sizes)


@lowers(WordVectors)
def _vectors(p: Program, own: WordVectors, keys: Value) -> Any:
    vectors = np.ascontiguousarray(own.vectors, np.float32).view([("item", "<f4")])
    # As a list, the keys make the program run one row at a time.
    listed = keys if isinstance(keys, Items) else p("Compress", keys, p("Greater", keys, 0))
    return p.emit("WordVectors", vectors, p.place(listed), gives=(FLOAT, (1, 3 * own.vectors.shape[1])))
