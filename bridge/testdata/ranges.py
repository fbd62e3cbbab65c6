"""Which values an input can take, as far as the nodes that use it tell."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from bridge import ir

# Operators whose output holds the same numbers as their first input.
_MOVERS = {"Cast", "Expand", "Flatten", "Gather", "Identity", "Reshape", "Slice", "Split", "Squeeze", "Tile"}
_MOVERS |= {"Transpose", "Unsqueeze", "OptionalGetElement"}
_INDEXED_ALONG_AXIS = {"Gather", "GatherElements", "Scatter", "ScatterElements"}
_CLASS_LOSSES = {"NegativeLogLikelihoodLoss", "SoftmaxCrossEntropyLoss"}
_POSITIVE = {("Log", 0), ("Sqrt", 0), ("Pow", 0), ("Reciprocal", 0), ("Div", 1), ("Mod", 1)}
_POSITIVE |= {("BatchNormalization", 4), ("QuantizeLinear", 1), ("Range", 2)}
_VOCABULARIES = {
    "CategoryMapper": ("cats_strings", "cats_int64s"),
    "DictVectorizer": ("string_vocabulary", "int64_vocabulary"),
    "LabelEncoder": ("keys_strings", "keys_int64s"),
    "OneHotEncoder": ("cats_strings", "cats_int64s"),
}


class Uses:
    """The uses of one input. `shapes` holds the sizes chosen for the graph's inputs."""

    def __init__(self, value: ir.Value, shapes: Mapping[str, Sequence[int]]) -> None:
        self._uses = list(_uses(value))
        self._shapes = shapes

    @property
    def positive(self) -> bool:
        return any((node.op_type, index) in _POSITIVE for node, index in self._uses)

    @property
    def index_limit(self) -> int | None:
        """The size of the smallest axis that it indexes, where an unknown size counts as 1."""
        limits = []
        for node, index in self._uses:
            if index != 1 or (data := node.inputs[0]) is None:
                continue
            sizes = self._sizes(data)
            if node.op_type in _INDEXED_ALONG_AXIS:
                axis = _attribute(node, "axis") or 0
            elif node.op_type in _CLASS_LOSSES:
                axis = 1
            elif node.op_type == "ArrayFeatureExtractor":
                axis = -1
            elif node.op_type in ("GatherND", "ScatterND"):
                limits.append(min(sizes, default=1))
                continue
            elif node.op_type == "SequenceAt":
                axis = len(sizes)
            else:
                continue
            limits.append(sizes[axis] if -len(sizes) <= axis < len(sizes) else 1)
        return min(limits, default=None)

    def vocabulary(self, strings: bool) -> list[Any]:
        """The distinct categories that an encoder knows, if one reads the input."""
        for node, _ in self._uses:
            names = _VOCABULARIES.get(node.op_type)
            if names and (words := _attribute(node, names[0 if strings else 1])):
                return list(dict.fromkeys(words))
        return []

    def _sizes(self, value: ir.Value) -> Sequence[int]:
        if value.name in self._shapes:
            return self._shapes[value.name]
        constant = value.const_value
        if (source := value.producer()) is not None and source.op_type == "Constant":
            constant = _attribute(source, "value")
        shape = value.shape if constant is None else constant.shape
        return [dim if isinstance(dim, int) and dim > 0 else 1 for dim in shape or ()]


def _attribute(node: ir.Node, name: str) -> Any:
    return node.attributes[name].value if name in node.attributes else None


def _uses(value: ir.Value) -> Iterator[tuple[ir.Node, int]]:
    pending, seen = [value], set()
    while pending:
        for node, index in pending.pop().uses():
            yield node, index
            moves = node.op_type == "Concat" or (node.op_type in _MOVERS and index == 0)
            if moves and id(node) not in seen:
                seen.add(id(node))
                pending += node.outputs
