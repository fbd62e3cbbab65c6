"""What validation needs to know of a trained model, whatever its framework."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Protocol

from bridge.errors import InvalidTypeError, InvalidValueError, RunError
from bridge.tables.columns import Column, Schema
from bridge.tables.reading import Table
from bridge.validation.ties import LabelRule

if TYPE_CHECKING:
    from bridge.validation.faulty_stage import StageFault
    from bridge.validation.results import Findings
    from bridge.validation.trees import Forest


class RefusedRowsError(RunError):
    """A Source raises this where the model itself does not accept some row of a batch."""


@dataclass(frozen=True)
class Stage:
    """One step of a pipeline. `index` counts from 0, with nested pipelines flattened."""

    index: int
    name: str


@dataclass(frozen=True)
class Repair:
    """A change to the framework's own export. `stage` is None for a change to the graph as a whole."""

    name: str
    detail: str
    stage: Stage | None = None


@dataclass(frozen=True)
class Export:
    """A serialized ONNX model, or the reason why there is none.

    Attributes:
        failure: Why `content` is empty, or "".
        warnings: The exporter's own warnings.
        stage: The stage that `failure` is about, if that is known.
        caveats: The kinds of row on which a repaired export is known to be wrong.
        drops_a_stage: Whether the exporter left a stage out of the graph and carried on.
        lost: The output columns that `failure` is about, if that is known.
        listing: The operations from which a repaired export was expanded. A proof keeps them only at first.
        program: The file for the managed runtime, if that was asked for.
    """

    content: bytes
    failure: str = ""
    warnings: tuple[str, ...] = ()
    repairs: tuple[Repair, ...] = ()
    stage: Stage | None = None
    caveats: tuple[str, ...] = ()
    drops_a_stage: bool = False
    lost: frozenset[str] = frozenset()
    listing: Any = field(default=None, repr=False, compare=False)
    program: bytes = field(default=b"", repr=False)


class Compiler(Protocol):
    """Makes an export's program for the managed runtime."""

    def compiled(self, export: Export, given: Collection[str]) -> bytes | Export:
        """The program, or an export whose `failure` says why there is none. `given` are the fed columns."""

    def sealed(self, program: bytes, metadata: Mapping[str, str]) -> bytes:
        """The program's file."""


@dataclass(frozen=True)
class Signature:
    """The columns that a Source takes and gives.

    Attributes:
        framework: The name by which reports call the Source, such as "ML.NET".
        computed: The names of the columns that the model computes. Other outputs only repeat an input.
        reads: The inputs that an output depends on. By default they are the required ones.
        onnx_names: The names under which an export may give an output, best first. By default, its own.
        label_rule: How a classifier's label follows from its scores.
        versions: The versions of the framework's components, for reports.
        predictions: The outputs that a user scores with, if the model makes predictions.
        fed: The columns that the export takes, if those are not `inputs`: it starts later, or takes pixels.
        caller_must: What the caller of such an export must do to make those columns, step by step.
        exact_columns: Whether an export must take and give each column under its name and in its type. If
            not, it may take them joined in one matrix, and in the types that its converter chose.
        vector_rows: Whether each row of an output is a flat vector, so that one value is given as [N, 1].
            Other dimensions then only earn a warning. If not, they are another answer, and one value is [N].
        is_opaque: Whether the model shows nothing of what it takes, so that no rows can be made from it.
        targets: The outputs whose slots are separate predictions, each on a scale of its own.
    """

    framework: str
    inputs: Schema
    outputs: tuple[Column, ...]
    computed: frozenset[str]
    stages: tuple[Stage, ...] = ()
    reads: Mapping[str, frozenset[str]] = field(default_factory=dict)
    onnx_names: Mapping[str, tuple[str, ...]] = field(default_factory=dict)
    label_rule: LabelRule | None = None
    versions: Mapping[str, str] = field(default_factory=dict)
    predictions: frozenset[str] = frozenset()
    fed: tuple[Column, ...] = ()
    caller_must: tuple[str, ...] = ()
    exact_columns: bool = True
    vector_rows: bool = True
    is_opaque: bool = False
    targets: frozenset[str] = frozenset()

    def inputs_of(self, output: Column) -> frozenset[str]:
        return self.reads.get(output.name, self.inputs.required)

    def determined_by(self, given: Collection[str]) -> tuple[Column, ...]:
        """The outputs that can be computed from the `given` inputs alone."""
        return tuple(c for c in self.outputs if c.dtype and self.inputs_of(c) <= set(given))


