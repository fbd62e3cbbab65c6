"""Seeded random inputs for a model."""

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt

from bridge import ir
from bridge.errors import InvalidValueError
from bridge.testdata.binding import Side, listed, sides
from bridge.testdata.ranges import Uses

Shapes = Mapping[str, int | Sequence[int]]

_MAX_ELEMENTS = 1 << 28
_MAX_RANK = 64
_MEMBERS = 3
_WORDS = ["alpha", "Beta", "gamma delta", "épsilon", "数据", "42"]


def parse_shapes(texts: Iterable[str]) -> dict[str, list[int]]:
    """Read `--shape` arguments: `x=1,3,8`, `x=1x3x8`, `N=4`, or `1,3,8`, whose name is the empty one."""
    shapes = {}
    for text in texts:
        name, _, sizes = text.rpartition("=" if "=" in text else ":")
        sizes = sizes.strip("[]() ").rstrip(",")
        if not re.fullmatch(r"([0-9]{1,18}( *[,xX] *[0-9]{1,18})*)?", sizes):
            raise InvalidValueError(f"{text!r} is not a shape: write INPUT=1,3,224,224 or DIMENSION=4")
        if name in shapes:
            raise InvalidValueError(f"{text!r}: that shape is given twice")
        shapes[name] = [int(size) for size in re.findall("[0-9]+", sizes)]
    return shapes


def random_inputs(model: ir.Model, shapes: Shapes | None = None, seed: int = 0) -> dict[str, ir.Data]:
    """A value for each input that has no initializer, the same for the same seed.

    `shapes` gives an input's shape or a named dimension's size; the empty name is the only input.
    A named dimension has one size throughout, and what is left open is 1.
    """
    if not isinstance(seed, int) or seed < 0:
        raise InvalidValueError(f"the seed is a whole number from 0, got {seed!r}")
    side, _ = sides(model)
    sizes = _sizes(side, shapes or {})
    declared = {value.name: value for value in model.graph.inputs}
    values = {}
    for index, name in enumerate(side.positions):
        maker = _Maker(np.random.default_rng([seed, index]), name, sizes[name], Uses(declared[name], sizes))
        values[name] = maker.make(side.types[name])
    return values


def _innermost(kind: ir.Type | None) -> tuple[ir.Shape | None, bool]:
    """The shape of the tensors in a type, and whether it is a map's, whose values are plain numbers."""
    match kind:
        case ir.SequenceType(inner) | ir.OptionalType(inner):
            return _innermost(inner)
        case ir.MapType(_, inner):
            return _innermost(inner)[0], True
        case ir.TensorType() | ir.SparseTensorType():
            return kind.shape, False
    return None, False


def _sizes(side: Side, shapes: Shapes) -> dict[str, list[int]]:
    declared = {name: _innermost(side.types[name])[0] for name in side.positions}
    symbols = [_symbol(dim) for shape in declared.values() for dim in shape or () if _symbol(dim)]
    chosen: dict[str, list[int]] = {}
    bound: dict[str, int] = {}

    def settle(symbol: str, size: int) -> None:
        if symbol and bound.setdefault(symbol, size) != size:
            raise InvalidValueError(f"the dimension {symbol!r} is given as both {bound[symbol]} and {size}")

    for key, given in shapes.items():
        name = side.positions[0] if not key and len(declared) == 1 else key
        dims = list(given) if isinstance(given, Iterable) else [given]
        if not all(isinstance(size, int | np.integer) and size >= 0 for size in dims):
            raise InvalidValueError(f"the shape of {name!r} takes whole numbers from 0, got {given!r}")
        if name in declared:
            shape, kind = declared[name], ir.DataType.FLOAT
            if not ir.conforms(ir.TensorType(kind, dims), ir.TensorType(kind, shape)):
                raise InvalidValueError(f"input {name!r}: the model takes {side.types[name]}, got {dims}")
            chosen[name] = dims
            for dim, size in zip(shape or (), dims, strict=False):
                settle(_symbol(dim), size)
        elif name not in symbols:
            raise InvalidValueError(
                f"a shape needs the name of an input ({listed(declared)}) "
                f"or of a dimension ({listed(dict.fromkeys(symbols))}), got {name!r}"
            )
        elif len(dims) != 1:
            raise InvalidValueError(f"the dimension {name!r} takes one size, got {dims}")
        else:
            settle(name, dims[0])
    for name, shape in declared.items():
        if name not in chosen:
            if shape is None and isinstance(side.types[name], ir.TensorType | ir.SparseTensorType):
                raise InvalidValueError(f"input {name!r} has no declared rank: give --shape {name}=1,3")
            if shape is None:
                shape = ir.Shape([] if _innermost(side.types[name])[1] else [1])
            chosen[name] = [d if isinstance(d, int) and d >= 0 else bound.get(_symbol(d), 1) for d in shape]
        if math.prod(size or 1 for size in chosen[name]) > _MAX_ELEMENTS or len(chosen[name]) > _MAX_RANK:
            raise InvalidValueError(
                f"input {name!r}: {chosen[name]} is over the limit of 2^28 elements or {_MAX_RANK} dimensions"
            )
    return chosen


