"""Start-up happens once per process, so most of these tests spawn one."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path
from xml.etree import ElementTree

import pytest

from bridge import SetupError
from bridge.dotnet import host, locate

PACKAGES = ElementTree.parse(Path(__file__).parents[2] / "dotnet" / "Directory.Packages.props")
BUNDLED = PACKAGES.find(".//*[@Include='Microsoft.ML.OnnxRuntime']").get("Version")
PRELUDE = """
import os, sys
from bridge import BridgeError, dotnet
from bridge.dotnet import host, locate

def negate(engine):
    import numpy, onnx.parser
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[2] x) => (float[2] y) { y = Neg(x) }'
    session = engine.InferenceSession(onnx.parser.parse_model(text).SerializeToString())
    return session.run(None, {"x": numpy.array([1, -2], "float32")})[0].tolist()

def refusal(*arguments):
    try:
        host.start(*arguments)
    except BridgeError as error:
        return f"{type(error).__name__}: {error}"
"""


def run(script, *arguments, **variables):
    """The stdout of a script in a new process. A variable set to None is removed."""
    env = {name: value for name, value in (os.environ | variables).items() if value is not None}
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script), *map(str, arguments)]
    result = subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)
    assert result.returncode == 0, result.stderr
    return result.stdout.strip()


def fake_runtime(root, version):
    (root / "shared" / "Microsoft.NETCore.App" / version).mkdir(parents=True)
    return root


def test_the_bundled_onnx_runtime_is_the_one_that_the_build_names():
    versions = host.versions()
    assert (versions["onnxruntime_managed"], versions["onnxruntime_native"]) == (BUNDLED, BUNDLED)
    assert (locate.dotnet_root() / "shared" / "Microsoft.NETCore.App" / versions["dotnet"]).is_dir()
    assert host.entry_points() == host.entry_points() != 0


def test_start_is_lazy_happens_once_among_threads_and_imports_no_onnx():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        print("pythonnet" in sys.modules)
        with ThreadPoolExecutor(8) as pool:
            hosts = list(pool.map(lambda _: host.running(), range(8)))
        print(len(set(map(id, hosts))), "onnx" in sys.modules, os.environ["ORT_DISABLE_TELEMETRY"])
    """
    assert run(script, ORT_DISABLE_TELEMETRY=None).split() == ["False", "1", "False", "1"]


@pytest.mark.parametrize(
    "line",
    [
        "from Microsoft.ML.OnnxRuntime import InferenceSession",
        "import clr; clr.AddReference('System.Linq'); from Microsoft.ML.OnnxRuntime import InferenceSession",
        "import pythonnet; pythonnet.load('coreclr'); from Microsoft.ML.OnnxRuntime import InferenceSession",
        "InferenceSession = type(session.clr); import System.Text",
    ],
)
def test_pythonnet_loads_only_when_a_dotnet_type_is_asked_for(line):
    script = f"""
        session = dotnet.InferenceSession(sys.argv[1])
        print(negate(dotnet), "clr" in sys.modules)
        {line}
        print(isinstance(session.clr, InferenceSession), negate(dotnet))
    """
    model = Path(__file__).parents[2] / "testdata" / "cases" / "optional_tensor" / "model.onnx"
    assert run(script, model).splitlines() == ["[-1.0, 2.0] False", "True [-1.0, 2.0]"]


def test_threads_may_import_while_pythonnet_loads():
    script = """
        from concurrent.futures import ThreadPoolExecutor
        from importlib import import_module
        host.running()
        finders = list(sys.meta_path)
        asks = [lambda: host.clr_type("System.String"), lambda: import_module("clr").AddReference]
        asks += [lambda: import_module("System").String, lambda: import_module("System.IO").File]
        with ThreadPoolExecutor(8) as pool:
            found = list(pool.map(lambda ask: ask(), asks * 2))
        # If a finder left the list, an import on another thread would skip the next one.
        print(len(found), sys.meta_path[: len(finders)] == finders)
    """
    assert run(script) == "8 True"


def test_a_spec_that_was_found_before_pythonnet_loaded_gives_the_real_module():
    script = """
        from importlib.util import find_spec, module_from_spec
        host.running()
        spec = find_spec("System")
        print("clr" in sys.modules)
        module = module_from_spec(spec)
        spec.loader.exec_module(module)
        import System
        print(module is System, module.Math.Abs(-2), module.__spec__ is spec)
    """
    assert run(script).split() == ["False", "True", "2", "False"]


@pytest.mark.parametrize(("given", "on"), [("", False), ("1", False), ("0", True)])
def test_only_an_explicit_zero_leaves_telemetry_on(monkeypatch, given, on):
    monkeypatch.setattr(os, "environ", {"ORT_DISABLE_TELEMETRY": given})
    assert host.apply_telemetry_setting() is on
    assert os.environ["ORT_DISABLE_TELEMETRY"] == ("0" if on else "1")


