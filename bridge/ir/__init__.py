"""ONNX's types, data and graphs as Python objects, with no protobuf."""

from bridge.ir.data import Data, Map, Optional, Sequence, SparseTensor, to_data, to_python
from bridge.ir.dtypes import DataType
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

__all__ = [
    "Data",
    "DataType",
    "Map",
    "MapType",
    "OpaqueType",
    "Optional",
    "OptionalType",
    "Sequence",
    "SequenceType",
    "Shape",
    "SparseTensor",
    "SparseTensorType",
    "SymbolicDim",
    "Tensor",
    "TensorType",
    "Type",
    "conforms",
    "tensor",
    "to_data",
    "to_python",
]
