import os
import tempfile

import numpy as np
import pytest
from onnx import TensorProto, helper

import bridge
from bridge import dotnet, ir, serde, testdata


def lookup(folder, parts, size):
    """y = the sum of w[i] over `parts` tables in a sparse file, each zero but for its last element."""
    graph = helper.make_graph(
        [helper.make_node("Gather", [f"w{n}", "i"], [f"g{n}"]) for n in range(parts)],
        "g",
        [helper.make_tensor_value_info("i", TensorProto.INT64, [1])],
        [helper.make_tensor_value_info("y", TensorProto.FLOAT, [1])],
    )
    graph.node.append(helper.make_node("Sum", [f"g{n}" for n in range(parts)], ["y"]))
    with (folder / "d").open("wb") as file:
        for n in range(parts):
            tensor = graph.initializer.add(name=f"w{n}", data_type=1, dims=[size // 4], data_location=1)
            tensor.external_data.add(key="location", value="d")
            tensor.external_data.add(key="offset", value=str(n * size))
            file.seek((n + 1) * size - 4)
            file.write(np.float32(n + 2).tobytes())
    proto = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)])
    return serde.from_proto(proto, base_dir=folder), {"i": np.array([-1])}


@pytest.fixture
def temp(tmp_path, monkeypatch):
    dotnet.start()
    (tmp_path / "temp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    return tmp_path / "temp"


def test_an_edited_model_over_two_gib_runs_and_leaves_no_file(tmp_path, temp):
    model, feed = lookup(tmp_path, 3, 700 * 2**20)
    model.graph[-1].op_type = "Max"
    with dotnet.InferenceSession(model) as session:
        assert session.run(None, feed)[0].tolist() == [4]
    assert not os.listdir(temp)


def test_a_proto_over_the_limit_runs(tmp_path, temp, monkeypatch):
    model, feed = lookup(tmp_path, 2, 2**20)
    proto = serde.to_proto(model)
    monkeypatch.setattr("bridge.serde.drafts.MAX_BYTES", 2**20)
    with dotnet.InferenceSession(proto) as session:
        assert session.run(None, feed)[0].tolist() == [5]


def test_a_refused_model_leaves_no_file(tmp_path, temp):
    model, _ = lookup(tmp_path, 1, 2**27)
    model.graph[-1].op_type = "Unheard"
    with pytest.raises(bridge.BridgeError, match="Unheard"):
        dotnet.InferenceSession(model)
    assert not os.listdir(temp)


def test_a_heavy_case_is_saved_with_a_data_file_also_over_itself(tmp_path, monkeypatch):
    monkeypatch.setattr("bridge.testdata.writer.MAX_EMBEDDED", 2**20)
    model, feed = lookup(tmp_path, 2, 2**20)
    data_set = testdata.DataSet(
        "0", inputs={"i": ir.tensor(feed["i"])}, outputs={"y": ir.tensor([5], np.float32)}
    )
    folder = tmp_path / "case"
    testdata.save_case(testdata.Case(name="c", model=model, data_sets=[data_set]), folder)
    case = testdata.load_case(folder)
    testdata.save_case(case, folder)
    assert sorted(os.listdir(folder)) == ["model.onnx", "model.onnx.data", "test_data_set_0"]
    for source in (case.model, folder / "model.onnx"):
        with dotnet.InferenceSession(source) as session:
            assert session.run(None, feed)[0].tolist() == [5]