def _symbol(dim: int | ir.SymbolicDim) -> str:
    # Exporters write "?" and "None" for dimensions that have nothing to do with each other.
    return "" if isinstance(dim, int) or dim.value in (None, "?", "None") else str(dim)


@dataclass(frozen=True)
class _Maker:
    rng: np.random.Generator
    name: str
    shape: list[int]
    uses: Uses

    def make(self, kind: ir.Type | None) -> ir.Data:
        match kind:
            case ir.TensorType() if kind.dtype:
                return ir.tensor(self._array(kind.dtype, self.shape))
            case ir.SparseTensorType() if kind.dtype:
                size = math.prod(self.shape)
                places = np.sort(self.rng.choice(size, (size + 3) // 4, replace=False)).astype(np.int64)
                return ir.SparseTensor(self._array(kind.dtype, [len(places)]), places, self.shape)
            case ir.SequenceType(inner):
                return ir.Sequence([self.make(inner) for _ in range(_MEMBERS)])
            case ir.OptionalType(inner):
                return ir.Optional(self.make(inner))
            case ir.MapType(key_type, inner):
                strings = key_type.is_string()
                keys = self.uses.vocabulary(strings) or (_WORDS[:_MEMBERS] if strings else [*range(_MEMBERS)])
                return ir.Map(ir.tensor(keys, key_type), ir.Sequence([self.make(inner) for _ in keys]))
        raise InvalidValueError(f"input {self.name!r} has no declared element type: give it in a file")

    def _array(self, dtype: ir.DataType, shape: list[int]) -> npt.NDArray[Any]:
        count = math.prod(shape)
        flat: npt.NDArray[Any]
        if dtype.is_string():
            flat = self.rng.choice(np.array(self.uses.vocabulary(True) or _WORDS, object), count)
        elif dtype is ir.DataType.BOOL:
            flat = self.rng.integers(2, size=count, dtype=np.uint8)
        elif dtype.is_integer():
            flat = self._integers(dtype, count)
        elif dtype.is_floating_point():
            flat = self.rng.random(count, np.float64 if dtype is ir.DataType.DOUBLE else np.float32)
            flat = flat + 0.5 if self.uses.positive or dtype.min > 0 else flat * 2 - 1
        else:
            flat = self.rng.uniform(-1, 1, 2 * count).view(np.complex128)
        return flat.astype(dtype.numpy(), copy=False).reshape(shape)

    def _integers(self, dtype: ir.DataType, count: int) -> npt.NDArray[Any]:
        top = int(dtype.max)
        if (limit := self.uses.index_limit) is not None:
            return self.rng.integers(min(max(limit, 1), top + 1), size=count)
        if known := [word for word in self.uses.vocabulary(False) if dtype.min <= word <= top]:
            return self.rng.choice(np.array(known), count)
        if "mask" in self.name.lower():
            return np.ones(count, np.uint8)
        low = 1 if self.uses.positive else int(dtype.min) if dtype.bitwidth <= 8 else 0
        return self.rng.integers(low, top if dtype.bitwidth <= 8 else 9, count, np.int16, endpoint=True)
