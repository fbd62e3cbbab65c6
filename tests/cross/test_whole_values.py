"""Counts and extremes cover every member of a container, in both comparers."""

import numpy as np
import pytest

from bridge import compare, ir, serde
from bridge.dotnet import cases

f32 = np.float32
VALUES = {
    "sequence_of_maps": (
        [ir.Map([7], f32([value])) for value in (1.25, 1, 9)],
        [ir.Map([7], f32([1]))] * 3,
        "2 of 3 elements differ (rtol 0, atol 0): [0][7] got 1.25, expected 1.0; "
        "[2][7] got 9.0, expected 1.0; "
        "largest error 8 at [2][7], largest relative error 8; 1 more member differs",
    ),
    "map_of_sequences": (
        {"a": [np.int64([2, 1])], "b": [np.int64([1]), np.int64([150])], "c": [np.int64([1, 1])]},
        {"a": [np.int64([1, 1])], "b": [np.int64([1]), np.int64([100])], "c": [np.int64([1, 1])]},
        "2 of 6 elements differ: ['a'][0][0] got 2, expected 1; ['b'][1][0] got 150, expected 100; "
        "largest error 50 at ['b'][1][0], largest relative error 1; 1 more member differs",
    ),
    "values_after_a_shape": (
        ir.Optional(ir.to_data([f32([1, 1]), f32([3]), f32([1])])),
        ir.Optional(ir.to_data([f32([1])] * 3)),
        "at [0]: shape differs: got [2], expected [1]; elsewhere 1 of 2 elements differ (rtol 0, atol 0): "
        "[1][0] got 3.0, expected 1.0; largest error 2, largest relative error 2; 1 more member differs",
    ),
}


@pytest.mark.parametrize("name", VALUES)
def test_both_comparers_count_over_the_whole_value(name):
    *values, said = VALUES[name]
    sides = [ir.to_data(value) for value in values]
    assert str(compare.difference(*sides, compare.Tolerance(0, 0))) == said
    messages = [tuple(serde.to_proto(x).SerializeToString() for x in (side.type, side)) for side in sides]
    assert cases.difference(*messages, 0, 0) == said
