import shutil
from pathlib import Path

import numpy as np
import onnx
import pytest

from bridge import conformance, ir, serde, testdata
from bridge.testdata.inputs import read_inputs
from bridge.testdata.seeded import seeded_inputs

CASES = Path(__file__).parents[2] / "testdata" / "cases"
HEADER = '<ir_version: 10, opset_import: ["": 21]>'
SUB = "g (float[N,2] a, float[N,2] b) => (float[N,2] y) { y = Sub(a, b) }"
A, B = np.float32([[5, 7]]), np.float32([[1, 2]])


def parse(text):
    return serde.from_proto(onnx.parser.parse_model(HEADER + text))


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    serde.save(parse(SUB), "m.onnx")
    for name, array in {"a": A, "b": B, "first": A, "second": B, "wide": A.astype(np.float64)}.items():
        np.save(name, array)
    np.savez("named", b=B, a=A)
    np.savez("plain", A, B)
    np.savez("strange", a=A, c=B)
    np.savez("test_data_0", inputs=np.stack([A, B]), outputs=np.stack([A - B]))
    serde.save_data(B, "holds_b.pb", "b")
    serde.save_data(A, "unnamed.pb")


@pytest.mark.parametrize("engine", ["python", "dotnet", "reference"])
def test_a_recorded_case_holds_the_engines_outputs(command, engine):
    code, out, _ = command(*f"record m.onnx --inputs named.npz -o case --engine {engine} --rtol 0.5".split())
    case = testdata.load_case("case")
    assert (code, case.tolerance.rtol) == (0, 0.5)
    assert case.data_sets[0].outputs["y"].numpy().tolist() == [[4, 5]]
    assert "output 'y': float32[1,2]" in out


def test_raw_files_are_stored_beside_the_inputs(command):
    Path("row.txt").write_bytes(b"5 7")
    code, out, _ = command(*["record", "m.onnx", "--inputs", "named.npz", "--raw", "row.txt", "-o", "case"])
    assert (code, Path("case/test_data_set_0/raw/row.txt").read_bytes()) == (0, b"5 7")
    assert "raw file 'row.txt'" in out


@pytest.mark.parametrize(
    "sources",
    [
        "named.npz",
        "plain.npz",
        "test_data_0.npz",
        "b.npy a.npy",
        "first.npy second.npy",
        "b=second.npy a=first.npy",
        "holds_b.pb unnamed.pb",
        "second.npy a=unnamed.pb",
    ],
)
def test_files_reach_their_inputs(sources):
    (feed,) = read_inputs(parse(SUB), sources.split())
    assert {name: data.numpy().tolist() for name, data in feed.items()} == {"a": [[5, 7]], "b": [[1, 2]]}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--inputs first.npy", "first.npy: cannot tell which input"),
        ("--inputs a.npy", "input 'b' is missing"),
        ("--inputs a.npy --inputs a=first.npy", "given twice"),
        (
            "--inputs a=wide.npy --inputs b.npy",
            "wide.npy: input 'a': the model takes float32[N,2], got float64",
        ),
        ("--inputs strange.npz", "no input 'c'"),
        ("--inputs c=a.npy", "no input 'c'"),
        ("--inputs gone.npy", "gone.npy"),
        ("--inputs m.onnx", "inputs are .npz"),
        ("--inputs named.npz --shape N=2", "either inputs or shapes"),
        ("--shape a=3,3", "takes float32[N,2], got [3,3]"),
        ("--shape a=3,2 --shape N=4", "'N' is both 3 and 4"),
        ("--shape M=2", "names no input or dimension"),
        ("--shape N=-1", "a shape is"),
        ("--shape N=99999999999", "over the limit"),
        ("--engine csharp", "choose from"),
    ],
)
def test_bad_arguments_write_nothing(command, arguments, message):
    code, _, err = command("record", "m.onnx", "-o", "case", *arguments.split())
    assert (code, Path("case").exists()) == (2, False)
    assert message in err


