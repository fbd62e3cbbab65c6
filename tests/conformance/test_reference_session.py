from functools import partial
from pathlib import Path

import numpy as np
import pytest

from bridge.conformance import CaseFolder, Result, Status, collect, run
from bridge.conformance.checks import check_case
from bridge.conformance.known_failures import reason
from bridge.engines.sessions import ENGINES

OUR_CASES = Path(__file__).parents[2] / "testdata" / "cases"
check = partial(check_case, ENGINES["reference"])


def test_right_outputs_pass_and_wrong_ones_do_not(write_neg):
    assert check(write_neg("right")) == Result(Status.PASS)
    wrong = check(write_neg("wrong", expected=(-1, 3)))
    assert wrong.status is Status.MISMATCH and "[1] got 2.0, expected 3.0" in wrong.detail


def test_an_unknown_operator_is_unsupported_in_one_line(write_case):
    x = np.float32([1])
    result = check(write_case("odd", "(float[1] x) => (float[1] y) { y = nobody.Odd(x) }", ([x], [x])))
    assert result.status is Status.UNSUPPORTED and "Odd" in result.detail and "\n" not in result.detail


def test_an_operator_that_raises_is_an_error(write_case):
    graph = "(float[2] x, int64[1] i) => (float[1] y) { y = Gather(x, i) }"
    result = check(write_case("gather", graph, ([np.float32([5, 6]), np.int64([9])], [np.float32([5])])))
    assert result.status is Status.ERROR and not result.unreadable and "IndexError" in result.detail


@pytest.mark.parametrize(
    ("name", "status"),
    [
        ("optional_tensor_made_empty", "pass"),
        ("optional_sequence_made_empty", "pass"),
        ("sequence_of_strings", "pass"),
        ("initializer_sparse", "unsupported"),
        ("strings_not_utf8", "unsupported"),
    ],
)
def test_values_other_than_plain_tensors(name, status):
    assert check(OUR_CASES / name).status == status


@pytest.mark.parametrize("step", [5, pytest.param(1, marks=pytest.mark.slow(suite="onnx-suite"))])
def test_every_failure_in_onnxs_small_cases_is_known(step):
    # The whole networks take the evaluator a minute.
    with collect(suite="node") as node, collect(suite="simple") as simple:
        report = run((node + simple)[::step], ["reference"], jobs=1)
    assert report.faults == []
    assert report.counts("reference")[Status.PASS] >= 1755 // step


@pytest.mark.parametrize(
    ("name", "known_on", "news_on"),
    [("test_bernoulli", "reference", "csharp"), ("test_training_dropout", "csharp", "reference")],
)
def test_a_known_failure_excuses_only_its_own_runtime(name, known_on, news_on):
    case = CaseFolder(name, Path(name), "node")
    result = Result(Status.MISMATCH, "output 'y': 4 of 10 elements differ")
    assert "random" in reason(case, result, known_on)
    assert reason(case, result, news_on) is None
