"""An export that is proven on some rows, and then run by plain onnxruntime on others."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest

import bridge
from bridge.engines.pool import engines_kept


@pytest.fixture(autouse=True, scope="module")
def _engines():
    with engines_kept():
        yield


def _table(seed, towns):
    random = np.random.default_rng(seed)
    rows = pd.DataFrame(
        {
            "size": random.normal(20, 5, 120).round(1),
            "town": pd.Series(random.choice(np.array(towns, object), 120), dtype=object),
            "kids": random.integers(0, 4, 120),
        }
    )
    return rows, rows["size"] / 4 + rows["kids"] + (rows["town"] == "Rome") * 3 + random.normal(size=120)


@pytest.fixture
def training():
    """Rows, and a number for each."""
    return _table(0, ["Oslo", "Rome", "Zürich", np.nan])


@pytest.fixture
def unseen():
    rows, _ = _table(1, ["Oslo", "Rome", "Zürich", "Lima", np.nan])
    return rows.assign(kids=rows["kids"] * 2)


@pytest.fixture
def assert_exported(tmp_path):
    """Takes a model, the data to export it on, other rows, and the model's last output for those."""

    def check(model, data, rows, expected):
        result = bridge.export(model, data, path := tmp_path / "model.onnx")
        assert result.exit_code == 0, result.cause
        session, feeds = onnxruntime.InferenceSession(path), {}
        for given in session.get_inputs():
            column = rows[given.name] if hasattr(rows, "columns") else rows
            column = column.fillna("") if "string" in given.type else column
            dtype = {"string": object, "float": np.float32}.get(given.type[7:-1], given.type[7:-1])
            feeds[given.name] = np.asarray(column, dtype).reshape(len(rows), -1)
        actual = session.run(None, feeds)[-1]
        expected = np.asarray(expected.toarray() if hasattr(expected, "toarray") else expected, float)
        np.testing.assert_allclose(actual, expected.reshape(actual.shape), rtol=1e-5, atol=1e-6)
        return result

    return check
