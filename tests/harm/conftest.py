"""Each test here makes small random changes, and demands a failing verdict for each one that does harm.

Plain onnxruntime and numpy decide which those are. HARM_SCALE=20 makes twenty times as many changes,
HARM_SEED makes other ones, and `pytest -s` shows the counts.
"""

import os
import zlib

import numpy as np
import pytest


@pytest.fixture
def rounds():
    return int(os.environ.get("HARM_SCALE", "1"))


@pytest.fixture
def rng(request):
    seed = int(os.environ.get("HARM_SEED", "0"))
    return np.random.default_rng([seed, zlib.crc32(request.node.name.encode())])