@pytest.mark.parametrize("order", ["onnxruntime bridge.dotnet", "bridge.dotnet onnxruntime"])
def test_pythons_onnxruntime_works_in_the_same_process(order):
    script = """
        from importlib import import_module
        print([negate(import_module(name)) for name in sys.argv[1:] * 2], end=" ")
        print(host.versions()["onnxruntime_native"])
    """
    assert run(script, *order.split(), ORT_DISABLE_TELEMETRY="1") == f"{[[-1.0, 2.0]] * 4} {BUNDLED}"


def test_joins_a_runtime_in_which_the_user_already_uses_onnx_runtime():
    script = """
        import pythonnet
        pythonnet.load("coreclr", dotnet_root=locate.dotnet_root())
        from System.Reflection import Assembly
        Assembly.LoadFrom(str(locate.LIBRARY / locate.MANAGED_ORT))
        from Microsoft.ML.OnnxRuntime import OrtEnv
        print(OrtEnv.Instance().GetVersionString(), negate(dotnet), host.running().joined)
    """
    assert run(script, ORT_DISABLE_TELEMETRY="1") == f"{BUNDLED} [-1.0, 2.0] True"


def test_starts_with_no_activation_and_no_path():
    assert run("print(host.versions()['onnxruntime_native'])", DOTNET_ROOT=None, PATH="") == BUNDLED


CULTURES = """
    import warnings
    from bridge.dotnet.doctor import _cultures
    with warnings.catch_warnings(record=True) as caught:
        dotnet.load_assembly(locate.LIBRARY / "OnnxBridge.Protos.dll")
    turkish = host.clr_type("System.Globalization.CultureInfo")("tr-TR")
    print(ascii(turkish.TextInfo.ToUpper("i")), _cultures(), *[w.message for w in caught], sep="\\n")
"""
# Asking for a release of ICU that does not exist is as fatal to .NET as having none.
NO_ICU = {"DOTNET_SYSTEM_GLOBALIZATION_APPLOCALICU": "1", "DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": None}


def test_cultures_work_as_in_an_application():
    lines = run(CULTURES, LC_ALL="de_DE.UTF-8", DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=None).splitlines()
    # Windows takes the culture from the user's settings, and from no variable.
    culture = host.clr_type("System.Globalization.CultureInfo").CurrentCulture.Name
    expected = culture if sys.platform == "win32" else "de-DE"
    assert lines == [ascii("İ"), f"available; the current culture is {expected}"]


def test_starts_without_icu_and_says_so():
    upper, finding, warning = run(CULTURES, **NO_ICU).splitlines()
    assert upper == "'I'"
    assert finding.startswith(".NET runs without the ICU library")
    assert warning == f"OnnxBridge.Protos.dll: {finding}"


def test_demanding_an_icu_that_is_missing_is_an_error_and_not_an_abort():
    output = run("print(refusal())", **NO_ICU | {"DOTNET_SYSTEM_GLOBALIZATION_INVARIANT": "0"})
    assert output.startswith("SetupError: DOTNET_SYSTEM_GLOBALIZATION_INVARIANT=0 asks for the ICU library")


def test_a_conda_prefix_comes_before_the_system(monkeypatch, tmp_path):
    root = fake_runtime(tmp_path / ("dotnet" if sys.platform == "win32" else "lib/dotnet"), "10.0.1")
    monkeypatch.delenv("DOTNET_ROOT", raising=False)
    monkeypatch.setattr(sys, "prefix", str(tmp_path))
    assert locate.dotnet_root() == root


@pytest.fixture
def no_conda(monkeypatch, tmp_path):
    monkeypatch.delenv("DOTNET_ROOT", raising=False)
    for name in ("prefix", "base_prefix"):
        monkeypatch.setattr(sys, name, str(tmp_path))


def command_in(folder):
    folder.mkdir(exist_ok=True)
    (folder / ("dotnet.exe" if sys.platform == "win32" else "dotnet")).touch(0o755)
    return str(folder)


def test_homebrews_runtime_is_found_beside_its_command(no_conda, monkeypatch, tmp_path):
    root = fake_runtime(tmp_path / "Cellar/dotnet/10.0.100/libexec", "10.0.0")
    monkeypatch.setenv("PATH", command_in(root.with_name("bin")))
    assert locate.dotnet_root() == root


