"""The operations that models are made of. Each is one node, and has its expansion to standard ONNX."""
