"""Steps that map each slot alone. They keep one-hot and sparse columns so, and later trees absorb them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bridge import ir
from bridge.building import monotone
from bridge.building.builder import Builder
from bridge.building.columns import Dense, Features, Form, OneHot
from bridge.building.monotone import Function
from bridge.building.operations.sparse import Sparse
from bridge.building.values import Value
from bridge.ir.tensors import Array

_ARITHMETIC = {"Add": (np.add, 0), "Sub": (np.subtract, 0), "Mul": (np.multiply, 1), "Div": (np.divide, 1)}


@dataclass(frozen=True)
class PerSlot:
    """Takes an item for each slot of the whole input, and gives the items that line up with the value.

    The value holds the slots `places`. If it is the items of a sparse column, `slots` says which each is in.
    """

    b: Builder
    places: Array
    slots: Value | None = None

    def __call__(self, table: Array) -> Value:
        own = self.b.constant(table[self.places])
        return own if self.slots is None else self.b("Gather", own, self.slots)


def mapped(
    b: Builder,
    features: Features,
    dtype: ir.DataType,
    write: Callable[[Value, PerSlot], Value],
    function: Function,
) -> Features:
    """Apply a step that takes and gives `dtype`. `write` adds its nodes, and `function` computes it here."""

    def computed(values: Array, places: Array) -> Array:
        with np.errstate(all="ignore"):
            return function.call(values, places).astype(dtype.numpy())

    forms: list[Form] = []
    for run, places in features.cast(b, dtype).runs():
        form = run.columns[0].form
        if isinstance(form, OneHot):
            forms.append(replace(form, off=computed(form.off, places), on=computed(form.on, places)))
        elif (
            isinstance(form, Sparse)
            and function.is_exact
            and not computed(np.zeros(len(places), dtype.numpy()), places).any()
        ):
            forms.append(replace(form, items=write(form.items, PerSlot(b, places, form.slots))))
        else:
            given = run.dense(b, dtype)
            value = write(given.value, PerSlot(b, places))
            value.width = len(places)
            forms.append(
                Dense(value, monotone.mapped(given.value, given.pending, function, places[0], value))
            )
    return Features.of(*forms)


def arithmetic(
    b: Builder, features: Features, dtype: ir.DataType, steps: Sequence[tuple[str, Any]]
) -> Features:
    """Apply Add, Sub, Mul and Div in turn, each with one number or with one for each slot.

    As in NumPy, a step whose array is wider than `dtype` computes in that type, and rounds its result.
    """
    tables = [
        (
            op_type,
            np.broadcast_to(np.asarray(operand, np.result_type(dtype.numpy(), operand)), features.width),
        )
        for op_type, operand in steps
        if np.any(operand != _ARITHMETIC[op_type][1])
    ]

    def write(value: Value, per_slot: PerSlot) -> Value:
        for op_type, table in tables:
            operand = per_slot(table)
            value = b.cast(b(op_type, b.cast(value, operand.dtype), operand), dtype)
        return value

    def call(values: Array, places: Array) -> Array:
        for op_type, table in tables:
            values = _ARITHMETIC[op_type][0](values.astype(dtype.numpy()), table[places])
        return values.astype(dtype.numpy())

    return mapped(b, features, dtype, write, Function(call, True)) if tables else features.cast(b, dtype)


def replaced(b: Builder, features: Features, dtype: ir.DataType, marker: float, fills: Any) -> Features:
    """Put `fills`, one number or one for each slot, in place of each `marker`, which may be NaN."""
    table, mark = (
        np.broadcast_to(np.asarray(fills, dtype.numpy()), features.width),
        dtype.numpy().type(marker),
    )

    def write(value: Value, per_slot: PerSlot) -> Value:
        return b(
            "Where", b("IsNaN", value) if np.isnan(mark) else b("Equal", value, mark), per_slot(table), value
        )

    def call(values: Array, places: Array) -> Array:
        values = values.astype(dtype.numpy())
        return np.where(np.isnan(values) if np.isnan(mark) else values == mark, table[places], values)

    breaks = () if np.isnan(mark) else (float(np.nextafter(mark, mark.dtype.type(-np.inf))), float(mark))
    return mapped(b, features, dtype, write, Function(call, True, breaks))


def above(b: Builder, features: Features, dtype: ir.DataType, limit: float) -> Features:
    """1 for each item that is greater than `limit`, and 0 for the others. They are compared in `dtype`."""
    edge = dtype.numpy().type(limit)
    function = Function(lambda values, _: values > edge, True, None)
    return mapped(b, features, dtype, lambda value, _: b.cast(b("Greater", value, edge), dtype), function)


def clipped(b: Builder, features: Features, dtype: ir.DataType, low: float, high: float) -> Features:
    """NaN stays NaN, which ONNX Runtime's Clip does not promise."""

    def write(value: Value, _: PerSlot) -> Value:
        for test, end in (("Less", low), ("Greater", high)):
            value = b("Where", b(test, value, end), end, value) if np.isfinite(end) else value
        return value

    function = Function(lambda values, _: values.astype(dtype.numpy()).clip(low, high), True)
    return mapped(b, features, dtype, write, function)
