"""Shows that a graph written by others treats each row by itself, so that one row's program means the same.

A value's role is the axis along which its rows lie, one after another. Sizes that depend on the number of
rows have as their role what they would be for `_MANY` rows. Any other value has the role None.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn, TypeAlias

import numpy as np

from bridge.ir.tensors import Array
from bridge.managed.program import Program
from bridge.managed.shapes import numbers
from bridge.managed.values import lacks

Role: TypeAlias = int | Array | None

_MANY = 2**31 - 1
_ON_EACH = """Abs Acos Add And Asin Atan BitwiseAnd BitwiseOr BitwiseXor Cast CastLike Ceil Celu Clip Cos Div
    Dropout Elu Equal Erf Exp Floor Gelu Greater GreaterOrEqual HardSigmoid HardSwish Identity IsInf IsNaN
    LeakyRelu Less LessOrEqual Log Max Mean Min Mish Mod Mul Neg Not Or Pow PRelu Reciprocal Relu Round Selu
    Sigmoid Sign Sin Softplus Softsign Sqrt Sub Sum Tan Tanh ThresholdedRelu Where Xor
    ai.onnx.ml.Binarizer ai.onnx.ml.CategoryMapper ai.onnx.ml.LabelEncoder"""
_ON_SIZES = "Cast Concat Div Equal Gather Identity Mul ReduceProd Reshape Slice Squeeze Unsqueeze Where"
# Operators that work along one axis, and the usual one.
_ALONG = {"ArgMax": 0, "ArgMin": 0, "Split": 0, "TopK": -1, "LpNormalization": -1}


def role_of(
    p: Program, name: str, inputs: Sequence[Any], roles: Sequence[Role], how: Mapping[str, Any], made: Any
) -> Role:
    """The role of a node's results, of which `made` is the first."""
    if all(role is None for role in roles):
        return None
    if name == "Shape" and isinstance(axis := roles[0], int):
        sizes = np.array(inputs[0].shape, np.int64)
        sizes[axis] *= _MANY
        return _if_changed(sizes[how.get("start", 0) : how.get("end")], made)
    sized = [role if isinstance(role, np.ndarray) else one for one, role in zip(inputs, roles, strict=True)]
    if name == "Shape":
        return None
    if name == "Equal" and any(isinstance(role, np.ndarray) for role in roles):
        # PyTorch looks for -1 in a shape. A positive size might be met by some other number of rows.
        others = [x for x, role in zip(inputs, roles, strict=True) if role is None]
        if not others or not isinstance(others[0], np.ndarray) or (others[0] > 0).any():
            lacks("the number of rows in the batch, for the operator Equal")
    if name in _ON_SIZES.split() and isinstance(made, np.ndarray) and all(type(r) is not int for r in roles):
        return _if_changed(p(name, *sized, **how), made)
    if name == "ConstantOfShape":
        return _grown(name, made.shape, sized[0])
    if name in ("Reshape", "Expand") and not (isinstance(roles[0], np.ndarray) or isinstance(roles[1], int)):
        return _resized(name, inputs[0].shape, roles[0], numbers(sized[1], "a shape"), made.shape)
    if any(isinstance(role, np.ndarray) for role in roles):
        lacks(f"the number of rows in the batch, for the operator {name}")
    found = _axis(p, name, inputs, roles, how, made)
    return mixes(name) if found is None else int(found)


def mixes(name: str) -> NoReturn:
    lacks(f"the operator {name} across the rows of a batch, where this runtime takes each row by itself")


def _if_changed(for_many: Any, for_one: Array) -> Array | None:
    return None if np.array_equal(for_many, for_one) else np.asarray(for_many)


def _grown(name: str, shape: Sequence[int], for_many: Any) -> int:
    """The one axis that grows with the rows."""
    axes = np.flatnonzero(np.not_equal(shape, for_many))
    return int(axes[0]) if len(axes) == 1 and for_many[axes[0]] == shape[axes[0]] * _MANY else mixes(name)


