"""The stages that turn tokens into features: counts of n-grams, and word vectors."""

import base64
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

import numpy as np

from bridge.building.operations.lookup import place_in
from bridge.building.operations.ngrams import CountNgrams, HashNgrams, counts
from bridge.building.operations.word_vectors import WordVectors
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.step import Evidence, Step
from bridge.mlnet.converters.transforms.text.tokens import MERGED_ROWS


class NgramExtracting(Converter):
    pattern, names_slots = "^NgramExtracting", True

    def convert(self, step: Step) -> None:
        step.repaired(
            "ngrams",
            "counts n-grams of every length and with any skips, row by row, "
            "and weights them alike in every release",
        )
        b = step.b
        for place, (output, source) in enumerate(step.pairs):
            skips, weighting = (step.get(f"_transformInfos.{place}.{n}") for n in ("SkipLength", "Weighting"))
            operation = CountNgrams(_pool(step, f"_ngramMaps.{place}"), skips, step.source(source).key_count)
            found = counts(b, operation, [step.value(source)])
            if weighting != "Tf":
                weights = b(
                    "Gather", np.float32(step.get(f"_invDocFreqs.{place}")[: found.width]), found.slots
                )
                found = replace(
                    found, items=weights if weighting == "Idf" else b("Mul", found.items, weights)
                )
            step.give(output, found)

    def wrong_batches(self, step: Evidence) -> Iterator[str]:
        yield MERGED_ROWS

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        levels, skips = (step.get(f"_transformInfos.*.{name}") for name in ("NonEmptyLevels", "SkipLength"))
        if any(any(own[:-1]) for own in levels):
            yield "The export of a loaded model counts only the longest n-grams. Pass useAllLengths: false."
        if any(len(own) > 2 and skip for own, skip in zip(levels, skips, strict=True)):
            yield "ONNX skips the same number of tokens at every gap of an n-gram. Pass skipLength: 0."


def _pool(step: Step, path: str) -> list[tuple[int, ...]]:
    """The n-grams of a SequencePool. It packs a key in bytes of 7 bits, the lowest first (LEB128)."""
    if not (count := step.get(f"{path}.Count")):
        raise UnsupportedError("It has learned no n-grams")
    starts = step.get(f"{path}._start")[: count + 1]
    packed = np.array(step.get(f"{path}._bytes")[: starts[-1]], np.int64)
    firsts = np.flatnonzero(np.append(True, packed[:-1] < 0x80))
    places = np.arange(len(packed)) - np.repeat(firsts, np.diff(firsts, append=len(packed)))
    keys, bounds = (
        np.add.reduceat((packed & 0x7F) << 7 * places, firsts).tolist(),
        firsts.searchsorted(starts),
    )
    return [tuple(keys[start:end]) for start, end in pairwise(bounds.tolist())]


class NgramHashing(Converter):
    pattern = "^NgramHashing"

    def convert(self, step: Step) -> None:
        step.repaired("hashed ngrams", "counts hashed n-grams, which ML.NET does not export")
        members = "NgramLength", "UseAllLengths", "SkipLength", "Seed", "RehashUnigrams", "UseOrderedHashing"
        for place, name in enumerate(step.get("_columns.*.Name")):
            longest, every, skips, *how = (step.get(f"_columns.{place}.{member}") for member in members)
            sources = step.get(f"_columns.{place}.InputColumnNamesArray")
            lengths = range(1 if every else longest, longest + 1)
            key_counts = [step.source(source).key_count for source in sources]
            operation = HashNgrams(step.made[name].size, lengths, skips, key_counts, *how)
            step.give(name, counts(step.b, operation, [*map(step.value, sources)]))


class WordEmbedding(Converter):
    pattern = "^WordEmbedding"

    def convert(self, step: Step) -> None:
        step.repaired(
            "word embedding",
            "writes the least, mean and greatest of each row's word vectors, "
            "for which ML.NET's graph is invalid",
        )
        words = step.get("_currentVocab._pool.*.Value")
        vectors = np.frombuffer(base64.b64decode(step.get("_currentVocab.WordVectors.$floats")), np.float32)
        operation = WordVectors(vectors.reshape(len(words), -1))
        for output, source in step.pairs:
            step.apply(output, operation, place_in(step.b, step.value(source), words))

    def failed_run(self, step: Evidence) -> Iterator[str]:
        yield "ML.NET writes an invalid graph for word embeddings. Look the vectors up outside the model."
