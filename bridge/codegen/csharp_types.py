"""A model's inputs and outputs as a C# programmer meets them in Microsoft.ML.OnnxRuntime."""

import math
from collections.abc import Iterator

from bridge import ir
from bridge.errors import InvalidTypeError

_KEYWORDS = {
    "Single": "float",
    "Double": "double",
    "Boolean": "bool",
    "String": "string",
    "Byte": "byte",
    "SByte": "sbyte",
    "Int16": "short",
    "UInt16": "ushort",
    "Int32": "int",
    "UInt32": "uint",
    "Int64": "long",
    "UInt64": "ulong",
}
_MAP_KEYS = (ir.DataType.INT64, ir.DataType.STRING)
_MAP_VALUES = (*_MAP_KEYS, ir.DataType.FLOAT, ir.DataType.DOUBLE)
_NOT_HELD = (ir.DataType.COMPLEX64, ir.DataType.COMPLEX128, ir.DataType.FLOAT6E2M3, ir.DataType.FLOAT6E3M2)


def element_type(dtype: ir.DataType) -> str | None:
    """The C# type of one element; None if the stock API has none."""
    try:
        name = dtype.dotnet_type.rpartition(".")[2]
    except InvalidTypeError:
        return None
    return _KEYWORDS.get(name, name)


def csharp_type(type: ir.Type | None) -> str | None:
    """What the OrtValue holds, in C#'s terms; None if the stock API has no type for it."""
    match type:
        case ir.TensorType() if element := element_type(type.dtype):
            return f"DenseTensor<{element}>"
        case ir.MapType(key, ir.TensorType(dtype=value)) if _holds_map(type):
            return f"Dictionary<{element_type(key)}, {element_type(value)}>"
        case ir.SequenceType(inner) if _holds_sequence(type) and (element := csharp_type(inner)):
            return f"List<{element}>"
        case ir.OptionalType(inner) if held := csharp_type(inner):
            return f"{held}?"
    return None


def _holds_map(type: ir.MapType) -> bool:
    value = type.value_type
    return type.key_type in _MAP_KEYS and isinstance(value, ir.TensorType) and value.dtype in _MAP_VALUES


def _holds_sequence(type: ir.SequenceType) -> bool:
    match type.elem_type:
        case ir.MapType(key, ir.TensorType(dtype=ir.DataType.FLOAT)):
            return key in _MAP_KEYS
    return isinstance(type.elem_type, ir.TensorType)


def pitfalls(type: ir.Type | None, is_input: bool) -> Iterator[str]:
    """What the stock C# API cannot do with an input or output of this type."""
    match type:
        case None | ir.TensorType(dtype=ir.DataType.UNDEFINED):
            yield "it has no declared type"
        case ir.TensorType() if type.dtype in _NOT_HELD:
            yield f"ONNX Runtime cannot hold {type.dtype}"
        case ir.TensorType() if element_type(type.dtype) is None:
            yield f"the stock API has no {type.dtype}, and its InferenceSession refuses the whole model"
        case ir.TensorType() if not type.dtype.is_string():
            fixed = math.prod(dim for dim in type.shape or () if isinstance(dim, int) and dim >= 0)
            if fixed * type.dtype.bitwidth >= 8 * 2**31:
                yield "it is 2 GiB or more, where the stock API's spans throw or are silently cut short"
        case ir.SparseTensorType():
            yield f"the stock API cannot {'make' if is_input else 'read'} a sparse tensor"
        case ir.OpaqueType():
            yield "the stock API has no opaque values"
        case ir.MapType() if not _holds_map(type):
            yield f"ONNX Runtime cannot hold a {type}"
        case ir.SequenceType() if not _holds_sequence(type):
            yield f"ONNX Runtime cannot hold a {type}"
        case ir.SequenceType(inner):
            if is_input:
                yield "the stock API cannot make an empty sequence"
            yield from pitfalls(inner, is_input)
        case ir.OptionalType(inner):
            if is_input:
                yield "the stock API has no empty optional: leave the name out"
            else:
                yield "when it is empty, the stock Run crashes the process"
            yield from pitfalls(inner, is_input)
