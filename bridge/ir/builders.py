"""Short ways to make values and nodes from plain Python."""

from collections.abc import Iterable, Mapping, Sequence

from bridge.errors import InvalidTypeError, InvalidValueError
from bridge.ir.attributes import attribute
from bridge.ir.data import SparseTensor
from bridge.ir.dtypes import DataType, DataTypeLike
from bridge.ir.nodes import Node
from bridge.ir.tensors import Tensor, tensor
from bridge.ir.types import ShapeLike, SparseTensorType, TensorType, Type, conforms
from bridge.ir.values import Value


def val(
    name: str | None,
    dtype: DataTypeLike | None = None,
    shape: ShapeLike | None = None,
    *,
    type: Type | None = None,
    const_value: object = None,
) -> Value:
    """A value of `type`, or a tensor of `dtype` and `shape`.

    `const_value` is a sparse tensor or anything that `ir.tensor` takes. It must agree with what is stated
    of the type, and supplies the rest.
    """
    if name is not None and not isinstance(name, str):
        raise InvalidTypeError(f"a value's name is a str or None, got {name!r}")
    if type is not None and not isinstance(type, Type):
        raise InvalidTypeError(f"value {name!r}: type takes an ir type such as ir.TensorType, got {type!r}")
    if dtype is not None or shape is not None:
        if type is not None:
            raise InvalidValueError(f"value {name!r}: pass either type, or dtype and shape")
        kind = SparseTensorType if isinstance(const_value, SparseTensor) else TensorType
        type = kind(DataType.UNDEFINED if dtype is None else dtype, shape)
    if const_value is None:
        return Value(name, type)
    stated = type if isinstance(type, TensorType | SparseTensorType) else None
    if isinstance(const_value, Tensor | SparseTensor):
        constant = const_value
    else:
        plain = not hasattr(const_value, "__array__")
        constant = tensor(const_value, stated.dtype if plain and stated and stated.dtype else None, name)
    if not conforms(constant.type, type):
        raise InvalidValueError(f"value {name!r} is declared {type}, but its const_value is {constant.type}")
    if stated is None:
        return Value(name, constant.type, constant)
    known = constant.shape if stated.shape is None else stated.shape
    return Value(name, stated.__class__(constant.dtype, known, denotation=stated.denotation), constant)


def node(
    op_type: str,
    inputs: Iterable[Value | None],
    attributes: Mapping[str, object] | None = None,
    *,
    domain: str = "",
    overload: str = "",
    num_outputs: int | None = None,
    outputs: Sequence[Value] | None = None,
    name: str | None = None,
) -> Node:
    """A node with one output unless told otherwise. An attribute that is None is left out."""
    made = [attribute(key, value) for key, value in (attributes or {}).items() if value is not None]
    return Node(
        domain, op_type, inputs, made, overload=overload, num_outputs=num_outputs, outputs=outputs, name=name
    )
