"""What `generate` and `export --csharp` write, and what they leave alone."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import bridge
from bridge import ir, testdata
from bridge.cli import main
from bridge.codegen import packages
from bridge.codegen.generating import generate
from bridge.engines.pool import engines_kept


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept():
        yield


def one_node(op_type, weights=None):
    x, y = ir.val("x", np.float32, ["N", 300]), ir.val("y", np.float32, ["N", 300])
    held = [] if weights is None else [ir.val("w", const_value=ir.tensor(weights))]
    graph = ir.Graph([x], [y], nodes=[ir.node(op_type, [x, *held], outputs=[y])], initializers=held, name="g")
    return ir.Model(graph, ir_version=10, opset_imports={"": 21})


def contents(folder):
    return {p.relative_to(folder).as_posix(): p.read_bytes() for p in folder.rglob("*") if p.is_file()}


def command(capsys, *arguments):
    with pytest.raises(SystemExit) as stop:
        main([str(argument) for argument in arguments])
    return stop.value.code, "".join(capsys.readouterr())


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    home = tmp_path_factory.mktemp("first")
    bridge.save(one_node("Relu"), home / "relu.onnx")
    assert bridge.generate(home / "relu.onnx", home / "src", "Shop.Churn").exit_code == 0
    return home


@pytest.fixture
def model(first):
    return first / "relu.onnx"


@pytest.fixture
def src(first, tmp_path):
    return shutil.copytree(first / "src", tmp_path / "src")


def test_the_folder_holds_the_model_the_packages_and_a_case_with_edge_rows(model, src):
    assert (src / "Churn/model.onnx").read_bytes() == model.read_bytes()
    assert (src / f"Churn.Tests/packages/OnnxBridge.TestData.{packages.version()}.nupkg").is_file()
    assert packages.version() in (src / "Churn.Tests/Churn.Tests.csproj").read_text()
    data_sets = testdata.load_case(src / "Churn.Tests/case").data_sets
    x, y = (np.vstack([{**d.inputs, **d.outputs}[name].numpy() for d in data_sets]) for name in "xy")
    assert np.array_equal(y, np.maximum(x, 0))
    assert x.min() < -100 and not x.any(axis=1).all()


def test_git_takes_the_packages_despite_the_usual_rules_for_dotnet(src):
    (src / ".gitignore").write_text("*.nupkg\n**/[Pp]ackages/*\n")
    subprocess.run(["git", "init", "--quiet"], cwd=src, check=True)
    ignored = ["git", "ls-files", "--others", "--ignored", "--exclude-per-directory=.gitignore"]
    assert subprocess.check_output(ignored, cwd=src) == b""


def test_generating_again_gives_the_same_bytes_and_keeps_added_files(model, src, tmp_path):
    bridge.generate(model, tmp_path / "other", "Shop.Churn")
    assert contents(tmp_path / "other") == contents(src)

    source = src / "Churn/Churn.cs"
    source.write_bytes(source.read_bytes().replace(b"\n", b"\r\n"))
    (src / "Churn/Mine.cs").write_text("// mine")
    shutil.copytree(src / "Churn.Tests/case/test_data_set_0", src / "Churn.Tests/case/test_data_set_9")
    before = contents(src)
    bridge.generate(model, src, "Shop.Churn")
    assert contents(src) == before


def test_a_changed_file_is_overwritten_only_by_force_and_is_named(model, src, capsys):
    generated = contents(src)
    (src / "Churn/Churn.cs").write_text("// mine")
    before = contents(src)

    code, said = command(capsys, "generate", model, "-o", src, "--name", "Shop.Churn")
    assert (code, contents(src)) == (2, before) and "Churn/Churn.cs" in said

    code, said = command(capsys, "generate", model, "-o", src, "--name", "Shop.Churn", "--force")
    assert (code, contents(src)) == (0, generated) and f"overwrote {src / 'Churn/Churn.cs'}" in said


def test_stale_files_go_and_an_added_file_in_their_place_stops_the_run(model, src, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((1, 300), np.float32))
    bridge.generate(model, src, "Shop.Churn", inputs=tmp_path / "x.npy")
    assert [path.name for path in src.glob("Churn.Tests/case/test_*")] == ["test_data_set_0"]

    shutil.copytree(src / "Churn.Tests/case/test_data_set_0", src / "Churn.Tests/case/test_data_set_1")
    before = contents(src)
    with pytest.raises(bridge.FileAccessError, match=r"test_data_set_1/input_0\.pb"):
        bridge.generate(model, src, "Shop.Churn")
    assert contents(src) == before


def test_the_manifest_cannot_name_a_file_outside_the_projects(model, src):
    manifest = json.loads((src / "Churn/.onnx-bridge.json").read_text())
    shutil.copy(model, src / "kept.onnx")
    manifest["sha256"] |= dict.fromkeys(
        ["kept.onnx", "Churn/../kept.onnx"], manifest["sha256"]["Churn/model.onnx"]
    )
    (src / "Churn/.onnx-bridge.json").write_text(json.dumps(manifest))
    bridge.generate(model, src, "Shop.Churn")
    assert (src / "kept.onnx").is_file()


def test_a_failure_among_the_moves_leaves_the_folder_as_it_was(model, src, monkeypatch):
    before, rename = contents(src), Path.rename

    def failing(source, target):
        if source.name == ".onnx-bridge.json" and "new" in source.parts:
            raise OSError(28, "No space left on device")
        return rename(source, target)

    monkeypatch.setattr(Path, "rename", failing)
    with pytest.raises(bridge.FileAccessError, match="No space"):
        bridge.generate(model, src, "Other.Churn", seed=5)
    assert contents(src) == before


def test_external_data_travels_with_the_library(tmp_path):
    weights = np.arange(300, dtype=np.float32)
    bridge.save(one_node("Add", weights), tmp_path / "add.onnx", external_data="weights.bin")
    result = bridge.generate(tmp_path / "add.onnx", tmp_path / "src", "Shop.Adder")
    (tmp_path / "weights.bin").unlink()
    held = bridge.load(result.library / "model.onnx").graph.initializers["w"]
    assert np.array_equal(held.const_value.numpy(), weights)


@pytest.mark.parametrize(("factor", "words"), [(1e-12, "as large as all its expected"), (np.nan, "all NaN")])
def test_tests_that_a_wrong_model_would_pass_are_announced(factor, words, tmp_path):
    bridge.save(one_node("Mul", np.float32([factor])), tmp_path / "m.onnx")
    notes = bridge.generate(tmp_path / "m.onnx", tmp_path / "src", "Shop.Churn").notes
    assert any(note.startswith("warning: in the tests, output 'y'") and words in note for note in notes)


def test_tests_that_will_fail_are_announced(model, tmp_path, capsys):
    np.save(x := tmp_path / "x.npy", np.full((1, 300), -1, np.float32))
    flags = ["--name", "Shop.Churn", "--inputs", f"x={x}", "--outputs", f"y={x}"]
    code, said = command(capsys, "generate", model, "-o", tmp_path / "src", *flags)
    assert code == 1 and "the tests will fail: on .NET's ONNX Runtime, output 'y'" in said


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--csharp", "src"], "--name"),
        (["--name", "Shop.Churn"], "--csharp"),
        (["--csharp", "src", "--name", "../Churn"], "../Churn"),
        (["--csharp", "file/src", "--name", "Shop.Churn"], "is a file"),
    ],
)
def test_bad_arguments_are_refused_before_the_model_is_opened(flags, cause, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("file").touch()
    code, said = command(capsys, "export", "absent.joblib", "-o", "model.onnx", *flags)
    assert code == 2 and cause in said
    assert [path.name for path in tmp_path.iterdir()] == ["file"]


def test_the_case_of_an_export_holds_the_models_own_answers(tmp_path):
    frame = pd.DataFrame({"age": np.linspace(18, 80, 30)})
    fitted = LogisticRegression().fit(frame, frame["age"] > 41)
    for folder in ("src", "again"):
        bridge.export(
            fitted, frame, tmp_path / "m.onnx", csharp=tmp_path / folder, name="Shop.Churn", probe=True
        )

    assert contents(tmp_path / "src") == contents(tmp_path / "again")
    assert (tmp_path / "src/Churn/model.onnx").read_bytes() == (tmp_path / "m.onnx").read_bytes()
    real, edges = testdata.load_case(tmp_path / "src/Churn.Tests/case").data_sets
    assert np.array_equal(real.inputs["age"].numpy(), frame)
    assert {0, 1e9, -1e9} <= set(edges.inputs["age"].numpy().ravel())
    for data_set in (real, edges):
        own = fitted.predict_proba(pd.DataFrame(data_set.inputs["age"].numpy(), columns=["age"]))
        np.testing.assert_allclose(data_set.outputs["probabilities"].numpy(), own, rtol=1e-6, atol=1e-30)


@pytest.mark.slow(suite="generated")
def test_a_wrong_answer_of_pythons_runtime_is_not_stored(tmp_path):
    """ONNX Runtime 1.26 miscomputes skl2onnx's forests of two classes."""
    from skl2onnx import to_onnx
    from sklearn.ensemble import RandomForestClassifier

    x = np.random.default_rng(0).normal(size=(50, 2)).astype(np.float32)
    forest = RandomForestClassifier(5, random_state=0).fit(x, (x.sum(axis=1) > 0).astype(int))
    (tmp_path / "m.onnx").write_bytes(to_onnx(forest, x, options={"zipmap": False}).SerializeToString())
    result = bridge.generate(tmp_path / "m.onnx", tmp_path / "src", "Shop.Forest")
    assert result.exit_code == 0
    for data_set in testdata.load_case(result.tests / "case").data_sets:
        own = forest.predict_proba(data_set.inputs["X"].numpy())
        np.testing.assert_allclose(data_set.outputs["probabilities"].numpy(), own, atol=1e-6)


