"""The inputs and outputs that a generated class demands of any file that it loads."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from bridge import ir
from bridge.codegen.members import FREE, Member, sizes
from bridge.testdata import DataSet

_UNNAMED = re.compile(r"\?|-?\d+|None|")
_MAX_SIZE = 2**31 - 1

Axes = tuple[tuple[Member, int], ...]


@dataclass(frozen=True)
class Declared:
    """A value of the graph. `type` is as the generated ModelFile spells it, and None is any shape."""

    name: str
    type: str
    shape: tuple[int, ...] | None


def declared(member: Member, value: ir.Value) -> Declared:
    """`member` has the shape that the class relies on, where the graph's `value` may declare a wrong one."""
    own, used = (
        type.shape if isinstance(type, ir.TensorType) else None for type in (value.type, member.type)
    )
    shape = None
    if own is not None and used is not None and len(own) == len(used):
        shape = tuple(size if size <= _MAX_SIZE else FREE for size in sizes(used))
    return Declared(member.onnx_name, _spelled(value.type), shape)


def _spelled(type: ir.Type | None) -> str:
    match type:
        case ir.SequenceType(inner):
            return f"sequence({_spelled(inner)})"
        case ir.OptionalType(inner):
            return f"optional({_spelled(inner)})"
        case ir.MapType(key, held):
            return f"map({key.name.lower()}, {_spelled(held)})"
    assert isinstance(type, ir.TensorType)
    return type.dtype.name.lower()


def shared_dimensions(inputs: Sequence[Member], data_sets: Sequence[DataSet]) -> dict[str, Axes]:
    """The named dimensions that stand at several axes of the inputs, but for a table's batch axis.

    Some exporters give one name to unrelated axes. A name is left out if a data set shows that.
    """
    found = defaultdict(list)
    for member in inputs:
        shape = member.type.shape if isinstance(member.type, ir.TensorType) else None
        for axis, dim in enumerate(shape or ()):
            if not _UNNAMED.fullmatch(str(dim)) and (axis or member.row is None):
                found[str(dim)].append((member, axis))
    return {
        name: tuple(axes)
        for name, axes in found.items()
        if len(axes) > 1 and all(len(_sizes_in(data_set, axes)) < 2 for data_set in data_sets)
    }


def _sizes_in(data_set: DataSet, axes: Sequence[tuple[Member, int]]) -> set[object]:
    given = ((data_set.inputs.get(member.onnx_name), axis) for member, axis in axes)
    return {data.shape[axis] for data, axis in given if isinstance(data, ir.Tensor)}
