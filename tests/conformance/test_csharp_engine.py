from functools import partial

import numpy as np
import pytest

from bridge import compare, testdata
from bridge.conformance import Result, Status
from bridge.conformance.checks import check_case
from bridge.engines.sessions import ENGINES

check = partial(check_case, ENGINES["csharp"])


def test_neither_pythons_loader_nor_its_comparer_is_asked(write_neg, monkeypatch):
    monkeypatch.delattr(testdata, "load_case")
    monkeypatch.delattr(compare, "difference")
    assert check(write_neg("right")) == Result(Status.PASS)
    wrong = check(write_neg("wrong", expected=(-1, 3)))
    assert wrong.status is Status.MISMATCH and "output 'y': 1 of 2 elements differ" in wrong.detail


def test_the_tolerance_is_that_of_the_case(write_neg):
    folder = write_neg("near", expected=(-1, 2.1))
    assert check(folder).status is Status.MISMATCH
    (folder / "data.json").write_text('{"rtol": 0.1}')
    assert check(folder).status is Status.PASS


@pytest.mark.parametrize(
    ("operator", "indices", "status"),
    [("Gather", (0, 1), "mismatch"), ("Gather", (0, 1, 9), "error"), ("nobody.Odd", (0,), "unsupported")],
)
def test_the_worst_data_set_decides_as_on_dotnet(write_case, operator, indices, status):
    graph = f"(float[2] x, int64[1] i) => (float[1] y) {{ y = {operator}(x, i) }}"
    data_sets = [([np.float32([5, 6]), np.int64([index])], [np.float32([5])]) for index in indices]
    folder = write_case("gather", graph, *data_sets)
    result = check(folder)
    assert result.status == check_case(ENGINES["dotnet"], folder).status == status and not result.unreadable


def test_a_path_that_dotnet_cannot_take_is_an_error(tmp_path):
    result = check(tmp_path / "\udcff")
    assert result.status is Status.ERROR and "not valid Unicode" in result.detail
