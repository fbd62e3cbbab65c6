import gc

import pytest

from bridge import dotnet


@pytest.fixture
def no_leak():
    """The test ends with no more handles than it began with."""
    before = dotnet.live_handles()
    yield
    if dotnet.live_handles() > before:
        gc.collect()  # a caught exception's traceback holds the test's variables in a cycle
    assert dotnet.live_handles() <= before
