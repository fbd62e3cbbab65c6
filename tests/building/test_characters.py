import numpy as np
import onnxruntime

from bridge.building.builder import Builder
from bridge.building.finishing import finish, pruned
from bridge.building.text import characters
from bridge.building.values import STRING


def test_every_character_gets_its_code_point():
    b = Builder()
    b.output("points", characters.code_points(b, b.input("letters", STRING, [None])), [None])
    session = onnxruntime.InferenceSession(finish(pruned(b), b, []).content)
    expected = [*range(0xD800), *range(0xE000, 0x110000)]
    (found,) = session.run(None, {"letters": np.array([*map(chr, expected)], object)})
    np.testing.assert_array_equal(found, expected)
