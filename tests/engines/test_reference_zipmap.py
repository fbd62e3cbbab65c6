import numpy as np
import onnx
import onnxruntime
import pytest

import bridge
from bridge import ir
from bridge.engines.reference_session import ReferenceSession


@pytest.mark.parametrize("shape", [(3, 2), (2,), (0, 2)])
@pytest.mark.parametrize(("key", "labels"), [("int64", "[7, -1]"), ("string", '["é", "a"]')])
def test_zipmap_gives_what_onnxruntime_gives(key, labels, shape, tmp_path):
    text = f"""<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>
        g (float[] x) => (seq(map({key}, float)) y)
        {{ y = ai.onnx.ml.ZipMap<classlabels_{key}s = {labels}>(x) }}"""
    onnx.save(onnx.parser.parse_model(text), path := tmp_path / "model.onnx")
    x = np.random.default_rng(0).random(shape, np.float32)
    session = ReferenceSession(path)
    (result,) = session.run_data(["y"], {"x": ir.tensor(x)})
    assert [ir.to_python(result)] == onnxruntime.InferenceSession(path).run(None, {"x": x})
    with pytest.raises(bridge.BridgeError, match="2 labels"):
        session.run_data(["y"], {"x": ir.tensor(np.ones((1, 3), np.float32))})
