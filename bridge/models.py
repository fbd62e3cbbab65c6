"""Validates or exports a trained model of any framework."""

import os
import zipfile
from typing import Any

from bridge import frameworks, validation
from bridge.files import StrPath
from bridge.validation import Source, Validation


def validate(model: Any, data: Any = None, **options: Any) -> Validation:
    """Check that a model's ONNX export predicts what the model predicts on `data`, a file or a table.

    `model` is a model's file, a fitted object or a callable. A file can run code as it loads, so you must
    trust it. The keywords are those of `bridge.validation.validate`, such as `onnx` and `probe`.
    """
    return validation.validate(source_of(model), data, **options)


def export(model: Any, data: Any, output: StrPath, **options: Any) -> Validation:
    """Export and repair a model, and write it to `output` only if it agrees with the model on `data`.

    The keywords are those of `bridge.validation.export`, such as `outputs`, `opset` and `probe`.
    """
    return validation.export(source_of(model), data, output, **options)


def is_mlnet(path: StrPath) -> bool:
    """A damaged file counts too, by its name, so that the error is ML.NET's."""
    return os.fspath(path).lower().endswith((".zip", ".mlnet", ".mbconfig")) or zipfile.is_zipfile(path)


def source_of(model: Any) -> Source:
    is_pipeline = type(model).__module__ == "bridge.mlnet.pipeline"  # ML.NET's layer is imported only for it.
    if is_pipeline or (isinstance(model, str | os.PathLike) and is_mlnet(model)):
        from bridge.mlnet import pipeline

        return pipeline.source_of(model)
    return frameworks.load(model)
