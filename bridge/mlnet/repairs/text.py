"""Repairs for text transforms. ML.NET's nodes take only one row and need a locale, so most are replaced."""

from dataclasses import replace

import numpy as np

from bridge import ir
from bridge.building import characters, flat, ragged
from bridge.building.builder import END, INT64, Builder
from bridge.building.ragged import Rows
from bridge.mlnet import runtime
from bridge.mlnet.repairs import languages
from bridge.mlnet.repairs.step import Step, repair

_TEXT = ir.DataType.STRING
_START, _STOP, _SEPARATOR = 0x02, 0x03, 0x1F


@repair("text normalization", "normalizes text by ML.NET's own table of characters, with no locale")
def text_normalization(step: Step) -> bool:
    settings = ("_caseMode", "_keepDiacritics", "_keepPunctuations", "_keepNumbers")
    changes, b = runtime.normalized_characters(*map(step.get, settings)), step.b
    for output, source in step.pairs:
        text = _translated(b, ragged.padded(b, step.inputs[source]), changes)
        step.outputs[output] = _nonempty(b, text) if step.made[output].shape else Rows(text, _TEXT)
        units = flat.translated(b, flat.text_of(b, step.inputs[source]), changes)
        b.flat[step.outputs[output].items] = replace(units, skips_empty=True)
    return True


@repair("word tokens", "keeps each row's words apart in a batch, and takes the separators literally")
def word_tokens(step: Step) -> bool:
    b = step.b
    for (output, source), separators in zip(step.pairs, step.get("_columns.*.SeparatorsArray"), strict=True):
        others = "^" + "".join(f"\\x{{{ord(separator):x}}}" for separator in separators)
        words = _tokens(
            b, ragged.padded(b, step.inputs[source]), tokenexp=f"[{others} ]([{others}]*[{others} ])?"
        )
        step.outputs[output] = _nonempty(b, b("Flatten", words, axis=1))
        if " " in separators and b.allows(flat.OPSET):  # With other separators, words need trimming.
            b.flat[step.outputs[output].items] = flat.split(
                b, flat.text_of(b, step.inputs[source]), separators
            )
    return True


@repair("stop words", "removes stop words row by row, with no locale")
def stop_words(step: Step) -> bool:
    b, lower = step.b, runtime.normalized_characters("Lower", True, True, True)
    for place, (output, source) in enumerate(step.pairs):
        if step.name.startswith("Custom"):
            stops = step.get("_stopWordsMap.*.Value")
        elif step.get(f"_columns.{place}.LanguageColumn"):
            words = ragged.padded(b, step.inputs[source])
            stays = languages.is_kept(step, place, _translated(b, words, lower))
            step.outputs[output] = ragged.kept(b, words, stays, _TEXT)
            continue
        else:
            stops = runtime.stop_words(step.get(f"_columns.{place}.Language"))
        words, letters = ragged.padded(b, step.inputs[source]), set("".join(stops))
        changes = {old: new for old, new in lower.items() if {old, new} & letters}
        lowered = _translated(b, words, changes)
        step.outputs[output] = ragged.kept(b, words, b("Equal", b.place_in(lowered, ["", *stops]), 0), _TEXT)
        if given := flat.words_of(b, step.inputs[source].items):
            in_lower_case = replace(given, text=flat.translated(b, given.text, changes))
            kept = b("Equal", flat.look_up_words(b, in_lower_case, dict.fromkeys(stops, 1)), 0)
            b.flat[step.outputs[output].items] = replace(given, items=b("And", given.items, kept))
    return True


@repair(
    "character tokens",
    "keeps each row's characters apart in a batch, with their markers, and splits emoji as .NET does",
)
def character_tokens(step: Step) -> bool:
    b = step.b
    start, stop = (_START, _STOP) if step.get("_useMarkerChars") else (flat.EDGE, flat.EDGE)
    for output, source in step.pairs:
        rows, is_vector = step.inputs[source], bool(step.source(source).shape)
        by_row = is_vector and not step.get("_isSeparatorStartEnd")
        if by_row and (words := flat.words_of(b, rows.items)):
            keys = _characters_of_words(b, words, start, stop)
        else:
            keys = _characters_of_cells(b, flat.text_of(b, rows), by_row, start, stop)
        keys = flat.without_edges(b, keys) if is_vector else keys
        items, lengths = flat.to_rows(b, keys)
        step.give(output, b.cast(items, ir.DataType.UINT16), lengths)
        b.flat[step.outputs[output].items] = keys
    return True


def _characters_of_cells(b: Builder, text: flat.Text, by_row: bool, start: int, stop: int) -> flat.Keys:
    edges = flat.places(b, b("Less", text.items, 0))
    filled = b("Greater", b("Gather", text.items, b("Add", b.cut(edges, 0, END, 0, 2), 1)), flat.EDGE)
    if by_row:
        markers = _row_markers(b, text, filled, start, stop)
    else:
        markers = b("Gather", [[flat.EDGE, flat.EDGE], [start, stop]], b.cast(filled, INT64))
    units = b("ScatterElements", text.items, edges, b("Reshape", markers, [-1]))
    return flat.Keys(units, flat.rows_of(b, text, text.items), flat.row_count(b, text))


