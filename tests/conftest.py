import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bridge import dotnet
from bridge.dotnet import locate
from bridge.engines.pool import engines_kept

sys.path.insert(0, str(Path(__file__).parents[1] / "scripts"))


def pytest_collection_finish():
    # What the tests import stays to the end, and each full collection would walk it again.
    gc.collect()
    gc.freeze()


@pytest.fixture
def no_leak():
    """The test ends with no more handles than it began with."""
    before = dotnet.live_handles()
    yield
    if dotnet.live_handles() > before:
        gc.collect()  # a caught exception's traceback holds the test's variables in a cycle
    assert dotnet.live_handles() <= before


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """The folder of real pipelines, each with its model.zip and data.csv. The engines stay up meanwhile."""
    import export_table
    from publish import file_lock

    # The workers of one run train once, and each gets a copy.
    base = tmp_path_factory.getbasetemp()
    shared = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "trained once"
    shared.mkdir(exist_ok=True)
    with file_lock(shared.with_suffix(".lock")):
        if not (shared / "index.json").exists():
            export_table.train(shared)
    folder = shutil.copytree(shared, tmp_path_factory.mktemp("trained"), dirs_exist_ok=True)
    with pytest.MonkeyPatch.context() as patch, engines_kept():
        for name, value in export_table.NO_LOCALES.items():
            patch.setenv(name, value)
        yield folder


@pytest.fixture(scope="session")
def build_output(tmp_path_factory):
    """Gives the output folder of a user's project that references some release of ONNX Runtime."""

    def build(version):
        folder = tmp_path_factory.getbasetemp() / f"app {version}"
        if not folder.exists():
            folder.mkdir()
            (folder / "App.csproj").write_text(
                '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net8.0</TargetFramework>'
                "<CopyLocalLockFileAssemblies>true</CopyLocalLockFileAssemblies></PropertyGroup><ItemGroup>"
                f'<PackageReference Include="Microsoft.ML.OnnxRuntime" Version="{version}" />'
                "</ItemGroup></Project>"
            )
            sdk = shutil.which("dotnet", path=locate.dotnet_root())
            subprocess.run([sdk, "build", "-m:1", "-o", "out"], cwd=folder, check=True)
        return folder / "out"

    return build


@pytest.fixture(scope="session")
def browser():
    """Headless Firefox, which has no network."""
    import firefox

    with firefox.start() as started:
        yield started


@pytest.fixture(scope="module")
def bare_runtime(tmp_path_factory):
    """An installation with only the runtime. A link would not do, because .NET follows it."""
    root = tmp_path_factory.mktemp("dotnet")
    for part in ("host", "shared/Microsoft.NETCore.App"):
        shutil.copytree(locate.dotnet_root() / part, root / part)
    return root
