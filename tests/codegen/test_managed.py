"""Libraries for the managed runtime, as the commands write them and as an application uses them."""

import hashlib
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnx.parser
import pandas as pd
import pytest
from skl2onnx import to_onnx
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import bridge
from bridge.cli import main
from bridge.engines.pool import engines_kept
from bridge.errors import FileAccessError, InvalidValueError, RunError, UnsupportedError

PICKS = """(int64[N] index) => (float[N] picked) <float[10] table = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9}> {
    picked = Gather(table, index) }"""


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept():
        yield


def saved(graph, folder):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
    onnx.save(onnx.parser.parse_model(f"{header} g {graph}"), folder / "model.onnx")
    return folder / "model.onnx"


def test_a_library_serves_an_application_in_a_strict_solution(loans_model, strict_solution, sdk):
    src, tests = strict_solution, strict_solution / "Loans.Tests"
    result = bridge.export(*loans_model(), src / "m.onnx", csharp=src, name="Shop.Loans", runtime="managed")
    assert (src / "Loans" / "model.managed").read_bytes() == result.export.program
    assert not bridge.generate(saved(PICKS, src), src, "Shop.Picks", runtime="managed").exit_code
    notes = pd.DataFrame({"text": ["bad cat", "good dog", "good"] * 4})
    reader = make_pipeline(make_column_transformer((TfidfVectorizer(), "text")), LogisticRegression())
    reader.fit(notes, [0, 1, 1] * 4)
    bridge.export(reader, notes, src / "n.onnx", csharp=src, name="Shop.Notes", runtime="managed")
    (files := tests / "files").mkdir()
    shutil.copy(src / "Picks" / "model.managed", files / "unrelated.managed")
    retrained, rows = loans_model(["Oslo", "Town 1"])
    others = {
        "retrained": (retrained, rows),
        "relabelled": loans_model(classes=["a", "b", "c"]),
        "narrow": (retrained, rows.astype({"age": np.float32})),
    }
    for name, other in others.items():
        types = {"age": "float32"} if name == "narrow" else None
        assert not bridge.export(*other, files / f"{name}.onnx", runtime="managed", types=types).exit_code
    row = pd.DataFrame([[30.0, 2.0, "Town 1", "cook", 2]], columns=rows.columns)
    (files / "score.txt").write_text(str(retrained.predict_proba(row)[0, 0]))
    shutil.copy(Path(__file__).with_name("UserManagedTests.cs"), tests)
    (tests / "Directory.Build.targets").write_text(
        '<Project><ItemGroup><ProjectReference Include="../Picks/Picks.csproj;../Notes/Notes.csproj" />'
        '<None Update="files/*" CopyToOutputDirectory="PreserveNewest" /></ItemGroup></Project>'
    )
    assert "Failed:     0, Passed:    20," in sdk("test", cwd=tests)
    sdk("build", "--no-restore", "-f", "netstandard2.0", cwd=src / "Loans")


def test_neither_file_is_written_if_the_programs_cannot_be(loans_model, tmp_path):
    (tmp_path / "m.onnx.managed").mkdir()
    with pytest.raises(FileAccessError, match=r"m\.onnx\.managed"):
        bridge.export(*loans_model(), tmp_path / "m.onnx", runtime="managed")
    assert not (tmp_path / "m.onnx").exists()


def test_the_command_says_on_how_many_rows_it_compared_and_a_folder_changes_its_runtime(tmp_path, capsys):
    arguments = ["generate", str(saved(PICKS, tmp_path)), "-o", str(tmp_path / "src"), "--name", "Picks"]
    library = tmp_path / "src" / "Picks"
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, "--runtime", "managed"])
    assert "agrees with ONNX Runtime on 1,5" in capsys.readouterr().out
    assert [path.name for path in library.glob("model.*")] == ["model.managed"]
    bridge.generate(tmp_path / "model.onnx", tmp_path / "src", "Picks")
    assert [path.name for path in library.glob("model.*")] == ["model.onnx"]
    assert not (library / "Kernels").exists()


@pytest.mark.parametrize(
    ("graph", "words"),
    [
        ("(float[N,2,2] x) => (float[N,2,2] y) { y = Neg(x) }", "runs only tables"),
        ("(float16[N,2] x) => (float16[N,2] y) { y = Identity(x) }", "'x' is float16"),
        ("(float[N,2] x) => (float[N,2] y) { y = Trilu(x) }", "Trilu"),
        ("(float[N,2] x) => (float[N,2] y) { y = Softmax<axis=0>(x) }", "across the rows"),
    ],
)
def test_a_file_that_the_runtime_cannot_match_is_refused_with_advice(graph, words, tmp_path):
    with pytest.raises(UnsupportedError, match=f"{words}.*Leave out `--runtime managed`"):
        bridge.generate(saved(graph, tmp_path), tmp_path / "src", "Model", runtime="managed")
    assert not (tmp_path / "src").exists()


def test_a_difference_on_a_further_row_stops_generate(tmp_path):
    """The graph magnifies the last bit of Tanh, on which the runtimes agree for the given 0."""
    graph = """(float[N,1] x) => (float[N,1] y) <float k = {1e7}> {
        small = Tanh(x)  large = Mul(small, k)  y = Sin(large) }"""
    np.savez(tmp_path / "row.npz", x=np.zeros((1, 1), np.float32))
    with pytest.raises(RunError, match=r"differs from ONNX Runtime on the row x=\[.*output 'y'"):
        bridge.generate(
            saved(graph, tmp_path), tmp_path / "src", "Model", runtime="managed", inputs=tmp_path / "row.npz"
        )
    assert not (tmp_path / "src").exists()


def test_external_data_goes_into_the_program_and_the_hash_is_that_of_the_file(tmp_path):
    model = onnx.load(saved(PICKS, tmp_path))
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(np.arange(10, dtype="f"), "table"))
    onnx.save(model, tmp_path / "model.onnx", save_as_external_data=True, size_threshold=0)
    library = bridge.generate(tmp_path / "model.onnx", tmp_path / "src", "Picks", runtime="managed").library
    assert [path.name for path in library.glob("model.*")] == ["model.managed"]
    digest = hashlib.sha256((tmp_path / "model.onnx").read_bytes()).hexdigest()
    assert digest.encode("utf-16-le") in (library / "model.managed").read_bytes()


def test_an_unknown_runtime_is_refused(tmp_path):
    with pytest.raises(InvalidValueError, match="onnxruntime or managed"):
        bridge.generate(saved(PICKS, tmp_path), tmp_path / "src", "Model", runtime="native")


def test_generate_takes_the_stock_file_of_a_forest_of_two_classes(tmp_path):
    """Some releases of Python's onnxruntime miscompute it, so the program is held to .NET's."""
    rows = np.random.default_rng(0).normal(size=(80, 2)).astype(np.float32)
    forest = RandomForestClassifier(5, random_state=0).fit(rows, (rows[:, 0] > rows[:, 1]).astype(int))
    onnx.save(to_onnx(forest, rows[:1]), tmp_path / "forest.onnx")
    arguments = [str(tmp_path / "forest.onnx"), "-o", str(tmp_path / "src"), "--name", "Shop.Forest"]
    with pytest.raises(SystemExit, match="0"):
        main(["generate", *arguments, "--runtime", "managed"])
