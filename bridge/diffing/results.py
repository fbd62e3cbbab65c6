"""What `diff` found."""

from dataclasses import dataclass, field
from typing import Literal

from bridge import ir
from bridge.compare import Difference, Tolerance

Role = Literal["input", "output", "value"]


@dataclass(frozen=True)
class Cause:
    """One mistake, such as a wrong scale. Undoing an entry's exact causes makes A and B agree."""

    kind: str
    text: str
    details: dict[str, object] = field(default_factory=dict)
    exact: bool = True
    """False if A and B are only alike once the causes are undone, as resampled pictures are."""


@dataclass(frozen=True)
class Entry:
    """One value on both sides. A side that lacks it is None, and then there is no `difference`."""

    data_set: str
    role: Role
    name: str
    a: ir.Data | None
    b: ir.Data | None
    difference: Difference | None = None
    causes: tuple[Cause, ...] = ()

    @property
    def agrees(self) -> bool:
        return self.a is not None and self.b is not None and self.difference is None


@dataclass(frozen=True)
class Diff:
    """`entries` has each data set's inputs before its outputs. `notes` says what was paired or left out."""

    a: str
    b: str
    entries: tuple[Entry, ...]
    tolerance: Tolerance
    notes: tuple[str, ...] = ()
    partial: bool = False
    """Whether one side has values or data sets that were not compared."""

    @property
    def verdict(self) -> Literal["agrees", "differs"]:
        return "agrees" if all(entry.agrees for entry in self.entries) else "differs"

    @property
    def exit_code(self) -> int:
        return int(self.verdict != "agrees")
