"""Random inputs for a model, the same for the same seed."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.ir.tensors import Array, check_dims
from bridge.testdata.binding import listed, sides

MAX_ELEMENTS = 2**28

_WORDS = np.array(["a", "b", "c", "cat", "Dog", "two words", "été", "42"], object)
_MEMBERS = 3
# For each operator, the inputs that hold indices into its first input.
_INDEX_INPUTS = {"Gather": 1, "GatherElements": 1, "ScatterElements": 1}


def seeded_inputs(
    model: ir.Model, shapes: Iterable[str] = (), seed: int = 0, *, varied: bool = False
) -> dict[str, ir.Data]:
    """One value for each input that has no default.

    Each of `shapes` is INPUT=1,3,224,224 or DIMENSION=8, or just the dimensions if there is one input.
    A named dimension has one size in all inputs, and a dimension that nothing fixes is 1. If `varied`
    it is 3, and floats are normal, not in (0, 1].
    """
    if seed < 0:
        raise InvalidValueError(f"the seed must not be negative, got {seed}")
    side = sides(model)[0]
    maker = _Maker(np.random.default_rng(seed), {}, {}, varied)
    for text in shapes:
        maker.fix(text, {name: side.types[name] for name in side.positions})
    by_name = {value.name: value for value in model.graph.inputs}
    return {name: maker.make(name, side.types[name], _index_limit(by_name[name])) for name in side.positions}


def _index_limit(value: ir.Value) -> int | None:
    """The length of the shortest known axis that `value` indexes."""
    limits = []
    for node, place in value.uses():
        if _INDEX_INPUTS.get(node.op_type) == place and (table := node.inputs[0]) is not None:
            shape = table.shape if table.const_value is None else table.const_value.shape
            axis = node.attributes["axis"].as_int() if "axis" in node.attributes else 0
            if shape and -len(shape) <= axis < len(shape):
                limits.append(dim if isinstance(dim := shape[axis], int) and dim > 0 else 1)
    return min(limits, default=None)


def _declared_shape(type: ir.Type | None) -> ir.Shape | None:
    match type:
        case ir.TensorType() | ir.SparseTensorType():
            return type.shape
        case ir.SequenceType(inner) | ir.OptionalType(inner):
            return _declared_shape(inner)
    return None


@dataclass
class _Maker:
    random: np.random.Generator
    shapes: dict[str, list[int]]
    sizes: dict[str, int]
    varied: bool

    def fix(self, text: str, types: dict[str, ir.Type | None]) -> None:
        name, named, numbers = text.rpartition("=")
        parts = re.split(r"[,x\s]+", numbers.strip(" []()").lower())
        if not all(re.fullmatch("[0-9]{0,18}", part) for part in parts) or not (named or len(types) == 1):
            raise InvalidValueError(f"a shape is INPUT=1,3,224,224 or DIMENSION=8, got {text!r}")
        dims = [int(part) for part in parts if part]
        name = name if named else next(iter(types))
        symbols = {str(d) for t in types.values() for d in _declared_shape(t) or () if not isinstance(d, int)}
        if name in types:
            declared = _declared_shape(types[name])
            if not ir.conforms(ir.TensorType(0, dims), ir.TensorType(0, declared)):
                raise InvalidValueError(
                    f"input {name!r}: the model takes {types[name]}, got {ir.Shape(dims)}"
                )
            self.shapes[name] = dims
            pairs = zip(declared or (), dims, strict=False)
            sizes = [(dim.value, size) for dim, size in pairs if not isinstance(dim, int) and dim.value]
        elif name in symbols - {"?"} and len(dims) == 1:
            sizes = [(name, dims[0])]
        else:
            known = listed([*types, *sorted(symbols - {"?"})])
            raise InvalidValueError(f"{text!r} names no input or dimension of the model, which has {known}")
        for symbol, size in sizes:
            if self.sizes.setdefault(symbol, size) != size:
                raise InvalidValueError(f"the dimension {symbol!r} is both {self.sizes[symbol]} and {size}")

    def make(self, name: str, type: ir.Type | None, limit: int | None) -> ir.Data:
        match type:
            case ir.TensorType():
                return ir.Tensor(self._array(type.dtype, self._dims(name, type.shape), limit))
            case ir.SparseTensorType():
                dims = self._dims(name, type.shape)
                places = np.flatnonzero(self.random.random(math.prod(dims)) < 0.25)
                indices = np.stack(np.unravel_index(places, dims), 1) if len(dims) == 2 else places
                return ir.SparseTensor(self._array(type.dtype, [len(places)], limit), indices, dims)
            case ir.SequenceType(inner):
                return ir.Sequence([self.make(name, inner, limit) for _ in range(_MEMBERS)])
            case ir.OptionalType(inner):
                return ir.Optional(self.make(name, inner, limit))
            case ir.MapType(key, ir.TensorType(dtype=dtype)):
                keys = _WORDS[:_MEMBERS] if key.is_string() else np.arange(_MEMBERS).astype(key.numpy())
                return ir.Map(keys, self._array(dtype, [_MEMBERS], None))
        raise InvalidValueError(
            f"input {name!r}: cannot make up a value of the type {type}: give it in a file"
        )

    def _dims(self, name: str, declared: ir.Shape | None) -> list[int]:
        if name in self.shapes:
            dims = self.shapes[name]
        elif declared is None:
            raise InvalidValueError(
                f"input {name!r}: the model does not tell its rank: give --shape {name}=..."
            )
        else:
            free = _MEMBERS if self.varied else 1
            dims = [d if isinstance(d, int) and d >= 0 else self.sizes.get(str(d), free) for d in declared]
        if math.prod(dims) > MAX_ELEMENTS:
            raise InvalidValueError(f"input {name!r}: {ir.Shape(dims)} is over the limit of 2^28 elements")
        check_dims(tuple(dims))
        return dims

    def _array(self, dtype: ir.DataType, dims: list[int], limit: int | None) -> Array:
        """Integers are 0 and 1, which suit masks and tokens, or any index below `limit`."""
        values: object
        if dtype.is_string():
            values = _WORDS[self.random.integers(0, len(_WORDS), dims)]
        elif dtype.is_integer() or dtype is ir.DataType.BOOL:
            end = 256 if dtype is ir.DataType.UINT8 else 2
            values = self.random.integers(0, min(limit, int(dtype.max) + 1) if limit else end, dims)
        elif self.varied:
            values = self.random.standard_normal(dims, np.float32)
        else:
            values = self.random.random(dims, np.float32) + np.float32(2**-24)
        return np.asarray(values).astype(dtype.numpy())
