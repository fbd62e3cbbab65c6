"""Repairs for hashing, which is Murmur3 with ML.NET's own seeds and special cases."""

from collections.abc import Iterator
from itertools import combinations

from bridge import ir
from bridge.mlnet.repairs import ragged, text
from bridge.mlnet.repairs.builder import FLOAT, INT64, Builder
from bridge.mlnet.repairs.step import Step, first_input, repair

_UINT32 = ir.DataType.UINT32
_LOW_BITS = 2**32 - 1
_BLOCK_FACTORS, _STEP = (0xCC9E2D51, 0x1B873593), 0xE6546B64


@repair("ordered hashes", "hashes each slot of a vector with its own seed, which ML.NET does not export")
def ordered_hashes(step: Step) -> bool:
    if not step.failure:
        return False
    b = step.b
    for place, (output, source) in enumerate(step.pairs):
        column, items = step.source(source), step.inputs[source].items
        combine, ordered, seed, bits = (
            step.get(f"_columns.{place}.{name}")
            for name in ("Combine", "UseOrderedHashing", "Seed", "NumberOfBits")
        )
        plain = column.dtype.is_string() or (column.dtype.bitwidth >= 32 and not column.key_count)
        if combine or not (ordered and column.size and plain) or step.get("_nonOnnxExportableVersion"):
            return False
        items = _as_hashed(step.b, items, column.dtype)
        slots = [
            b("MurmurHash3", b.cut(items, slot, slot + 1, 1), positive=1, seed=_slot_seed(seed, slot))
            for slot in range(column.size)
        ]
        hashes = b.cast(b("Concat", *slots, axis=1), INT64)
        step.give(output, b.cast(b("Add", b("Mod", hashes, 2**bits), 1), _UINT32))
    return True


def _slot_seed(state: int, block: int) -> int:
    """Compute one Murmur3 round in Python, as `_round` does in the graph."""

    def rotated(number: int, by: int) -> int:
        return ((number % 2**32) << by | (number % 2**32) >> (32 - by)) % 2**32

    return (
        rotated(state ^ rotated(block * _BLOCK_FACTORS[0], 15) * _BLOCK_FACTORS[1], 13) * 5 + _STEP
    ) % 2**32


def _as_hashed(b: Builder, items: ir.Value, dtype: ir.DataType) -> ir.Value:
    if dtype.is_floating_point():
        return b.where(b("Not", b("Equal", items, b.constant(0, dtype))), items, 0, dtype)
    return text.trimmed(b, items) if dtype.is_string() else items


@repair(
    "missing hashes",
    "hashes NaN and the empty text to the missing key, -0 as 0, and text without spaces at its ends",
)
def missing_hashes(step: Step) -> bool:
    b, changed = step.b, False
    for output, source in step.pairs:
        rows = step.inputs[source]
        if output not in step.outputs or not (rows.dtype.is_string() or rows.dtype.is_floating_point()):
            continue
        if rows.dtype.is_string():
            present = b("Equal", b.place_in(rows.items, [""]), 0)
            step.caveat = "text beyond ASCII"
        else:
            present = b("Not", b("IsNaN", rows.items))
        if node := step.nodes_behind(output).get("MurmurHash3"):
            node.replace_input_with(0, _as_hashed(b, first_input(node), rows.dtype))
        step.give(output, b.where(present, step.outputs[output].items, 0, _UINT32), rows.lengths)
        changed = True
    return changed


@repair("hashed ngrams", "counts hashed n-grams, which ML.NET does not export")
def hashed_ngrams(step: Step) -> bool:
    b = step.b
    for place, name in enumerate(step.get("_columns.*.Name")):
        path, size = f"_columns.{place}", step.made[name].size
        slots, present = zip(*_ngram_hashes(step, path), strict=True)
        places = b("BitwiseAnd", b("Concat", *slots, axis=1), size - 1)
        zeros = b("Expand", 0.0, b("Concat", b.size(places, 0), [size], axis=0))
        ones = b.cast(b("Concat", *present, axis=1), FLOAT)
        step.give(name, b("ScatterElements", zeros, places, ones, axis=1, reduction="add"))
    return True


def _ngram_hashes(step: Step, path: str) -> Iterator[tuple[ir.Value, ir.Value]]:
    """For each pattern of skips, yield the n-gram's hash at each position, and whether the row has it."""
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
        rows, reach = step.inputs[source], longest + skips
        keys, filled = (
            b("Pad", b.cast(value, INT64), [0, 0, 0, reach])
            for value in (ragged.padded(b, rows), ragged.mask(b, rows))
        )
        for length in range(1 if every else longest, longest + 1):
            for later in combinations(range(1, length + skips), length - 1):
                state = b.cut(keys, 0, -reach, 1)
                if length > 1 or rehash:
                    state = b.constant(seed)
                    for offset in (0, *later):
                        state = _round(b, state, b.cut(keys, offset, offset - reach, 1))
                    state = _mixed(b, _round(b, state, b.constant(length)))
                if ordered:
                    state = _mixed(b, _round(b, state, b.constant(column)) if column else state)
                last = max(later, default=0)
                yield state, b.cut(filled, last, last - reach, 1)


def _times(b: Builder, x: ir.Value, factor: int) -> ir.Value:
    """Multiply modulo 2^32. The factor is taken as signed, which keeps the product within int64."""
    return b("BitwiseAnd", b("Mul", x, (factor + 2**31) % 2**32 - 2**31), _LOW_BITS)


def _round(b: Builder, state: ir.Value, block: ir.Value) -> ir.Value:
    def rotated(x: ir.Value, by: int) -> ir.Value:
        return b("Add", _times(b, x, 2**by), b("Div", x, 2 ** (32 - by)))

    block = _times(b, rotated(_times(b, block, _BLOCK_FACTORS[0]), 15), _BLOCK_FACTORS[1])
    return b(
        "BitwiseAnd", b("Add", b("Mul", rotated(b("BitwiseXor", state, block), 13), 5), _STEP), _LOW_BITS
    )


def _mixed(b: Builder, state: ir.Value) -> ir.Value:
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35), (16, 1)):
        state = _times(b, b("BitwiseXor", state, b("Div", state, 2**shift)), factor)
    return state
