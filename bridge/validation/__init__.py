"""Checks that the ONNX export of a trained model, its Source, predicts what the model itself predicts."""

from bridge.tables.columns import Column, Schema
from bridge.validation.results import Validation, Verdict
from bridge.validation.run import export, validate
from bridge.validation.source import Export, Repair, Signature, Source, Stage
from bridge.validation.ties import LabelRule

__all__ = [
    "Column",
    "Export",
    "LabelRule",
    "Repair",
    "Schema",
    "Signature",
    "Source",
    "Stage",
    "Validation",
    "Verdict",
    "export",
    "validate",
]
