"""Repairs for the conversions to and from keys. Keys count from 1, and 0 means a missing value."""

import numpy as np

from bridge import ir
from bridge.building import ragged
from bridge.building.builder import DOUBLE, FLOAT, INT64
from bridge.mlnet.repairs.step import Step, first_input, repair
from bridge.tables.columns import missing_value


@repair("missing key", "gives ML.NET's value for the missing key: the empty text, NaN or 0")
def missing_key(step: Step) -> bool:
    b, pairs = step.b, step.pairs
    if all(output in step.outputs and step.made[output].dtype.is_string() for output, _ in pairs):
        pairs = [
            (output, source) for output, source in pairs if not _is_best_class(step.inputs[source].items)
        ]
    for output, source in pairs:
        column, keys = step.made[output], step.inputs[source]
        values = b.constant([missing_value(column), *step.before.key_values(source)], column.dtype)
        places = b.cast(ragged.padded(b, keys), INT64)
        step.give(output, b("Gather", values, places), keys.lengths)
    return bool(pairs)


def _is_best_class(key: ir.Value) -> bool:
    """Whether `key` comes from ML.NET's ArgMax over the classes, and so is never the missing key."""
    while (node := key.producer()) and node.op_type in ("Identity", "Cast", "Add", "Unsqueeze"):
        key = first_input(node)
    return node is not None and node.op_type == "ArgMax"


@repair("small integer keys", "maps 8-bit integers to keys, which ML.NET does not export")
def small_integer_keys(step: Step) -> bool:
    if not step.failure or any(not step.source(source).dtype.is_integer() for _, source in step.pairs):
        return False
    b = step.b
    for output, source in step.pairs:
        places = b.place_in(b.cast(step.inputs[source].items, INT64), map(int, step.chain.key_values(output)))
        step.give(output, b.cast(places, step.made[output].dtype), step.inputs[source].lengths)
    return True


@repair("text mapping", "maps text to text, which ML.NET does not export")
def text_mapping(step: Step) -> bool:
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


@repair("double keys", "looks float64 values up exactly, where ML.NET's graph rounds them to float32")
def double_keys(step: Step) -> bool:
    b, changed = step.b, False
    for output, source in step.pairs:
        rows = step.inputs[source]
        if rows.dtype is not DOUBLE or output not in step.outputs:
            continue
        mapped = step.name.startswith("ValueMapping")
        keys = np.array(
            step.get("_valueMap._mapping.*.Key") if mapped else step.chain.key_values(output), float
        )
        order, encoder, changed = np.argsort(keys), step.nodes_behind(output)["LabelEncoder"], True
        at = b.count_below(rows.items, [keys[order].tolist()], DOUBLE)
        found = b("Equal", b("Gather", np.append(keys[order], np.nan), at), rows.items)
        encoder.replace_input_with(0, b.where(found, b("Gather", np.append(order, -1), at), -1, INT64))
        del encoder.attributes["keys_floats"]
        encoder.attributes["keys_int64s"] = ir.Attr(
            "keys_int64s", ir.AttributeType.INTS, list(range(len(keys)))
        )
    return changed


@repair("one hot shape", "gives a one-hot column the shape that is declared for it")
def one_hot_shape(step: Step) -> bool:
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


@repair("binary keys", "writes keys in binary, which ML.NET does not export")
def binary_keys(step: Step) -> bool:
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
