"""Rows with gaps, and the export of a function of them, run by plain onnxruntime and as a managed program."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.preprocessing import FunctionTransformer

from bridge.dotnet.managed_session import ManagedSession
from bridge.frameworks import answers
from bridge.frameworks.converters.assembly import repaired_export
from bridge.managed import Compiler
from bridge.tables.columns import Column

_RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "age": np.append(_RANDOM.integers(18, 80, 58).astype(float), [np.nan, 30]),
        "size": _RANDOM.normal(20, 30, 60).round(1),
        "kids": _RANDOM.integers(-3, 5, 60),
        "town": pd.Series(["Oslo", "Rome", "Lima", np.nan, "Zürich", "東京"] * 10, dtype=object),
    }
)


def exported(function, rows, real=None):
    expected = answers.matrix((real or function)(rows.copy()))
    feeds = {name: answers.matrix(rows[name]) for name in rows}
    inputs = [Column(name, answers.item_type(feed)) for name, feed in feeds.items()]
    output = answers.column_for(answers.FEATURES, expected)
    return repaired_export(FunctionTransformer(function), inputs, rows[:1], [output], None), feeds, expected


def _runners(export):
    assert not export.failure, export.failure
    program = Compiler().compiled(export)
    assert isinstance(program, bytes), program.failure
    sessions = onnxruntime.InferenceSession(export.content), ManagedSession(Compiler().sealed(program, {}))
    return [
        lambda feeds, own=own: own.run(None, {given.name: feeds[given.name] for given in own.get_inputs()})[0]
        for own in sessions
    ]


def _assert_traced(function, rows=ROWS, real=None):
    export, feeds, expected = exported(function, rows, real)
    for run in _runners(export):
        if expected.dtype.kind == "f":
            np.testing.assert_allclose(
                run(feeds), expected, rtol=1e-6 if expected.dtype == np.float32 else 1e-12, atol=1e-14
            )
        else:
            assert run(feeds).tolist() == expected.tolist()


@pytest.fixture
def runners():
    """Takes an export. Gives for each runtime a function from the feeds to the first output."""
    return _runners


@pytest.fixture
def assert_traced():
    """Takes a function and, by default ROWS, a frame. The export must give what the function gives."""
    return _assert_traced


@pytest.fixture
def refusal():
    """Takes the same, and gives the reason why there is no export."""
    return lambda function, rows=ROWS: exported(function, rows, lambda rows: np.zeros(len(rows)))[0].failure
