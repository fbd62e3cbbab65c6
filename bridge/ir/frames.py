"""A pandas, polars or Arrow table as the values of a graph. It imports none of those libraries."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from bridge import ir
from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.tensors import Array


def is_frame(value: object) -> bool:
    return hasattr(type(value), "columns") and hasattr(type(value), "shape")


def frame_arrays(
    frame: Any, types: Mapping[str, ir.Type | None], required: Collection[str], role: str = "input"
) -> dict[str, Array]:
    """An array of the declared type for each of `types` that names a column. Other columns are not read.

    The arrays may share the frame's memory. Raises if a value would change in the conversion.
    """
    labels = list(frame.column_names if hasattr(type(frame), "column_names") else frame.columns)
    columns: dict[str, list[Any]] = {}
    for label in labels:
        columns.setdefault(str(label) if str(label) in types else _identifier(str(label)), []).append(label)
    arrays = {}
    for name, declared in types.items():
        found = columns.get(name, [])
        found = [label for label in found if str(label) == name] or found
        if len(found) > 1:
            raise InvalidValueError(f"{role} {name!r}: the columns {found[0]!r} and {found[1]!r} both fit it")
        if found:
            try:
                arrays[name] = _column(np.asarray(frame[found[0]]), declared)
            except (InvalidTypeError, InvalidValueError) as error:
                raise type(error)(f"{role} {name!r} ({declared}): {error}") from None
        elif name in required:
            hint = f". To feed it as one matrix, pass {{{name!r}: frame.to_numpy()}}" * (len(required) == 1)
            raise InvalidValueError(
                f"{role} {name!r} ({declared}): the table has no such column, only {labels!s:.300}{hint}"
            )
    return arrays


def _identifier(label: str) -> str:
    """The name that skl2onnx gives to a column's input."""
    return re.sub(r"[^\w+]|^(?=\d)", "_", label)


def _column(values: Array, declared: ir.Type | None) -> Array:
    kind = declared.elem_type if isinstance(declared, ir.OptionalType) else declared
    if not isinstance(kind, ir.TensorType):
        raise InvalidTypeError("only a tensor can be read from a column")
    if values.dtype == object and len(values) and isinstance(values[0], list | tuple | np.ndarray):
        if len(set(map(np.shape, values))) > 1:
            raise InvalidValueError("the column's lists differ in length")
        values = np.stack([np.asarray(row, object if kind.dtype.is_string() else None) for row in values])
    if kind.shape is not None and values.ndim < len(kind.shape):
        values = values.reshape(values.shape + (1,) * (len(kind.shape) - values.ndim))
    if kind.dtype.is_string():
        return _texts(values)
    return exactly(_numbers(values, kind.dtype) if values.dtype == object else values, kind.dtype)


def _is_missing(item: object) -> bool:
    return item is None or type(item).__name__ == "NAType" or (isinstance(item, float) and item != item)


def _texts(values: Array) -> Array:
    """An ONNX string cannot be missing, so the empty text stands for that, as it does in our exports."""
    items = values.reshape(-1).tolist()
    if not set(map(type, items)) <= {str, bytes}:
        items = ["" if _is_missing(item) else item for item in items]
        for item in items:
            if not isinstance(item, str | bytes):
                raise InvalidTypeError(f"the column holds {item!r:.60}, which is not text: convert it first")
    return np.fromiter(items, object, len(items)).reshape(values.shape)


def _numbers(objects: Array, dtype: ir.DataType) -> Array:
    items = [np.nan if _is_missing(item) else item for item in objects.flat]
    for item in items:
        if not isinstance(item, int | float | np.number | np.bool_):
            raise InvalidTypeError(f"the column holds {item!r:.60}, which is not a number: convert it first")
    # Whole numbers do not go through float64, which would round the large ones.
    has_floats = any(isinstance(item, float | np.floating) and item == item for item in items)
    numbers = np.array(items) if has_floats else ir.tensor(items, dtype).numpy()
    exact = numbers.astype(object)
    for item, number in zip(items, exact, strict=True):
        if item != number and item == item:
            raise InvalidValueError(f"{numbers.dtype} cannot hold {item!r} exactly")
    return numbers.reshape(objects.shape)


def exactly(values: Array, dtype: ir.DataType) -> Array:
    """Convert numbers if none of them changes. Floats are never narrowed, whatever their values."""
    wanted = dtype.numpy()
    if values.dtype == wanted:
        return np.ascontiguousarray(values) if values.ndim else values
    if values.dtype.kind not in "biuf":
        raise InvalidTypeError(f"got {values.dtype}, which does not hold numbers: convert it first")
    if values.dtype.kind == "f" and dtype.is_floating_point() and values.itemsize >= wanted.itemsize:
        raise InvalidTypeError(f"got {values.dtype}, which would be rounded: cast it with astype() first")
    with np.errstate(all="ignore"):
        converted = values.astype(wanted, order="C")
        changed = (converted.astype(values.dtype) != values) | ((converted < 0) != (values < 0))
    if dtype.is_floating_point():
        changed &= values == values
    if values.dtype.kind in "iu" and dtype.is_floating_point():
        changed |= converted.astype(np.float64) >= float(np.iinfo(values.dtype).max + 1)
    elif values.dtype.kind == "f" and dtype.is_integer():
        changed |= values.astype(np.float64) >= float(dtype.max + 1)  # Some processors saturate.
    if changed.any():
        raise InvalidValueError(f"{dtype} cannot hold {values[changed][0].item()!r} exactly")
    return converted
