"""Repairs for text transforms. ML.NET's nodes take only one row and need a locale, so most are replaced."""

from functools import cache

import numpy as np

from bridge import ir
from bridge.mlnet import runtime
from bridge.mlnet.repairs import languages, ragged
from bridge.mlnet.repairs.builder import END, FLOAT, INT64, Builder
from bridge.mlnet.repairs.ragged import Rows
from bridge.mlnet.repairs.step import Step, repair

_TEXT = ir.DataType.STRING
_START, _STOP, _SEPARATOR = 0x02, 0x03, 0x1F
EMOJI = range(0x1F000, 0x1FB00)


@repair("text normalization", "normalizes text by ML.NET's own table of characters, with no locale")
def text_normalization(step: Step) -> bool:
    settings = ("_caseMode", "_keepDiacritics", "_keepPunctuations", "_keepNumbers")
    changes, b = runtime.normalized_characters(*map(step.get, settings)), step.b
    for output, source in step.pairs:
        text = _translated(b, ragged.padded(b, step.inputs[source]), changes)
        step.outputs[output] = _nonempty(b, text) if step.made[output].shape else Rows(text, _TEXT)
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
        lowered = _translated(b, words, {old: new for old, new in lower.items() if {old, new} & letters})
        step.outputs[output] = ragged.kept(b, words, b("Equal", b.place_in(lowered, ["", *stops]), 0), _TEXT)
    return True


@repair(
    "character tokens",
    "keeps each row's characters apart in a batch, with their markers, and splits emoji as .NET does",
)
def character_tokens(step: Step) -> bool:
    b, marked = step.b, step.get("_useMarkerChars")
    step.caveat = "characters beyond U+FFFF, other than emoji"
    for output, source in step.pairs:
        cells = ragged.padded(b, step.inputs[source])
        units, filled = _utf16(b, cells), b("Unsqueeze", _is_filled(b, cells), axes=[2])
        if step.source(source).shape and not step.get("_isSeparatorStartEnd"):
            gaps = b.cut(b.where(filled, b.constant(_SEPARATOR), -1, INT64), 1, END, 1)
            gaps = b("Concat", b("Unsqueeze", b.filled(cells, 1, -1, INT64), axes=[2]), gaps, axis=1)
            units = b("Flatten", b("Concat", gaps, units, axis=2), axis=1)
            start, stop = (b.filled(cells, 1, mark if marked else -1, INT64) for mark in (_START, _STOP))
            units = b("Concat", start, units, stop, axis=1)
        else:
            start, stop = (
                b.where(filled, b.constant(m if marked else -1), -1, INT64) for m in (_START, _STOP)
            )
            units = b("Flatten", b("Concat", start, units, stop, axis=2), axis=1)
        rows = ragged.kept(b, units, b("Greater", units, -1), INT64)
        step.give(output, b.cast(rows.items, ir.DataType.UINT16), rows.lengths)
    return True


@repair(
    "ngrams",
    "counts n-grams of every length, none in a batch's padding, and weights them alike in every release",
)
def ngrams(step: Step) -> bool:
    b = step.b
    for place, (output, source) in enumerate(step.pairs):
        node, rows = step.nodes_behind(output)["TfIdfVectorizer"], step.inputs[source]
        node.attributes["min_gram_length"] = ir.Attr("min_gram_length", ir.AttributeType.INT, 1)
        node.replace_input_with(0, ragged.padded(b, Rows(b.cast(rows.items, INT64), INT64, rows.lengths), -1))
        if node.attributes["max_gram_length"].as_int() > 2 and node.attributes["max_skip_count"].as_int():
            step.caveat = "n-grams of three or more tokens that skip some"
        # Some releases of ONNX Runtime take `weights` by slot, and others by place in the pool.
        del node.attributes["weights"]
        if (mode := node.attributes["mode"].value) != "TF":
            node.attributes["mode"] = ir.Attr("mode", ir.AttributeType.STRING, "TF")
            counts = b("Min", node.outputs[0], 1.0) if mode == "IDF" else node.outputs[0]
            weights = step.get(f"_invDocFreqs.{place}")[: step.made[output].size]
            step.give(output, b("Mul", counts, b.constant(weights, FLOAT)))
    return True


