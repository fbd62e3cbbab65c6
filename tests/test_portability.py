"""What Windows and macOS do differently, as far as any system can show it."""

import ast
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from bridge.errors import SetupError
from bridge.file_names import clash, windows_fault
from bridge.frameworks.extras import require

ROOT = Path(__file__).parents[1]


def uses_the_default_encoding(call):
    name = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if any(keyword.arg == "encoding" for keyword in call.keywords):
        return False
    if name in ("read_text", "write_text") and isinstance(call.func, ast.Attribute):
        return len(call.args) == (name == "write_text")
    modes = [argument.value for argument in call.args if isinstance(argument, ast.Constant)]
    is_builtin = isinstance(call.func, ast.Name)
    opens_a_file = name == "open" and (is_builtin or len(modes) == len(call.args))
    return opens_a_file and not any("b" in mode for mode in modes)


def lines_with_the_default_encoding(source):
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call))
    return [call.lineno for call in calls if uses_the_default_encoding(call)]


def test_the_package_names_the_encoding_of_every_text_file():
    sample = "open(p)\np.open('w')\np.read_text()\np.write_text(t)\nopen(p, 'rb')\np.read_text('utf-8')"
    assert lines_with_the_default_encoding(sample) == [1, 2, 3, 4]
    found = {path: lines_with_the_default_encoding(path.read_bytes()) for path in ROOT.glob("bridge/**/*.py")}
    assert {path: lines for path, lines in found.items() if lines} == {}


def git(*arguments):
    return subprocess.check_output(["git", *arguments], cwd=ROOT, encoding="utf-8")


def test_a_checkout_on_windows_has_the_same_files(tmp_path):
    names = git("ls-files", "-z").split("\0")[:-1]
    assert clash(names) is None
    assert [name for name in names if any(map(windows_fault, name.split("/")))] == []
    contents = []
    for setting in ("true", "false"):
        folder = tmp_path / setting
        git("-c", f"core.autocrlf={setting}", "checkout-index", "--all", f"--prefix={folder.as_posix()}/")
        contents.append({name: (folder / name).read_bytes() for name in names})
    assert [name for name in names if contents[0][name] != contents[1][name]] == []


def test_a_pipe_that_cannot_spell_a_name_gets_escapes_and_the_report_gets_the_name(tmp_path):
    case = shutil.copytree(ROOT / "testdata/cases/initializer_bool", tmp_path / "größe 東京")
    (case / "test_data_set_0/input_0.pb").write_bytes(b"damaged")
    command = [sys.executable, "-m", "bridge", "conform", case, "--engines", "python", "--junit", "out.xml"]
    env = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, timeout=120)
    assert "größe \\u6771\\u4eac" in done.stdout.decode("cp1252"), done.stderr
    assert b"Traceback" not in done.stderr
    assert "größe 東京" in (tmp_path / "out.xml").read_text("utf-8")


def test_a_framework_whose_native_library_fails_names_what_to_install(tmp_path, monkeypatch):
    failure = "Could not find module 'lib_lightgbm.dll' (or one of its dependencies)."
    (tmp_path / "half_installed.py").write_text(f"raise FileNotFoundError({failure!r})")
    monkeypatch.syspath_prepend(tmp_path)
    with pytest.raises(SetupError, match=r"(?s)lib_lightgbm\.dll.*Visual C\+\+ Redistributable"):
        require("half_installed")
