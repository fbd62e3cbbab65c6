"""Each of ONNX's own node cases gets its expected answer, or a refusal."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from onnx.backend.test.case.node import collect_testcases

from bridge.dotnet.managed_session import ManagedSession
from bridge.managed import Compiler
from bridge.validation import Export


def _as_one_row(case, fed):
    """The case with a first axis of 1 on its outputs and its first `fed` inputs. The others are constants."""
    model, feeds = onnx.ModelProto.FromString(case.model.SerializeToString()), {}
    graph, nodes = model.graph, [*model.graph.node]
    names, results = [value.name for value in graph.input], [value.name for value in graph.output]
    for field in ("input", "output", "node"):
        graph.ClearField(field)

    def reshape(old, shape, new):
        graph.initializer.append(numpy_helper.from_array(np.array(shape, np.int64), f"{new} shape"))
        graph.node.append(helper.make_node("Reshape", [old, f"{new} shape"], [new]))

    inputs, outputs = case.data_sets[0]
    for at, (name, x) in enumerate(zip(names, map(np.asarray, inputs), strict=True)):
        if at >= fed:
            graph.initializer.append(numpy_helper.from_array(x, name))
            continue
        feeds[f"{name} row"], kind = x[None], helper.np_dtype_to_tensor_dtype(x.dtype)
        graph.input.append(helper.make_tensor_value_info(f"{name} row", kind, (1, *x.shape)))
        reshape(f"{name} row", x.shape, name)
    graph.node.extend(nodes)
    for name, y in zip(results, outputs, strict=True):
        reshape(name, (1, *y.shape), f"{name} row")
        graph.output.append(helper.make_empty_tensor_value_info(f"{name} row"))
    return model.SerializeToString(), feeds


def _is_same(actual, expected):
    if actual.dtype.kind == "f" and actual.dtype == expected.dtype:
        return np.allclose(actual, expected, rtol=1e-4, atol=1e-5, equal_nan=True)
    return actual.dtype == expected.dtype and actual.tolist() == expected.tolist()


@pytest.mark.slow(suite="managed")
@pytest.mark.filterwarnings("ignore")
def test_no_case_is_wrong():
    right, wrong = set(), set()
    for case in collect_testcases(None):
        inputs, outputs = case.data_sets[0]
        if not all(isinstance(x, np.ndarray | np.generic) and x.size for x in (*inputs, *outputs)):
            continue
        for fed in {1, len(inputs)}:
            content, feeds = _as_one_row(case, fed)
            if isinstance(program := Compiler().compiled(Export(content)), bytes):
                answers = ManagedSession(Compiler().sealed(program, {})).run(None, feeds)
                pairs = zip(answers, outputs, strict=True)
                (right if all(_is_same(a, np.asarray(b)[None]) for a, b in pairs) else wrong).add(case.name)
    assert sorted(wrong) == []
    assert len(right) > 600
