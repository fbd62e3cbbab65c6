"""Lists the terms that a vectorizer's analyzer finds in a batch: words, characters and their n-grams."""

from collections.abc import Set
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import characters, flat, patterns
from bridge.building.builder import END, INT64, Builder
from bridge.errors import UnsupportedError
from bridge.frameworks.repairs.preprocessed_text import preprocessed, with_single_spaces

_TEXT, _BOOL = ir.DataType.STRING, ir.DataType.BOOL
_SHORTEST_PADDED_WORD = 3


@dataclass(frozen=True)
class Terms:
    """A list of strings, and the row of each."""

    items: ir.Value
    rows: ir.Value


@dataclass(frozen=True)
class Texts:
    """A batch of texts, ready to be split. Only a vectorizer of words has `tokens` and `stops`."""

    cells: ir.Value
    tokens: patterns.Tokens | None = None
    stops: tuple[str, ...] = ()


def prepared(b: Builder, column: ir.Value, vectorizer: Any, alphabet: Set[str] | None) -> Texts:
    """A term that has a character outside `alphabet` may be spelled differently, and is still outside it."""
    _check_settings(vectorizer)
    # The spare text gives no terms. It is there because the text operators fail on a batch of no rows.
    cells = b("Concat", b("Reshape", column, [-1]), b.constant([""], _TEXT), axis=0)
    case_and_accents = bool(vectorizer.lowercase), vectorizer.strip_accents or None
    if vectorizer.analyzer == "word":
        tokens, stops = _tokens(vectorizer), tuple(sorted(vectorizer.get_stop_words() or ()))
        alphabet = None if alphabet is None else alphabet | set("".join(stops))
        return Texts(preprocessed(b, cells, *case_and_accents, alphabet, tokens.sets), tokens, stops)
    space = patterns.matching(r"\s")
    cells = preprocessed(b, cells, *case_and_accents, alphabet, [space])
    return Texts(with_single_spaces(b, cells, space) if vectorizer.analyzer == "char" else cells)


def terms_of(b: Builder, texts: Texts, vectorizer: Any) -> Terms:
    if vectorizer.analyzer == "char_wb":
        return _ngrams(b, *_letters_of_padded_words(b, texts.cells), vectorizer)
    found = _words(b, texts.cells, texts.tokens, texts.stops) if texts.tokens else _characters(b, texts.cells)
    return _ngrams(b, found, found.rows, vectorizer)


def white_space() -> list[str]:
    return [*map(chr, np.flatnonzero(patterns.matching(r"\s")))]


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


def _listed(b: Builder, padded: ir.Value, kept: ir.Value) -> Terms:
    at = b("NonZero", kept)
    return Terms(b("GatherND", padded, b("Transpose", at, perm=[1, 0])), b("Gather", at, 0))


def _words(b: Builder, cells: ir.Value, tokens: patterns.Tokens, stops: tuple[str, ...]) -> Terms:
    padded = characters.tokenized(b, cells, tokenexp=tokens.pattern)
    kept = b.look_up(padded, dict.fromkeys(["", *stops], 0), 1)
    if tokens.condition:
        kept = b("And", b.cast(kept, _BOOL), b("RegexFullMatch", padded, pattern=tokens.condition))
    return _listed(b, padded, kept)


def _characters(b: Builder, cells: ir.Value) -> Terms:
    padded = characters.tokenized(b, cells)
    return _listed(b, padded, b.look_up(padded, {"": 0}, 1))


def _letters_of_padded_words(b: Builder, cells: ir.Value) -> tuple[Terms, ir.Value]:
    """The characters of each word, with a space before and after it, and the word's number."""
    found = _characters(b, b("StringConcat", cells, " "))
    is_space = b.cast(b.look_up(found.items, dict.fromkeys(white_space(), 1), 0), _BOOL)
    is_letter = b("Not", is_space)
    framed = b("Concat", [True], is_space, [True], axis=0)
    starts, ends = (b("And", is_letter, b.cut(framed, *span, 0)) for span in ((0, -2), (2, END)))
    # Each character has three places: for a space before it, for itself, and for a space after it.
    filled = b("Concat", *(b("Unsqueeze", each, axes=[1]) for each in (starts, is_letter, ends)), axis=1)
    at = flat.places(b, b("Reshape", filled, [-1]))
    owners = b("Div", at, 3)
    items = b("Where", b("Equal", b("Mod", at, 3), 1), b("Gather", found.items, owners), " ")
    words = b("Gather", b("CumSum", b.cast(starts, INT64), 0), owners)
    return Terms(items, b("Gather", found.rows, owners)), words


def _ngrams(b: Builder, tokens: Terms, groups: ir.Value, vectorizer: Any) -> Terms:
    """Join the neighbours that are in one group, which is their row or their word."""
    (least, most), found = vectorizer.ngram_range, []
    grams = tokens.items
    later = b("StringConcat", " ", grams) if vectorizer.analyzer == "word" else grams
    if least == 1:
        found.append(tokens)
    for length in range(2, most + 1):
        grams = b("StringConcat", b.cut(grams, 0, -1, 0), b.cut(later, length - 1, END, 0))
        kept = b("Equal", b.cut(groups, 0, 1 - length, 0), b.cut(groups, length - 1, END, 0))
        if length < least:
            if vectorizer.analyzer != "char_wb" or length < _SHORTEST_PADDED_WORD:
                continue
            # A word that is too short for any n-gram counts as a whole.
            kept = b("And", kept, b("RegexFullMatch", grams, pattern=" .* "))
        rows = b.cut(tokens.rows, 0, 1 - length, 0)
        found.append(Terms(b("Compress", grams, kept), b("Compress", rows, kept)))
    if len(found) == 1:
        return found[0]
    return Terms(
        b("Concat", *(t.items for t in found), axis=0), b("Concat", *(t.rows for t in found), axis=0)
    )
