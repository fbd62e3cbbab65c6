import gc
import shutil
import subprocess
from pathlib import Path

import pytest

from bridge import dotnet
from bridge.dotnet import locate


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """The namespace of library/Code.cs, as pythonnet shows it."""
    folder = shutil.copytree(
        Path(__file__).with_name("library"), tmp_path_factory.mktemp("wrapped") / "library"
    )
    subprocess.run(
        ["dotnet", "build", "-m:1", "-o", "out", f"-p:Bridge={locate.LIBRARY}"], cwd=folder, check=True
    )
    dotnet.load_assembly(folder / "out" / "Wrapped.dll")
    import Wrapped

    return Wrapped


@pytest.fixture
def tools(library):
    """No test may leave a handle behind."""
    wrapped, _ = dotnet.wrap(library.Tools), gc.collect()
    before = dotnet.live_handles()
    yield wrapped
    gc.collect()
    assert dotnet.live_handles() <= before
