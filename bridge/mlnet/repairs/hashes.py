"""Repairs for hashing, which is Murmur3 with ML.NET's own seeds and special cases."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import combinations

from bridge import ir
from bridge.building import flat, floats, murmur, ragged, sparse, subgraphs
from bridge.building.builder import END, INT64, Builder
from bridge.building.ragged import Rows
from bridge.mlnet.repairs import text_hashes
from bridge.mlnet.repairs.step import Step, first_input, repair
from bridge.tables.columns import Column

_UINT32 = ir.DataType.UINT32


@dataclass(frozen=True)
class _Hashing:
    """How one column is hashed."""

    output: str
    source: Column
    rows: Rows
    seed: int
    bits: int
    combine: bool
    ordered: bool
    old: bool
    """The model was saved before ML.NET 1.5, whose hash ends in another way."""


def _hashings(step: Step) -> Iterator[_Hashing]:
    old = step.get("_nonOnnxExportableVersion")
    for place, (output, source) in enumerate(step.pairs):
        seed, bits, combine, ordered = (
            step.get(f"_columns.{place}.{name}")
            for name in ("Seed", "NumberOfBits", "Combine", "UseOrderedHashing")
        )
        column = step.source(source)
        yield _Hashing(
            output, column, step.inputs[source], seed, bits, combine and bool(column.shape), ordered, old
        )


@repair(
    "text hashes",
    "hashes the bytes that ML.NET hashes for any text, trimmed, and gives the empty text no key",
)
def hashed_text(step: Step) -> bool:
    b, hashings = step.b, [how for how in _hashings(step) if how.source.dtype.is_string()]
    for how in hashings:
        cells = ragged.padded(b, how.rows)
        if how.combine:
            hashes = _chained(
                b, how, [cells], lambda b, state, cell: text_hashes.with_seeds(b, cell, state, False)
            )
        elif how.old or (how.ordered and not how.source.size):
            hashes = text_hashes.with_seeds(b, cells, _seeds(b, how), how.old)
        else:
            slots = range(how.source.size if how.ordered else 0)
            seeds = [murmur.slot_seed(how.seed, slot) for slot in slots] or [how.seed]
            hashes = text_hashes.with_fixed_seeds(b, cells, seeds)
        _give_keys(step, how, hashes, b.cast(b.place_in(cells, [""]), ir.DataType.BOOL))
        if not (how.combine or how.ordered) and (words := flat.words_of(b, how.rows.items)):
            keys = _keys(b, how, text_hashes.of_words(b, words, how.seed, how.old))
            rows = flat.rows_of(b, words.text, b("Gather", words.text.items, words.starts))
            b.flat[step.outputs[how.output].items] = flat.Keys(
                keys, b("Compress", rows, words.items), flat.row_count(b, words.text)
            )
    return bool(hashings)


@repair(
    "number hashes", "writes the ordered, combined and older hashes of numbers, which ML.NET does not export"
)
def hashed_numbers(step: Step) -> bool:
    b = step.b
    hashings = [
        how
        for how in _hashings(step)
        if not how.source.dtype.is_string() and (how.old or how.output not in step.outputs)
    ]
    for how in hashings:
        items, dtype = how.rows.items, how.source.dtype
        number = floats.bits(b, items, dtype) if dtype.is_floating_point() else b.cast(items, INT64)
        blocks = [b("BitwiseAnd", number, murmur.LOW_BITS)]
        if dtype.bitwidth == 64:
            blocks.append(b("BitwiseAnd", b("Div", b("Sub", number, blocks[0]), 2**32), murmur.LOW_BITS))
        if how.combine:
            count = b.size(items, 1) if how.rows.lengths is None else how.rows.lengths
            state = b("BitwiseXor", _chained(b, how, blocks, _rounds), b("Mul", count, 4 * len(blocks)))
        elif how.old:
            state = _rounds(b, _seeds(b, how), blocks[0])
            for high in blocks[1:]:
                state = b("Where", b("Equal", high, 0), state, _rounds(b, state, high))
        else:
            state = b("BitwiseXor", _rounds(b, _seeds(b, how), *blocks), 4 * len(blocks))
        if dtype.is_floating_point():
            missing = b("IsNaN", items)
        else:
            missing = b("And", b("Equal", number, 0), bool(how.source.key_count))
        _give_keys(step, how, murmur.mixed(b, state), missing)
    return bool(hashings)


def _rounds(b: Builder, state: ir.Value, *blocks: ir.Value) -> ir.Value:
    for block in blocks:
        state = murmur.round_of(b, state, block)
    return state


def _seeds(b: Builder, how: _Hashing) -> ir.Value:
    seed = b.constant(how.seed)
    slots = b("Range", 0, b("Gather", b("Shape", how.rows.items), 1), 1)
    return murmur.round_of(b, seed, slots) if how.ordered else seed


def _chained(b: Builder, how: _Hashing, parts: list[ir.Value], absorb: Callable[..., ir.Value]) -> ir.Value:
    """Pass each row's state through `absorb(builder, state, *parts)`, slot after slot."""
    filled, width = ragged.mask(b, how.rows), b.size(how.rows.items, 1)

    def turn(b: Builder, state: ir.Value, slot: ir.Value) -> list[ir.Value]:
        present, *items = (b("Gather", value, slot, axis=1) for value in (filled, *parts))
        return [b("Where", present, absorb(b, state, *items), state), b("Add", slot, 1)]

    start = [b.filled(how.rows.items, 1, how.seed, INT64), b.constant([0])]
    return subgraphs.repeated(b, turn, start, lambda b, _, slot: b("Less", slot, width))[0]


