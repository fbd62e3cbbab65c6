"""What a converter works on: one transformer, with its parameters and its columns."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import Builder, Operation
from bridge.building.columns import Features, Form, Ragged
from bridge.building.operations.ragged import Rows
from bridge.building.values import INT64, Value
from bridge.mlnet.runtime import Chain
from bridge.tables.arrays import Flat
from bridge.tables.columns import Column
from bridge.validation import Repair


def held_type(column: Column) -> ir.DataType:
    """The type of a column's items inside the graph. Keys count from 1, 0 is missing, and they are int64."""
    return INT64 if column.key_count else column.dtype


class Transformer:
    """The last transformer of `chain`: its columns, and its trained parameters."""

    def __init__(self, chain: Chain) -> None:
        self.chain, self.before = chain, replace(chain, count=chain.count - 1)
        self.name = chain.model.stages[chain.count - 1].name
        self.made = {column.name: column for column in chain.layout.made[-1] if column.dtype}

    def get(self, path: str) -> Any:
        """Read a member, public or not, such as "_columns.*.Norm". A null member gives None.

        Raises UnsupportedError, with the member's name, if this release of ML.NET lacks it.
        """
        return self.chain.parameter(path)

    def kind(self, path: str = "") -> Any:
        """Name the public ML.NET type of a member (see Parameters.Kind), which tells what members it has."""
        return self.get(f"{path}.$kind")

    def aligned(self, path: str) -> Any:
        """Read one of ML.NET's AlignedArrays, without its padding. A null one is empty."""
        items, start, size = (self.get(f"{path}.{name}") for name in ("Items", "_base", "_size"))
        return np.array(items[start : start + size] if items else [], np.float32)

    @cached_property
    def pairs(self) -> list[tuple[str, str]]:
        """The (output, input) column names of a transformer that computes each column from one other."""
        return [(output, source) for output, source in self.get("ColumnPairs")]

    @property
    def sources(self) -> list[Column]:
        return [self.source(name) for _, name in self.pairs]

    def source(self, name: str) -> Column:
        return next(column for column in self.before.layout.outputs if column.name == name)


class _Inputs(dict[str, Features]):
    """Holds the columns that have been read, and fetches the others when they are asked for."""

    def __init__(self, columns: Mapping[str, Features]) -> None:
        self._columns = columns

    def __missing__(self, name: str) -> Features:
        return self.setdefault(name, self._columns[name])


class Step(Transformer):
    """A transformer that is being added to the graph.

    Attributes:
        inputs, outputs: ML.NET's columns by name, in `held_type`. One whose length varies is one Ragged.
        caveat: The kind of row on which the step is known to stay wrong.
    """

    def __init__(self, chain: Chain, inputs: Mapping[str, Features], b: Builder) -> None:
        super().__init__(chain)
        self.b, self.inputs, self.outputs = b, _Inputs(inputs), dict[str, Features]()
        self.repairs, self.caveat = list[Repair](), ""

    def repaired(self, name: str, detail: str) -> None:
        """Have the report say that ML.NET's own export of this step has a defect, which ours has not."""
        self.repairs.append(Repair(name, detail, self.b.stage))

    def repaired_overwriting(self) -> None:
        self.repaired(
            "overwritten sources",
            "reads a column as it was before this stage, "
            "where ML.NET's graph reads what the stage writes to it",
        )

    def value(self, name: str) -> Value:
        """An input as one dense value [N, width] or, if its length varies, as its ragged value."""
        form = self.inputs[name].columns[0].form
        if isinstance(form, Ragged):
            return form.value
        return self.inputs[name].matrix(self.b, held_type(self.source(name)))

    def rows(self, name: str) -> Rows:
        """An input as ordinary tensors. It has lengths only if they vary."""
        return Rows(self.value(name)) if self.source(name).size else Rows.of(self.b, self.value(name))

    def give(self, name: str, made: Features | Form | Rows | Value) -> None:
        """Set an output. A Value is ragged if the column's length varies, and is else cast to its type."""
        column = self.made[name]
        if isinstance(made, Rows):
            made = replace(made, items=self.b.cast(made.items, held_type(column)))
            made = made.items if made.lengths is None else made.ragged(self.b)
        if isinstance(made, Value) and column.size:
            made.width = column.size
            made = self.b.cast(made, held_type(column))
        elif isinstance(made, Value):
            made = Ragged(made)
        self.outputs[name] = made if isinstance(made, Features) else Features.of(made)

    def apply(self, name: str, operation: Operation, *inputs: Value) -> None:
        """Set an output to the only result of an operation."""
        column = self.made[name]
        self.give(name, self.b.apply(operation, inputs, Value(held_type(column), column.size))[0])

    def map_items(self, output: str, source: str, write: Callable[[Value], Value]) -> None:
        """Compute each item of `output` from the same item of `source`, whether or not the length varies."""
        rows = self.rows(source)
        self.give(output, Rows(write(rows.items), rows.lengths))


class Evidence(Transformer):
    """One transformer of a faulty stage, with the rows that differ and the errors that were seen."""

    def __init__(self, chain: Chain, rows: Any, error: str) -> None:
        super().__init__(chain)
        self._rows, self.error = rows, error

    @cached_property
    def values(self) -> list[Any]:
        """For each column that the transformer reads and each differing row, the items as an array."""
        names = [self.get("FeatureColumnName")] if "Prediction" in self.name else dict(self.pairs).values()
        batch = self.before.transform(self._rows, [self.source(name) for name in dict.fromkeys(names)])
        return [flat.row(row) for flat in map(Flat.of, batch.columns) for row in range(batch.num_rows)]

    @property
    def texts(self) -> list[str]:
        return [item for items in self.values for item in items if isinstance(item, str)]

    @property
    def has_nan(self) -> bool:
        return any(items.dtype.kind == "f" and np.isnan(items).any() for items in self.values)