def test_a_run_that_fails_exits_1_and_writes_nothing(command):
    serde.save(parse("g (float[A] a, float[B] b) => (float[?] y) { y = Add(a, b) }"), "m.onnx")
    code, _, err = command(*["record", "m.onnx", "--shape", "A=2", "--shape", "B=3", "-o", "case"])
    assert (code, "Add" in err, Path("case").exists()) == (1, True, False)


def test_a_case_folder_gives_each_of_its_data_sets(command):
    source = CASES / "optional_sequence"
    assert command("record", source / "model.onnx", "--inputs", source, "-o", "case")[0] == 0
    assert len(testdata.load_case("case").data_sets) == len(testdata.load_case(source).data_sets) > 1


def test_seeded_inputs_repeat_and_share_named_dimensions():
    one, again, other = (seeded_inputs(parse(SUB), ["a=3x2"], seed) for seed in (1, 1, 2))
    assert one["b"].shape == (3, 2)
    assert one["a"].tobytes() == again["a"].tobytes() != other["a"].tobytes()


@pytest.mark.parametrize(
    "declared",
    [
        *(f"{d.name.lower()}[2,?]" for d in ir.DataType if 0 < d <= ir.DataType.INT2),
        "float",
        "string",
        "seq(int64[N])",
        "optional(seq(float[2]))",
        "map(string, float)",
        "seq(map(int64, float))",
        "sparse_tensor(float[4,4])",
    ],
)
def test_seeded_inputs_have_the_declared_type(declared):
    model = parse(f"g ({declared} x) => ({declared} x) {{}}")
    assert ir.conforms(seeded_inputs(model)["x"].type, model.graph.inputs[0].type)


def test_seeded_indices_cover_their_table_and_stay_inside():
    model = parse("g (int64[200] i) => (float[200] y) <float[5] t = {1, 2, 3, 4, 5}> { y = Gather(t, i) }")
    assert set(seeded_inputs(model)["i"].numpy().tolist()) == {0, 1, 2, 3, 4}


def test_a_saved_suite_is_onnxs_own_files_and_replaces_nothing(command):
    arguments = [
        "conform",
        "--onnx-suite",
        "all",
        "-k",
        "single_relu",
        "--engines",
        "python",
        "--save",
        "suite",
    ]
    assert command(*arguments)[0] == 0
    saved = Path("suite/simple/test_single_relu_model")
    with conformance.collect(suite="simple", keyword="single_relu") as (case,):
        assert (saved / "model.onnx").read_bytes() == (case.path / "model.onnx").read_bytes()
    assert testdata.find_cases("suite") == [saved]
    code, _, err = command(*arguments)
    assert (code, "not empty" in err) == (2, True)


def test_cases_that_would_merge_on_windows_are_not_saved_together(command):
    for folder in ("a/sub", "b/Sub"):
        Path(folder).mkdir(parents=True)
        shutil.copy("m.onnx", folder)
        shutil.copy("test_data_0.npz", folder)
    code, _, err = command("conform", "a", "b", "--engines", "python", "--save", "both")
    assert (code, "'sub' and 'Sub' are the same name" in err, Path("both").exists()) == (2, True, False)


def test_a_model_zoo_folder_loads_as_it_comes():
    Path("zoo").mkdir()
    shutil.copy("m.onnx", "zoo/Sub-v2.onnx")
    shutil.copy("test_data_0.npz", "zoo")
    for stray in ("._Sub-v2.onnx", "README.md"):
        Path("zoo", stray).write_text("stray")
    assert testdata.load_case("zoo").data_sets[0].outputs["y"].numpy().tolist() == [[4, 5]]
    np.savez("zoo/test_data_0", inputs=np.array([{}], object), outputs=A)
    with pytest.raises(ValueError, match="pickled"):
        testdata.load_case("zoo")
