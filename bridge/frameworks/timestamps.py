"""Finds the columns of a text file that a Python model needs as timestamps."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from bridge import ir
from bridge.frameworks.input_types import is_read_by_code
from bridge.frameworks.inputs import Inputs
from bridge.tables.columns import Clock
from bridge.tables.reading import Table
from bridge.tables.time_cells import written_clock


def written_times(inputs: Inputs, table: Table) -> dict[str, Clock]:
    """The columns of a text file that hold ISO times, and that the user's own code reads."""
    return {
        column.name: clock
        for column, readers in zip(inputs.columns, inputs.readers, strict=False)
        if table.is_text and column.dtype.is_string() and column.name in table.given - inputs.stated
        if (inputs.form or is_read_by_code(readers))
        and (clock := written_clock(table.first_values[column.name]))
    }


def with_advice(reason: str, inputs: Inputs, table: Table) -> str:
    """The model's reason for refusing rows, and what to do if that is pandas' complaint about text."""
    if not table.is_text or ".dt accessor" not in reason:
        return reason
    texts = [column.name for column in inputs.columns if column.dtype.is_string()]
    if clocks := written_times(inputs, table):
        others = ", ".join(name for name in texts if name not in clocks) or "none"
        reason += f". It also refuses {', '.join(clocks)} as timestamps. Other columns of text: {others:.200}"
    return (
        f"{reason}. A column of a text file holds timestamps only if all its cells are written as in "
        "ISO 8601, such as 2024-02-29 13:45:00. Write them so, or give Parquet"
    )


def as_times(inputs: Inputs, clocks: Mapping[str, Clock]) -> Inputs:
    columns = (
        replace(c, dtype=ir.DataType.INT64, clock=clocks[c.name]) if c.name in clocks else c
        for c in inputs.columns
    )
    return replace(inputs, columns=tuple(columns))


def with_needed_times(inputs: Inputs, table: Table, accepts: Callable[[Inputs], bool]) -> Inputs:
    """A column stays text, as `read_csv` gives it, unless the model takes it only as timestamps."""
    clocks = written_times(inputs, table)
    if not clocks or accepts(inputs):
        return inputs
    choices = (clocks, *({name: clock} for name, clock in clocks.items()))
    clocks = next((some for some in choices if accepts(as_times(inputs, some))), {})
    for name in [*clocks]:
        others = {other: clock for other, clock in clocks.items() if other != name}
        clocks = others if others and accepts(as_times(inputs, others)) else clocks
    if clocks:
        table.notes.append(f"read as timestamps, since the model refuses text there: {', '.join(clocks)}")
    return as_times(inputs, clocks)
