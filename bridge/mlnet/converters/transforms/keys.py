"""The conversions to and from keys, and other lookups. Keys count from 1, and 0 means a missing value."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from bridge.building.builder import Builder
from bridge.building.columns import Features, OneHot
from bridge.building.operations.lookup import look_up, place_in
from bridge.building.operations.ragged import Rows
from bridge.building.values import DOUBLE, FLOAT, STRING, Value
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer, held_type
from bridge.tables.columns import missing_value

_MOST_ONE_HOTS = 16  # A longer vector of keys is quicker as one dense column.


class _Lookup(Converter):
    def _repair_doubles(self, step: Step) -> None:
        if any(column.dtype is DOUBLE for column in step.sources):
            step.repaired(
                "double keys", "looks float64 values up exactly, where ML.NET's graph rounds them to float32"
            )

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if any(column.dtype is DOUBLE for column in step.sources):
            yield "The graph looks a float64 up as a float32, so it finds near misses. Convert it to Single."


class ValueToKey(_Lookup):
    pattern = "^ValueToKey"

    def _takes_bytes(self, step: Transformer) -> bool:
        return any(column.dtype.is_integer() and column.dtype.bitwidth == 8 for column in step.sources)

    def convert(self, step: Step) -> None:
        if self._takes_bytes(step):
            step.repaired("small integer keys", "maps 8-bit integers to keys, which ML.NET does not export")
        self._repair_doubles(step)
        for place, (output, source) in enumerate(step.pairs):
            if step.source(source).dtype is STRING:
                terms = step.chain.key_values(output) or []
            else:  # The column's key values may have been turned into text.
                path = f"_unboundMaps.{place}"
                terms = (step.get(f"{path}._values._entries.*.Value") or [])[: step.get(f"{path}.Count")]
            step.give(output, place_in(step.b, step.value(source), terms))

    def failed_export(self, step: Evidence) -> Iterator[str]:
        if self._takes_bytes(step):
            yield "8-bit integers do not export as keys. Convert them to Int32 first."

    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        tracer.note_vocabulary(slots, step.chain.key_values(step.pairs[place][0]) or [])
        return {}


class ValueMapping(_Lookup):
    pattern = "^ValueMapping"

    def _is_of_texts(self, step: Transformer) -> bool:
        return all(column.dtype is STRING for column in (*step.made.values(), *step.sources))

    def convert(self, step: Step) -> None:
        if self._is_of_texts(step):
            step.repaired("text mapping", "maps text to text, which ML.NET does not export")
        self._repair_doubles(step)
        keys, values = (step.get(f"_valueMap._mapping.*.{part}") for part in ("Key", "Value"))
        if isinstance(default := step.get("_valueMap._missingValue"), list):
            raise UnsupportedError("It maps each value to a vector")
        table = dict(zip(keys, values, strict=True))
        for output, source in step.pairs:
            dtype = held_type(step.made[output])
            step.map_items(
                output, source, partial(look_up, step.b, table=table, default=default, dtype=dtype)
            )

    def failed_export(self, step: Evidence) -> Iterator[str]:
        if self._is_of_texts(step):
            yield "A mapping from text to text does not export. Map to keys or numbers."

    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        tracer.note_vocabulary(slots, step.get("_valueMap._mapping.*.Key"))
        return {}


def _keys(step: Step, source: str) -> Rows:
    """A column of keys, padded with 0. A key that a caller or a cast gave may be too high, and is missing."""
    b, rows = step.b, step.rows(source)
    keys, maker = rows.padded(b), rows.items.producer()
    if maker is None or maker.op_type == "Cast":
        keys = b.where(b("Less", keys, step.source(source).key_count + 1), keys, 0)
    return Rows(keys, rows.lengths)


class KeyToValue(Converter):
    pattern = "^KeyToValue"

    def convert(self, step: Step) -> None:
        stages = [*zip(step.chain.model.stages, step.before.layout.made, strict=False)]
        makers = {column.name: stage.name for stage, made in stages for column in made}
        for output, source in step.pairs:
            column, keys = step.made[output], _keys(step, source)
            if column.dtype is not STRING or not makers.get(source, "").startswith("MulticlassPrediction"):
                step.repaired(
                    "missing key", "gives ML.NET's value for the missing key: the empty text, NaN or 0"
                )
            values = step.b.constant([missing_value(column), *step.before.key_values(source)], column.dtype)
            step.give(output, Rows(step.b("Gather", values, keys.items), keys.lengths))

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if any(0 in keys for keys in step.values):
            yield (
                "For the missing key the graph gives '_Unused' or 0, and ML.NET '' or NaN. "
                "Check the key for 0."
            )


class KeyToVector(Converter):
    pattern, names_slots = "^KeyToVector", True

    def convert(self, step: Step) -> None:
        b = step.b
        for place, (output, source) in enumerate(step.pairs):
            given, keys = step.source(source), _keys(step, source)
            counts = given.size != 1 and step.get(f"_columns.{place}.OutputCountVector")
            if not (counts and given.size):
                step.repaired("one hot shape", "gives a one-hot column the shape that is declared for it")
            known = range(1, given.key_count + 1)
            if not counts and 0 < given.size <= _MOST_ONE_HOTS:
                parts = [b("Gather", keys.items, [at], axis=1) for at in range(given.size)]
                codes = [keys.items] if given.size == 1 else parts
                step.give(output, Features.of(*(OneHot.of(own, len(known) + 1, known) for own in codes)))
            elif counts:
                step.give(output, b("ReduceSum", _flags(b, keys.items, known), axes=[1], keepdims=0))
            else:
                step.give(output, _side_by_side(b, _flags(b, keys.items, known), keys, len(known)))


def _flags(b: Builder, keys: Value, known: range) -> Value:
    return b.add("OneHotEncoder", [keys], [Value(FLOAT)], cats_int64s=[*known], zeros=1)[0]


def _side_by_side(b: Builder, items: Value, keys: Rows, count: int) -> Rows:
    """Rows that have `count` of `items` [N, T, count] for each key."""
    return Rows(b("Flatten", items, axis=1), keys.lengths and b("Mul", keys.lengths, count))


class KeyToBinaryVector(Converter):
    pattern = "^KeyToBinaryVector"

    def convert(self, step: Step) -> None:
        step.repaired("binary keys", "writes keys in binary, which ML.NET does not export")
        b = step.b
        for output, source in step.pairs:
            keys, bits = step.rows(source), step.source(source).key_count.bit_length() + 1
            # The missing key is one below the first, and so all ones.
            numbers = b("Unsqueeze", b("Add", keys.items, 2**bits - 1), axes=[2])
            digits = b("Mod", b("Div", numbers, 2 ** np.arange(bits)[::-1]), 2)
            step.give(output, _side_by_side(b, digits, keys, bits))
