"""What `compare` found."""

from dataclasses import dataclass
from typing import Literal

from bridge import ir
from bridge.compare import Difference, Tolerance

BLANK = "every output is empty or NaN, so this shows little: give --inputs"

Values = dict[str, ir.Data]
Answer = Values | str
"""An engine's outputs, or why it gave none."""


@dataclass(frozen=True)
class Finding:
    """Why the engines differ.

    Attributes:
        cause: "node" if one node differs or fails on the same inputs; "accumulated" if none does, and
            rounding adds up; "optimization" if only an optimisation level matters; "context" if some nodes
            differ only when they run together; "unknown" if the model could not be taken apart.
        nodes: The node at fault, or the fewest that were found to show the difference together.
        lines: The evidence, in words.
        engine, level: For "optimization", the engine whose result changes, and the first level that does it.
    """

    cause: Literal["node", "accumulated", "optimization", "context", "unknown"]
    nodes: tuple[ir.Node, ...]
    lines: tuple[str, ...]
    engine: str | None = None
    level: str | None = None


@dataclass(frozen=True)
class Comparison:
    """The result of `compare`.

    Attributes:
        engines: The two engines' labels. The first's values are a difference's `actual`.
        data_set: The inputs that `answers` are for: the first on which the engines differ, or else the last.
        differences: By output; None where it agrees. Empty if an engine failed.
        runs: How many times an engine ran the model or a part of it.
        blank: Whether the engines agreed only on outputs that are empty or NaN.
    """

    engines: tuple[str, str]
    data_set: str
    answers: tuple[Answer, Answer]
    differences: dict[str, Difference | None]
    finding: Finding | None
    runs: int
    tolerance: Tolerance
    notes: tuple[str, ...]
    versions: dict[str, str]
    blank: bool = False

    @property
    def failures(self) -> dict[str, str]:
        return {e: text for e, text in zip(self.engines, self.answers, strict=True) if isinstance(text, str)}

    @property
    def verdict(self) -> Literal["agrees", "differs", "run-failed"]:
        return "run-failed" if self.failures else "differs" if any(self.differences.values()) else "agrees"

    @property
    def exit_code(self) -> int:
        return int(self.verdict != "agrees")
