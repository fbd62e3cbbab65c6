"""What a user installs works outside the checkout, with a .NET runtime and no SDK."""

import email
import os
import re
import shutil
import subprocess
import sys
import tarfile
import zipfile
from pathlib import Path, PurePosixPath

import export_table
import joblib
import pytest
from packaging.tags import sys_tags
from sklearn.datasets import load_iris
from sklearn.linear_model import LogisticRegression

import bridge

ROOT = Path(__file__).parents[1]
PIP = [sys.executable, "-m", "pip"]
OFFLINE = ["--no-deps", "--no-build-isolation", "--no-index", "--no-cache-dir"]
CASE = ROOT / "testdata" / "cases" / "unnamed_inputs"
LINUX = "libonnxruntime.so libonnxruntime_providers_shared.so libLdaNative.so libSkiaSharp.so"
WINDOWS = "onnxruntime.dll onnxruntime_providers_shared.dll LdaNative.dll libSkiaSharp.dll"
# Each wheel's tag, as readelf and llvm-objdump give it, its native libraries, and their headers' machine.
WHEELS = {
    "manylinux_2_28_x86_64": (f"{LINUX} libFastTreeNative.so lib_lightgbm.so", rb"^\x7fELF.{14}\x3e\0"),
    "manylinux_2_28_aarch64": (LINUX, rb"^\x7fELF.{14}\xb7\0"),
    "win_amd64": (f"{WINDOWS} FastTreeNative.dll lib_lightgbm.dll", rb"^MZ.*PE\0\0\x64\x86"),
    "win_arm64": (WINDOWS, rb"^MZ.*PE\0\0\x64\xaa"),
    "macosx_14_0_arm64": (
        "libonnxruntime.dylib libLdaNative.dylib libSkiaSharp.dylib",
        rb"^\xcf\xfa\xed\xfe\x0c\0\0\x01",
    ),
}
SITE = "site packages é"
release_suite = pytest.mark.slow(suite="release")


def run(*command, expect=0, **options):
    result = subprocess.run(command, capture_output=True, text=True, timeout=1800, **options)
    assert result.returncode == expect, result.stdout + result.stderr
    return result.stdout + result.stderr


def install(requirement, folder, runtime):
    """Install under `folder`, and give a function that runs `onnx-bridge` there and returns its output."""
    site = folder / SITE
    run(*PIP, "install", *OFFLINE, "--target", site, requirement, cwd=folder)
    program = shutil.which("onnx-bridge", path=os.pathsep.join([str(site / "bin"), str(site / "Scripts")]))

    def command(*arguments, expect=0, runtime=runtime):
        variables = {"PATH": "", "DOTNET_ROOT": str(runtime), "PYTHONPATH": str(site)}
        return run(program, *arguments, expect=expect, cwd=folder, env=os.environ | variables)

    report = command("doctor")
    assert f" in {runtime / 'shared'}" in report
    assert f" in {site / 'bridge' / 'dotnet' / 'lib'}" in report
    assert "bridge.dotnet ran a model" in report
    return command


def assert_the_main_commands_work(command, folder):
    rows, kinds = load_iris(return_X_y=True, as_frame=True)
    joblib.dump(LogisticRegression(max_iter=500).fit(rows, kinds), folder / "iris.joblib")
    rows.to_csv(folder / "rows.csv", index=False)
    given = "iris.joblib", "--data", "rows.csv"

    assert "AGREES" in command("export", *given, "-o", "iris.onnx")
    assert "AGREES" in command("validate", *given, "--onnx", "iris.onnx")
    assert "not tried" not in command("generate", "iris.onnx", "-o", "src", "--name", "Shop.Iris")
    assert "class Iris" in (folder / "src" / "Iris" / "Iris.cs").read_text("utf-8")
    command("conform", CASE, "--engines", "dotnet,csharp,python")


def test_a_wheel_holds_this_platforms_runtime_and_works(tmp_path, bare_runtime):
    run(*PIP, "wheel", *OFFLINE, "--wheel-dir", tmp_path, ROOT)
    (wheel,) = tmp_path.glob("*.whl")
    assert_holds_only_its_own(wheel)

    command = install(wheel, tmp_path, bare_runtime)

    generate = "generate", CASE / "model.onnx", "-o", "src", "--name", "Shop.Churn"
    assert "not tried on .NET" in command(*generate, runtime=tmp_path)
    assert len(list(tmp_path.glob("src/Churn.Tests/packages/OnnxBridge.*.nupkg"))) == 2


