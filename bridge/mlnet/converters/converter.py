"""The base of the classes that each hold all that is known about one kind of ML.NET stage."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import onnx

from bridge import serde
from bridge.building.operations.foreign import Spliced
from bridge.building.operations.ragged import Rows
from bridge.building.values import Value
from bridge.errors import UnsupportedError
from bridge.mlnet.converters.origins import Slots, Tracer
from bridge.mlnet.converters.step import Evidence, Step, Transformer
from bridge.mlnet.runtime import onnx_name
from bridge.tables.columns import Column
from bridge.validation.trees import Splits


@dataclass(frozen=True)
class Decisions:
    """Trees or bin edges over the slots of one column, which probe rows try to cover.

    Attributes:
        sets: None for bin edges. For trees, the slots of each categorical split. The features after the
            column's last slot say, for each of these sets, whether a row has one of its slots.
    """

    column: Column
    trees: Sequence[Splits]
    sets: Sequence[tuple[int, ...]] | None = None


class Converter:
    """A kind of stage. The catalog finds each subclass that has a `pattern` of its own.

    This class itself serves the stages that no subclass describes, with ML.NET's own export of them.

    Attributes:
        pattern: It is searched for in the transformer's name. Of several matches, the most derived wins.
        workaround: What a user can do if the stage cannot be exported.
        names_slots: Whether its columns have slot names, for which ML.NET's export has dummy nodes.
        takes_times: Whether it knows that the graph holds a DateTime as microseconds since 1970.
    """

    pattern = ""
    takes_times = False
    workaround = "Use another, do its work outside the model, or leave its columns out with --outputs."
    names_slots = False

    def convert(self, step: Step) -> None:
        """Give each column that the step makes, or raise UnsupportedError."""
        export = step.chain.export(list(step.made), last_only=True)
        if export.failure or export.drops_a_stage:
            return
        piece = serde.from_proto(onnx.ModelProto.FromString(export.content)).graph
        read = {value for node in piece for value in node.inputs if value is not None}
        if any(not (value.producer() or value.is_initializer() or value.is_graph_input()) for value in read):
            return
        for unread in [value for value in piece.inputs if value not in read]:
            piece.inputs.remove(unread)
        given = [step.rows(str(value.name)) for value in piece.inputs if not value.is_initializer()]
        if any(rows.lengths for rows in given) or not all(column.size for column in step.made.values()):
            raise UnsupportedError("It works on rows whose lengths vary")
        dtypes = [column.dtype for column in step.made.values()]
        spliced = Spliced(piece, [piece.value(onnx_name(name)) for name in step.made], dtypes)
        items = [
            step.b.cast(rows.items, value.dtype)
            for rows, value in zip(given, (v for v in piece.inputs if not v.is_initializer()), strict=True)
            if value.dtype
        ]
        for name, value in zip(step.made, step.b.apply(spliced, items, *map(Value, dtypes)), strict=True):
            step.give(name, Rows(value))

    # The known defects of ML.NET's export, by the way in which they show. Each method gives those that the
    # evidence bears out, with their workarounds, and `validate` names the first.

    def omitted(self, step: Evidence) -> Iterable[str]:
        return ()

    def failed_export(self, step: Evidence) -> Iterable[str]:
        return ()

    def failed_run(self, step: Evidence) -> Iterable[str]:
        return ()

    def wrong_batches(self, step: Evidence) -> Iterable[str]:
        return ()

    def wrong_rows(self, step: Evidence) -> Iterable[str]:
        return ()

    def limits(self, step: Evidence) -> Iterable[str]:
        """The differences that remain in our own export."""
        return ()

    def trace(self, step: Transformer, tracer: Tracer) -> dict[str, Slots]:
        """Note what the step knows of the model's inputs, and return the origins of its columns' slots."""
        return {
            output: self.passed_on(step, tracer, place, slots)
            for place, (output, source) in enumerate(step.pairs if step.kind() == "OneToOne" else ())
            if (slots := tracer.slots(source))
        }

    def passed_on(self, step: Transformer, tracer: Tracer, place: int, slots: Slots) -> Slots:
        """The same, for the pair of columns at `place`, whose input has the origins `slots`."""
        return {}

    def decisions(self, step: Transformer) -> Iterable[Decisions]:
        return ()


class Unexported(Converter):
    """A kind of stage for which ML.NET has no exporter."""

    def failed_export(self, step: Evidence) -> Iterable[str]:
        yield "ML.NET has no exporter for this stage. Use onnx-bridge export, which writes it."
