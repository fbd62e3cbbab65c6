"""ML.NET in this process: load a model.zip, score tables with it, and validate or repair its ONNX export."""

from bridge.mlnet.pipeline import Pipeline, export, load, validate

__all__ = ["Pipeline", "export", "load", "validate"]
