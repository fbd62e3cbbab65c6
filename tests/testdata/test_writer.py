import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from bridge import ir
from bridge.compare import Tolerance, difference
from bridge.errors import BridgeError, FileAccessError
from bridge.testdata import Case, DataSet, bind, load_case, save_case

VALUES = {
    "strings": ir.tensor([b"a\0", b"\xff"]),
    "int4": ir.tensor([-8, 7, 1], ir.DataType.INT4),
    "sparse": ir.SparseTensor([1.5], [[1, 0]], [2, 2]),
    "map": ir.to_data({"b": 1, "a": 2}),
    "empty map": ir.Map(np.empty(0, np.int64), np.empty(0, np.float32)),
    "nested": ir.Optional([[np.ones(2)], []]),
    "none": ir.Optional(None, ir.TensorType(ir.DataType.BOOL)),
}


@pytest.fixture
def case(folder):
    return load_case(folder)


@pytest.mark.parametrize("names", [list(VALUES), *([name] for name in VALUES)], ids="+".join)
def test_every_kind_of_value_comes_back_whichever_outputs_are_kept(tmp_path, names):
    values = [ir.val(name, type=data.type) for name, data in VALUES.items()]
    model = ir.Model(ir.Graph(values, values))
    data_set = bind(model, list(VALUES.values()), {name: VALUES[name] for name in names})
    save_case(Case("kinds", model, None, [data_set], Tolerance(0.5, 0)), tmp_path / "new" / "kinds")
    loaded = load_case(tmp_path / "new" / "kinds")
    (back,) = loaded.data_sets
    assert (list(back.inputs), list(back.outputs), loaded.tolerance) == (
        list(VALUES),
        names,
        Tolerance(0.5, 0),
    )
    for name, data in [*back.inputs.items(), *back.outputs.items()]:
        assert difference(data, VALUES[name], Tolerance(0, 0)) is None


def test_onnx_reads_what_is_saved(case, tmp_path):
    save_case(replace(case, data_sets=[bind(case.model, [[3]], [[4]], "any name")]), tmp_path / "new")
    assert onnx.load(tmp_path / "new" / "model.onnx") == onnx.load(case.model_path)
    stored = onnx.load_tensor(tmp_path / "new" / "test_data_set_0" / "output_0.pb")
    assert (stored.name, onnx.numpy_helper.to_array(stored).tolist()) == ("y", [4])


def test_saving_again_leaves_nothing_stale_and_keeps_other_files(case, folder, contents, monkeypatch):
    (folder / "README").write_text("mine")
    before = contents(folder)
    save_case(replace(case, data_sets=case.data_sets * 3, tolerance=Tolerance(1, 1)), folder)
    assert len(load_case(folder).data_sets) == 3
    shutil.copy(folder / "test_data_set_0" / "output_0.pb", folder / "test_data_set_0" / "output_1.pb")
    monkeypatch.chdir(folder)
    save_case(case, ".")
    assert contents(Path()) == before


@pytest.mark.parametrize(
    "files",
    [
        ["thesis.txt"],
        ["model.onnx"],
        ["data.json", "test_data_set_0/input_0.pb"],
        ["model.onnx", "test_data_set_0/notes.txt"],
        ["model.onnx/thesis.txt", "test_data_set_0/input_0.pb"],
    ],
    ids="+".join,
)
def test_what_is_not_a_case_is_never_replaced(case, tmp_path, contents, files):
    for name in files:
        (tmp_path / "mine" / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / "mine" / name).write_text("mine")
    before = contents(tmp_path)
    for target in (tmp_path / "mine", tmp_path / "mine" / files[0]):
        with pytest.raises(FileAccessError, match="mine"):
            save_case(case, target)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(("target", "step"), [*(("case", step) for step in range(5)), ("new", 0), ("new", 2)])
def test_a_failure_at_any_step_leaves_all_as_it_was(case, tmp_path, contents, monkeypatch, target, step):
    before, rename, calls = contents(tmp_path), Path.rename, iter(range(99))

    def failing(source, destination):
        if next(calls) == step:
            raise OSError("No space left on device")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", failing)
    changed = replace(case, data_sets=[bind(case.model, [[7]], [[8]])], tolerance=Tolerance(1))
    with pytest.raises(FileAccessError, match="No space"):
        save_case(changed, tmp_path / target)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("inputs", "outputs", "message"),
    [
        ({"x": [1]}, {}, "no expected output"),
        ({}, {"y": [1]}, "input 'x' is missing"),
        ({"x": [1]}, {"z": [1]}, "no output 'z', only 'y'"),
        ({"x": np.ones(1)}, {"y": [1]}, "input 'x': .*float32.*float64"),
        ({"x": [1, 2]}, {"y": [1]}, r"takes float32\[1\], got float32\[2\]"),
        ([[1], [1]], [[1]], r"1 input\(s\) \('x'\), got 2"),
        (np.ones((1, 1), np.float32), [[1]], "a dict or a list"),
    ],
)
def test_a_case_that_would_not_load_is_not_saved(case, tmp_path, inputs, outputs, message):
    with pytest.raises(BridgeError, match=f"data set 'bad': .*{message}"):
        save_case(replace(case, data_sets=[DataSet("bad", inputs, outputs)]), tmp_path / "new")
    assert not (tmp_path / "new").exists()


def test_a_case_needs_a_data_set(case, tmp_path):
    with pytest.raises(BridgeError, match="no data set"):
        save_case(replace(case, data_sets=[]), tmp_path / "new")
