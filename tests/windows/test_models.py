"""Models that ML.NET trains on Windows, and exports that run there."""

import json
import shutil
from pathlib import Path

import onnx.parser
import pytest
from publish import SOURCES

import bridge
from bridge import mlnet

pytestmark = pytest.mark.slow(suite="windows")
# Between them, these call each of ML.NET's native libraries in the package.
PIPELINES = ["text_linear", "lightgbm_missing", "fasttree_categorical", "pictures_network"]
TRAIN = """
import sys
from bridge.dotnet import assemblies
assemblies.load_mlnet()
program = assemblies.load_assembly(sys.argv[1])
from System import Array, Object, String
program.EntryPoint.Invoke(None, Array[Object]([Array[String](sys.argv[2:])]))
"""
# The answers go to a file, because ONNX Runtime logs its errors into the output, in UTF-16.
LOWER = """
import json, pathlib, sys, numpy as np
from bridge import BridgeError, dotnet
def lower(model):
    try:
        return dotnet.InferenceSession(model).run(None, {"x": np.array(["\\xc9COLE"])})[0][0]
    except BridgeError as error:
        return str(error)
pathlib.Path(sys.argv[1]).write_text(json.dumps([lower(model) for model in sys.argv[2:]]))
"""


@pytest.fixture(scope="module")
def trained_on_windows(python, build, tmp_path_factory):
    """The training program comes without its libraries, so it runs on the package's own ML.NET."""
    folder = tmp_path_factory.mktemp("mlnet")
    built = build(SOURCES / "OnnxBridge.Fixtures", folder / "built")
    program = Path(shutil.copy(built / "OnnxBridge.Fixtures.dll", folder))
    python("-c", TRAIN, program, folder, f"^({'|'.join(PIPELINES)})$")
    return folder


@pytest.mark.parametrize("name", PIPELINES)
def test_a_model_trained_on_windows_exports_faithfully(trained_on_windows, name):
    folder = trained_on_windows / name
    result = mlnet.export(folder / "model.zip", folder / "data.csv", folder / "model.onnx", all_outputs=True)
    assert result.verdict == "agrees"


def test_the_generated_tests_of_a_text_model_pass_beside_mlnet(trained_on_windows, build, xunit, tmp_path):
    model, data = (trained_on_windows / "text_linear" / name for name in ("model.zip", "data.csv"))
    result = bridge.export(model, data, tmp_path / "model.onnx", csharp=tmp_path / "src", name="Shop.Reviews")
    assert result.exit_code == 0
    tests = tmp_path / "src" / "Reviews.Tests"
    shutil.copy(Path(__file__).with_name("TextModelTests.cs"), tests)
    reference = '<PackageReference Include="Microsoft.ML" Version="6.0.0" />'
    (tests / "Directory.Build.props").write_text(f"<Project><ItemGroup>{reference}</ItemGroup></Project>")
    newest = "<PropertyGroup><OnnxRuntimeVersion>1.32.0</OnnxRuntimeVersion></PropertyGroup>"
    (tests.parent / "Directory.Build.props").write_text(f"<Project>{newest}</Project>")
    shutil.copy(model, build(tests, tmp_path / "out"))

    results = xunit(tmp_path / "out" / "Shop.Reviews.Tests.dll")

    print(results)
    assert [failure for _, failure in results if failure] == []
    assert len(results) > [name for name, _ in results].count("TheExportPredictsWhatMLNetPredicts") == 4


def test_string_normalizer_loads_its_default_locale(python, tmp_path):
    locales = [None, "en_US.UTF-8", "en_US", "en-US", "C", "no_such_locale"]
    for index, locale in enumerate(locales):
        attributes = 'case_change_action = "LOWER"' + (f', locale = "{locale}"' if locale else "")
        graph = f"g (string[N] x) => (string[N] y) {{ y = StringNormalizer<{attributes}>(x) }}"
        model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}')
        onnx.save(model, tmp_path / f"{index}.onnx")

    answers = tmp_path / "answers.json"
    python("-c", LOWER, answers, *sorted(tmp_path.glob("*.onnx")))

    by_locale = dict(zip(locales, json.loads(answers.read_text()), strict=True))
    assert "construct locale" in by_locale.pop("no_such_locale")
    assert by_locale == dict.fromkeys(locales[:4], "école") | {"C": "École"}
