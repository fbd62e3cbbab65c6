"""A library gets its own dependencies. Loading cannot be undone, so each order has a process of its own."""

import os
import shutil
import subprocess
import sys
import textwrap
from pathlib import Path

import onnx.parser
import pytest

import bridge
from bridge.dotnet import locate

PRELUDE = """
import sys, warnings
import numpy as np
from bridge import BridgeError, dotnet, mlnet
built = sys.argv[1]
warnings.simplefilter("error", RuntimeWarning)
warnings.filterwarnings("ignore", ".*ICU")

def load(project, name=None):
    return dotnet.load_assembly(f"{built}/{project}/out/{name or project}.dll")

def score(project="Current", model=f"{built}/model.zip"):
    pipeline = mlnet.load(model, assemblies=[f"{built}/{project}/out/Trainer.dll"])
    scored = pipeline.transform({"X": np.float32([2])}, ["Y", "Score"]).to_pandas()
    assert scored.Y[0] == 6 and scored.Score[0] > 0

def one_two():
    return dotnet.to_ort_value(np.float32([1, 2]))
"""


def run(built, *parts, **variables):
    """The words that a script prints."""
    script = "\n".join(map(textwrap.dedent, [PRELUDE, *parts]))
    command = [sys.executable, "-c", script, built]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return " ".join(done.stdout.split())


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    folder = shutil.copytree(Path(__file__).with_name("libraries"), tmp_path_factory.mktemp("built") / "all")
    subprocess.run(["dotnet", "build", "-m:1", f"-p:Bundle={locate.LIBRARY}"], cwd=folder, check=True)
    run(folder, 'load("Current", "Trainer"); from Trainer import Code; Code.Train(f"{built}/model.zip")')
    return folder


NEWER = """
    load("Newer")
    import Newer
    with one_two() as value:
        assert (Newer.Code.Sum(value.clr), Newer.Code.Tensors(), Newer.Code.Protobuf()) == (3, 11, 30)
    assert dotnet.wrap(Newer.Code).Sum(np.float32([1, 2])) == 3
    assert dotnet.wrap(Newer.Code).Doubled(np.float32([[1, 2], [3, 4]])).tolist() == [[2, 4], [6, 8]]
"""
OLDER = """
    load("Older")
    import Older
    assert dotnet.from_ort_value(Older.Code.Value()).numpy().tolist() == [1, 2] and Older.Code.Tensors() == 9
    assert Older.Code.Bytes(dotnet.to_clr_proto(np.float32([1, 2]))) == 8
"""
OUR_TENSORS = """
    from System.Runtime.Loader import AssemblyLoadContext
    names = [assembly.GetName() for assembly in AssemblyLoadContext.Default.Assemblies]
    print([name.Version.Major for name in names if name.Name == "System.Numerics.Tensors"])
"""


@pytest.mark.parametrize(
    "order", [("score()", OLDER, NEWER), (NEWER, "score()", OLDER)], ids=["ML.NET first", "library first"]
)
def test_two_libraries_and_mlnet_each_have_their_own_release_of_a_package(built, order):
    assert run(built, *order, OUR_TENSORS) == "[9]"


def test_onnx_runtime_takes_the_tensors_of_a_library_that_passes_them_if_that_comes_first(built):
    script = """
        load("Spans")
        from Spans import Code
        with one_two() as value:
            print(Code.Second(value.clr))
        score()
    """
    assert run(built, script) == "2.0"


def test_a_library_that_comes_too_late_for_that_is_told_which_call_will_fail(built):
    script = """
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            load("Spans")
        print(caught[-1].message)
        from Spans import Code
        try:
            Code.Second(one_two().clr)
        except Exception as error:
            print(type(error).__name__)
    """
    said = run(built, "score()", script)
    assert "OrtValue.GetTensorDataAsTensorSpan in Spans.dll" in said and "GetTensorDataAsSpan" in said
    assert said.endswith(" MissingMethodException")


@pytest.mark.parametrize("order", [("Whole", "Parts"), ("Parts", "Whole")], ids="-".join)
def test_libraries_of_one_folder_see_the_same_types_and_the_packages_beside_them(built, order):
    script = """
        from Parts import Part
        from Whole import Code
        print(Code.Twice(Part(2)).Equals(Part(4)), Part.Native(), Part.JsonFile())
    """
    said = run(built, *(f"load('Whole', {name!r})" for name in order), script)
    assert said == f"True Everything is fine {built / 'Whole' / 'out' / 'Newtonsoft.Json.dll'}"


def test_the_packages_of_a_plain_build_come_from_the_cache(built):
    assert [path.name for path in (built / "Parts" / "out").rglob("*.dll")] == ["Parts.dll"]
    said = run(built, "load('Parts'); from Parts import Part; print(Part.Native(), Part.JsonFile())")
    assert said.startswith("Everything is fine") and os.path.join("newtonsoft.json", "13.0.3") in said


@pytest.mark.parametrize("first", ["", "score()"], ids=["library first", "ML.NET first"])
def test_a_library_trains_on_its_own_mlnet_and_its_custom_mapping_runs_on_ours(built, first, tmp_path):
    script = f"""
        code = load("Trainer").GetType("Trainer.Code")
        from System import Array, Object
        model = {str(tmp_path / "model.zip")!r}
        for _ in range(2):
            code.GetMethod("Train").Invoke(None, Array[Object]([model]))
            score("Trainer", model)
        print(code.GetMethod("Release").Invoke(None, None))
    """
    assert run(built, first, script).startswith("5.0.1")


@pytest.mark.parametrize("files", ["Web.*", "Web.dll"], ids=["declared", "only referred to"])
def test_a_shared_framework_is_used_or_else_asked_for(built, bare_runtime, files, tmp_path):
    for path in (built / "Web" / "out").glob(files):
        shutil.copy(path, tmp_path)
    script = """
        try:
            dotnet.load_assembly(f"{built}/Web.dll")
        except BridgeError as error:
            print(type(error).__name__, error)
        else:
            from Web import Code
            Code.Log("all is well")
    """
    framework = bare_runtime / "shared" / "Microsoft.AspNetCore.App"
    shutil.rmtree(framework, ignore_errors=True)
    said = run(tmp_path, script, DOTNET_ROOT=str(bare_runtime))
    assert said.startswith("SetupError") and "Install the ASP.NET Core Runtime" in said
    shutil.copytree(built / "framework", framework)
    assert run(tmp_path, script, DOTNET_ROOT=str(bare_runtime)) == "info: Web[0] all is well"


@pytest.mark.parametrize("runtime", ["onnxruntime", "managed"])
def test_a_generated_library_runs_after_a_plain_build(built, runtime, tmp_path):
    text = '<ir_version: 8, opset_import: ["": 17]> g (float[N,1] x) => (float[N,1] y) { y = Neg(x) }'
    onnx.save(onnx.parser.parse_model(text), tmp_path / "model.onnx")
    bridge.generate(tmp_path / "model.onnx", tmp_path / "src", "Shop.Negate", runtime=runtime)
    project = next(tmp_path.rglob("Negate.csproj"))
    build = [
        "dotnet",
        "build",
        project,
        "-m:1",
        "-f",
        "net8.0",
        "-p:RunAnalyzers=false",
        "-o",
        tmp_path / "out",
    ]
    subprocess.run(build, check=True)
    script = f"""
        dotnet.load_assembly({str(tmp_path / "out" / "Shop.Negate.dll")!r})
        from Shop import Negate
        row = Negate.Input()
        row.X = 2
        print(Negate().Predict(row).Y)
    """
    assert run(built, script, "score()") == run(built, "score()", script) == "-2.0"