@pytest.mark.parametrize(("processor", "folder"), [("x64", "x64"), ("arm64", "")])
def test_an_emulated_python_gets_the_runtime_of_its_own_kind(
    no_conda, monkeypatch, tmp_path, processor, folder
):
    root = fake_runtime(tmp_path / "both", "10.0.0")
    fake_runtime(root / "x64", "10.0.0")
    monkeypatch.setenv("PATH", command_in(root))
    monkeypatch.setattr(locate, "_processor", lambda: processor)
    assert locate.dotnet_root() == root / folder


if sys.platform != "win32":

    def test_a_homebrew_formula_that_is_not_on_the_path_is_looked_at(no_conda, monkeypatch, tmp_path):
        root = fake_runtime(tmp_path / "opt/dotnet@8/libexec", "8.0.0")
        monkeypatch.setenv("HOMEBREW_PREFIX", str(tmp_path))
        assert root in locate._usual_roots()


def test_a_runtime_that_is_too_old_is_named_with_the_remedy(monkeypatch, tmp_path):
    monkeypatch.setenv("DOTNET_ROOT", str(fake_runtime(tmp_path, "6.0.36")))
    with pytest.raises(SetupError, match=r"no \.NET 8 or later in DOTNET_ROOT.*only 6\.0\.36.*Install"):
        locate.dotnet_root()


def test_a_broken_runtime_is_an_error_after_which_start_can_succeed(tmp_path):
    script = """
        print(refusal())
        os.environ["DOTNET_ROOT"] = sys.argv[1]
        print(refusal())
    """
    output = run(script, locate.dotnet_root(), DOTNET_ROOT=str(fake_runtime(tmp_path, "9.0.0")))
    assert output.startswith(f"SetupError: .NET did not start from {tmp_path}")
    assert output.endswith("set DOTNET_ROOT to the folder that holds it.\nNone")


def test_a_package_without_its_assemblies_says_to_reinstall(tmp_path):
    output = run("locate.LIBRARY = locate.Path(sys.argv[1]); print(refusal())", tmp_path)
    assert f"SetupError: {tmp_path / 'OnnxBridge.Protos.dll'} is missing. Reinstall" in output


def test_a_child_process_is_told_to_use_spawn(monkeypatch):
    parent = host.running().pid
    monkeypatch.setattr(os, "getpid", lambda: parent + 1)
    with pytest.raises(SetupError, match=r'fork.*get_context\("spawn"\)'):
        host.start()


def test_ort_dir_runs_on_the_users_release_and_refuses_a_mixed_one(build_output, tmp_path):
    old = build_output("1.20.1")
    script = """
        host.start(sys.argv[1])
        versions = host.versions()
        print(versions["onnxruntime_managed"], versions["onnxruntime_native"], negate(dotnet))
        print(refusal(sys.argv[1]), refusal(locate.LIBRARY))
    """
    first, second = run(script, old).splitlines()
    assert first == "1.20.1 1.20.1 [-1.0, 2.0]"
    assert second.startswith("None SetupError: cannot use the ONNX Runtime in")
    assert f"already loaded the one in {old}" in second

    shutil.copy(locate.LIBRARY / locate.MANAGED_ORT, tmp_path)
    shutil.copy(locate.native_ort(old), tmp_path)
    output = run("print(refusal(sys.argv[1]))", tmp_path)
    assert f"its native library, 1.20.1, is older than its managed one, {BUNDLED}" in output


def test_ort_dir_runs_the_release_that_asks_for_its_library_by_the_windows_name(build_output):
    script = "host.start(sys.argv[1]); print(host.versions()['onnxruntime_native'], negate(dotnet))"
    assert run(script, build_output("1.24.1")) == "1.24.1 [-1.0, 2.0]"


@pytest.mark.parametrize("damaged", [locate.MANAGED_ORT, locate.NATIVE_ORT])
def test_a_damaged_library_in_ort_dir_is_an_error(tmp_path, damaged):
    for name in (locate.MANAGED_ORT, locate.NATIVE_ORT):
        shutil.copy(locate.LIBRARY / name, tmp_path)
    (tmp_path / damaged).write_bytes(b"not a library")
    output = run("print(refusal(sys.argv[1]))", tmp_path)
    assert output.startswith(f"SetupError: cannot load the ONNX Runtime in {tmp_path}")


def test_ort_dir_says_what_the_folder_lacks(tmp_path):
    with pytest.raises(SetupError, match="is not a folder"):
        host.start(tmp_path / "missing")
    with pytest.raises(SetupError, match=f"has no {locate.MANAGED_ORT}"):
        host.start(tmp_path)
    (tmp_path / locate.MANAGED_ORT).touch()
    with pytest.raises(SetupError, match=f"has no {locate.NATIVE_ORT}, at its top or under runtimes/"):
        host.start(tmp_path)
    with pytest.raises(ValueError, match="not valid Unicode"):
        host.start(tmp_path / "\udcff")
