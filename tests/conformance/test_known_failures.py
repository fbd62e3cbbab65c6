from pathlib import Path

import pytest

from bridge.conformance import CaseFolder, Result, Status
from bridge.conformance.known_failures import reason

NAME = "test_training_dropout"
RANDOM = Result(Status.MISMATCH, "output 'y': 4 of 10 elements differ")


def test_a_listed_failure_has_its_reason():
    assert "random" in reason(CaseFolder(NAME, Path(NAME), "node"), RANDOM)


@pytest.mark.parametrize(
    ("name", "suite", "result"),
    [
        (NAME, None, RANDOM),
        (NAME, "simple", RANDOM),
        ("test_abs", "node", RANDOM),
        (NAME, "node", Result(Status.CRASH, RANDOM.detail)),
        (NAME, "node", Result(Status.TIMEOUT, "no answer within 60 s")),
        (NAME, "node", Result(Status.ERROR, "the run failed")),
        (NAME, "node", Result(Status.MISMATCH, RANDOM.detail + "\noutput 'z': type differs")),
        ("test_dft", "node", Result(Status.MISMATCH, RANDOM.detail + ": largest error 0.5 at [0]")),
        (NAME, "node", Result(Status.MISMATCH, "output 'y': shape differs: got [1], expected [10]")),
    ],
)
def test_any_other_failure_is_news(name, suite, result):
    assert reason(CaseFolder(name, Path(name), suite), result) is None