def _keys(b: Builder, how: _Hashing, hashes: ir.Value) -> ir.Value:
    return b("Add", b("BitwiseAnd", hashes, 2**how.bits - 1), 1)


def _give_keys(step: Step, how: _Hashing, hashes: ir.Value, missing: ir.Value) -> None:
    b = step.b
    if how.combine:
        gaps = b.cast(b("And", missing, ragged.mask(b, how.rows)), INT64)
        missing = b("Greater", b("ReduceSum", gaps, axes=[1]), 0)
    keys = b("Where", missing, 0, _keys(b, how, hashes))
    step.give(how.output, b.cast(keys, _UINT32), None if how.combine else how.rows.lengths)


@repair("missing hashes", "hashes NaN to the missing key, and -0 as 0")
def missing_hashes(step: Step) -> bool:
    b, changed = step.b, False
    for output, source in step.pairs:
        rows = step.inputs[source]
        if rows.dtype.is_floating_point() and (node := step.nodes_behind(output).get("MurmurHash3")):
            nonzero = b("Not", b("Equal", first_input(node), b.constant(0, rows.dtype)))
            node.replace_input_with(0, b.where(nonzero, first_input(node), 0, rows.dtype))
            present = b("Not", b("IsNaN", rows.items))
            step.give(output, b.where(present, step.outputs[output].items, 0, _UINT32), rows.lengths)
            changed = True
    return changed


@repair("hashed ngrams", "counts hashed n-grams, which ML.NET does not export")
def hashed_ngrams(step: Step) -> bool:
    b = step.b
    for place, name in enumerate(step.get("_columns.*.Name")):
        path, size = f"_columns.{place}", step.made[name].size
        rows, hashes = (b("Concat", *each, axis=0) for each in zip(*_ngram_hashes(step, path), strict=True))
        found, counts = flat.counted(b, b("Add", b("Mul", rows, size), b("BitwiseAnd", hashes, size - 1)))
        first = step.get(f"{path}.InputColumnNamesArray")[0]
        count = flat.keys_of(b, step.inputs[first], step.source(first).key_count).count
        entries = sparse.Entries(b("Div", found, size), b("Mod", found, size), counts, count, size)
        step.give(name, sparse.matrix(b, entries))
    return True


def _ngram_hashes(step: Step, path: str) -> Iterator[tuple[ir.Value, ir.Value]]:
    """For each pattern of skips, yield the row and the hash of each n-gram."""
    b = step.b
    longest, skips, seed, every, rehash, ordered = (
        step.get(f"{path}.{name}")
        for name in (
            "NgramLength",
            "SkipLength",
            "Seed",
            "UseAllLengths",
            "RehashUnigrams",
            "UseOrderedHashing",
        )
    )
    for column, source in enumerate(step.get(f"{path}.InputColumnNamesArray")):
        keys = flat.without_edges(b, flat.keys_of(b, step.inputs[source], step.source(source).key_count))
        for length in range(1 if every else longest, longest + 1):
            for later in combinations(range(1, length + skips), length - 1):
                offsets = (0, *later)
                rows, state = _shifted(b, keys.rows, offsets), keys.items
                if length > 1 or rehash:
                    blocks = *_shifted(b, keys.items, offsets), b.constant(length)
                    state = murmur.mixed(b, _rounds(b, b.constant(seed), *blocks))
                if ordered:
                    state = murmur.mixed(b, _rounds(b, state, b.constant(column)) if column else state)
                in_one_row = b("Equal", rows[0], rows[-1])
                yield b("Compress", rows[0], in_one_row), b("Compress", state, in_one_row)


def _shifted(b: Builder, items: ir.Value, offsets: tuple[int, ...]) -> list[ir.Value]:
    """The items at each offset from every place that leaves room for the last offset."""
    return [b.cut(items, offset, offset - offsets[-1] or END, 0) for offset in offsets]