def assert_holds_only_its_own(wheel):
    with zipfile.ZipFile(wheel) as archive:
        files = {PurePosixPath(name): archive.read(name) for name in archive.namelist()}
    library = {path.name: data for path, data in files.items() if path.parent.match("bridge/dotnet/lib")}
    tag = wheel.stem.rpartition("-")[2]
    assert wheel.name == f"onnx_dotnet_bridge-{bridge.__version__}-py3-none-{tag}.whl"
    assert {path.parts[0] for path in files if not path.parts[0].endswith(".dist-info")} == {"bridge"}
    assert PurePosixPath("bridge/py.typed") in files

    # Only an assembly has .NET's metadata, which begins with BSJB.
    data_files = (".json", ".nupkg", ".sha256", ".cs")
    natives = {
        name: data for name, data in library.items() if b"BSJB" not in data and not name.endswith(data_files)
    }
    kernels = {f"OnnxBridge.Managed.{path.name}" for path in ROOT.glob("dotnet/OnnxBridge.Managed/*.cs")}
    assert {name for name in library if name.endswith(".cs")} == kernels
    names, machine = WHEELS[tag]
    assert set(natives) == set(names.split())
    assert [name for name, data in natives.items() if not re.search(machine, data[:1024], re.DOTALL)] == []
    for name in ("Microsoft.ML.Data.dll", "Microsoft.ML.OnnxRuntime.dll", "OnnxBridge.Interop.dll"):
        assert b"RTR\0" in library[name], f"{name} has no ReadyToRun header"

    texts = [
        (path.parent.name.rpartition("-")[0], data)
        for path, data in files.items()
        if "licenses" in path.parts
    ]
    licensed = {
        package for package, data in texts if re.search(b"hereby granted|Redistribution and use", data)
    }
    assert licensed >= {
        "Google.Protobuf",
        "Microsoft.ML",
        "Microsoft.ML.OnnxRuntime",
        "Newtonsoft.Json",
        "SkiaSharp",
    }
    assert ("LightGBM" in licensed) == ("lightgbm" in names)
    assert any(package.startswith("SkiaSharp.Native") and b"libpng" in data for package, data in texts)

    (metadata,) = (email.message_from_bytes(data) for path, data in files.items() if path.name == "METADATA")
    assert [key for key in metadata if key.startswith("License")] == []
    assert metadata.get_payload().startswith("# onnx-dotnet-bridge")
    assert "](docs/" not in metadata.get_payload()


@pytest.fixture(scope="module")
def dist(tmp_path_factory):
    folder = tmp_path_factory.mktemp("dist")
    for name in ("notes.txt", "onnx_dotnet_bridge-0.0.1.tar.gz", "OnnxBridge.Protos.0.0.1.snupkg"):
        (folder / name).touch()
    run(sys.executable, ROOT / "scripts" / "release.py", folder)
    return folder


@pytest.fixture(scope="module")
def own_wheel(dist):
    (wheel,) = {wheel for tag in sys_tags() for wheel in dist.glob(f"*-{tag}.whl")}
    return wheel


@release_suite
def test_a_release_has_every_file_under_one_version_and_replaces_only_an_earlier_release(dist):
    version = bridge.__version__
    assert {path.name for path in dist.iterdir()} == {
        "notes.txt",
        f"onnx_dotnet_bridge-{version}.tar.gz",
        *(f"onnx_dotnet_bridge-{version}-py3-none-{tag}.whl" for tag in WHEELS),
        *(f"OnnxBridge.{name}.{version}.nupkg" for name in ("Protos", "TestData")),
    }
    with zipfile.ZipFile(dist / f"OnnxBridge.TestData.{version}.nupkg") as package:
        for framework in ("net8.0", "netstandard2.0"):
            assert b"MPDB" in package.read(f"lib/{framework}/OnnxBridge.TestData.dll"), "no embedded symbols"


@release_suite
@pytest.mark.parametrize("tag", WHEELS)
def test_each_wheel_holds_only_its_own_platforms_files(dist, tag):
    (wheel,) = dist.glob(f"*-{tag}.whl")
    assert_holds_only_its_own(wheel)


@release_suite
def test_the_released_wheel_works(own_wheel, tmp_path, bare_runtime):
    assert_the_main_commands_work(install(own_wheel, tmp_path, bare_runtime), tmp_path)


@release_suite
def test_without_a_native_library_only_its_feature_fails_and_names_it(own_wheel, tmp_path, bare_runtime):
    export_table.train(tmp_path, "^(lightgbm_regression|fasttree_regression|pictures_interleaved)$")
    command = install(own_wheel, tmp_path, bare_runtime)
    library = tmp_path / SITE / "bridge" / "dotnet" / "lib"
    for name in WHEELS[own_wheel.stem.rpartition("-")[2]][0].split():
        if "onnxruntime" not in name:
            (library / name).unlink()

    def export(name, **options):
        return command(
            "export", f"{name}/model.zip", "--data", f"{name}/data.csv", "-o", f"{name}.onnx", **options
        )

    command("doctor")
    assert "AGREES" in export("lightgbm_regression")
    assert "AGREES" in export("fasttree_regression")
    assert "needs the native library libSkiaSharp" in export("pictures_interleaved", expect=3)


@release_suite
def test_the_sdist_holds_only_sources_and_builds_and_works(dist, tmp_path, bare_runtime):
    (sdist,) = dist.glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        parts = {part for name in archive.getnames() for part in PurePosixPath(name).parts}
    assert parts & {".git", ".venv", "__pycache__", "bin", "lib", "obj"} == set()
    assert_the_main_commands_work(install(sdist, tmp_path, bare_runtime), tmp_path)


@release_suite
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

    assert_the_main_commands_work(install(f"git+{repository.as_uri()}", tmp_path, bare_runtime), tmp_path)


@release_suite
def test_the_workflow_and_the_manual_s_example_of_one_pass_actionlint():
    run("actionlint", *ROOT.glob(".github/workflows/*.yml"))
    (example,) = re.findall(
        r"```yaml\n(.*?)```", (ROOT / "docs" / "install.md").read_text("utf-8"), re.DOTALL
    )
    run("actionlint", "-", input=example)
