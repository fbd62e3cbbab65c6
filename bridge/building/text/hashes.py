"""Hashes text as ML.NET does: Murmur3, but of its own garbled form of UTF-8 where the text is not ASCII.

The characters of all texts lie in one flat tensor, so that memory follows their total length.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from bridge.building import subgraphs
from bridge.building.builder import END, Builder
from bridge.building.text import characters, flat, murmur
from bridge.building.values import BOOL, INT64, Value

# ASCII with no space at either end.
_PLAIN = r"(?:[\x00-\x1f!-\x7f](?:[\x00-\x7f]*[\x00-\x1f!-\x7f])?)?"
_TRIMMED = "(?s)[^ ](?:.*[^ ])?"


@dataclass(frozen=True)
class _Layout:
    """UTF-16 units, each at the byte where it starts. A text takes its whole blocks, and one for its tail."""

    codes: Value
    """[blocks, 4]: the bytes of each unit's UTF-8, as a big-endian number."""
    sizes: Value
    """[blocks, 4]: how many those bytes are, or 0 where no unit starts."""
    firsts: Value
    """[texts]: each text's first block."""
    lengths: Value
    """[texts]: each text's bytes."""


def with_fixed_seeds(b: Builder, cells: Value, seeds: Sequence[int]) -> Value:
    """Hash [N, C] with one seed, or with one for each slot. ONNX Runtime's operator does the plain texts."""
    if len(seeds) == 1:
        quick = murmur.native(b, cells, seeds[0])
    else:
        slots = (
            murmur.native(b, *slot)
            for slot in zip(subgraphs.columns(b, cells, len(seeds)), seeds, strict=True)
        )
        quick = b("Concat", *slots, axis=1)
    odd = b("NonZero", b("Not", b("RegexFullMatch", cells, pattern=_PLAIN)))

    def corrected(b: Builder) -> Value:
        places = b("Transpose", odd)
        texts = b("GatherND", cells, places)
        if len(seeds) > 1:
            hashes = _hashes(b, texts, b("Gather", [*seeds], b("Gather", odd, 1)), old=False)
        else:  # Categories and words repeat.
            distinct, _, which, _ = b.all("Unique", texts)
            starts = b("Expand", seeds[0], b("Shape", distinct))
            hashes = b("Gather", _hashes(b, distinct, starts, old=False), which)
        return b("ScatterND", quick, places, hashes)

    return subgraphs.choice(b, b("Greater", b("Size", odd), 0), corrected, lambda _: quick)


def with_seeds(b: Builder, cells: Value, seeds: Value, old: bool) -> Value:
    """Hash [N, C] with seeds that broadcast to it. `old` is the hash of models saved before ML.NET 1.5."""
    seeds = b("Expand", seeds, b("Shape", cells))
    filled = b("NonZero", characters.is_filled(b, cells))

    def hashed(b: Builder) -> Value:
        places = b("Transpose", filled)
        hashes = _hashes(b, b("GatherND", cells, places), b("GatherND", seeds, places), old)
        return b("ScatterND", seeds, places, hashes)

    return subgraphs.choice(b, b("Greater", b("Size", filled), 0), hashed, lambda _: seeds)


def of_words(b: Builder, words: flat.Words, seed: int, old: bool) -> Value:
    """Hash each word of a flat text."""

    def hashed(b: Builder) -> Value:
        # A word is the units after its separator, and the next separator is its end.
        before, owners, units = (
            b.cut(value, start, end, 0)
            for value, start, end in (
                (words.owners, 0, -1),
                (words.owners, 1, END),
                (words.text.items, 1, END),
            )
        )
        wanted = b("Gather", words.items, before)
        ends = b("Compress", b("Sub", owners, before), wanted)
        layout = _laid_out(b, b("Mul", b("Compress", units, wanted), b("Sub", 1, ends)), ends)
        return _finished(b, layout, b("Expand", seed, b("Shape", layout.lengths)), old)

    places = flat.places(b, words.items)
    return subgraphs.choice(b, b("Greater", b("Size", places), 0), hashed, lambda _: places)


def _hashes(b: Builder, texts: Value, seeds: Value, old: bool) -> Value:
    """Hash one or more texts."""
    return _finished(b, _laid_out(b, *_units(b, texts)), seeds, old)


def _finished(b: Builder, layout: _Layout, seeds: Value, old: bool) -> Value:
    blocks = murmur.scrambled(b, (_old_blocks if old else _blocks)(b, layout))
    whole = b("Div", layout.lengths, 4)
    state = _after_rounds(b, seeds, blocks, layout.firsts, whole)
    tail = b("Gather", blocks, b("Add", layout.firsts, whole))
    if old:
        no_tail = b("Equal", b("Mod", layout.lengths, 4), 0)
        state = b("Where", no_tail, state, murmur.absorbed(b, state, tail))
        return murmur.mixed(b, murmur.rounds(b, state, layout.lengths))
    return murmur.mixed(b, b("BitwiseXor", b("BitwiseXor", state, tail), layout.lengths))


