import gc
import shutil
import subprocess
import time
from pathlib import Path

import pytest

from bridge import dotnet
from bridge.dotnet import locate
from bridge.dotnet.host import clr_type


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
    for _ in range(100):  # An exception that .NET dropped holds the test's frame until .NET collects it.
        gc.collect()
        if dotnet.live_handles() <= before:
            break
        clr_type("System.GC").Collect()
        time.sleep(0.02)
    assert dotnet.live_handles() <= before
