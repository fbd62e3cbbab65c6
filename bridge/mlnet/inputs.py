"""Binds a model to its input columns, and finds out which of them it needs."""

from collections.abc import Mapping
from dataclasses import replace

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.mlnet.inference import infer_inputs, schema_error
from bridge.mlnet.knowledge import Knowledge
from bridge.mlnet.runtime import Chain, SavedModel
from bridge.tables.arrays import is_list
from bridge.tables.columns import Column, Schema, plain_name
from bridge.tables.reading import Table

PREDICTIONS = ("Score", "PredictedLabel", "Probability")
_SURVEYED_ROWS, _MAX_LISTED = 1000, 20


def bind_inputs(model: SavedModel, types: Mapping[str, str]) -> tuple[Chain, frozenset[str]]:
    """Bind all stages to the model's inputs, and name the inputs whose types are a guess.

    `types` is for a model that has no saved schema.
    """
    if model.schema is not None and types:
        raise InvalidValueError(f"{model.name}: has a saved schema, so its columns' types cannot be set")
    inputs, open_types = (model.schema, frozenset[str]()) if model.schema else infer_inputs(model, types)
    return Chain(model, inputs, len(model.stages)), open_types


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
    ordered = chain.model.schema is not None
    return Schema(columns, required - optional, optional, ordered, Knowledge(chain), loader="TextLoader")


def fitted_to(chain: Chain, open_types: frozenset[str], table: Table) -> Chain:
    """Where the stages leave an input's type open, take the one that its values have, if ML.NET allows it."""
    for column in chain.inputs:
        if column.name in open_types and (dtype := _type_shown(table, column.name)):
            inputs = tuple(replace(c, dtype=dtype) if c == column else c for c in chain.inputs)
            if inputs != chain.inputs and not schema_error(chain.model, inputs, chain.count):
                chain = replace(chain, inputs=inputs)
    return chain


def _type_shown(table: Table, column: str) -> ir.DataType | None:
    values = table.first_values.get(column)
    cells = [] if values is None else [cell for cell in values[:_SURVEYED_ROWS].to_pylist() if cell != ""]
    if not cells or is_list(values):
        return None
    if all(str(cell).lower() in ("true", "false") for cell in cells):
        return ir.DataType.BOOL
    return ir.DataType.STRING if table.holds_words(column) else ir.DataType.FLOAT


def describe_inferred(chain: Chain, open_types: frozenset[str]) -> str:
    """Say what a model with no schema was taken to read."""
    shown = [f"{column.name} ({column.type})" for column in chain.inputs[:_MAX_LISTED]]
    more = f" and {len(chain.inputs) - len(shown)} more" * (len(chain.inputs) > len(shown))
    note = f"the model has no saved schema, and its stages read {', '.join(shown)}{more}"
    if guessed := [column.name for column in chain.inputs if column.name in open_types]:
        note += f". They do not record the type of {', '.join(guessed[:_MAX_LISTED])}: --type sets it"
    return note


def _has_default(chain: Chain, column: Column) -> bool:
    try:
        made = replace(chain, inputs=tuple(c for c in chain.inputs if c != column)).layout.made
    except InvalidValueError:
        return False
    return any(new.name == column.name for stage in made for new in stage)
