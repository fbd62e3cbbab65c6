"""Checks that the ONNX export of a trained model, its Source, predicts what the model itself predicts."""

from bridge.tables.columns import Column, Schema
from bridge.tables.reading import Table
from bridge.validation.faulty_stage import StageFault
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
    "StageFault",
    "Table",
    "Validation",
    "Verdict",
    "export",
    "validate",
]
