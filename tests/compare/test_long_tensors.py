import numpy as np

from bridge import ir
from bridge.compare import difference


def test_one_wrong_element_is_found_on_either_side_of_each_power_of_two():
    expected = np.zeros(2**17 + 1, np.float32)
    for place in (2**power - back for power in range(18) for back in (0, 1)):
        actual = expected.copy()
        actual[place] = 1
        found = difference(ir.tensor(actual), ir.tensor(expected))
        assert found and (found.mismatched, found.worst.index) == (1, (place,)), place