@repair(
    "word embedding",
    "writes the least, mean and greatest of each row's word vectors, for which ML.NET's graph is invalid",
)
def word_embedding(step: Step) -> bool:
    b = step.b
    for output, source in step.pairs:
        nodes = step.nodes_behind(output)
        words, weights = nodes["LabelEncoder"].attributes["classes_strings"].value, nodes["Gather"].inputs[0]
        places = b.place_in(ragged.padded(b, step.inputs[source]), words)
        known = b("Unsqueeze", b("Greater", places, 0), axes=[2])
        vectors, largest = b("Gather", weights, b("Sub", places, 1)), np.finfo(np.float32).max
        least, total, most = (
            b(f"Reduce{kind}", b.where(known, vectors, other, FLOAT), axes=[1], keepdims=0)
            for kind, other in (("Min", largest), ("Sum", 0), ("Max", -largest))
        )
        count = b("Max", b("ReduceSum", b.cast(known, FLOAT), axes=[1], keepdims=0), 1.0)
        step.give(output, b("Concat", least, b("Div", total, count), most, axis=1))
    return True


def _is_filled(b: Builder, text: ir.Value) -> ir.Value:
    return b("Equal", b.place_in(text, [""]), 0)


def _nonempty(b: Builder, text: ir.Value) -> Rows:
    return ragged.kept(b, text, _is_filled(b, text), _TEXT)


def _tokens(b: Builder, cells: ir.Value, **how: object) -> ir.Value:
    """Split [N, C] into [N, C, T], padded with "". A spare cell keeps T above 0, as many kernels need."""
    spare = b("Concat", cells, b.filled(cells, 1, "\N{CHECK MARK}", _TEXT), axis=1)
    tokens = b("Tokenizer", spare, mark=0, mincharnum=1, pad_value="", **how)
    tokens.type = ir.TensorType(_TEXT, [None] * 3)  # onnx's checker crashes on a LabelEncoder of no type.
    return b.cut(tokens, 0, -1, 1)


def _translated(b: Builder, cells: ir.Value, changes: dict[str, str]) -> ir.Value:
    """Replace characters as `changes` says. ONNX has no such operator: split, look up, and join."""
    if not changes:
        return cells
    letters = _tokens(b, cells, separators=[""])
    places = b.place_in(letters, changes)
    changed = b("Gather", b.constant(["", *changes.values()], _TEXT), places)
    letters = b("Where", b("Equal", places, 0), letters, changed)

    # Each turn joins neighbours, until one string is left of each cell.
    body, parts = Builder(), ir.val(None, _TEXT, [None] * 3)
    body.graph.inputs.extend([ir.val(None, INT64, []), ir.val(None, ir.DataType.BOOL, []), parts])
    even = body("Concat", parts, body.filled(parts, 2, "", _TEXT), axis=2)
    joined = body("StringConcat", body.cut(even, 0, -1, 2, 2), body.cut(even, 1, END, 2, 2))
    more = body("Greater", body("Gather", body("Shape", joined), 2), 1)
    more.type, joined.type = ir.TensorType(ir.DataType.BOOL, []), parts.type
    body.graph.outputs.extend([more, joined])
    body.graph.name = "join"
    for value in list(body.graph.initializers.values()):
        value.name = b.graph.unique_name("join")
    return b("Squeeze", b("Loop", 64, True, letters, body=body.graph), axes=[2])


@cache
def _known_characters() -> list[str]:
    return ["", *map(chr, [*range(0xD800), *range(0xE000, 0x10000), *EMOJI])]


def _utf16(b: Builder, cells: ir.Value) -> ir.Value:
    """[N, C] as [N, C, T] of code units, with -1 between and after them.

    ONNX cannot take a string's bytes, so each character is looked up. Outside the basic plane only emoji are.
    """
    places = b.place_in(_tokens(b, cells, separators=[""]), _known_characters())
    units = [[*np.frombuffer(c.encode("utf-16-le"), "<u2").tolist(), -1, -1][:2] for c in _known_characters()]
    table = b.constant([[0xDBFF, 0xDFFF], *units], ir.DataType.INT32)
    return b.cast(b("Reshape", b("Gather", table, places), [0, 0, -1]), INT64)
