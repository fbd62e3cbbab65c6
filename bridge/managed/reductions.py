"""Operators that combine the items along some axes, and products of matrices."""

import math
from functools import partial
from typing import Any

import numpy as np

from bridge.building.values import DOUBLE, FLOAT, INT64
from bridge.managed.arithmetic import cast, rounded
from bridge.managed.fields import doubles
from bridge.managed.one_hots import weighted
from bridge.managed.program import RULES, Program, lowers
from bridge.managed.shapes import moved, numbers
from bridge.managed.values import Fixed, Items, Value, dtype_of, fixed, lacks

_KERNELS = {
    "Sum": ("Sum", "Add", 0.0),
    "Prod": ("Product", "Mul", 1.0),
    "Max": ("Highest", "Max", -np.inf),
    "Min": ("Lowest", "Min", np.inf),
}


def _reduce(
    name: str, p: Program, value: Value, axes: Any = None, keepdims: int = 1, noop_with_empty_axes: int = 0
) -> Any:
    (kernel, op_type, first), dtype = _KERNELS[name], dtype_of(value)
    listed = [] if axes is None else numbers(axes, "an axis")
    if not listed and noop_with_empty_axes:
        return value
    if isinstance(value, Items):
        fields = doubles([first]), 1, p.place(cast(p, value, DOUBLE))
        return cast(p, p.emit(kernel, *fields, gives=(DOUBLE, (1,) * (1 + keepdims))), dtype)
    along = sorted({axis % len(value.shape) for axis in listed} or range(len(value.shape)))
    shape = [1 if at in along else size for at, size in enumerate(value.shape) if keepdims or at not in along]
    groups: Any = moved(
        value, lambda at: np.moveaxis(at, along, range(-len(along), 0)).reshape(math.prod(shape), -1)
    )
    if dtype.is_floating_point() and groups.shape[1] != 1:
        made = p.emit(kernel, doubles([first]), groups.shape[0], p.place(groups), gives=(dtype, shape))
        return rounded(p, made, dtype) if name in ("Sum", "Prod") else made
    while half := groups.shape[1] // 2:  # Integers have no kernel, and are combined in halves.
        low, high, odd = p("Split", groups, [half, half, groups.shape[1] % 2], axis=1)
        groups = p("Concat", p(op_type, low, high), odd, axis=1)
    return moved(groups, lambda at: at.reshape(shape))


for _name in _KERNELS:
    RULES[f"Reduce{_name}"] = partial(_reduce, _name)
RULES["ReduceL1"] = lambda p, x, *args, **how: p("ReduceSum", p("Abs", x), *args, **how)
RULES["ReduceSumSquare"] = lambda p, x, *args, **how: p("ReduceSum", p("Mul", x, x), *args, **how)
RULES["ReduceL2"] = lambda p, *args, **how: p("Sqrt", p("ReduceSumSquare", *args, **how))
RULES["ReduceLogSum"] = lambda p, *args, **how: p("Log", p("ReduceSum", *args, **how))


