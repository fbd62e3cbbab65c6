"""AttributeProto."""

from collections.abc import Callable
from typing import Any

from google.protobuf.unknown_fields import UnknownFieldSet
from onnx import AttributeProto, GraphProto

from bridge import ir
from bridge.errors import FormatError
from bridge.ir import AttributeType
from bridge.ir.attributes import ITEM_TYPES, text_or_bytes
from bridge.serde.external import Folder
from bridge.serde.tensors import TensorWriter, read_sparse, read_tensor
from bridge.serde.types import read_type, write_type
from bridge.serde.wire import Fields, assign, reading

_FIELDS = {
    AttributeType.FLOAT: "f",
    AttributeType.INT: "i",
    AttributeType.STRING: "s",
    AttributeType.TENSOR: "t",
    AttributeType.GRAPH: "g",
    AttributeType.SPARSE_TENSOR: "sparse_tensor",
    AttributeType.TYPE_PROTO: "tp",
    AttributeType.FLOATS: "floats",
    AttributeType.INTS: "ints",
    AttributeType.STRINGS: "strings",
    AttributeType.TENSORS: "tensors",
    AttributeType.GRAPHS: "graphs",
    AttributeType.SPARSE_TENSORS: "sparse_tensors",
    AttributeType.TYPE_PROTOS: "type_protos",
}
_SCALARS = (AttributeType.FLOAT, AttributeType.INT, AttributeType.STRING)
PLAIN_TYPES = frozenset(
    kind for kind in AttributeType if ITEM_TYPES.get(kind, kind) in (*_SCALARS, AttributeType.TYPE_PROTO)
)
"""The types whose values cannot be edited in place, so that the message they came from stays true."""


def read_attribute(
    proto: AttributeProto, folder: Folder, read_graph: Callable[[GraphProto], ir.Graph]
) -> ir.Attr:
    fields = Fields(proto)
    name, reference = fields.word("name"), fields.word("ref_attr_name")
    kind = _take_type(proto, fields)
    value: Any = None
    item_type = ITEM_TYPES.get(kind, kind)
    is_list = item_type is not kind
    # A proto3 writer, such as ML.NET, leaves out a scalar that is zero or empty.
    if kind and not reference and (is_list or kind in _SCALARS or _FIELDS[kind] in fields.left):
        stored = fields.take(_FIELDS[kind], getattr(proto, _FIELDS[kind]))
        items = stored[:] if is_list else [stored]
        if item_type is AttributeType.STRING:
            items = map(text_or_bytes, items)
        elif item_type not in _SCALARS:
            with reading(f"attribute {name!r}"):
                items = [_read_message(item, item_type, folder, read_graph) for item in items]
        value = tuple(items) if is_list else next(iter(items))
    attribute = ir.Attr(
        name, kind, None, reference or None, doc_string=fields.text("doc_string"), extra=fields.rest()
    )
    # Already in normal form; checking a tree ensemble's lists item by item would dominate its loading.
    object.__setattr__(attribute, "value", value)
    if kind in PLAIN_TYPES:
        object.__setattr__(attribute, "_encoded", proto.SerializeToString())
    return attribute


def _take_type(proto: AttributeProto, fields: Fields) -> AttributeType:
    """UNDEFINED for a type that is newer than this code, whose number and value then stay in the rest."""
    if int(proto.type) in _FIELDS:
        return AttributeType(fields.take("type"))
    # Protobuf files a number that its own enum lacks with the unknown fields.
    unknown: Any = UnknownFieldSet(proto)
    if proto.type or any(field.field_number == AttributeProto.TYPE_FIELD_NUMBER for field in unknown):
        return AttributeType.UNDEFINED
    # Models of IR version 1 state no type.
    return next((kind for kind, field in _FIELDS.items() if field in fields.left), AttributeType.UNDEFINED)


def _read_message(
    proto: Any, kind: AttributeType, folder: Folder, read_graph: Callable[[GraphProto], ir.Graph]
) -> object:
    match kind:
        case AttributeType.TENSOR:
            return read_tensor(proto, folder, in_model=True)
        case AttributeType.SPARSE_TENSOR:
            return read_sparse(proto, folder, in_model=True)
        case AttributeType.GRAPH:
            return read_graph(proto)
    return read_type(proto)


def write_attribute(
    proto: Any, attribute: ir.Attr, tensors: TensorWriter, write_graph: Callable[[GraphProto, ir.Graph], None]
) -> None:
    if attribute._encoded:
        proto.MergeFromString(attribute._encoded)
        return
    proto.MergeFromString(attribute.extra)
    kind, value = attribute.type, attribute.value
    assign(
        proto,
        name=attribute.name,
        type=kind or None,
        ref_attr_name=attribute.ref_attr_name,
        doc_string=attribute.doc_string,
    )
    if value is None:
        return
    if not kind:
        raise FormatError(f"attribute {attribute.name!r} has a value but no type")
    item_type = ITEM_TYPES.get(kind, kind)
    is_list = item_type is not kind
    items = value if is_list else (value,)
    if item_type is AttributeType.STRING:
        items = [item.encode() if isinstance(item, str) else item for item in items]
    target = getattr(proto, _FIELDS[kind])
    if item_type in _SCALARS:
        if is_list:
            target.extend(items)
        else:
            setattr(proto, _FIELDS[kind], items[0])
        return
    for item in items:
        message = target.add() if is_list else target
        message.SetInParent()
        match item_type:
            case AttributeType.TENSOR:
                tensors.dense(message, item)
            case AttributeType.SPARSE_TENSOR:
                tensors.sparse(message, item)
            case AttributeType.GRAPH:
                write_graph(message, item)
            case _:
                write_type(message, item)