def _units(b: Builder, texts: Value) -> tuple[Value, Value]:
    """The UTF-16 units of the trimmed texts, each text followed by a 0, and where those zeros are."""
    # The spare text gives the result a column when all others are blank.
    spare = b("Concat", texts, ["x"], axis=0)
    trimmed = b.cut(characters.tokenized(b, spare, tokenexp=_TRIMMED), 0, -1, 0)
    # A text may hold any character, so no one separator will do. The ends are where two copies differ.
    copies = b("StringConcat", trimmed, ["a", "b"])

    def join_neighbours(b: Builder, parts: Value) -> list[Value]:
        even = b("Concat", parts, [["", ""]], axis=0)
        return [b("StringConcat", b.cut(even, 0, -1, 0, 2), b.cut(even, 1, END, 0, 2))]

    (joined,) = subgraphs.repeated(
        b, join_neighbours, [copies], lambda b, parts: b("Greater", b.size(parts, 0), 1)
    )
    both = characters.tokenized(b, b("Reshape", joined, [2]))
    letters = b("Gather", both, 0)
    inside = b.cast(b("Equal", letters, b("Gather", both, 1)), INT64)
    pairs = characters.utf16_pairs(b, b("Mul", characters.code_points(b, letters), inside))
    units = b("Transpose", b("Concat", *(b("Unsqueeze", half, axes=[0]) for half in pairs), axis=0))
    places = b("Transpose", b("NonZero", b("Greater", units, -1)))
    return b("GatherND", units, places), b("Sub", 1, b("Gather", inside, b("Gather", places, 0, axis=1)))


def _laid_out(b: Builder, units: Value, ends: Value) -> _Layout:
    """ML.NET encodes each UTF-16 unit by itself, so half of a surrogate pair takes three bytes."""
    sizes, codes = b("Sub", 1, ends), b("BitwiseAnd", units, 0x3F)
    for last, factor, mask in ((0x7F, 4, 0x3F00), (0x7FF, 16, 0x0F0000)):
        sizes = b("Add", sizes, b.cast(b("Greater", units, last), INT64))
        codes = b("Add", codes, b("BitwiseAnd", b("Mul", units, factor), mask))
    marked = b("Add", codes, b("Gather", [0, 0, 0xC080, 0xE08080], sizes))
    codes = b("Where", b("Less", sizes, 2), units, marked)

    offsets = b("CumSum", sizes, 0, exclusive=1)
    stops = b("Compress", offsets, b.cast(ends, BOOL))
    starts = b("Concat", [0], b.cut(stops, 0, -1, 0), axis=0)
    lengths = b("Sub", stops, starts)
    counts = b("Add", b("Div", lengths, 4), 1)
    firsts = b("CumSum", counts, 0, exclusive=1)
    moves = b("Gather", b("Sub", b("Mul", firsts, 4), starts), b("CumSum", ends, 0, exclusive=1))
    places, zeros = b("Add", offsets, moves), b("Expand", 0, b("Mul", b("ReduceSum", counts), 4))
    codes, sizes = (b("Reshape", b("ScatterElements", zeros, places, x), [-1, 4]) for x in (codes, sizes))
    return _Layout(codes, sizes, firsts, lengths)


def _blocks(b: Builder, layout: _Layout) -> Value:
    """ML.NET means to reverse a new unit's bytes, but swaps the lowest of all that it has gathered so far.

    That leaves nothing above the fourth byte, so each block depends only on the units that start in it.
    """
    shifted = b("Mul", layout.codes, [256**byte for byte in range(4)])
    scales, middles = (b("Gather", table, layout.sizes) for table in ([1, 1, 2**8, 2**16], [0, 0, 0, 0xFF00]))
    columns = (subgraphs.columns(b, x, 4) for x in (shifted, scales, middles))
    block = None
    for code, scale, middle in zip(*columns, strict=True):
        block = code if block is None else b("BitwiseOr", block, code)
        swapped = b("BitwiseOr", b("Div", block, scale), b("Mul", b("BitwiseAnd", block, 0xFF), scale))
        block = b("BitwiseOr", swapped, b("BitwiseAnd", block, middle))
    return b("Reshape", block, [-1])


def _old_blocks(b: Builder, layout: _Layout) -> Value:
    """Each unit's bytes stay in reverse order, and run over into the next block."""
    gathered = b("MatMul", layout.codes, [256**byte for byte in range(4)])
    carried = b("Concat", [0], b.cut(b("Div", gathered, 2**32), 0, -1, 0), axis=0)
    return b("Add", b("BitwiseAnd", gathered, murmur.LOW_BITS), carried)


def _after_rounds(b: Builder, seeds: Value, blocks: Value, firsts: Value, counts: Value) -> Value:
    """Each turn takes the unfinished texts as far as the shortest of them goes."""

    def turn(b: Builder, states: Value, done: Value) -> list[Value]:
        live = b("Reshape", b("NonZero", b("Greater", counts, done)), [-1])
        reach = b("ReduceMin", b("Gather", counts, live), keepdims=0)
        places = b("Add", b("Unsqueeze", b("Range", done, reach, 1), axes=[1]), b("Gather", firsts, live))
        (after,) = subgraphs.scanned(
            b,
            lambda *given: [murmur.absorbed(*given)],
            b("Gather", states, live),
            b("Gather", blocks, places),
        )
        return [b("ScatterElements", states, live, after), reach]

    most = b("ReduceMax", counts, keepdims=0)
    return subgraphs.repeated(b, turn, [seeds, b.constant(0)], lambda b, _, done: b("Less", done, most))[0]
