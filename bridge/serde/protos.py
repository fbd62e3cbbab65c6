"""The two verbs that cover every message."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, overload

import onnx
from google.protobuf.message import Message

from bridge import ir
from bridge.errors import InvalidTypeError
from bridge.files import StrPath
from bridge.serde.data import DataProto, data_to_proto, read_data
from bridge.serde.drafts import Draft
from bridge.serde.external import Folder
from bridge.serde.graph_reader import GraphReader, read_annotation
from bridge.serde.graph_writer import GraphWriter, write_annotation, write_value
from bridge.serde.tensors import TensorWriter
from bridge.serde.types import read_shape, read_type, write_shape, write_type
from bridge.serde.wire import reading, writing


@contextmanager
def collector_paused() -> Iterator[None]:
    """Reading makes only live objects, and the collector would scan them again and again as they grow."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@overload
def from_proto(proto: onnx.ModelProto, type: None = None, *, base_dir: StrPath | None = None) -> ir.Model: ...
@overload
def from_proto(
    proto: onnx.TensorProto, type: ir.Type | None = None, *, base_dir: StrPath | None = None
) -> ir.Tensor: ...
@overload
def from_proto(proto: Message, type: ir.Type | None = None, *, base_dir: StrPath | None = None) -> Any: ...
def from_proto(proto: Message, type: ir.Type | None = None, *, base_dir: StrPath | None = None) -> Any:
    """The IR of a message, which shares no memory with it. A faulty message is a FormatError.

    `type` completes empty sequences, maps and optionals. `base_dir` is the folder of external data; without
    it, such tensors keep their reference and cannot be read.
    """
    return read_message(proto, type, Folder(base_dir))


def read_message(proto: Message, type: ir.Type | None, folder: Folder) -> Any:
    reader = GraphReader(folder)
    with reading(), collector_paused():
        if isinstance(proto, DataProto):
            return read_data(proto, type, folder)
        match proto:
            case onnx.ModelProto():
                return reader.model(proto)
            case onnx.GraphProto():
                return reader.graph(proto)
            case onnx.FunctionProto():
                return reader.function(proto)
            case onnx.NodeProto():
                return reader.node(proto)
            case onnx.AttributeProto():
                return reader.attribute(proto)
            case onnx.ValueInfoProto():
                return reader.value(proto)
            case onnx.TrainingInfoProto():
                return reader.training(proto)
            case onnx.TensorAnnotation():
                return read_annotation(proto)
            case onnx.TypeProto():
                return read_type(proto)
            case onnx.TensorShapeProto():
                return read_shape(proto)
    raise InvalidTypeError(f"from_proto takes an ONNX message, got {proto.__class__.__name__}")


@overload
def to_proto(source: ir.Model) -> onnx.ModelProto: ...
@overload
def to_proto(source: ir.Tensor) -> onnx.TensorProto: ...
@overload
def to_proto(source: object) -> Any: ...
def to_proto(source: object) -> Any:
    """A new message. External data is read into it, unless its folder is not known."""
    writer = GraphWriter(TensorWriter())
    proto: Any
    with writing():
        if isinstance(source, ir.Data):
            return data_to_proto(source)
        match source:
            case ir.Model():
                proto = Draft(source).fill()
            case ir.Graph():
                writer.graph(proto := onnx.GraphProto(), source)
            case ir.Function():
                writer.function(proto := onnx.FunctionProto(), source)
            case ir.Node():
                proto = writer.node(onnx.NodeProto, source)
            case ir.Attr():
                writer.attribute(proto := onnx.AttributeProto(), source)
            case ir.Value():
                write_value(proto := onnx.ValueInfoProto(), source)
            case ir.TrainingInfo():
                writer.training(proto := onnx.TrainingInfoProto(), source)
            case ir.QuantizationAnnotation():
                write_annotation(proto := onnx.TensorAnnotation(), source)
            case ir.Shape():
                write_shape(proto := onnx.TensorShapeProto(), source)
            case _ if isinstance(source, ir.Type):
                write_type(proto := onnx.TypeProto(), source)
            case _:
                raise InvalidTypeError(
                    f"to_proto takes an IR object, got {type(source).__name__}: see ir.to_data"
                )
    return proto
