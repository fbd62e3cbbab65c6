"""Keys, which count from 1 and have 0 for a missing value, and what maps to and from them."""

import numpy as np

from bridge import ir
from bridge.mlnet.repairs import ragged, text
from bridge.mlnet.repairs.builder import FLOAT, INT64, Builder
from bridge.mlnet.repairs.step import Step, first_input
from bridge.mlnet.schema import missing_value

_UINT32 = ir.DataType.UINT32


def missing_key(step: Step) -> bool:
    """gives ML.NET's value for the missing key: the empty text, NaN or 0"""
    b = step.b
    for output, source in step.pairs:
        column, keys = step.made[output], step.inputs[source]
        values = b.constant([missing_value(column), *step.before.key_values(source)], column.dtype)
        places = b.cast(ragged.padded(b, keys), INT64)
        step.give(output, b("Gather", values, places), keys.lengths)
    return True


def small_integer_keys(step: Step) -> bool:
    """maps 8-bit integers to keys, which ML.NET does not export"""
    if not step.failure or any(not step.source(source).dtype.is_integer() for _, source in step.pairs):
        return False
    b = step.b
    for output, source in step.pairs:
        places = b.place_in(b.cast(step.inputs[source].items, INT64), map(int, step.chain.key_values(output)))
        step.give(output, b.cast(places, step.made[output].dtype), step.inputs[source].lengths)
    return True


def text_mapping(step: Step) -> bool:
    """maps text to text, which ML.NET does not export"""
    columns = [column for output, source in step.pairs for column in (step.made[output], step.source(source))]
    if not step.failure or not all(column.dtype.is_string() for column in columns):
        return False
    b, keys, values = step.b, *(step.get(f"_valueMap._mapping.*.{part}") for part in ("Key", "Value"))
    for output, source in step.pairs:
        rows = step.inputs[source]
        step.give(
            output,
            b("Gather", b.constant(["", *values], rows.dtype), b.place_in(rows.items, keys)),
            rows.lengths,
        )
    return True


def one_hot_shape(step: Step) -> bool:
    """gives a one-hot column the shape that is declared for it"""
    b, changed = step.b, False
    for output, source in step.pairs:
        nodes, keys = step.nodes_behind(output), step.inputs[source]
        if "ReduceSum" in nodes and keys.lengths is None:
            continue
        encoder, count, changed = nodes["OneHotEncoder"], step.source(source).key_count, True
        encoder.replace_input_with(0, b.cast(ragged.padded(b, keys), INT64))
        if keys.lengths is None:
            step.give(output, b("Flatten", encoder.outputs[0], axis=1))
        elif step.made[output].size:
            step.give(output, b("ReduceSum", encoder.outputs[0], axes=[1], keepdims=0))
        else:
            step.give(output, b("Flatten", encoder.outputs[0], axis=1), b("Mul", keys.lengths, count))
    return changed


def binary_keys(step: Step) -> bool:
    """writes keys in binary, which ML.NET does not export"""
    b = step.b
    for output, source in step.pairs:
        keys, bits = step.inputs[source], step.source(source).key_count.bit_length() + 1
        # The missing key is one below the first, and so all ones.
        numbers = b("Unsqueeze", b("Add", b.cast(keys.items, INT64), 2**bits - 1), axes=[2])
        digits = b("Mod", b("Div", numbers, 2 ** np.arange(bits, dtype=np.int64)[::-1]), 2)
        step.give(
            output, b("Flatten", b.cast(digits, FLOAT), axis=1), keys.lengths and b("Mul", keys.lengths, bits)
        )
    return True


def ordered_hashes(step: Step) -> bool:
    """hashes each slot of a vector with its own seed, which ML.NET does not export"""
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
            b("MurmurHash3", b.cut(items, slot, slot + 1, 1), positive=1, seed=_murmur_round(seed, slot))
            for slot in range(column.size)
        ]
        hashes = b.cast(b("Concat", *slots, axis=1), INT64)
        step.give(output, b.cast(b("Add", b("Mod", hashes, 2**bits), 1), _UINT32))
    return True


def _murmur_round(state: int, block: int) -> int:
    def rotated(number: int, by: int) -> int:
        return ((number % 2**32) << by | (number % 2**32) >> (32 - by)) % 2**32

    return (rotated(state ^ rotated(block * 0xCC9E2D51, 15) * 0x1B873593, 13) * 5 + 0xE6546B64) % 2**32


def _as_hashed(b: Builder, items: ir.Value, dtype: ir.DataType) -> ir.Value:
    if dtype.is_floating_point():
        return b.where(b("Not", b("Equal", items, b.constant(0, dtype))), items, 0, dtype)
    return text.trimmed(b, items) if dtype.is_string() else items


def missing_hashes(step: Step) -> bool:
    """hashes NaN and "" to the missing key, -0 as 0, and text trimmed; text beyond ASCII still differs"""
    b, changed = step.b, False
    for output, source in step.pairs:
        rows = step.inputs[source]
        if output not in step.outputs or not (rows.dtype.is_string() or rows.dtype.is_floating_point()):
            continue
        if rows.dtype.is_string():
            present = b("Equal", b.place_in(rows.items, [""]), 0)
        else:
            present = b("Not", b("IsNaN", rows.items))
        if node := step.nodes_behind(output).get("MurmurHash3"):
            node.replace_input_with(0, _as_hashed(b, first_input(node), rows.dtype))
        step.give(output, b.where(present, step.outputs[output].items, 0, _UINT32), rows.lengths)
        changed = True
    return changed
