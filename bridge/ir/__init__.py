"""ONNX's types, data and graphs as Python objects, with no protobuf."""

from bridge.ir.attributes import Attr, AttributeType, RefAttr
from bridge.ir.builders import node, val
from bridge.ir.cloning import clone_nodes
from bridge.ir.data import Data, Map, Optional, Sequence, SparseTensor, to_data, to_python
from bridge.ir.dtypes import DataType
from bridge.ir.extraction import extract
from bridge.ir.graphs import Graph, QuantizationAnnotation
from bridge.ir.models import Function, Model, TrainingInfo
from bridge.ir.nodes import Node
from bridge.ir.tensors import Tensor, tensor
from bridge.ir.types import (
    MapType,
    OpaqueType,
    OptionalType,
    SequenceType,
    Shape,
    SparseTensorType,
    SymbolicDim,
    TensorType,
    Type,
    conforms,
)
from bridge.ir.values import Usage, Value

__all__ = [
    "Attr",
    "AttributeType",
    "Data",
    "DataType",
    "Function",
    "Graph",
    "Map",
    "MapType",
    "Model",
    "Node",
    "OpaqueType",
    "Optional",
    "OptionalType",
    "QuantizationAnnotation",
    "RefAttr",
    "Sequence",
    "SequenceType",
    "Shape",
    "SparseTensor",
    "SparseTensorType",
    "SymbolicDim",
    "Tensor",
    "TensorType",
    "TrainingInfo",
    "Type",
    "Usage",
    "Value",
    "clone_nodes",
    "conforms",
    "extract",
    "node",
    "tensor",
    "to_data",
    "to_python",
    "val",
]