@lowers("ReduceMean")
def mean(p: Program, value: Value, *axes: Any, **how: Any) -> Any:
    total = p("ReduceSum", value, *axes, **how)
    return p("Div", total, math.prod(fixed(value, "ReduceMean").shape) // math.prod(total.shape))


@lowers("ReduceLogSumExp")
def log_sum_exp(p: Program, value: Value, *axes: Any, **how: Any) -> Any:
    highest = p("ReduceMax", value, *axes, **how | {"keepdims": 1})
    rest = p("ReduceLogSum", p("Exp", p("Sub", value, highest)), *axes, **how)
    return p("Add", rest, moved(highest, lambda at: at.reshape(rest.shape)))


def _along(
    p: Program, kernel: str, value: Value, axis: int, *fields: Any, gives: Any, size: int = 0
) -> Fixed:
    """A kernel that takes the items along one axis as a group, and gives `size` items for it, or as many."""
    groups = moved(cast(p, value, DOUBLE), lambda at: np.moveaxis(at, axis, -1))
    *others, own = groups.shape
    made = p.emit(kernel, *fields, math.prod(others), p.place(groups), gives=(gives, (*others, size or own)))
    return moved(made, lambda at: np.moveaxis(at, -1, axis))


def _is_long(value: Value) -> bool:
    """Whether a double cannot hold every item."""
    return dtype_of(value).is_integer() and dtype_of(value).bitwidth == 64


def _reversed(p: Program, value: Value) -> Any:
    """Numbers in the opposite order."""
    return p("Sub", -1, _signed(value)) if _is_long(value) else p("Neg", cast(p, value, DOUBLE))


def _signed(value: Value) -> Value:
    return value if dtype_of(value) is INT64 else lacks(f"an order on {dtype_of(value)}")


@lowers("ArgMax")
def arg_max(p: Program, value: Value, axis: int = 0, keepdims: int = 1, select_last_index: int = 0) -> Any:
    if _is_long(value):
        value = p("Equal", value, p("ReduceMax", value, axes=[axis]))
    given = moved(value, lambda at: np.flip(at, axis) if select_last_index else at)
    made = _along(p, "ArgMax", given, axis, gives=INT64, size=1)
    made = p("Sub", given.shape[axis] - 1, made) if select_last_index else made
    return made if keepdims else moved(made, lambda at: at.squeeze(axis))


RULES["ArgMin"] = lambda p, value, **how: arg_max(p, _reversed(p, value), **how)


@lowers("TopK")
def top(p: Program, value: Value, k: Any, axis: int = -1, largest: int = 1, sorted: int = 1) -> list[Any]:
    [count], scores = numbers(k, "a count"), value if largest else _reversed(p, value)
    order = None
    if _is_long(value):  # They are sorted by their low halves first.
        low, size = p("BitwiseAnd", _signed(scores), 2**32 - 1), fixed(value, "TopK").shape[axis]
        order = _along(p, "TopK", low, axis, size, gives=INT64)
        scores = p("GatherElements", p("Sub", scores, low), order, axis=axis)
    places = _along(p, "TopK", scores, axis, count, gives=INT64, size=count)
    places = places if order is None else p("GatherElements", order, places, axis=axis)
    return [p("GatherElements", value, places, axis=axis), places]


@lowers("CumSum")
def running_sums(p: Program, value: Value, axis: Any, exclusive: int = 0, reverse: int = 0) -> Any:
    [along], dtype = numbers(axis, "an axis"), dtype_of(value)
    if exclusive or reverse:
        lacks("this kind of CumSum")
    if _is_long(value):  # Each half is summed exactly.
        low = p("BitwiseAnd", value, 2**32 - 1)
        halves = p("Div", p("Sub", value, low), 2**32), low
        high, low = (cast(p, _along(p, "CumSum", x, along, False, gives=DOUBLE), dtype) for x in halves)
        return p("Add", p("Mul", high, 2**32), low)
    return cast(p, _along(p, "CumSum", value, along, dtype is FLOAT, gives=DOUBLE), dtype)


@lowers("Softmax")
def softmax(p: Program, value: Value, axis: int | None = None) -> Any:
    shape, dtype = fixed(value, "Softmax").shape, dtype_of(value)
    if p.opset < 13:  # It took all the axes from this one on together.
        value, axis = p("Flatten", value, axis=1 if axis is None else axis), -1
    made = _along(p, "Softmax", value, -1 if axis is None else axis, gives=dtype)
    return rounded(p, moved(made, lambda at: at.reshape(shape)), dtype)


@lowers("MatMul")
def product(p: Program, left: Any, right: Any, bias: Any = None) -> Any:
    dtype, (*others, inner) = dtype_of(left), fixed(left, "MatMul").shape
    if len(fixed(right, "MatMul").shape) == 1:
        return p("Squeeze", product(p, left, p("Unsqueeze", right, [1])), [-1])
    if isinstance(right, np.ndarray) and right.ndim == 2 and dtype.is_floating_point():
        start = np.zeros(right.shape[1]) if bias is None else np.broadcast_to(bias, (1, right.shape[1]))[0]
        rows = p("Split", moved(left, lambda at: at.reshape(-1, inner)), num_outputs=math.prod(others))
        made = p("Concat", *(weighted(p, dtype, row, right, start) for row in rows), axis=0)
        return moved(made, lambda at: at.reshape(*others, -1))
    terms = p("Mul", p("Unsqueeze", left, [-1]), p("Unsqueeze", right, [-3]) if others else right)
    return p("ReduceSum", terms, axes=[-2], keepdims=0)


@lowers("Gemm")
def gemm(
    p: Program,
    a: Any,
    b: Any,
    c: Any = None,
    alpha: float = 1,
    beta: float = 1,
    transA: int = 0,
    transB: int = 0,
) -> Any:
    a, b = (p("Transpose", one) if is_turned else one for one, is_turned in ((a, transA), (b, transB)))
    c = c if c is None or beta == 1 else p("Mul", c, beta)
    is_plain = alpha == 1 and isinstance(b, np.ndarray) and dtype_of(b).is_floating_point()
    if is_plain and isinstance(c, np.ndarray) and math.prod(c.shape[:-1]) == 1:
        return product(p, a, b, c)
    made = product(p, a, b) if alpha == 1 else p("Mul", product(p, a, b), alpha)
    return made if c is None else p("Add", made, c)