class Source(Protocol):
    """A trained model in its own framework, and the authority on the right answer.

    A Source must pickle, since an executor may score with it in another process. It never opens an engine.
    A class that derives from this one needs only `signature`, `score` and the two exports.
    """

    @property
    def signature(self) -> Signature: ...

    @property
    def files(self) -> tuple[str, ...]:
        """The files that the model was loaded from, which no output may overwrite."""
        return ()

    def score(self, batch: Any, outputs: Sequence[Column]) -> Any:
        """Return a RecordBatch of `outputs`, for a RecordBatch that holds the inputs in their own types."""

    def stock_export(self, outputs: Sequence[Column]) -> Export:
        """Export the model as the framework's own converter does. It may give more than `outputs`."""

    def repaired_export(self, outputs: Sequence[Column]) -> Export:
        """Export `outputs`, with the known defects of the stock export repaired."""

    def forests(self, outputs: Sequence[Column]) -> Iterable["Forest"]:
        """The trees and bin edges behind `outputs`, in running order. Probe rows are made for them."""
        return ()

    def tied_rows(self, batch: Any) -> Any:
        """A mask of the rows whose answer hangs on a tie of distances, or False. They make no probe rows."""
        return False

    def for_fields(self, names: Callable[[], list[str]], open_table: Callable[[Schema], Table]) -> "Source":
        """Return the Source for data whose fields have these `names`, if the model does not list its own."""
        return self

    def open_data(self, data: Any, open_table: Callable[[Any], Table]) -> Table:
        """Open the user's data. A Source whose rows name files finds those files here."""
        return open_table(data)

    def with_made_up_files(self, batch: Any) -> Any:
        """Return made-up rows in which each column of paths names files that exist."""
        return batch

    def for_table(self, table: Table) -> "Source":
        """Return the Source for this data, which may lack an optional column or settle an open type."""
        return self

    def with_options(self, *, opset: int | None, from_stage: str | int | None) -> "Source":
        """Return the Source whose repaired export has this opset, and starts at this stage."""
        if opset is not None or from_stage is not None:
            flag = "--from" if opset is None else "--opset"
            raise InvalidValueError(f"{flag} does not apply to {self.signature.framework} models")
        return self

    def onnx_inputs(self, batch: Any) -> Any:
        """Return a RecordBatch of the signature's `fed` columns, for a RecordBatch of its inputs."""
        return batch

    def first(self, count: int) -> "Source":
        """Return the Source that runs only the first `count` stages."""
        return self

    def isolated_export(self, stage: Stage, outputs: Sequence[Column]) -> Export | None:
        """Export `outputs` with every stage repaired but this one, to see what its rounding does to them.

        Return None if the stage's stock export rounds no differently, or if the Source cannot tell.
        """
        return None

    def explain(self, fault: "StageFault") -> str:
        """Name the known cause of a fault in this Source's last stage, with its workaround, or return ""."""
        return ""

    def explain_file(self, findings: "Findings", outputs: Sequence[Column]) -> str:
        """Say why a user's own file goes wrong where a new export does not, or return ""."""
        return ""


def choose(outputs: tuple[Column, ...], names: Sequence[str] | None) -> tuple[Column, ...]:
    """Pick outputs by the names that a user gave. None picks all."""
    if names is None:
        return outputs
    by_name = {column.name: column for column in outputs}
    if isinstance(names, str) or not names:
        raise InvalidTypeError(f"columns is a list of at least one name, got {names!r}")
    if unknown := [name for name in names if name not in by_name]:
        raise InvalidValueError(f"there is no output {unknown[0]!r}, only {', '.join(map(repr, by_name))}")
    return tuple(by_name[name] for name in dict.fromkeys(names))


def find_stage(stages: Sequence[Stage], wanted: str | int) -> Stage:
    """Find a stage by its number, or by a part of its name that no other stage has."""
    text = str(wanted).casefold()
    found = [s for s in stages if (str(s.index) == text if text.isdecimal() else text in s.name.casefold())]
    if len(found) != 1:
        listed = ", ".join(f"{stage.index} {stage.name}" for stage in found or stages)
        problem = "several stages are" if found else "no stage is"
        raise InvalidValueError(f"{problem} called {wanted!r}: give the number of one of {listed}")
    return found[0]
