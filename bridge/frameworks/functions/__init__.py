"""A whole `predict` function of a DataFrame, as a model of one step."""

TRACED = "onnx_bridge.traced_function"
"""The key in a file's metadata which says that `export` made the file from a function."""
