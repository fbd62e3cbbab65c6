import math

import numpy as np
import pytest

from bridge import compare, ir
from bridge.conformance.checks import check_case
from bridge.conformance.samples import Sample, sample
from bridge.engines.sessions import ENGINES


def sample_of(actual, expected):
    actual, expected = ir.to_data(actual), ir.to_data(expected)
    return sample("y", actual, expected, compare.difference(actual, expected))


def test_a_result_carries_the_operators_and_the_elements_of_a_mismatch(write_neg):
    result = check_case(ENGINES["python"], write_neg("wrong", (-1, 5)))
    assert result.operators == ("Neg",)
    assert result.samples == (Sample("y", 2, ((5, 2, 3, True), (-1, -1, 0, False))),)


def test_a_sample_is_small_and_holds_rare_errors():
    expected = np.arange(1e6)
    actual = expected.copy()
    actual[777:787] = -1
    points = sample_of(actual, expected).points
    assert len(points) < 140
    assert sorted(point.expected for point in points if point.differs) == list(range(777, 787))


def test_the_worst_of_many_errors_is_in_the_sample():
    actual = np.ones(100_000)
    actual[54_321] = 9
    points = sample_of(actual, np.zeros(100_000)).points
    assert len(points) == 64 and max(point.error for point in points) == 9


@pytest.mark.parametrize("dtype", [d for d in ir.DataType if d.value and not d.is_string()], ids=str)
def test_every_kind_of_number_is_sampled(dtype):
    actual, expected = np.array([1, 1]).astype(dtype.numpy()), np.array([1, 0]).astype(dtype.numpy())
    wrong, right = sample_of(actual, expected).points
    assert wrong.differs and wrong.actual == 1 and right == (1, 1, 0, False)


def test_scalars_containers_and_extremes_are_sampled():
    assert sample_of(np.array(1.0), np.array(3.0)).points == ((3, 1, 2, True),)
    same = np.zeros(1)
    found = sample_of([same, np.array([1.0, 7])], [same, np.array([2.0, 7])])
    assert found.points == ((2, 1, 1, True), (0, 0, 0, False), (7, 7, 0, False))
    assert sample_of({1: 2.0}, {1: 4.0}).points == ((4, 2, 2, True),)
    assert sample_of(np.int64([2**62 + 1]), np.int64([2**62])).points[0].error == 1
    assert math.isnan(sample_of(np.array([np.nan]), same).points[0].actual)


def test_strings_and_shapes_have_nothing_to_plot():
    assert sample_of(np.array(["a"]), np.array(["b"])) is None
    assert sample_of(np.zeros(1), np.zeros(2)) is None