def test_an_optional_column_of_mlnet_that_the_data_has_is_a_property(trained, tmp_path):
    given = trained / "optional_single" / "model.zip", trained / "optional_single" / "data.csv"
    bridge.export(*given, tmp_path / "m.onnx", csharp=tmp_path, name="Shop.Churn")
    assert "Single" in testdata.load_case(tmp_path / "Churn.Tests/case").data_sets[0].inputs
    assert re.search(r"public (required )?float Single ", (tmp_path / "Churn/Churn.Input.cs").read_text())


def export_relu(function, tmp_path, **options):
    rows = {"x": np.random.default_rng(0).random((4, 300), np.float32)}
    options |= {"onnx": one_node("Relu"), "csharp": tmp_path / "src", "name": "Shop.Churn"}
    return bridge.export(function, rows, tmp_path / "m.onnx", **options)


def test_nothing_is_written_for_an_export_that_is_not_proven(tmp_path):
    assert export_relu(lambda x: np.abs(x), tmp_path, probe=True).exit_code == 1
    assert list(tmp_path.iterdir()) == []


def test_the_case_of_a_function_holds_only_the_rows_that_were_proven(tmp_path):
    result = export_relu(lambda x: np.abs(x), tmp_path)
    assert (result.exit_code, result.probes) == (0, None)
    assert len(testdata.load_case(tmp_path / "src/Churn.Tests/case").data_sets) == 1


def test_a_text_of_mlnet_may_be_null_and_its_categories_are_documented(trained, tmp_path):
    given = (trained / "text_linear" / name for name in ("model.zip", "data.csv"))
    bridge.export(*given, tmp_path / "m.onnx", csharp=tmp_path, name="Shop.Churn")
    text = (tmp_path / "Churn/Churn.Input.cs").read_text()
    assert "public required string? Colour " in text and '<c>"pink"</c>' in text


@pytest.mark.parametrize(
    ("nodes", "advises"), [("y = NoSuchOperator(x)", False), ("y = Reshape(x, to)", True)]
)
def test_real_inputs_are_advised_only_for_a_model_that_loads(tmp_path, nodes, advises):
    graph = f"g (float[N] x) => (float[A] y) <int64[1] to = {{77}}> {{ {nodes} }}"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {graph}'), tmp_path / "m.onnx"
    )
    with pytest.raises(bridge.BridgeError) as raised:
        generate(tmp_path / "m.onnx", tmp_path / "src", "Shop.Churn")
    assert ("--inputs" in str(raised.value)) == advises
