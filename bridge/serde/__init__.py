"""The IR to and from ONNX's protobuf messages and files."""

from bridge.serde.protos import from_proto, to_proto
from bridge.serde.storage import data_from_bytes, load, load_data, save, save_data
from bridge.serde.wire import MAX_NESTING

__all__ = [
    "MAX_NESTING",
    "data_from_bytes",
    "from_proto",
    "load",
    "load_data",
    "save",
    "save_data",
    "to_proto",
]
