"""ONNX's backend tests as case folders, from whatever form the installed onnx ships them in.

Files are written with onnx's own helpers, so that no expected value passes through the code under test.
"""

import json
import math
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import onnx
from onnx import numpy_helper

from bridge.errors import InvalidValueError
from bridge.files import accessing

if TYPE_CHECKING:
    from onnx.backend.test.case.test_case import TestCase

KINDS = ("node", "simple", "pytorch-converted", "pytorch-operator", "real")
_DATA = Path(onnx.__file__).parent / "backend" / "test" / "data"


def kinds(suite: str) -> tuple[str, ...]:
    """The kinds that `suite` stands for."""
    if suite == "all":
        return KINDS
    if suite not in KINDS:
        raise InvalidValueError(f"unknown ONNX suite {suite!r}; choose from {', '.join(KINDS)} or all")
    return (suite,)


def folders(kind: str, scratch: Path) -> list[Path]:
    """The cases of one kind: onnx's own folders where it has them, else new ones under `scratch`."""
    if shipped := sorted(model.parent for model in (_DATA / kind).glob("*/model.onnx")):
        return shipped
    cases = _generated_cases() if kind == "node" else _light_cases(_DATA / kind)
    return sorted(_write(case, scratch / kind / case.name) for case in cases)


def _generated_cases() -> list["TestCase"]:
    from onnx.backend.test.loader import load_model_tests

    with warnings.catch_warnings():
        # The generators overflow and divide by zero on purpose.
        warnings.simplefilter("ignore")
        return load_model_tests(kind="node")


def _light_cases(folder: Path) -> Iterator["TestCase"]:
    """Whole networks with constant weights. onnx ships the model and its outputs for a ramp from 0 to 1."""
    if not folder.is_dir():
        return
    from onnx.backend.test.loader import load_model_tests

    for case in load_model_tests(str(folder.parent), folder.name):
        path = _DATA / "light" / Path(case.url or "").name
        if not path.is_file():
            continue
        model = onnx.load(path)
        inputs = [_ramp(value) for value in _fed_inputs(model.graph)]
        outputs: list[Any] = [
            onnx.load_tensor(path.with_name(f"{path.stem}_output_{index}.pb"))
            for index in range(len(model.graph.output))
        ]
        yield replace(case, model=model, data_sets=[(inputs, outputs)])


def _fed_inputs(graph: onnx.GraphProto) -> list[onnx.ValueInfoProto]:
    constants = {tensor.name for tensor in graph.initializer}
    return [value for value in graph.input if value.name not in constants]


def _ramp(value: onnx.ValueInfoProto) -> Any:
    shape = [dim.dim_value or 1 for dim in value.type.tensor_type.shape.dim]
    size = math.prod(shape)
    return (np.arange(size) / size).astype(np.float32).reshape(shape)


def _write(case: "TestCase", folder: Path) -> Path:
    assert case.model is not None and case.data_sets is not None
    graph = case.model.graph
    with accessing(folder):
        folder.mkdir(parents=True)
        (folder / "model.onnx").write_bytes(case.model.SerializeToString())
        (folder / "data.json").write_text(json.dumps({"rtol": case.rtol, "atol": case.atol}), "utf-8")
        for number, (inputs, outputs) in enumerate(case.data_sets):
            data_set = folder / f"test_data_set_{number}"
            data_set.mkdir()
            sides = ("input", inputs, _fed_inputs(graph)), ("output", outputs, list(graph.output))
            for side, values, declared in sides:
                for index, (value, info) in enumerate(zip(values, declared, strict=False)):
                    (data_set / f"{side}_{index}.pb").write_bytes(_serialize(value, info))
    return folder


def _serialize(value: Any, declared: onnx.ValueInfoProto) -> bytes:
    if isinstance(value, onnx.TensorProto):
        return value.SerializeToString()
    match declared.type.WhichOneof("value"):
        case "sequence_type":
            return numpy_helper.from_list(value, declared.name).SerializeToString()
        case "map_type":
            return numpy_helper.from_dict(value, declared.name).SerializeToString()
        case "optional_type":
            return numpy_helper.from_optional(value, declared.name).SerializeToString()
        case _:
            return numpy_helper.from_array(np.asarray(value), declared.name).SerializeToString()
