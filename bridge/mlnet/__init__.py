"""ML.NET in this process: load a model.zip, score tables with it, and validate or repair its ONNX export."""

from bridge.mlnet.pipeline import Pipeline, export, load, validate
from bridge.tables.columns import Column
from bridge.validation import Repair, Stage, Validation, Verdict

__all__ = ["Column", "Pipeline", "Repair", "Stage", "Validation", "Verdict", "export", "load", "validate"]
