import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import bridge
from bridge import ir, serde

WEIGHTS = {"a": np.arange(300, dtype=np.float32), "b": np.arange(2**18, dtype=np.int32), "c": np.ones(2)}


def model():
    constant = ir.node("Constant", [], {"value": WEIGHTS["a"] + 1})
    branch = ir.Graph([], constant.outputs, nodes=[constant])
    initializers = [ir.val(name, const_value=array) for name, array in WEIGHTS.items()]
    return ir.Model(ir.Graph(nodes=[ir.node("If", [], {"then_branch": branch})], initializers=initializers))


def weights(loaded):
    return {name: value.const_value.numpy() for name, value in loaded.graph.initializers.items()}


def onnx_weights(path):
    return {tensor.name: numpy_helper.to_array(tensor) for tensor in onnx.load(path).graph.initializer}


def reference(**entries):
    proto = TensorProto(name="w", data_type=TensorProto.UINT8, dims=[4], data_location=TensorProto.EXTERNAL)
    for key, value in entries.items():
        proto.external_data.add(key=key, value=value)
    return proto


def test_onnx_reads_what_we_write(tmp_path):
    bridge.save(model(), tmp_path / "m.onnx", external_data="sub/m.data")
    np.testing.assert_equal(onnx_weights(tmp_path / "m.onnx"), WEIGHTS)
    graph = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph
    tensors = [*graph.initializer, graph.node[0].attribute[0].g.node[0].attribute[0].t]
    offsets = [[entry.value for entry in t.external_data if entry.key == "offset"] for t in tensors]
    assert offsets == [["0"], ["65536"], [], [str(65536 + 2**20)]]


def test_an_absolute_path_inside_the_folder_is_stored_relative(tmp_path):
    bridge.save(model(), tmp_path / "m.onnx", external_data=tmp_path / "m.data")
    stored = onnx.load(tmp_path / "m.onnx", load_external_data=False).graph.initializer[0]
    assert stored.external_data[0].value == "m.data"


def test_we_read_what_onnx_writes_wherever_we_then_go(tmp_path, monkeypatch):
    onnx.save(serde.to_proto(model()), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    monkeypatch.chdir(tmp_path)
    loaded = bridge.load("m.onnx")
    monkeypatch.chdir(tmp_path.parent)
    first, second = weights(loaded), weights(loaded)
    np.testing.assert_equal(first, WEIGHTS)
    assert np.shares_memory(first["b"], second["b"]) and not first["b"].flags.writeable
    copy = pickle.loads(pickle.dumps(loaded.graph.initializers["a"].const_value))
    np.testing.assert_equal(copy.numpy(), WEIGHTS["a"])
    bridge.save(loaded, tmp_path / "elsewhere" / "whole.onnx")
    np.testing.assert_equal(onnx_weights(tmp_path / "elsewhere" / "whole.onnx"), WEIGHTS)


def test_a_model_may_overwrite_its_own_files(tmp_path):
    path, data = tmp_path / "m.onnx", tmp_path / "m.data"
    bridge.save(model(), path, external_data="m.data")
    size, loaded, other = data.stat().st_size, bridge.load(path), bridge.load(path)
    bridge.save(loaded, path, external_data="m.data")
    assert data.stat().st_size == size
    del loaded.graph.initializers["a"]
    bridge.save(loaded, path, external_data="m.data")
    for found in (weights(loaded), onnx_weights(path)):
        np.testing.assert_equal(found, {"b": WEIGHTS["b"], "c": WEIGHTS["c"]})
    with pytest.raises(bridge.FileAccessError, match="has changed since"):
        weights(other)


def test_a_failed_save_leaves_both_files_as_they_were(tmp_path):
    bridge.save(model(), tmp_path / "m.onnx", external_data="m.data")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    broken = model()
    broken.graph[0].name = 5
    with pytest.raises(bridge.InvalidTypeError):
        bridge.save(broken, tmp_path / "m.onnx", external_data="m.data")
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("location", ["../m.data", "m.onnx", ""])
def test_a_bad_place_for_the_data_is_refused(tmp_path, location):
    with pytest.raises(bridge.InvalidValueError):
        bridge.save(model(), tmp_path / "m.onnx", external_data=location)
    assert not list(tmp_path.iterdir())


def test_a_pb_file_finds_its_data_beside_it(tmp_path):
    (tmp_path / "d").write_bytes(bytes(range(8)))
    (tmp_path / "x.pb").write_bytes(reference(location="d", offset="3").SerializeToString())
    assert serde.load_data(tmp_path / "x.pb", None).numpy().tolist() == [3, 4, 5, 6]


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside"}, "not a file inside"),
        ({"location": "..\\outside"}, "not a file inside"),
        ({"location": "{root}/outside"}, "not a file inside"),
        ({"location": "link"}, "not a file inside"),
        ({}, "not a file inside"),
        ({"location": "folder"}, "not a regular file"),
        ({"location": "d", "offset": "5"}, "ends at byte 9"),
        ({"location": "d", "offset": "-1"}, "whole number"),
        ({"location": "d", "length": "8"}, "take 4 bytes"),
    ],
)
def test_a_bad_reference_is_refused_on_loading(tmp_path, entries, message):
    home = tmp_path / "home"
    (home / "folder").mkdir(parents=True)
    (home / "d").write_bytes(bytes(8))
    (tmp_path / "outside").write_bytes(bytes(8))
    (home / "link").symlink_to(tmp_path / "outside")
    tensor = reference(**{key: value.format(root=tmp_path) for key, value in entries.items()})
    proto = helper.make_model(helper.make_graph([], "g", [], [], [tensor]))
    (home / "m.onnx").write_bytes(proto.SerializeToString())
    with pytest.raises(bridge.FormatError, match=rf"m\.onnx: tensor 'w': .*{message}"):
        bridge.load(home / "m.onnx")


def test_a_missing_data_file_is_named(tmp_path):
    with pytest.raises(bridge.MissingFileError, match=r"gone\.data"):
        serde.from_proto(reference(location="gone.data"), base_dir=tmp_path)


def test_without_a_folder_the_reference_is_kept():
    proto = reference(location="d", checksum="abc")
    tensor = serde.from_proto(proto)
    assert serde.to_proto(tensor) == proto
    with pytest.raises(bridge.FileAccessError, match="base_dir"):
        tensor.numpy()


def test_over_two_gib_in_one_message_is_refused_before_any_is_read(tmp_path):
    huge = ir.Tensor.from_bytes(lambda: pytest.fail("the data was read"), np.uint8, [2**31])
    with pytest.raises(bridge.InvalidValueError, match="external_data"):
        bridge.save(ir.Model(ir.Graph(initializers=[ir.val("w", const_value=huge)])), tmp_path / "m.onnx")
