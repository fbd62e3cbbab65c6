"""TypeProto and TensorShapeProto."""

from onnx import TensorShapeProto, TypeProto

from bridge import ir
from bridge.errors import InvalidTypeError
from bridge.ir.dtypes import data_type
from bridge.serde.wire import assign, check_nesting, utf8

_LAST_DTYPE = max(ir.DataType)


def is_newer(dtype: int) -> bool:
    """Whether a later ONNX may have given this number to an element type."""
    return dtype > _LAST_DTYPE


def read_shape(proto: TensorShapeProto) -> ir.Shape:
    dims = [dim.dim_value if dim.HasField("dim_value") else utf8(dim.dim_param) or None for dim in proto.dim]
    denotations = [utf8(dim.denotation) or None for dim in proto.dim]
    return ir.Shape(dims, denotations if any(denotations) else None)


def write_shape(proto: TensorShapeProto, shape: ir.Shape) -> None:
    proto.SetInParent()
    for dim in shape:
        if isinstance(dim, int):
            proto.dim.add(dim_value=dim)
        else:
            proto.dim.add(dim_param=dim.value)
    for written, denotation in zip(proto.dim, shape.denotations or (), strict=False):
        assign(written, denotation=denotation)


def read_type(proto: TypeProto, depth: int = 0) -> ir.Type | None:
    """None for a message that states no type, or one that is newer than this code."""
    check_nesting(depth, "types")
    denotation = utf8(proto.denotation) or None
    match proto.WhichOneof("value"):
        case "tensor_type" | "sparse_tensor_type" as field:
            stated = getattr(proto, field)
            if is_newer(stated.elem_type):
                return None
            shape = read_shape(stated.shape) if stated.HasField("shape") else None
            kind = ir.TensorType if field == "tensor_type" else ir.SparseTensorType
            return kind(stated.elem_type, shape, denotation=denotation)
        case "sequence_type":
            return ir.SequenceType(read_type(proto.sequence_type.elem_type, depth + 1), denotation=denotation)
        case "optional_type":
            return ir.OptionalType(read_type(proto.optional_type.elem_type, depth + 1), denotation=denotation)
        case "map_type" if not is_newer(proto.map_type.key_type):
            value_type = read_type(proto.map_type.value_type, depth + 1)
            return ir.MapType(data_type(proto.map_type.key_type), value_type, denotation=denotation)
        case "opaque_type":
            opaque = proto.opaque_type
            return ir.OpaqueType(utf8(opaque.domain), utf8(opaque.name), denotation=denotation)
    return None


def write_type(proto: TypeProto, kind: ir.Type | None, depth: int = 0) -> None:
    check_nesting(depth, "types")
    match kind:
        case None:
            return
        case ir.TensorType() | ir.SparseTensorType():
            stated = proto.tensor_type if isinstance(kind, ir.TensorType) else proto.sparse_tensor_type
            stated.elem_type = kind.dtype
            if kind.shape is not None:
                write_shape(stated.shape, kind.shape)
        case ir.SequenceType() | ir.OptionalType():
            container = proto.sequence_type if isinstance(kind, ir.SequenceType) else proto.optional_type
            container.SetInParent()
            write_type(container.elem_type, kind.elem_type, depth + 1)
        case ir.MapType():
            proto.map_type.key_type = kind.key_type
            write_type(proto.map_type.value_type, kind.value_type, depth + 1)
        case ir.OpaqueType():
            proto.opaque_type.SetInParent()
            assign(proto.opaque_type, domain=kind.domain or None, name=kind.name or None)
        case _:
            raise InvalidTypeError(f"expected an ir type such as ir.TensorType, got {kind!r}")
    assign(proto, denotation=kind.denotation)
