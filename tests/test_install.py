"""What a user installs works outside the checkout, with a .NET runtime and no SDK."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from bridge.dotnet import locate

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=500, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module")
def bare_runtime(tmp_path_factory):
    root = tmp_path_factory.mktemp("runtime")
    for part in ("host", "shared/Microsoft.NETCore.App"):
        shutil.copytree(locate.dotnet_root() / part, root / part)
    return root


def assert_installs_and_runs(requirement, folder, bare_runtime):
    site = folder / "site packages é"
    run(*PIP, "install", *OFFLINE, "--target", site, requirement, cwd=folder)
    command = shutil.which("onnx-bridge", path=os.pathsep.join([str(site / "bin"), str(site / "Scripts")]))
    variables = {"PATH": "", "DOTNET_ROOT": str(bare_runtime), "PYTHONPATH": str(site)}

    report = run(command, "doctor", cwd=folder, env=os.environ | variables)

    assert f" in {bare_runtime / 'shared'}" in report
    assert f" in {site / 'bridge' / 'dotnet' / 'lib'}" in report
    assert "bridge.dotnet ran a model" in report


def assert_generates_without_dotnet(folder):
    model = ROOT / "testdata" / "cases" / "unnamed_inputs" / "model.onnx"
    command = [sys.executable, "-m", "bridge", "generate", model, "-o", "src", "--name", "Shop.Churn"]
    variables = {"PATH": "", "DOTNET_ROOT": str(folder), "PYTHONPATH": str(folder / "site packages é")}
    assert "not tried on .NET" in run(*command, cwd=folder, env=os.environ | variables)
    assert len(list(folder.glob("src/Churn.Tests/packages/OnnxBridge.*.nupkg"))) == 2


def test_a_wheel_holds_this_platforms_runtime_and_works(tmp_path, bare_runtime):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        files = [Path(name) for name in archive.namelist()]

    assert "-py3-none-" in wheel.name
    assert not wheel.name.endswith("-any.whl")
    assert [file.name for file in files if file.stem in ("onnxruntime", "libonnxruntime")] == [
        locate.NATIVE_ORT
    ]
    assert {file.parts[0] for file in files if not file.parts[0].endswith(".dist-info")} == {"bridge"}
    assert {"LICENSE", "ThirdPartyNotices.txt"} <= {file.name.removeprefix("onnxruntime-") for file in files}
    assert_installs_and_runs(wheel, tmp_path, bare_runtime)
    assert_generates_without_dotnet(tmp_path)


def test_a_git_url_builds_from_source_and_works(tmp_path, bare_runtime):
    # A repository of the working tree, so that what is tested is not the last commit.
    repository = tmp_path / "repository"
    names = run("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", cwd=ROOT).split("\0")
    for name in filter(lambda name: (ROOT / name).is_file(), names):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, repository / name)
    settings = ["-c", "user.name=test", "-c", "user.email=test@example.invalid", "-c", "commit.gpgsign=false"]
    for arguments in (["init"], ["add", "."], [*settings, "commit", "--message", "Test"]):
        run("git", *arguments, cwd=repository)

    assert_installs_and_runs(f"git+{repository.as_uri()}", tmp_path, bare_runtime)
