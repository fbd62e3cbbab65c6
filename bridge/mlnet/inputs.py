"""Finds out which input columns a model needs, and their types if it was saved without a schema."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.mlnet.runtime import Chain, SavedModel
from bridge.tables.columns import ITEM_TYPES, Column, Schema, parse_column, plain_name
from bridge.tables.reading import Table

PREDICTIONS = ("Score", "PredictedLabel", "Probability")


def whole_chain(model: SavedModel, types: Mapping[str, str]) -> Chain:
    """Bind all stages to the model's inputs. `types` settles columns of a model that has no saved schema."""
    if model.schema is not None and types:
        raise InvalidValueError(f"{model.name}: has a saved schema, so its columns' types cannot be set")
    return Chain(model, model.schema or _discovered(model, types), len(model.stages))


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
    return Schema(columns, required - optional, optional, ordered=chain.model.schema is not None)


def with_text_inputs(chain: Chain, table: Table) -> Chain:
    """Where a model with no saved schema takes a number or text, a field that holds words makes it text."""
    for column in chain.inputs:
        if column == Column(column.name, ir.DataType.FLOAT) and table.holds_words(column.name):
            text = Column(column.name, ir.DataType.STRING)
            other = replace(chain, inputs=tuple(text if c == column else c for c in chain.inputs))
            with suppress(InvalidValueError):
                _ = other.layout
                chain = other
    return chain


def _has_default(chain: Chain, column: Column) -> bool:
    try:
        made = replace(chain, inputs=tuple(c for c in chain.inputs if c != column)).layout.made
    except InvalidValueError:
        return False
    return any(new.name == column.name for stage in made for new in stage)


def _discovered(model: SavedModel, types: Mapping[str, str]) -> tuple[Column, ...]:
    """The inputs of a model with no schema: each that ML.NET complains of, as float32 unless it objects."""
    stated = {plain_name(name): parse_column(name, type) for name, type in types.items()}
    columns: dict[str, Column] = {}
    while True:
        try:
            _ = Chain(model, tuple(columns.values()), len(model.stages)).layout
            break
        except InvalidValueError as error:
            complaint = " ".join(str(error).split())
        found = re.search(r"[Cc]olumn '(.+?)'(?=[ :.,]|$)", complaint)
        name = found[1] if found else ""
        if name and name not in columns and re.search("not find|not found|not exist", complaint):
            columns[name] = replace(stated.get(plain_name(name), Column(name, ITEM_TYPES[0])), name=name)
        elif name in columns and plain_name(name) not in stated and columns[name].dtype != ITEM_TYPES[-1]:
            columns[name] = Column(name, ITEM_TYPES[ITEM_TYPES.index(columns[name].dtype) + 1])
        else:
            raise InvalidValueError(
                f"{model.name}: has no saved schema, and its columns ({', '.join(columns)}) need "
                f"--type COLUMN=TYPE, such as Features=float32[4]. ML.NET says: {complaint}"
            )
    if unknown := [c.name for key, c in stated.items() if key not in map(plain_name, columns)]:
        raise InvalidValueError(f"{model.name}: reads no column {unknown[0]!r}, only {', '.join(columns)}")
    return tuple(columns.values())
