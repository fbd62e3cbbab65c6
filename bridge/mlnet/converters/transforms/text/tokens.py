"""The stages that turn texts into tokens. ML.NET's own graphs for them take one row, and need a locale."""

from collections.abc import Iterator
from dataclasses import replace

from bridge.building.operations.drop_words import DropWords
from bridge.building.operations.lookup import look_up
from bridge.building.operations.normalize_text import NormalizeText
from bridge.building.operations.tokenize import TokenizeCharacters, TokenizeWords
from bridge.mlnet import runtime
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer

MERGED_ROWS = "The graph pads or merges the tokens of a batch's rows. Run one row at a time."
_KEEPS = ("_keepDiacritics", "_keepPunctuations", "_keepNumbers")
_LANGUAGES = """
    English French German Dutch Danish Swedish Italian Spanish Portuguese Portuguese_Brazilian
    Norwegian_Bokmal Russian Polish Czech Arabic Japanese
""".split()  # noqa: SIM905


class _KeepsWords(Converter):
    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        return {slot: replace(origin, as_words=True) for slot, origin in slots.items()}


class TextNormalizing(_KeepsWords):
    pattern = "^TextNormalizing"

    def convert(self, step: Step) -> None:
        step.repaired(
            "text normalization", "normalizes text by ML.NET's own table of characters, with no locale"
        )
        changes = runtime.normalized_characters(*map(step.get, ("_caseMode", *_KEEPS)))
        for output, source in step.pairs:
            step.apply(output, NormalizeText(changes, bool(step.made[output].shape)), step.value(source))

    def omitted(self, step: Evidence) -> Iterator[str]:
        if not all(map(step.get, _KEEPS)):
            yield "NormalizeText exports only if it keeps diacritics, numbers and punctuation. Keep them all."


class WordTokenizing(_KeepsWords):
    pattern = "^WordTokenizing"

    def convert(self, step: Step) -> None:
        step.repaired(
            "word tokens", "keeps each row's words apart in a batch, and takes the separators literally"
        )
        for place, (output, source) in enumerate(step.pairs):
            separators = "".join(step.get(f"_columns.{place}.SeparatorsArray"))
            step.apply(output, TokenizeWords(separators), step.value(source))

    def wrong_batches(self, step: Evidence) -> Iterator[str]:
        yield MERGED_ROWS


class TokenizingByCharacters(Converter):
    pattern = "^TokenizingByCharacters"

    def convert(self, step: Step) -> None:
        step.repaired(
            "character tokens",
            "keeps each row's characters apart in a batch, with their markers, and splits emoji as .NET does",
        )
        for output, source in step.pairs:
            by_row = bool(step.source(source).shape) and not step.get("_isSeparatorStartEnd")
            step.apply(output, TokenizeCharacters(step.get("_useMarkerChars"), by_row), step.value(source))

    def failed_run(self, step: Evidence) -> Iterator[str]:
        if any(column.shape for column in step.sources):
            yield "The graph's character tokenizer takes one text in each row, and not a vector of words."

    def wrong_batches(self, step: Evidence) -> Iterator[str]:
        yield MERGED_ROWS

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if any(ord(letter) > 0xFFFF for letter in "".join(step.texts)):
            yield "ML.NET splits an emoji into two UTF-16 units, and the graph does not. Remove emoji first."


class CustomStopWordsRemoving(_KeepsWords):
    pattern = "^CustomStopWordsRemoving"

    def convert(self, step: Step) -> None:
        for output, source in step.pairs:
            step.apply(output, _dropping(step, [step.get("_stopWordsMap.*.Value")]), step.value(source))


class StopWordsRemoving(_KeepsWords):
    pattern = "^StopWordsRemoving"

    def convert(self, step: Step) -> None:
        for place, (output, source) in enumerate(step.pairs):
            own, column = (step.get(f"_columns.{place}.{name}") for name in ("Language", "LanguageColumn"))
            languages, inputs = _LANGUAGES if column else [own], [step.value(source)]
            if column:  # A row that names no known language takes the stage's own.
                numbers = {name: number for number, name in enumerate(languages)}
                inputs.append(look_up(step.b, step.value(column), numbers, numbers[own]))
            step.apply(output, _dropping(step, [*map(runtime.stop_words, languages)]), *inputs)

    def failed_export(self, step: Evidence) -> Iterator[str]:
        if any(step.get("_columns.*.LanguageColumn")) or {*step.get("_columns.*.Language")} != {"English"}:
            yield "ML.NET exports only the English stop words. Give your own list to RemoveStopWords."

    wrong_rows = failed_export


def _dropping(step: Step, lists: list[list[str]]) -> DropWords:
    step.repaired("stop words", "removes stop words row by row, with no locale")
    return DropWords(lists, runtime.normalized_characters("Lower", True, True, True))
