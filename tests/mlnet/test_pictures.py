import re
import shlex
import shutil
import struct
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

from bridge import mlnet
from bridge.cli import main
from bridge.errors import FormatError, InvalidValueError

PAGE = (Path(__file__).parents[2] / "docs" / "pictures.md").read_text(encoding="utf-8")


@pytest.fixture
def export(trained, tmp_path):
    def run(name, data=None, **options):
        data = trained / name / "data.csv" if data is None else data
        return mlnet.export(
            trained / name / "model.zip", data, tmp_path / "m.onnx", all_outputs=False, **options
        )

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
    result = mlnet.export(trained / "pictures_network" / "model.zip", folder, tmp_path / "m.onnx")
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


def test_a_folder_with_no_pictures_is_refused(export, tmp_path):
    with pytest.raises(FormatError, match="is a folder with no pictures"):
        export("pictures_network", tmp_path)


def test_without_data_pictures_are_made_up(trained, tmp_path):
    result = mlnet.export(trained / "pictures_gray_and_numbers" / "model.zip", None, tmp_path / "m.onnx")
    assert result.verdict == "agrees" and result.probes.rows > 6


def test_a_network_moves_to_a_later_opset_but_not_to_an_earlier_one(export, tmp_path):
    assert export("pictures_batch_of_one", opset=21).verdict == "agrees"
    assert [o.version for o in onnx.load(tmp_path / "m.onnx").opset_import if not o.domain] == [21]
    assert "OnnxTransformer needs opset 18" in export("network_on_numbers", opset=17).export_failure
