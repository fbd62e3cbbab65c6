"""Writes ONNX graphs node by node, for the repairs of every framework."""
