"""`record` on tables, and with expected outputs of the user's own."""

from pathlib import Path

import numpy as np
import onnx
import pandas as pd
import pytest

from bridge import conformance, ir, testdata
from bridge.engines.pool import engines_kept

MODELS = {
    "sub": "g (float[N,1] a, float[N,1] b) => (float[N,1] y) { y = Sub(a, b) }",
    "pairs": "g (float[2,1] a, float[2,1] b) => (float[2,1] y) { y = Sub(a, b) }",
    "matrix": "g (float[N,2] X) => (float[N,2] y) { y = Neg(X) }",
    "classes": """g (float[N,2] X) => (int64[N] label, seq(map(string, float)) scores) {
        label = ArgMax<axis = 1, keepdims = 0>(X)
        scores = ai.onnx.ml.ZipMap<classlabels_strings = ["no", "yes"]>(X)
    }""",
}
ROWS = pd.DataFrame({"b": [1, 2, 9, 4], "a": [5.5, 7, 3, 4], "note": list("wxyz"), "y": [4.5, 5, -6, 0]})
DIFFERENCES = [[4.5], [5], [-6], [0]]


@pytest.fixture(scope="module", autouse=True)
def engines(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch, engines_kept():
        patch.chdir(tmp_path_factory.mktemp("record"))
        for name, text in MODELS.items():
            header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 2]>'
            onnx.save(onnx.parser.parse_model(header + text), f"{name}.onnx")
        ROWS.to_csv("rows.csv", index=False)
        ROWS.to_parquet("rows.parquet")
        ROWS[:3].to_csv("three.csv", index=False)
        ROWS[["b", "a"]].to_csv("two.csv", index=False)
        ROWS.set_axis(["p", "q", "r", "s"], axis=1).to_csv("odd.csv", index=False, encoding="utf-16")
        ROWS.assign(a=["1", "x", "2", "3"]).to_csv("bad.csv", index=False)
        ROWS[:0].to_csv("empty.csv", index=False)
        np.save("flat", ROWS["y"])
        np.savez("classes", label=[1, 1, 0, 0], scores=ROWS[["b", "a"]])
        np.savez("halves", label=[0.5] * 4)
        yield


@pytest.fixture
def recorded(command, tmp_path):
    def record(arguments):
        code, out, err = command("record", *arguments.split(), "-o", tmp_path / "case")
        assert code == 0, err
        return testdata.load_case(tmp_path / "case").data_sets, out

    return record


@pytest.mark.parametrize(
    "arguments",
    [
        "--inputs rows.csv",
        "--inputs rows.parquet",
        "--inputs odd.csv --encoding utf-16 --map a=q --map b=p",
        "--inputs rows.csv --outputs rows.csv",
        "--inputs rows.csv --outputs flat.npy",
        "--inputs odd.csv --outputs odd.csv --encoding utf-16 --map a=q --map b=p --map y=s",
    ],
)
def test_a_table_feeds_the_inputs_by_name(recorded, arguments):
    (data_set,), _ = recorded(f"sub.onnx {arguments}")
    assert data_set.inputs["b"].numpy().tolist() == [[1], [2], [9], [4]]
    assert data_set.outputs["y"].numpy().tolist() == DIFFERENCES


def test_a_table_feeds_one_matrix_and_says_how(recorded):
    (data_set,), out = recorded("matrix.onnx --inputs two.csv")
    assert data_set.outputs["y"].numpy().tolist()[0] == [-1, -5.5]
    assert "X = fields 'b' to 'a'" in out


@pytest.mark.parametrize("outputs", ["", "--outputs rows.csv", "--outputs flat.npy"])
def test_a_fixed_batch_size_gives_a_data_set_for_each_batch(recorded, outputs):
    data_sets, _ = recorded(f"pairs.onnx --inputs rows.csv {outputs}")
    assert [s.outputs["y"].numpy().tolist() for s in data_sets] == [DIFFERENCES[:2], DIFFERENCES[2:]]


def test_a_matrix_stands_for_the_maps_of_a_zipmap(recorded, command, tmp_path):
    (data_set,), out = recorded("classes.onnx --inputs two.csv --outputs classes.npz")
    assert ir.to_python(data_set.outputs["scores"])[0] == {"no": 1, "yes": 5.5}
    assert "'scores' was converted from float64 to float32" in out
    assert command("conform", tmp_path / "case", "--engines", "python", "-j", "1")[0] == 0


def test_the_model_is_held_to_the_users_values(command, tmp_path):
    rows = ROWS.astype({"a": "float32"})
    conformance.record("sub.onnx", tmp_path, rows, outputs=pd.DataFrame({"y": [4, 5, -6, 0]}))
    code, out, _ = command("conform", tmp_path, "--engines", "python", "-j", "1")
    assert (code, "got 4.5, expected 4.0" in out) == (1, True)


def test_an_output_that_no_field_names_is_not_guessed(recorded):
    ROWS[["b", "a"]].assign(label=[1, 1, 0, 0]).to_csv("labelled.csv", index=False)
    (data_set,), out = recorded("classes.onnx --inputs two.csv --outputs labelled.csv")
    assert list(data_set.outputs) == ["label"]
    assert "no expected values were given for 'scores'" in out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("sub.onnx --outputs flat.npy", "give --inputs too"),
        ("sub.onnx --inputs bad.csv", "column 'a': 'x' is no float32"),
        ("sub.onnx --inputs empty.csv", "no rows"),
        ("sub.onnx --inputs rows.csv --map y=a", "'y', which is not read from a table"),
        ("sub.onnx --inputs gone.csv", "gone.csv"),
        ("sub.onnx --inputs rows.csv --outputs three.csv", "has 3 rows, and the inputs have 4"),
        ("sub.onnx --inputs rows.csv --outputs classes.npz", "no output 'label'"),
        ("pairs.onnx --inputs three.csv", "batches of 2, and the table has 3 rows"),
        ("classes.onnx --inputs two.csv --outputs halves.npz", "output 'label': int64 cannot hold 0.5"),
        ("classes.onnx --inputs two.csv --outputs scores=flat.npy", "expected [rows,2], got [4]"),
    ],
)
def test_bad_tables_and_outputs_write_nothing(command, arguments, message):
    code, _, err = command("record", *arguments.split(), "-o", "case")
    assert (code, Path("case").exists()) == (2, False)
    assert message in err
