import json
from pathlib import Path

import numpy as np
import onnx
import pytest

from bridge import diffing, serde, testdata
from bridge.cli import main
from bridge.compare import Tolerance
from bridge.errors import BridgeError

RANDOM = np.random.default_rng(0)
IMAGE, OTHER = RANDOM.random((2, 1, 3, 12, 16), np.float32)
SCORES = np.float32([0.25, 0.75])
MODEL = """<ir_version: 9, opset_import: ["": 19]>
g (float[?,?,?,?] left, float[?,?,?,?] right) => (float[2] scores) { scores = Identity(left) }"""


@pytest.fixture
def case(tmp_path):
    def write(name, *runs, **options):
        model = serde.from_proto(onnx.parser.parse_model(MODEL))
        data_sets = [testdata.bind(model, run[:2], run[2:]) for run in runs]
        testdata.save_case(testdata.Case(name, model, None, data_sets, **options), tmp_path / name)
        return tmp_path / name

    return write


@pytest.fixture
def command(capsys):
    def run(*arguments):
        with pytest.raises(SystemExit) as stop:
            main(["diff", *map(str, arguments)])
        return stop.value.code, "".join(capsys.readouterr())

    return run


def found(result):
    return {e.name: e.agrees or [cause.kind for cause in e.causes] for e in result.entries}


def test_inputs_come_before_outputs_with_their_cause(case, command):
    a, b = case("a", [IMAGE, OTHER, SCORES]), case("b", [IMAGE, OTHER[:, ::-1] * 255, SCORES[::-1]])
    code, text = command(a, b)
    assert code == 1
    wanted = [
        "'left': agrees",
        "'right': differs",
        "RGB as BGR",
        "B = A * 255",
        "'scores': differs",
        "mend those",
    ]
    assert sorted(wanted, key=text.index) == wanted
    assert command(a, a)[0] == 0


def test_the_same_inputs_with_other_outputs_point_to_compare(case, command):
    code, text = command(case("a", [IMAGE, OTHER, SCORES]), case("b", [IMAGE, OTHER, SCORES + 0.01]))
    assert code == 1 and "onnx-bridge compare" in text


def test_swapped_inputs_are_named_also_beside_another_slip(case):
    a = case("a", [IMAGE, OTHER, SCORES])
    assert found(diffing.diff(a, case("b", [OTHER, IMAGE, SCORES]))) == {
        "left": ["swapped"],
        "right": ["swapped"],
        "scores": True,
    }
    assert found(diffing.diff(a, case("c", [OTHER * 2, IMAGE, SCORES])))["right"] == ["swapped", "scale"]
    assert found(diffing.diff(a, case("d", [OTHER, OTHER + IMAGE, SCORES])))["left"] == []


def test_a_lone_array_is_paired_by_name_or_by_size_or_is_refused(case, tmp_path, command):
    folder = case("a", [IMAGE, OTHER, SCORES])
    for name, array in (("right", OTHER[0].transpose(1, 2, 0)), ("out", SCORES), ("pixels", IMAGE)):
        np.save(tmp_path / f"{name}.npy", array)
    assert found(diffing.diff(tmp_path / "right.npy", folder)) == {"right": ["axes"]}
    assert found(diffing.diff(folder, tmp_path / "out.npy")) == {"scores": True}
    code, text = command(tmp_path / "pixels.npy", folder)
    assert code == 2 and "'left', 'right': give --name" in text
    code, text = command(tmp_path / "pixels.npy", folder, "--name", "left")
    assert code == 0 and "but not all" in text and "lacks them: 'right', 'scores'" in text


def test_files_and_folders_of_each_kind_are_read(case, tmp_path):
    folder = case("a", [IMAGE, OTHER, SCORES])
    np.savez(tmp_path / "named.npz", right=OTHER, left=IMAGE)
    np.savez(tmp_path / "ordered.npz", IMAGE, OTHER)
    data_set = folder / "test_data_set_0"
    pairs = [("named.npz", folder), ("ordered.npz", data_set), (data_set / "input_1.pb", "named.npz")]
    assert [diffing.diff(tmp_path / a, tmp_path / b).verdict for a, b in pairs] == ["agrees"] * 3
    bare = case("b", [IMAGE, OTHER, SCORES]).joinpath("test_data_set_0").rename(tmp_path / "bare")
    serde.save_data(IMAGE.astype(np.float64), data_set / "input_0.pb", "left")  # which the model refuses
    assert found(diffing.diff(folder, bare)) == {"left": ["dtype"], "right": True, "scores": True}


