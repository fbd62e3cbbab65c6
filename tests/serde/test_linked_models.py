"""A Hugging Face cache, in which the model and its data are both links into `blobs`."""

import numpy as np
import onnx.parser
import pytest
from onnx import numpy_helper

import bridge
from bridge import dotnet, ir
from bridge.engines.reference_session import ReferenceSession

WEIGHTS = np.arange(999, dtype=np.float32)


def cached(root, data_folder="blobs"):
    proto = onnx.parser.parse_model(
        '<ir_version: 10, opset_import: ["": 21]> g (float[999] x) => (float[999] y) { y = Add(x, w) }'
    )
    proto.graph.initializer.append(numpy_helper.from_array(WEIGHTS, "w"))
    snapshot = root / "snapshots" / "abc"
    snapshot.mkdir(parents=True)
    onnx.save(proto, snapshot / "model.onnx", save_as_external_data=True, location="model.onnx_data")
    for name, blob in (("model.onnx", "blobs/f0"), ("model.onnx_data", f"{data_folder}/f1")):
        (root / blob).parent.mkdir(exist_ok=True)
        (snapshot / name).rename(root / blob)
        (snapshot / name).symlink_to(f"../../{blob}")
    return snapshot / "model.onnx"


def test_a_cached_model_loads_and_runs(tmp_path):
    path = cached(tmp_path)
    model = bridge.load(path)
    np.testing.assert_equal(model.graph.initializers["w"].const_value.numpy(), WEIGHTS)
    for source in (path, model):
        np.testing.assert_equal(dotnet.InferenceSession(source).run(None, {"x": WEIGHTS}), [2 * WEIGHTS])
    (result,) = ReferenceSession(path).run_data(["y"], {"x": ir.tensor(WEIGHTS)})
    np.testing.assert_equal(result.numpy(), 2 * WEIGHTS)


@pytest.mark.parametrize("data_folder", ["blobs-other", "snapshots", "."])
def test_data_outside_the_models_real_folder_is_refused(tmp_path, data_folder):
    with pytest.raises(bridge.FormatError, match="not a file inside"):
        bridge.load(cached(tmp_path, data_folder))


def test_saving_does_not_overwrite_a_blob_of_weights(tmp_path):
    path = cached(tmp_path)
    with pytest.raises(bridge.InvalidValueError, match="not a file inside"):
        bridge.save(bridge.load(path), path, external_data="model.onnx_data")
