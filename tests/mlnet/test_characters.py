import numpy as np
import onnxruntime

from bridge import ir, serde
from bridge.building import characters
from bridge.building.builder import INT64, Builder


def test_every_character_gets_its_code_point():
    b, letters = Builder(), ir.val("letters", ir.DataType.STRING, [None])
    b.graph.inputs.append(letters)
    points = characters.code_points(b, letters)
    points.type = ir.TensorType(INT64, [None])
    b.graph.outputs.append(points)
    model = ir.Model(b.graph, ir_version=9, opset_imports={"": 20, "com.microsoft": 1})
    session = onnxruntime.InferenceSession(serde.to_proto(model).SerializeToString())
    expected = [*range(0xD800), *range(0xE000, 0x110000)]
    (found,) = session.run(None, {"letters": np.array([*map(chr, expected)], object)})
    np.testing.assert_array_equal(found, expected)
