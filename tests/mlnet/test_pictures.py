import re
import shlex
import shutil
import struct
import zipfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from bridge import mlnet
from bridge.cli import main
from bridge.errors import FormatError, InvalidValueError

PAGE = (Path(__file__).parents[2] / "docs" / "mlnet.md").read_text(encoding="utf-8")


@pytest.fixture
def export(trained, tmp_path):
    def run(name, data=None, **options):
        data = trained / name / "data.csv" if data is None else data
        return mlnet.export(trained / name / "model.zip", data, tmp_path / "m.onnx", **options)

    return run


def write_bitmap(path, pixels):
    """A BMP of RGB pixels whose rows need no padding."""
    height, width, _ = pixels.shape
    header = struct.pack("<2sI4xIIiiHH24x", b"BM", 54 + pixels.size, 54, 40, width, height, 1, 24)
    path.write_bytes(header + pixels[::-1, :, ::-1].tobytes())


def test_the_example_of_the_page_runs_and_prints_what_it_shows(trained, tmp_path, monkeypatch, capsys):
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE, re.DOTALL))
    shutil.copy(trained / "pictures_network" / "model.zip", tmp_path)
    shutil.copytree(trained / "pictures", tmp_path / "pictures")
    monkeypatch.chdir(tmp_path)
    shown = " ".join(blocks["text"].split())
    for command in blocks["sh"].splitlines():
        with pytest.raises(SystemExit) as stop:
            main(shlex.split(command)[1:])
        assert stop.value.code == 0
        assert shown in " ".join("".join(capsys.readouterr()).split())
    exec(blocks["py"], {})
    assert capsys.readouterr().out.strip() == shown


@pytest.mark.parametrize(
    ("name", "fed", "loops"), [("pictures_network", "data", 0), ("pictures_batch_of_one", "Small", 1)]
)
def test_pixels_made_as_the_file_says_score_as_their_files_do(export, trained, tmp_path, name, fed, loops):
    assert export(name).verdict == "agrees"
    onnx.checker.check_model(tmp_path / "m.onnx", full_check=True)
    assert [node.op_type for node in onnx.load(tmp_path / "m.onnx").graph.node].count("Loop") == loops
    pixels = np.random.default_rng(0).integers(256, size=(3, 6, 8, 3), dtype=np.uint8)
    paths = [tmp_path / f"{number}.bmp" for number in range(3)]
    for path, picture in zip(paths, pixels, strict=True):
        write_bitmap(path, picture)
    scored = mlnet.load(trained / name / "model.zip").transform({"Picture": [*map(str, paths)]}, ["Score"])
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    (scores,) = session.run(["Score.output"], {fed: pixels})
    np.testing.assert_allclose(scores, scored["Score"].to_pylist(), rtol=1e-4, atol=1e-6)
    assert session.run(["Score.output"], {fed: pixels[:0]})[0].shape == (0, scores.shape[1])


def test_a_folder_gives_labels_and_hidden_files_are_left_out(trained, tmp_path):
    folder = shutil.copytree(trained / "pictures", tmp_path / "all")
    (folder / "red" / "._0.jpg").write_text("not a picture")
    result = mlnet.export(
        trained / "pictures_network" / "model.zip", folder, tmp_path / "m.onnx", all_outputs=True
    )
    assert (result.verdict, result.rows) == ("agrees", 30)
    assert "Label" in [column.name for column in result.columns]


def test_paths_of_another_machine_are_found_beside_the_data(export, trained, tmp_path):
    shutil.copytree(trained / "pictures" / "green", tmp_path / "cats")
    shutil.copy(tmp_path / "cats" / "1.png", tmp_path / "one.png")
    paths = ["cats/1.png", r"cats\7.png", r"C:\train\cats\4.jpg", "/gone/one.png", "red/0.jpg"]
    (tmp_path / "rows.csv").write_text("Picture,Kind\n" + "".join(f"{path},a\n" for path in paths))
    result = export("pictures_network", tmp_path / "rows.csv")
    assert (result.verdict, result.rows) == ("agrees", 5)


