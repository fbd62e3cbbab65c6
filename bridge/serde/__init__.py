"""The IR to and from ONNX's protobuf messages and files."""

from bridge.serde.protos import from_proto, to_proto
from bridge.serde.storage import data_from_bytes, load, load_data, save, save_data
from bridge.serde.text import from_onnx_text, to_onnx_text
from bridge.serde.wire import MAX_NESTING

__all__ = [
    "MAX_NESTING",
    "data_from_bytes",
    "from_onnx_text",
    "from_proto",
    "load",
    "load_data",
    "save",
    "save_data",
    "to_onnx_text",
    "to_proto",
]
