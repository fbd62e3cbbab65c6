"""What a validation found."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from bridge.compare import Tolerance
from bridge.compare.sampling import Point, thinned
from bridge.tables.columns import Column
from bridge.validation.source import Export, Repair, Stage
from bridge.validation.ties import are_rare

ENGINES = ("dotnet", "python")
MAX_EXAMPLES = 3

Shape = tuple[int | str | None, ...]
"""An output's dimensions, with "N" for the number of rows and None for one that varies from row to row."""


def usual_shape(column: Column) -> Shape:
    """The shape in which an export is expected to give a column."""
    return ("N", *(dim or None for dim in column.shape or (1,)))


class Verdict(StrEnum):
    """From best to worst."""

    AGREES = "agrees"
    AGREES_ROW_BY_ROW = "agrees-row-by-row"
    DIFFERS = "differs"
    RUN_FAILED = "run-failed"
    EXPORT_FAILED = "export-failed"

    @property
    def severity(self) -> int:
        return list(Verdict).index(self)


@dataclass(frozen=True)
class Example:
    """A row that differs, as text. `answers` holds the Source's and the export's, for each wrong column."""

    row: int
    inputs: dict[str, str]
    answers: dict[str, tuple[str, str]]
    in_batch: bool


@dataclass
class Tally:
    """What one engine showed on some rows. Each counter holds a number of rows for each column."""

    rows: int = 0
    single_rows: int = 0
    """How many were also run alone."""
    mismatched: Counter[str] = field(default_factory=Counter)
    mismatched_in_batches: Counter[str] = field(default_factory=Counter)
    near_ties: Counter[str] = field(default_factory=Counter)
    missing: set[str] = field(default_factory=set)
    failure: str = ""
    """Why the graph did not load, or did not run on a row alone."""
    batch_failure: str = ""
    timed_out: bool = False
    shapes: dict[str, set[Shape]] = field(default_factory=dict)
    """The shapes in which the graph gave each column."""
    examples: list[Example] = field(default_factory=list)
    points: dict[str, list[Point]] = field(default_factory=dict)
    """For each float column, a sample of its values for a plot. The Source's are the expected ones."""

    @property
    def frequent_flips(self) -> Counter[str]:
        """The near ties of each column in which they are too many to excuse."""
        return Counter({name: n for name, n in self.near_ties.items() if not are_rare(n, self.rows)})

    @property
    def verdict(self) -> Verdict:
        if self.failure:
            return Verdict.RUN_FAILED
        if self.mismatched.total() or self.frequent_flips:
            return Verdict.DIFFERS
        if self.batch_failure or self.mismatched_in_batches.total():
            return Verdict.AGREES_ROW_BY_ROW
        return Verdict.AGREES

    def add(self, other: "Tally") -> None:
        self.rows += other.rows
        self.single_rows += other.single_rows
        self.mismatched += other.mismatched
        self.mismatched_in_batches += other.mismatched_in_batches
        self.near_ties += other.near_ties
        self.missing |= other.missing
        for name, shapes in other.shapes.items():
            self.shapes.setdefault(name, set()).update(shapes)
        self.timed_out |= other.timed_out
        self.failure = self.failure or other.failure
        self.batch_failure = self.batch_failure or other.batch_failure
        self.examples = sorted(self.examples + other.examples, key=lambda e: e.in_batch)[:MAX_EXAMPLES]
        for name, points in other.points.items():
            self.points[name] = thinned(self.points.get(name, []) + points)


