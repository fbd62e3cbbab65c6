"""A session's inputs, outputs and metadata, described as Python's onnxruntime describes them."""

from dataclasses import dataclass

from bridge import ir
from bridge.dotnet.decode import read_type
from bridge.dotnet.wire import Reply


@dataclass(frozen=True)
class NodeArg:
    """An input or output. `name`, `type` and `shape` are onnxruntime's."""

    name: str
    ir_type: ir.Type

    @property
    def type(self) -> str:
        return _type_text(self.ir_type)

    @property
    def shape(self) -> list[int | str | None]:
        held = self.ir_type.elem_type if isinstance(self.ir_type, ir.OptionalType) else self.ir_type
        dims = held.shape if isinstance(held, ir.TensorType | ir.SparseTensorType) else None
        return [dim if isinstance(dim, int) else dim.value for dim in dims or ()]

    def __repr__(self) -> str:
        return f"NodeArg(name={self.name!r}, type={self.type!r}, shape={self.shape})"


def _type_text(type: ir.Type | None) -> str:
    match type:
        case ir.TensorType():
            return f"tensor({type.dtype.name.lower()})"
        case ir.SparseTensorType():
            return f"sparse_tensor({type.dtype.name.lower()})"
        case ir.SequenceType():
            return f"seq({_type_text(type.elem_type)})"
        case ir.OptionalType():
            return f"optional({_type_text(type.elem_type)})"
        case ir.MapType():
            return f"map({type.key_type.name.lower()},{_type_text(type.value_type)})"
    return "opaque()"


def read_args(reply: Reply) -> list[NodeArg]:
    return [NodeArg(reply.text(), read_type(reply)) for _ in range(reply.word())]


@dataclass(frozen=True)
class ModelMetadata:
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int
    custom_metadata_map: dict[str, str]


def read_metadata(reply: Reply) -> ModelMetadata:
    text = reply.text
    return ModelMetadata(
        text(), text(), text(), text(), text(), reply.word(), {text(): text() for _ in range(reply.word())}
    )
