"""The types that a trained transformer remembers for the columns that reach it."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace

from bridge.errors import BridgeError
from bridge.mlnet.runtime import Chain
from bridge.tables.columns import Column, parse_column

# For each transformer: the member that has a type for each input column, and whether the shape is part of it.
_MEMBERS = {
    "ValueToKeyMapping": ("_unboundMaps.*.ItemType", False),
    "MissingValueReplacing": ("_replaceTypes", False),
    "Normalizing": ("Columns.*.InputType", True),
}
_WIDTHS = {
    "PrincipalComponentAnalysis": "_transformInfos.*.Dimension",
    "ApproximatedKernel": "_transformInfos.*.SrcDim",
}


@dataclass(frozen=True)
class SavedType:
    """A column as a transformer was trained on it. Unless it `has_shape`, only its items' type is known."""

    column: Column
    has_shape: bool = True


def saved_types(chain: Chain) -> list[SavedType]:
    """What the last transformer of `chain` remembers. A predictor remembers every column, in order."""
    name = chain.model.stages[chain.count - 1].name
    with suppress(BridgeError):  # The transforms of ML.NET's older tools have other members.
        if "<" in name:
            names, types = (chain.parameter(f"TrainSchema.*.{part}") for part in ("Name", "Type"))
            return _parsed(names, types, has_shape=True)
        sources = [source for _, source in chain.parameter("ColumnPairs")]
        if name.startswith("ValueMapping"):
            return _parsed(sources, [chain.parameter("_valueMap.KeyColumn.Type")] * len(sources), False)
        for start, (member, has_shape) in _MEMBERS.items():
            if name.startswith(start):
                return _parsed(sources, chain.parameter(member), has_shape)
        for start, member in _WIDTHS.items():
            if name.startswith(start):
                return _parsed(sources, [f"Vector<Single, {n}>" for n in chain.parameter(member)], True)
    return []


def written(chain: Chain) -> list[str]:
    """The columns that the last transformer writes, if it can tell without being given its inputs."""
    joins = chain.model.stages[chain.count - 1].name.startswith("ColumnConcatenating")
    with suppress(BridgeError):
        return list(chain.parameter("_columns.*.Name" if joins else "ColumnPairs.*.0"))
    return []


def _parsed(names: list[str], types: list[str], has_shape: bool) -> list[SavedType]:
    columns = (_column(name, type) for name, type in zip(names, types, strict=True))
    return [SavedType(column, has_shape or bool(column.shape)) for column in columns if column]


def _column(name: str, type: str) -> Column | None:
    """Read a type as ML.NET prints it, such as Vector<Key<UInt32, 0-9>, *, 4>. Images give None."""
    if vector := re.fullmatch(r"Vector<(.+?)((?:, (?:[0-9]+|\*))*)>", type):
        shape = tuple(int(dim) for dim in vector[2].replace("*", "0").split(", ")[1:]) or (0,)
        return (item := _column(name, vector[1])) and replace(item, shape=shape)
    if key := re.fullmatch(r"Key<(\w+), 0-([0-9]+)>", type):
        return (item := _column(name, key[1])) and replace(item, key_count=int(key[2]) + 1)
    with suppress(BridgeError):
        return parse_column(name, type)
    return None
