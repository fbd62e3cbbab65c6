"""Validates or exports a trained model of any framework."""

import os
from typing import Any

from bridge import frameworks, validation
from bridge.files import StrPath
from bridge.frameworks import pickles
from bridge.validation import Source, Validation


def validate(model: Any, data: Any = None, onnx: Any = None, **options: Any) -> Validation:
    """Check that a model's ONNX export predicts what the model predicts on `data`, a file or a table.

    `model` is a model's file, a fitted object or, with `onnx`, a callable, a PyTorch module or the text
    `package.module:function`. A file can run code as it loads, so you must trust it. The keywords are those
    of `bridge.validation.validate`, such as `probe`.
    """
    return validation.validate(source_of(model, onnx), data, onnx=onnx, **options)


def export(model: Any, data: Any, output: StrPath, **options: Any) -> Validation:
    """Export and repair a model, and write it to `output` only if it agrees with the model on `data`.

    The keywords are those of `bridge.validation.export`, such as `outputs`, `opset` and `probe`.
    """
    return validation.export(source_of(model, options.get("onnx")), data, output, **options)


def is_mlnet(path: StrPath) -> bool:
    """A damaged file counts too, by its name, so that the error is ML.NET's."""
    names = pickles.members(path)
    is_named_so = os.fspath(path).lower().endswith((".zip", ".mlnet", ".mbconfig"))
    return "Model.key" in names or (is_named_so and not pickles.is_pythons(names))


def source_of(model: Any, onnx: Any = None) -> Source:
    """A callable needs `onnx`, the user's export, since that declares its inputs."""
    is_pipeline = type(model).__module__ == "bridge.mlnet.pipeline"  # ML.NET's layer is imported only for it.
    if is_pipeline or (isinstance(model, str | os.PathLike) and is_mlnet(model)):
        from bridge.mlnet import pipeline

        return pipeline.source_of(model)
    return frameworks.load(model, onnx)