def test_what_one_side_lacks_is_a_difference(case, tmp_path):
    run = [IMAGE, OTHER, SCORES]
    assert diffing.diff(case("a", run), case("b", run, run)).verdict == "differs"
    np.savez(tmp_path / "a.npz", x=IMAGE, y=OTHER)
    np.savez(tmp_path / "b.npz", x=IMAGE, y=OTHER, z=OTHER)
    assert found(diffing.diff(tmp_path / "a.npz", tmp_path / "b.npz")) == {"x": True, "y": True, "z": []}


def test_ids_held_as_floats_must_be_equal_unless_a_tolerance_is_given(tmp_path):
    for name, start in (("a", 30000), ("b", 30001)):
        np.save(tmp_path / name, np.arange(start, start + 20, dtype=np.float32))
    verdicts = [
        diffing.diff(tmp_path / "a.npy", tmp_path / "b.npy", rtol=rtol).verdict for rtol in (None, 1e-3)
    ]
    assert verdicts == ["differs", "agrees"]


def test_the_stricter_tolerance_holds_unless_one_is_given(case):
    loose = case("a", [IMAGE, OTHER, SCORES], tolerance=Tolerance(0.5, 0.5))
    other = case("b", [IMAGE, OTHER, SCORES * 1.01])
    assert [diffing.diff(loose, other, rtol=rtol).verdict for rtol in (None, 0.1)] == ["differs", "agrees"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("none.npy", "No such file"),
        ("x.png", "expected a .npy"),
        ("x.npy", "not a readable"),
        (".", "'x.npy' is neither input_K.pb nor output_K.pb"),
        ("empty", "holds no values"),
    ],
)
def test_unreadable_input_names_the_file(tmp_path, name, message):
    (tmp_path / "empty").mkdir()
    for junk in ("x.png", "x.npy"):
        (tmp_path / junk).write_text("junk")
    with pytest.raises(BridgeError, match=message):
        diffing.diff(tmp_path / name, tmp_path / name)


def test_unrelated_data_gets_statistics(tmp_path, command):
    np.save(tmp_path / "a.npy", IMAGE)
    np.save(tmp_path / "b.npy", np.where(OTHER > 0.9, np.nan, OTHER))
    code, text = command(tmp_path / "a.npy", tmp_path / "b.npy", "--json", tmp_path / "r.json")
    (value,) = json.loads((tmp_path / "r.json").read_text())["values"]
    assert (code, value["causes"], value["b"]["nan"]) == (1, [], (OTHER > 0.9).sum())
    assert value["a"]["mean"] == pytest.approx(IMAGE.mean()) and abs(value["correlation"]) < 0.2
    assert "no known cause fits" in text and "likely" not in text


def test_the_page_shows_both_images_and_their_difference(tmp_path, command, browser):
    np.savez(tmp_path / "a.npz", **{"<i>x": IMAGE, "y": SCORES})
    np.savez(tmp_path / "b.npz", **{"<i>x": IMAGE[:, ::-1].transpose(0, 2, 3, 1), "y": SCORES})
    command(tmp_path / "a.npz", tmp_path / "b.npz", "--html", tmp_path / "page.html")
    browser.get((tmp_path / "page.html").as_uri())
    sizes = "return [...document.images].map(i => [i.alt.split(':')[0], i.naturalWidth, i.naturalHeight])"
    assert browser.execute_script(sizes) == [[name, 16, 12] for name in ("A", "B", "difference")]
    assert "value '<i>x': differs" in browser.find_element("tag name", "main").text


@pytest.mark.filterwarnings("error")
def test_what_each_language_wrote_agrees_in_silence():
    gold = Path(__file__).parents[2] / "testdata" / "gold"
    result = diffing.diff(gold / "python", gold / "csharp")
    assert (result.verdict, len(result.entries)) == ("agrees", 26)


def test_the_headline_warns_of_values_left_out_whatever_the_values_are_called(command, tmp_path):
    np.savez(tmp_path / "a.npz", compared=SCORES, other=IMAGE)
    np.savez(tmp_path / "b.npz", x=SCORES, y=IMAGE)
    np.save(tmp_path / "x.npy", SCORES)
    code, text = command(tmp_path / "a.npz", tmp_path / "b.npz")
    assert code == 0 and "paired in order" in text and "not all were compared" not in text
    code, text = command(tmp_path / "x.npy", tmp_path / "b.npz")
    assert code == 0 and "not all were compared" in text