def _resized(name: str, old: Sequence[int], axis: Any, wanted: list[int], new: Sequence[int]) -> int:
    sizes = [size * _MANY if at == axis else size for at, size in enumerate(old)]
    if name == "Expand":
        sizes, wanted = ([1] * (len(new) - len(own)) + own for own in (sizes, wanted))
        if any(1 not in pair and pair[0] != pair[1] for pair in zip(sizes, wanted, strict=True)):
            mixes(name)
        found = _grown(name, new, [*map(max, sizes, wanted)])
        return found if axis is not None or sizes[found] == 1 else mixes(name)
    wanted = [size or sizes[at] for at, size in enumerate(wanted)]
    found = _grown(name, new, [math.prod(sizes) // -math.prod(wanted) if n < 0 else n for n in wanted])
    return found if axis is not None and math.prod(old[:axis]) == math.prod(new[:found]) else mixes(name)


def _broadcast(shapes: Sequence[Sequence[int]], roles: Sequence[Any], rank: int) -> int | None:
    """The rows of all operands must meet, and the other operands be the same for every row."""
    pairs = [*zip(shapes, roles, strict=True)]
    places = {(axis - len(shape), shape[axis]) for shape, axis in pairs if axis is not None}
    at, _ = min(places)
    is_same = all(len(shape) < -at or shape[at] == 1 for shape, axis in pairs if axis is None)
    return rank + at if len(places) == 1 and is_same else None


def _axis(
    p: Program, name: str, inputs: Sequence[Any], roles: Sequence[Any], how: Mapping[str, Any], made: Any
) -> Any:
    """None means that the node mixes rows, or is not known not to."""
    shapes = [getattr(one, "shape", ()) for one in inputs]
    axis, rank, new_rank = roles[0], len(shapes[0]), len(getattr(made, "shape", ()))

    def listed(attribute: str, place: int, rank: int = rank) -> list[int]:
        given = inputs[place] if place < len(inputs) and inputs[place] is not None else how.get(attribute, [])
        return [one % rank for one in numbers(given, "an axis")]

    if name in _ON_EACH.split():
        count = 1 if name == "CastLike" else len(roles)
        return _broadcast(shapes[:count], roles[:count], new_rank) if {*roles[:count]} != {None} else None
    if name in ("Concat", "GatherElements"):
        own = how.get("axis", 0) % rank
        if name == "GatherElements" and axis is not None and shapes[0][axis] != shapes[1][axis]:
            return None
        return axis if {*roles} == {axis} and own != axis else None
    if name == "ai.onnx.ml.FeatureVectorizer":
        return 0 if {*roles} == {0} and min(map(len, shapes)) > 1 else None
    if name == "ai.onnx.ml.ArrayFeatureExtractor" and axis is None:
        return new_rank - 1 if math.prod(shapes[1][: roles[1]]) == 1 else None
    if name == "Gather" and axis is None:
        return how.get("axis", 0) % rank + roles[1]
    if name == "Gemm":
        is_plain = axis == how.get("transA", 0) and roles[1] is None
        return _broadcast([made.shape, *shapes[2:]], [0, *roles[2:]], 2) if is_plain else None
    if name == "MatMul" and roles[1] is not None:
        is_stacked = axis == roles[1] and axis < rank - 2 and shapes[0][:-2] == shapes[1][:-2]
        return axis if is_stacked else None
    if any(role is not None for role in roles[1:]):
        return None
    if name in ("Softmax", "LogSoftmax", "LayerNormalization"):
        is_old = name != "LayerNormalization" and p.opset < 13
        own = how.get("axis", 1 if is_old else -1) % rank
        if name == "LayerNormalization":
            return axis if axis < own and max(map(len, shapes[1:])) <= rank - own else None
        return axis if axis < own or (axis > own and not is_old) else None
    if name in _ALONG or name == "CumSum" or name.startswith("Reduce"):
        axes = [how.get("axis", _ALONG[name]) % rank] if name in _ALONG else listed("axes", 1)
        if axis in axes or not (axes or how.get("noop_with_empty_axes")):
            return None
        return axis - sum(one < axis for one in axes) * (new_rank < rank)
    match name.removeprefix("ai.onnx.ml."):
        case "Squeeze":
            axes = listed("axes", 1)
            return axis - sum(one < axis for one in axes) if axes and axis not in axes else None
        case "Unsqueeze":
            return [at for at in range(new_rank) if at not in listed("axes", 1, new_rank)][axis]
        case "Transpose":
            return [*how.get("perm", range(rank)[::-1])].index(axis)
        case "Flatten":
            first, second = shapes[0][: how.get("axis", 1)], shapes[0][how.get("axis", 1) :]
            side = int(axis >= len(first))
            return side if math.prod(second[: axis - len(first)] if side else first[:axis]) == 1 else None
        case "Slice":
            count = len(numbers(how["starts"] if "starts" in how else inputs[1], "a slice"))
            axes = listed("axes", 3) or [*range(count)]
            if axis not in axes:
                return axis
            bounds = [how["starts"], how["ends"]] if "starts" in how else [*inputs[1:3], *inputs[4:]]
            start, end, *step = (numbers(b, "a slice")[axes.index(axis)] for b in bounds if b is not None)
            return axis if start == 0 and end >= _MANY and step in ([], [1]) else None
        case "Gather":
            own = how.get("axis", 0) % rank
            return None if own == axis else axis + (new_rank - rank) * (axis > own)
        case "Tile":
            return axis if made.shape[axis] == shapes[0][axis] else None
        case "Pad":
            return None if any(numbers(how.get("pads") or inputs[1], "a size")[axis::rank]) else axis
        case "OneHot":
            return axis + (how.get("axis", -1) % new_rank <= axis)
        case "OneHotEncoder":
            return axis
        case "MatMul":
            return axis if axis < rank - 1 and len(shapes[1]) <= 2 else None
        case "ArrayFeatureExtractor":
            return axis if axis < rank - 1 else None
        case _ if name.startswith("ai.onnx.ml.") or name == "BatchNormalization":
            return 0 if axis == 0 and rank > 1 else None
    return None