def _characters_of_words(b: Builder, words: flat.Words, start: int, stop: int) -> flat.Keys:
    """The outermost edges of a row become its markers, and one separator stays between two words."""
    text, rows = words.text, flat.rows_of(b, words.text, words.text.items)
    edges = flat.places(b, b("Less", b("Gather", text.items, words.starts), 0))
    edges = b("Reshape", edges, b("Mul", text.shape, [1, 2]))
    firsts, lasts = (b("Gather", edges, place, axis=1) for place in (0, -1))
    earlier = b("CumSum", b.cast(words.items, INT64), 0, exclusive=1)
    in_other_rows = b("Gather", b("Gather", earlier, firsts), b("Gather", rows, words.starts))
    markers = b("Where", b("And", words.items, b("Greater", earlier, in_other_rows)), _SEPARATOR, flat.EDGE)
    for at, marker in ((firsts, start), (lasts, stop)):
        markers = b("ScatterElements", markers, at, b("Expand", marker, b("Shape", at)))
    units = b("Where", b("Gather", words.items, words.owners), text.items, flat.EDGE)
    return flat.Keys(b("ScatterElements", units, words.starts, markers), rows, flat.row_count(b, text))


def _row_markers(b: Builder, text: flat.Text, filled: ir.Value, start: int, stop: int) -> ir.Value:
    """What stands before and after each cell, if markers enclose the row and separators part its cells."""
    filled, last = b("Reshape", filled, text.shape), b("Gather", text.shape, 1)
    columns = b("Range", 0, last, 1)
    if text.skips_empty:
        filled = b("And", filled, b("Greater", b("CumSum", b.cast(filled, INT64), 1), 1))
    before = b("Where", b("Equal", columns, 0), start, b("Where", filled, _SEPARATOR, flat.EDGE))
    after = b("Expand", b("Where", b("Equal", columns, b("Sub", last, 1)), stop, flat.EDGE), text.shape)
    return b("Concat", *(b("Unsqueeze", each, axes=[2]) for each in (before, after)), axis=2)


@repair(
    "word embedding",
    "writes the least, mean and greatest of each row's word vectors, for which ML.NET's graph is invalid",
)
def word_embedding(step: Step) -> bool:
    b = step.b
    for output, source in step.pairs:
        nodes = step.nodes_behind(output)
        words, weights = nodes["LabelEncoder"].attributes["classes_strings"].value, nodes["Gather"].inputs[0]
        rows, largest = step.inputs[source], float(np.finfo(np.float32).max)
        if given := flat.words_of(b, rows.items):
            keys = flat.word_keys(b, given, {word: key for key, word in reversed([*enumerate(words, 1)])})
        else:
            keys = flat.keys_of(b, Rows(b.place_in(rows.items, words), INT64, rows.lengths), len(words))
        known = flat.without_edges(b, replace(keys, items=b("Sub", keys.items, 1)))
        vectors, shape = (
            b("Gather", weights, known.items),
            b("Concat", keys.count, [step.made[output].size // 3], axis=0),
        )
        owners = b("Expand", b("Unsqueeze", known.rows, axes=[1]), b("Shape", vectors))
        least, total, most, count = (
            b("ScatterElements", b("Expand", first, shape), owners, terms, reduction=reduction)
            for first, terms, reduction in (
                (largest, vectors, "min"),
                (0.0, vectors, "add"),
                (-largest, vectors, "max"),
                (0.0, b("Expand", 1.0, b("Shape", vectors)), "add"),
            )
        )
        step.lowest_opset, count = 18, b("Max", count, 1.0)
        step.give(output, b("Concat", least, b("Div", total, count), most, axis=1))
    return True


def _is_filled(b: Builder, text: ir.Value) -> ir.Value:
    return b("Equal", b.place_in(text, [""]), 0)


def _nonempty(b: Builder, text: ir.Value) -> Rows:
    return ragged.kept(b, text, _is_filled(b, text), _TEXT)


def _tokens(b: Builder, cells: ir.Value, **how: object) -> ir.Value:
    """Split [N, C] into [N, C, T], padded with "". A spare cell keeps T above 0, as many kernels need."""
    spare = b("Concat", b("Reshape", cells, [-1]), b.constant(["\N{CHECK MARK}"], _TEXT), axis=0)
    tokens = characters.tokenized(b, spare, **how)
    return b("Reshape", b.cut(tokens, 0, -1, 0), b("Concat", b("Shape", cells), b.size(tokens, 1), axis=0))


def _translated(b: Builder, cells: ir.Value, changes: dict[str, str]) -> ir.Value:
    """Replace characters as `changes` says. ONNX has no such operator: split, look up, and join."""
    if not changes:
        return cells
    letters = characters.replaced(b, _tokens(b, cells), changes)
    return b("Squeeze", flat.joined(b, letters, 3), axes=[2])
