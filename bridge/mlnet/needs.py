"""What a model needs of its data: which columns, and which of them may be absent."""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace

from bridge.errors import InvalidValueError
from bridge.mlnet.runtime import Chain, SavedModel
from bridge.mlnet.schema import ITEM_TYPES, Column, parse_column, plain_name

PREDICTIONS = ("Score", "PredictedLabel", "Probability")


@dataclass(frozen=True)
class Needs:
    chain: Chain
    required: frozenset[str]
    """The inputs without which there is nothing worth computing."""
    optional: frozenset[str]
    """The inputs for which the model has a default."""

    @property
    def columns(self) -> tuple[Column, ...]:
        """The inputs that can be given from Python."""
        return tuple(column for column in self.chain.inputs if column.dtype)

    def scoring(self, given: Collection[str]) -> tuple[Chain, tuple[Column, ...]]:
        """The chain for data with only the `given` columns, and the outputs that this data determines."""
        inputs = tuple(c for c in self.chain.inputs if c.name in given or c.name not in self.optional)
        chain = self.chain if inputs == self.chain.inputs else replace(self.chain, inputs=inputs)
        layout = chain.layout
        return chain, tuple(c for c in layout.outputs if c.dtype and layout.reads[c.name] <= set(given))


def needs_of(model: SavedModel, types: Mapping[str, str]) -> Needs:
    """`types` settles columns of a model that was saved without its schema."""
    if model.schema is not None and types:
        raise InvalidValueError(f"{model.name}: has a saved schema, so its columns' types cannot be set")
    chain = Chain(model, model.schema or _discovered(model, types), len(model.stages))
    reads = chain.layout.reads
    made = {column.name for stage in chain.layout.made for column in stage}
    if goals := [name for name in PREDICTIONS if name in made and name in reads]:
        required = frozenset().union(*(reads[name] for name in goals))
    else:
        read = frozenset().union(*(reads[name] for name in reads if name in made or not made))
        required = frozenset(name for name in read if plain_name(name) != "label") or read
    has_defaults = any("OptionalColumn" in stage.name for stage in model.stages)
    optional = frozenset(c.name for c in chain.inputs if has_defaults and _has_default(chain, c))
    return Needs(chain, required - optional, optional)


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
