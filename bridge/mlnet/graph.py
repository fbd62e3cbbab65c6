"""An export in one engine, run on a table's rows. This and `checking` run in the engine's own process."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from bridge.errors import RunError
from bridge.ir.tensors import Array
from bridge.mlnet.columns import Flat
from bridge.mlnet.schema import Column

_FATAL_ONLY = 4


@lru_cache(maxsize=2)
def _session(engine: str, content: bytes) -> Any:
    runtime: Any = import_module("bridge.dotnet" if engine == "dotnet" else "onnxruntime")
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, _FATAL_ONLY
    keywords = {} if engine == "dotnet" else {"enable_fallback": False}
    return runtime.InferenceSession(content, options, ["CPUExecutionProvider"], **keywords)


@dataclass
class Answers:
    """What the graph gave for some rows, in their order."""

    columns: dict[str, Flat] = field(default_factory=dict)
    misfits: dict[str, dict[int, str]] = field(default_factory=dict)
    """By column and row: an answer that has the wrong type, or cannot be split into rows."""
    errors: dict[int, str] = field(default_factory=dict)


class Graph:
    def __init__(
        self, engine: str, content: bytes, inputs: Sequence[Column], outputs: Sequence[Column]
    ) -> None:
        """Raises whatever the engine raises. Inputs that are not among `inputs` keep their defaults."""
        self._session = session = _session(engine, content)
        required = [arg.name for arg in session.get_inputs()]
        taken = {*required, *(arg.name for arg in session.get_overridable_initializers())}
        self.inputs = [column for column in inputs if column.name in taken]
        if strangers := [name for name in required if all(name != column.name for column in inputs)]:
            raise RunError(f"the graph takes {strangers[0]!r}, which is no column of the model")
        given = {arg.name for arg in session.get_outputs()}
        self.outputs = [column for column in outputs if f"{column.name}.output" in given]
        self._names = [f"{column.name}.output" for column in self.outputs]

    def run(self, feed: dict[str, Array]) -> list[Any]:
        # With no names, a session would give all its outputs.
        return list(self._session.run(self._names, feed)) if self._names else []

    def answers(self, batch: Any, groups: Sequence[range]) -> Answers:
        """Run each group of consecutive rows in one call."""
        feeds = Feeds(self.inputs, batch)
        found = Answers(misfits={column.name: {} for column in self.outputs})
        results: list[list[Any] | None] = []
        for group in groups:
            try:
                results.append(self.run(feeds.of(group)))
            except Exception as error:  # the Python binding's exceptions share no other base
                found.errors |= dict.fromkeys(group, str(error))
                results.append(None)
        for place, column in enumerate(self.outputs):
            dtype, parts, lengths = column.dtype.numpy(), [], []
            for group, result in zip(groups, results, strict=True):
                value = None if result is None else result[place]
                count = len(group)
                if (
                    isinstance(value, np.ndarray)
                    and value.dtype == dtype
                    and (count == 1 or value.shape[:1] == (count,))
                ):
                    parts.append(value.reshape(-1))
                    lengths.append(value.size // count)
                else:
                    lengths.append(0)
                    if result is not None:
                        found.misfits[column.name] |= dict.fromkeys(group, _describe(value, count))
            counts = np.repeat(np.array(lengths, np.int64), [len(group) for group in groups])
            found.columns[column.name] = Flat(np.concatenate(parts or [np.empty(0, dtype)]), counts)
        return found


class Feeds:
    """A table's rows as ML.NET's exports take them: [rows, 1] for a scalar, else [rows, dimensions...]."""

    def __init__(self, columns: Sequence[Column], batch: Any) -> None:
        flats = [Flat.of(batch.column(column.name)) for column in columns]
        self._columns = [
            (c, flat.items, flat.starts().tolist()) for c, flat in zip(columns, flats, strict=True)
        ]

    def of(self, rows: range) -> dict[str, Array]:
        return {
            column.name: shaped(column, items[starts[rows.start] : starts[rows.stop]], len(rows))
            for column, items, starts in self._columns
        }


def shaped(column: Column, items: Array, rows: int) -> Array:
    if column.size:
        return items.reshape(rows, *(column.shape or (1,)))
    fixed = int(np.prod([dim for dim in column.shape if dim]))
    return items.reshape(rows, *(dim or items.size // rows // fixed for dim in column.shape))


def _describe(value: object, rows: int) -> str:
    kind = f"{value.dtype}{list(value.shape)}" if isinstance(value, np.ndarray) else type(value).__name__
    return f"a {kind.replace('object', 'text')} for {rows} row{'s' * (rows > 1)}"
