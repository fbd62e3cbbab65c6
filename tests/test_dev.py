"""./dev, the build script under it, and the lint rules that hold the package's boundaries."""

import os
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BASH = shutil.which("bash")
DEV = (ROOT / "dev").as_posix()


def test_dev_adds_no_output_and_passes_on_arguments_and_the_exit_code(tmp_path):
    script = "import os, sys; print(sys.argv[1:], os.getcwd()); sys.exit(7)"
    command = [BASH, DEV, "python", "-c", script, "a b", "*"]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (7, f"['a b', '*'] {tmp_path}\n", "")


@pytest.mark.parametrize(("asked", "shared"), [("", "false"), ("true", "true")])
def test_dev_keeps_a_compiler_running_only_if_asked(asked, shared):
    command = [BASH, DEV, "printenv", "UseSharedCompilation"]
    environment = {**os.environ, "UseSharedCompilation": asked}
    assert subprocess.check_output(command, env=environment, text=True).strip() == shared


def test_dev_with_no_tools_says_what_to_install(tmp_path):
    shutil.copy(ROOT / "dev", tmp_path)
    result = subprocess.run([BASH, "./dev", "true"], cwd=tmp_path, env={"PATH": "none"}, capture_output=True)
    assert result.returncode == 3
    assert b"micromamba, mamba or conda" in result.stderr
    assert b".NET SDK 10" in result.stderr
    assert not (tmp_path / ".venv").exists()


@pytest.fixture
def publish(tmp_path):
    """The build script's names, for a checkout in tmp_path."""
    (tmp_path / "scripts").mkdir()
    (tmp_path / "dotnet").mkdir()
    (tmp_path / "bridge").mkdir()
    shutil.copy(ROOT / "bridge" / "__init__.py", tmp_path / "bridge")
    return runpy.run_path(shutil.copy(ROOT / "scripts" / "publish.py", tmp_path / "scripts"))


def test_the_build_is_stale_after_a_source_changes_and_not_after_build_output_does(publish, tmp_path):
    def fingerprint_with(name, text):
        path = tmp_path / "dotnet" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return publish["_fingerprint"]()

    first = fingerprint_with("A/A.cs", "one")
    assert (
        fingerprint_with("A/obj/Generated.cs", "") == fingerprint_with("OnnxBridge.Tests/T.cs", "") == first
    )
    assert len({first, fingerprint_with("A/A.cs", "two"), fingerprint_with("A/A.csproj", "")}) == 3
    versions = ['__version__ = "8.0"\n', '__version__ = "8.0"\nimport os\n', '__version__ = "9.0"\n']
    old, edited, new = (fingerprint_with("../bridge/__init__.py", text) for text in versions)
    assert old == edited != new


def test_a_rebuild_replaces_files_and_never_writes_into_one(publish, tmp_path):
    library, staging = publish["LIBRARY"], tmp_path / "staging"
    for folder, files in [(library, {"A.dll": "old", "Gone.dll": ""}), (staging, {"A.dll": "new"})]:
        folder.mkdir(parents=True)
        for name, text in files.items():
            (folder / name).write_text(text)
    loaded = tmp_path / "loaded"
    loaded.hardlink_to(library / "A.dll")

    publish["_install"](staging)

    assert {path.name: path.read_text() for path in library.iterdir()} == {"A.dll": "new"}
    assert loaded.read_text() == "old"


@pytest.mark.parametrize(
    ("package", "module", "allowed"),
    [
        ("ir", "onnx", False),
        ("ir", "google.protobuf.message", False),
        ("ir", "clr", False),
        ("serde", "onnx", True),
        ("serde", "pythonnet", False),
        ("cli", "System", False),
        ("dotnet", "pythonnet", True),
    ],
)
def test_lint_holds_the_boundaries(package, module, allowed):
    command = [sys.executable, "-m", "ruff", "check", "--stdin-filename", f"bridge/{package}/new.py"]
    source = f"import {module}\n\nprint({module})\n"
    result = subprocess.run(command, input=source, cwd=ROOT, capture_output=True, text=True)
    assert (result.returncode, "TID251" in result.stdout) == ((0, False) if allowed else (1, True))
