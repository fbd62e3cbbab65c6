"""Typed columns, and the operations that models are made of, each with its expansion to standard ONNX."""