@pytest.mark.parametrize(
    ("path", "error", "message"),
    [
        ("gone.png", InvalidValueError, "there is no picture 'gone.png' in "),
        ("", InvalidValueError, "the path is empty"),
        ("rows.csv", FormatError, "cannot decode '.*rows.csv'"),
    ],
)
def test_a_bad_picture_is_an_error_that_names_its_row(export, tmp_path, path, error, message):
    (tmp_path / "rows.csv").write_text(f"Picture,Kind\nred/0.jpg,a\n{path},a\n")
    with pytest.raises(error, match=f"row 3, column 'Picture': {message}"):
        export("pictures_network", tmp_path / "rows.csv")
    assert not (tmp_path / "m.onnx").exists()


def test_a_model_of_pictures_in_memory_takes_paths(export, trained):
    result = export("pictures_in_memory", trained / "pictures")
    assert (result.verdict, result.rows) == ("agrees", 30)


def test_a_folder_with_no_pictures_is_refused(export, tmp_path):
    with pytest.raises(FormatError, match="is a folder with no pictures"):
        export("pictures_network", tmp_path)


def test_without_data_pictures_are_made_up(trained, tmp_path):
    result = mlnet.export(
        trained / "pictures_gray_and_numbers" / "model.zip", None, tmp_path / "m.onnx", all_outputs=True
    )
    assert result.verdict == "agrees" and result.probes.rows > 6


def test_a_network_moves_to_a_later_opset_but_not_to_an_earlier_one(export, tmp_path):
    assert export("pictures_batch_of_one", opset=21).verdict == "agrees"
    assert [o.version for o in onnx.load(tmp_path / "m.onnx").opset_import if not o.domain] == [21]
    assert "OnnxTransformer needs opset 18" in export("network_on_numbers", opset=17).export_failure


_BRANCHES = """t = Constant <value = bool {1}> ()
    features = If (t) <then_branch = a () => (float[N,5] Score) { Score = MatMul (data, w) },
                       else_branch = b () => (float[N,5] X) { m = MatMul (data, w) X = Neg (m) }>"""
_ONE_ROW_INSIDE = "s = Constant <value = int64[2] {1, 2}> () r = Reshape (data, s) features = MatMul (r, w)"
_SCALED = "s = ai.onnx.ml.Scaler <scale = [2.0], offset = [1.0]> (data) features = MatMul (s, w)"


@pytest.mark.parametrize(
    ("ir_version", "opset", "body", "verdict"),
    [
        (3, 7, "features = MatMul (data, w)", "agrees"),
        (8, 11, _BRANCHES, "agrees"),
        (8, 13, _ONE_ROW_INSIDE, "agrees"),
        (8, 10, _SCALED, "agrees"),
        (8, 13, "m = MatMul (data, w) features = Softmax <axis = 0> (m)", "agrees-row-by-row"),
    ],
    ids=["old", "subgraphs", "one row inside", "other domain", "mixes rows"],
)
def test_other_networks_are_spliced_and_judged(trained, tmp_path, ir_version, opset, body, verdict):
    network = onnx.parser.parse_model(
        f'<ir_version: {ir_version}, opset_import: ["" : {opset}, "ai.onnx.ml" : 1]> '
        "g (float[N,2] data) => (float[N,5] features) <float[2,5] w = {1,2,3,4,5,6,7,8,9,0}> {" + body + "}"
    ).SerializeToString()
    folder = trained / "network_on_numbers"
    with zipfile.ZipFile(folder / "model.zip") as old, zipfile.ZipFile(tmp_path / "model.zip", "w") as new:
        for name in old.namelist():
            is_network = name.endswith("OnnxModel")
            new.writestr(name, struct.pack("<i", len(network)) + network if is_network else old.read(name))
    result = mlnet.export(tmp_path / "model.zip", folder / "data.csv", tmp_path / "m.onnx", all_outputs=True)
    assert result.verdict == verdict
    assert (tmp_path / "m.onnx").exists() == (verdict == "agrees")


def test_an_export_can_start_at_or_after_the_pixels(export, tmp_path):
    for stage, dtype in (("PixelExtracting", onnx.TensorProto.UINT8), ("Onnx", onnx.TensorProto.FLOAT)):
        assert export("pictures_network", from_stage=stage).verdict == "agrees"
        assert [i.type.tensor_type.elem_type for i in onnx.load(tmp_path / "m.onnx").graph.input] == [dtype]
