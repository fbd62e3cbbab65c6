"""A case in memory."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from bridge import ir
from bridge.compare import Tolerance


@dataclass(frozen=True)
class DataSet:
    """The inputs of one run and the outputs that it should give, by the graph's names.

    `raw` holds the files that the inputs were made from, such as a picture, by their paths inside raw/.
    """

    name: str
    inputs: dict[str, ir.Data]
    outputs: dict[str, ir.Data]
    raw: Mapping[str, bytes] = field(default_factory=dict, repr=False)


@dataclass(frozen=True)
class Case:
    """A model and its data sets. `model_path` is None for a case that was not read from files."""

    name: str
    model: ir.Model
    model_path: Path | None = None
    data_sets: Sequence[DataSet] = ()
    tolerance: Tolerance = field(default_factory=Tolerance)
