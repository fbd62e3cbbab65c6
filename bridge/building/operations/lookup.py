"""Maps each text or number to a value by a table."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from bridge import ir
from bridge.building.builder import Builder
from bridge.building.operations.bins import count_below
from bridge.building.operations.ragged import Rows
from bridge.building.values import DOUBLE, FLOAT, INT64, STRING, Value
from bridge.ir.tensors import Array

_NAMES = {STRING: "string", INT64: "int64", FLOAT: "float"}
_DOUBLE_KEYS = 20  # The opset that came out with the first LabelEncoder that takes doubles.


@dataclass(frozen=True, eq=False)
class Lookup:
    """Each item's value, for an input that may be ragged. `keys` are strings, int64 or doubles, NaN included.

    `values` has an item for each of the distinct `keys`, and then one for all other items.
    """

    keys: Array
    values: Array

    def expand(self, b: Builder, inputs: Sequence[Value | Rows]) -> Sequence[Value | Rows]:
        if isinstance(rows := inputs[0], Value):
            return [self._found(b, rows)]
        flat, (*values, default) = None, self.values.tolist()
        if rows.flat and self.values.dtype.kind in "iu" and default == 0 == min(0, *values):
            flat = rows.flat.looked_up(b, dict(zip(self.keys.tolist(), values, strict=True)))
        return [Rows(self._found(b, rows.items), rows.lengths, flat)]

    def _found(self, b: Builder, value: Value) -> Value:
        value = b.cast(value, ir.DataType.from_numpy(self.keys.dtype))
        dtype = ir.DataType.from_numpy(self.values.dtype)
        is_direct = dtype is INT64 or (dtype is FLOAT and value.dtype is not DOUBLE)
        values = self.values if is_direct else np.arange(len(self.values))
        found = self._doubles(b, value, values) if value.dtype is DOUBLE else self._plain(b, value, values)
        return found if is_direct else b("Gather", self.values, found)

    def _plain(self, b: Builder, value: Value, values: Array) -> Value:
        dtype, (*listed, default) = ir.DataType.from_numpy(values.dtype), values.tolist()
        table = {
            f"keys_{_NAMES[value.dtype]}s": self.keys.tolist(),
            f"values_{_NAMES[dtype]}s": listed,
            f"default_{_NAMES[dtype]}": default,
        }
        return b.add("LabelEncoder", [value], [Value(dtype)], **table)[0]

    def _doubles(self, b: Builder, value: Value, values: Array) -> Value:
        if b.allows(_DOUBLE_KEYS):
            arrays = {"keys_tensor": self.keys, "values_tensor": values[:-1], "default_tensor": values[-1:]}
            return b.add(
                "LabelEncoder", [value], [Value(INT64)], **{n: ir.tensor(a) for n, a in arrays.items()}
            )[0]
        order, count = np.argsort(self.keys), np.count_nonzero(self.keys == self.keys)  # NaN sorts last.
        keys, ordered = np.append(self.keys[order], np.nan), np.append(values[order], values[-1])
        at = count_below(b, value, [keys[:count]])
        others = b("Where", b("IsNaN", value), ordered[count], values[-1])
        return b("Where", b("Equal", b("Gather", keys, at), value), b("Gather", ordered, at), others)


def look_up(
    b: Builder, value: Value, table: Mapping[Any, Any], default: Any, dtype: ir.DataType = INT64
) -> Value:
    """The table's value, of `dtype`, for each item. Its keys are values that the item's type can hold.

    The result is ragged if `value` is.
    """
    kind = STRING if value.dtype.is_string() else DOUBLE if value.dtype.is_floating_point() else INT64
    table = table or {"" if kind is STRING else 0: default}
    keys = np.array([*table], value.dtype.numpy()).astype(kind.numpy())
    operation = Lookup(keys, np.array([*table.values(), default], dtype.numpy()))
    return b.apply(operation, [value], Value(dtype, value.width))[0]


def place_in(b: Builder, value: Value, keys: Iterable[Any]) -> Value:
    """The first place of each item in `keys`, as int64. Places count from 1, and 0 means not found."""
    return look_up(b, value, {key: place for place, key in reversed([*enumerate(keys, 1)])}, 0)
