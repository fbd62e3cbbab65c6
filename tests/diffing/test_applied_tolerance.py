import numpy as np

from bridge import diffing


def test_an_atol_alone_also_applies_to_whole_numbers_held_as_floats(tmp_path):
    a, b = tmp_path / "a.npy", tmp_path / "b.npy"
    np.save(a, np.arange(0, 20, dtype=np.float32))
    np.save(b, np.arange(1, 21, dtype=np.float32))
    assert [diffing.diff(a, b, atol=atol).verdict for atol in (0.5, 1)] == ["differs", "agrees"]
