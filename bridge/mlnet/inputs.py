"""Finds out which input columns a model needs, and their types if it was saved without a schema."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.mlnet.knowledge import Knowledge
from bridge.mlnet.runtime import Chain, SavedModel
from bridge.tables.columns import ITEM_TYPES, Column, Schema, parse_column, plain_name
from bridge.tables.reading import Table

PREDICTIONS = ("Score", "PredictedLabel", "Probability")


def bind_inputs(model: SavedModel, types: Mapping[str, str]) -> Chain:
    """Bind all stages to the model's inputs. `types` is for a model that has no saved schema."""
    if model.schema is not None and types:
        raise InvalidValueError(f"{model.name}: has a saved schema, so its columns' types cannot be set")
    return Chain(model, model.schema or _infer_inputs(model, types), len(model.stages))


def input_schema(chain: Chain) -> Schema:
    """An input is required if the prediction reads it, and optional if the model has a default for it."""
    reads = chain.layout.reads
    made = {column.name for stage in chain.layout.made for column in stage}
    if goals := [name for name in PREDICTIONS if name in made and name in reads]:
        required = frozenset().union(*(reads[name] for name in goals))
    else:
        read = frozenset().union(*(reads[name] for name in reads if name in made or not made))
        required = frozenset(name for name in read if plain_name(name) != "label") or read
    has_defaults = any("OptionalColumn" in stage.name for stage in chain.model.stages)
    optional = frozenset(c.name for c in chain.inputs if has_defaults and _has_default(chain, c))
    columns = tuple(column for column in chain.inputs if column.dtype)
    return Schema(columns, required - optional, optional, chain.model.schema is not None, Knowledge(chain))


def with_text_inputs(chain: Chain, table: Table) -> Chain:
    """For a model with no schema, retype an input as text if its field holds words and ML.NET allows it."""
    for column in chain.inputs:
        if column == Column(column.name, ir.DataType.FLOAT) and table.holds_words(column.name):
            text = Column(column.name, ir.DataType.STRING)
            inputs = tuple(text if c == column else c for c in chain.inputs)
            if not _schema_error(chain.model, inputs):
                chain = replace(chain, inputs=inputs)
    return chain


def _schema_error(model: SavedModel, inputs: Iterable[Column]) -> str:
    try:
        _ = Chain(model, tuple(inputs), len(model.stages)).layout
    except InvalidValueError as error:
        return " ".join(str(error).split())
    return ""


def _has_default(chain: Chain, column: Column) -> bool:
    try:
        made = replace(chain, inputs=tuple(c for c in chain.inputs if c != column)).layout.made
    except InvalidValueError:
        return False
    return any(new.name == column.name for stage in made for new in stage)


def _infer_inputs(model: SavedModel, types: Mapping[str, str]) -> tuple[Column, ...]:
    """Find the inputs of a model that has no schema, by adding or retyping columns until ML.NET accepts them.

    ML.NET's exceptions have no field for the column, so each name that the message quotes is tried, and a
    guess is kept if it changes the error. The wording of the message does not matter.
    """
    stated = {plain_name(name): parse_column(name, type) for name, type in types.items()}
    columns: dict[str, Column] = {}

    def guesses(name: str) -> list[Column]:
        if name not in columns:
            return [replace(stated.get(plain_name(name), Column(name, ITEM_TYPES[0])), name=name)]
        later = () if plain_name(name) in stated else ITEM_TYPES[ITEM_TYPES.index(columns[name].dtype) + 1 :]
        return [Column(name, dtype) for dtype in later]

    while error := _schema_error(model, columns.values()):
        quoted = re.findall(r"(?<!\w)'(.+?)'(?=[ :.,)]|$)", error)
        trials = (columns | {name: guess} for name in quoted for guess in guesses(name))
        if not (better := next((t for t in trials if _schema_error(model, t.values()) != error), None)):
            raise InvalidValueError(
                f"{model.name}: has no saved schema, and its columns ({', '.join(columns)}) need "
                f"--type COLUMN=TYPE, such as Features=float32[4]. ML.NET says: {error}"
            )
        columns = better
    if unknown := [c.name for key, c in stated.items() if key not in map(plain_name, columns)]:
        raise InvalidValueError(f"{model.name}: reads no column {unknown[0]!r}, only {', '.join(columns)}")
    return tuple(columns.values())
