import numpy as np
import pytest

from bridge.bisection import bisect, narrow


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_bisection_ends_at_neighbouring_floats(dtype):
    limits = np.finfo(dtype)
    cuts = np.array([limits.min, -2.5, -limits.smallest_subnormal, 0, 0.1, 7e30], dtype)
    ends = np.full(len(cuts), np.inf, dtype)
    last, first = bisect(lambda x: x <= cuts, -ends, ends)
    assert last.dtype == dtype
    assert last.tolist() == cuts.tolist()
    assert first.tolist() == np.nextafter(cuts, ends).tolist()


def test_bisection_runs_downwards_over_all_of_int64():
    limits, cuts = np.iinfo(np.int64), np.array([-(2**62) - 1, 0, 2**63 - 2])
    last, first = bisect(lambda x: x > cuts, np.full(3, limits.max), np.full(3, limits.min))
    assert (last.tolist(), first.tolist()) == ((cuts + 1).tolist(), cuts.tolist())


@pytest.mark.parametrize("ways", [2, 3, 256])
def test_a_search_in_several_ways_ends_at_neighbouring_floats(ways):
    cuts, ends = np.array([-np.inf, -2.5, 0, 0.1, np.finfo(float).max]), np.full(5, np.inf)
    last, first = narrow(lambda x: x <= cuts, -ends, ends, ways)
    assert (last.tolist(), first[:-1].tolist()) == (cuts.tolist(), np.nextafter(cuts[:-1], np.inf).tolist())
