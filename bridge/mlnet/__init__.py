"""Real ML.NET in this process: load a model.zip, score tables with it, export it, and validate the export."""

from importlib.util import find_spec

from bridge.errors import SetupError

if find_spec("pyarrow") is None:
    raise SetupError('ML.NET models need pyarrow: run `pip install "onnx-dotnet-bridge[mlnet]"`')

from bridge.mlnet.exporting import export
from bridge.mlnet.pipeline import Pipeline, load
from bridge.mlnet.results import Validation, Verdict
from bridge.mlnet.schema import Column, Repair, Stage
from bridge.mlnet.validation import validate

__all__ = ["Column", "Pipeline", "Repair", "Stage", "Validation", "Verdict", "export", "load", "validate"]
