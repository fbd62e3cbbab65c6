"""Makes the texts that probe rows give to a vectorizer: its own words, in the forms that exports misread."""

import unicodedata
from dataclasses import replace
from typing import Any

from bridge.frameworks.inputs import Inputs
from bridge.tables.columns import Known, Schema

_WORDS_OF_EACH_KIND = 2
_AWKWARD = (
    "\u0130STANBUL \u0131s\u0131 Stra\u00dfe STRA\u1e9eE \u01c5ungla \u212aelvin",
    "\u039f\u0394\u039f\u03a3 \u03a3\u039f\u03a6\u039f\u03a3. \u03a3 \u0391\u03a3'\u0391",
    "caf\u00e9 cafe\u0301 CAF\u00c9 \ufb01ne \uff21\uff22 x\u00b2 \u00bd",
    "東京 日本語のテキスト 한 한국어 हिन्दी \U00020bb7野家",
    "a I 7 42 3.14 \u0663\u0664 _ __ snake_case don't e-mail",
    "\U0001f642 \U0001f468\u200d\U0001f469\u200d\U0001f467",
)
# What may part two words, or join them.
_BETWEEN = (
    "",
    "  ",
    "\t",
    "\n",
    "\u00a0",
    "\u3000 ",
    "_",
    "-",
    "'",
    "2",
    " a ",
    " the ",
    " é ",
    "é",
    "\u0301",
)
_BETWEEN_RARE = ("\u200d", "\U0001f642", "日", " 日本 ", "\u0130", "\u03a3")


def with_texts(schema: Schema, inputs: Inputs) -> Schema:
    known = dict(schema.known)
    for column, readers in zip(inputs.columns, inputs.readers, strict=False):
        vectorizers = [reader.step for reader in readers if hasattr(reader.step, "build_analyzer")]
        if vectorizers:
            terms = [term for vectorizer in vectorizers for term in _terms(vectorizer)] or ["plain", "text"]
            listed = (_terms(vectorizer) for vectorizer in vectorizers if vectorizer.analyzer == "word")
            words = tuple(dict.fromkeys(word for own in listed for term in own for word in term.split()))
            known[column.name] = replace(known.get(column.name, Known()), words=words, texts=_texts(terms))
    return replace(schema, known=known)


def _terms(vectorizer: Any) -> list[str]:
    return [str(term) for term in getattr(vectorizer, "vocabulary_", ())]


def _texts(terms: list[str]) -> tuple[str, ...]:
    kinds = (
        [term for term in terms if term.isascii() and term.isalpha()],
        [term for term in terms if not term.isascii() and term.upper() != term],
        [term for term in terms if "\u03c2" in term],
        [term for term in terms if not term.isascii() and term.upper() == term],
        [term for term in terms if " " in term.strip()],
    )
    chosen = [term for kind in kinds for term in kind[:_WORDS_OF_EACH_KIND]] or terms[:1]
    phrase = " ".join(chosen)
    first, _, second = next(iter(kinds[-1]), f"{chosen[0]} {chosen[-1]}").strip().partition(" ")
    forms = phrase, phrase.upper(), phrase.title(), unicodedata.normalize("NFD", phrase), f"{phrase} " * 5
    pairs = (first + between + second for between in (*_BETWEEN, *_BETWEEN_RARE))
    return (*forms, *pairs, *_AWKWARD)