@dataclass
class Findings:
    """What each engine showed on the user's rows, or on the probe rows.

    `refused` counts the rows that the Source itself did not accept, which are not among `rows`.
    """

    rows: int = 0
    engines: dict[str, Tally] = field(default_factory=dict)
    refused: int = 0
    refusal: str = ""

    @property
    def verdict(self) -> Verdict:
        return worst(tally.verdict for tally in self.engines.values())

    @property
    def timed_out(self) -> bool:
        return any(tally.timed_out for tally in self.engines.values())

    def most(self, counter: str, column: str) -> int:
        """One of a Tally's counts, on the engine where it is highest."""
        return max((getattr(tally, counter)[column] for tally in self.engines.values()), default=0)

    def count_frequent_flips(self) -> bool:
        """Once all rows are in, count the flips that are not rare as mismatches. Return whether there are."""
        flips = [(tally, tally.frequent_flips) for tally in self.engines.values()]
        for tally, frequent in flips:
            tally.mismatched += frequent
            tally.near_ties -= frequent
        return any(frequent for _, frequent in flips)

    def add(self, other: "Findings") -> None:
        self.rows += other.rows
        self.refused += other.refused
        self.refusal = self.refusal or other.refusal
        for name, tally in other.engines.items():
            self.engines.setdefault(name, Tally()).add(tally)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    return max(verdicts, key=lambda verdict: verdict.severity, default=Verdict.AGREES)


@dataclass(frozen=True)
class Coverage:
    """How much of the model the compared rows reached.

    Attributes:
        leaves, reached: The leaves of all its trees, and those at which some row ended.
        reached_alone: Those of `reached` that were proven only on their stage's own inputs.
        categories, categories_reached: The categories that it knows, and those that some row held.
    """

    leaves: int = 0
    reached: int = 0
    reached_alone: int = 0
    categories: int = 0
    categories_reached: int = 0


@dataclass(frozen=True)
class Validation:
    """The result of `validate`.

    Attributes:
        data, probes: What was found on the user's rows, and on the probe rows; None where there were none.
        columns: The columns that were compared.
        computed: The names of the columns that some stage makes.
        stage: The first stage at fault, if one is.
        cause: A known cause with its workaround, or "".
        repairable: Whether `export` gives a graph that agrees on the rows at fault.
        export: What was checked.
        notes: How the data was read, and what was left out.
        framework: The name of the Source's framework.
        vector_rows: See `Signature`.
        follows_spread: Whether `tolerance` was narrowed to a thousandth of each output's spread.
    """

    data: Findings | None
    probes: Findings | None
    columns: tuple[Column, ...]
    computed: frozenset[str]
    stages: tuple[Stage, ...]
    stage: Stage | None
    cause: str
    repairable: bool
    export: Export = field(repr=False)
    notes: tuple[str, ...]
    batch_size: int
    tolerance: Tolerance
    versions: dict[str, str]
    framework: str
    vector_rows: bool
    coverage: Coverage
    follows_spread: bool

    @property
    def export_failure(self) -> str:
        """Why there was nothing to check, or ""."""
        return self.export.failure

    @property
    def warnings(self) -> tuple[str, ...]:
        """The exporter's own warnings."""
        return self.export.warnings

    @property
    def repairs(self) -> tuple[Repair, ...]:
        """The repairs that `export` made."""
        return self.export.repairs

    @property
    def parts(self) -> dict[str, Findings]:
        return {name: part for name, part in (("data", self.data), ("probes", self.probes)) if part}

    @property
    def rows(self) -> int:
        return self.data.rows if self.data else 0

    @property
    def verdict(self) -> Verdict:
        return Verdict.EXPORT_FAILED if self.export_failure else worst(p.verdict for p in self.parts.values())

    @property
    def sampled(self) -> bool:
        """Whether the data was so long that only a sample of its rows was also run alone."""
        tallies = self.data.engines.values() if self.data else ()
        return any(tally.single_rows < tally.rows and not tally.failure for tally in tallies)

    def shape_of(self, column: Column) -> Shape | None:
        """The shape in which the export gave a column, if it did. An unusual shape goes before the usual."""
        tallies = [tally for part in self.parts.values() for tally in part.engines.values()]
        shapes = {shape for tally in tallies for shape in tally.shapes.get(column.name, ())}
        return max(shapes - {self.expected_shape(column)} or shapes, key=str, default=None)

    def expected_shape(self, column: Column) -> Shape:
        return usual_shape(column) if self.vector_rows or column.shape else ("N",)

    def accepts(self, verdict: Verdict) -> bool:
        return verdict is Verdict.AGREES or (verdict is Verdict.AGREES_ROW_BY_ROW and self.batch_size == 1)

    @property
    def exit_code(self) -> int:
        return 0 if self.accepts(self.verdict) else 1
