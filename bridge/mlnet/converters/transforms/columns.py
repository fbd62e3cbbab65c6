"""The stages that copy, join, cut and convert columns."""

from collections.abc import Iterator
from functools import partial

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.columns import Features
from bridge.building.operations.ragged import Keep
from bridge.building.values import BOOL, FLOAT, INT64, STRING, Value
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.converter import Converter
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer, held_type
from bridge.mlnet.converters.transforms.formatting import FloatText
from bridge.tables.columns import Column
from bridge.tables.moments import YEAR_ONE


class KeepsValues(Converter):
    """A stage after which an input's usual values are still the same."""

    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        return slots


class ColumnCopying(KeepsValues):
    pattern, takes_times = "^ColumnCopying", True

    def convert(self, step: Step) -> None:
        step.outputs = {output: step.inputs[source] for output, source in step.pairs if output in step.made}


class OptionalColumn(Converter):
    """The graph's input already has the default."""

    pattern = "^OptionalColumn"

    def convert(self, step: Step) -> None:
        step.outputs = {name: step.inputs[name] for name in step.made}


class TypeConverting(KeepsValues):
    pattern, takes_times = "^TypeConverting", True

    def convert(self, step: Step) -> None:
        for output, source in step.pairs:
            given, dtype = step.source(source), held_type(step.made[output])
            if given.clock or step.made[output].clock:
                step.give(output, _from_time(step.b, step.value(source), given, step.made[output]))
                continue
            if given.size and given.dtype.is_floating_point() and dtype.is_floating_point():
                step.give(output, step.inputs[source].cast(step.b, dtype))
                continue
            if dtype is STRING and (given.dtype is BOOL or given.dtype.is_floating_point()):
                step.repaired("numbers as text", "writes floats and booleans with .NET's digits and spelling")
            step.map_items(output, source, partial(_converted, step.b, dtype))

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if any(column.dtype is STRING for column in step.made.values()):
            yield (
                "The graph formats numbers as text in another way than .NET. Convert them outside the model."
            )


def _from_time(b: Builder, value: Value, given: Column, made: Column) -> Value:
    """As a number, a DateTime is its ticks."""
    if not given.clock or made.dtype is STRING:
        raise UnsupportedError("It converts between DateTime and text. Export the later stages with --from")
    return value if made.clock else b("Mul", b("Sub", value, YEAR_ONE), 10)


def _converted(b: Builder, dtype: ir.DataType, items: Value) -> Value:
    if dtype is STRING and items.dtype.is_floating_point():
        return b.apply(FloatText(), [items], Value(STRING, items.width))[0]
    if dtype is STRING and items.dtype is BOOL:
        return b("Gather", b.constant(["False", "True"], STRING), b.cast(items, INT64))
    return b.cast(items, dtype)


class ColumnConcatenating(Converter):
    pattern, names_slots = "^ColumnConcatenating", True

    def _groups(self, step: Transformer) -> Iterator[tuple[str, list[str]]]:
        return zip(step.get("_columns.*.Name"), step.get("_columns.*._sources.*.0"), strict=True)

    def convert(self, step: Step) -> None:
        step.repaired(
            "concatenation",
            "concatenates in the columns' own type, and without FeatureVectorizer, "
            "which crashes on an empty batch",
        )
        b = step.b
        for name, sources in self._groups(step):
            if step.made[name].size:
                joined, dtype = Features.joined(step.inputs[own] for own in sources), step.made[name].dtype
                # Texts become one value, so that the tokenizers that read it share their work.
                step.give(name, joined.matrix(b, dtype) if dtype.is_string() else joined)
            elif len(sources) == 1:
                step.give(name, step.inputs[sources[0]])
            else:
                parts = [step.rows(source) for source in sources]
                items, keep = b.joined([part.items for part in parts]), b.joined([p.mask(b) for p in parts])
                step.apply(name, Keep(), items, keep)

    def failed_export(self, step: Evidence) -> Iterator[str]:
        if any(column.dtype is STRING or not column.size for column in step.made.values()):
            yield "Concatenate exports only for numbers of a fixed size. Encode each text column first."
        if any(column.dtype is BOOL for column in step.made.values()):
            yield "Concatenate does not export for booleans. Convert them to Single first."

    def wrong_rows(self, step: Evidence) -> Iterator[str]:
        if any(column.dtype is not FLOAT for column in step.made.values()):
            yield "The graph concatenates as float32, which rounds other types. Convert them to Single first."

    def trace(self, step: Transformer, tracer: Tracer) -> dict[str, Slots]:
        made = dict[str, Slots]()
        for name, sources in self._groups(step):
            made[name], start = {}, 0
            for source in sources:
                made[name] |= {start + slot: origin for slot, origin in tracer.slots(source).items()}
                start += step.source(source).size or 1
        return made


class SlotsDropping(Converter):
    pattern = "^SlotsDropping"

    def _kept(self, step: Transformer, place: int) -> list[int]:
        spans = zip(step.get(f"SlotsMin.{place}"), step.get(f"SlotsMax.{place}"), strict=True)
        size = step.sources[place].size
        dropped = {slot for low, high in spans for slot in range(low, min(high + 1, size))}
        return [slot for slot in range(size) if slot not in dropped]

    def convert(self, step: Step) -> None:
        for place, (output, source) in enumerate(step.pairs):
            if not step.source(source).size:
                raise UnsupportedError("It drops slots of rows whose lengths vary")
            if kept := self._kept(step, place):
                step.repaired(
                    "selected slots", "selects the features of every row in a batch, not of the first alone"
                )
                step.give(output, step.inputs[source].select(step.b, kept))
            else:  # ML.NET leaves one slot, which holds the type's default.
                first = step.inputs[source].column(step.b, 0).dense(step.b).value
                step.give(output, step.b.filled(first, 1, "" if first.dtype is STRING else 0, first.dtype))

    def wrong_batches(self, step: Evidence) -> Iterator[str]:
        yield "The graph selects the features of the first row only. Run one row at a time."

    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        return {new: slots[old] for new, old in enumerate(self._kept(step, place)) if old in slots}


class CustomMapping(Converter):
    pattern = "CustomMapping"
    workaround = "ONNX cannot hold code: do this work first, and export the rest with --from."
