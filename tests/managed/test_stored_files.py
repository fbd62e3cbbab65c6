"""Programs that were written in the past still give their answers."""

import json
from pathlib import Path

import numpy as np
import pytest

from bridge.dotnet.managed_session import ManagedSession

FOLDER = Path(__file__).parents[2] / "testdata" / "managed"


@pytest.mark.parametrize("name", ["boosting", "columns", "forest", "own_code", "svm", "tokens"])
def test_a_stored_program_gives_its_answers(name):
    rows = json.loads((FOLDER / f"{name}.json").read_text())
    feeds = {
        key: np.array(column, object if isinstance(column[0][0], str) else float)
        for key, column in rows["inputs"].items()
    }
    outputs = ManagedSession((FOLDER / f"{name}.managed").read_bytes()).run(None, feeds)
    for actual, expected in zip(outputs, rows["outputs"], strict=True):
        np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-9)
