"""The files that a data set's inputs were made from."""

import shutil
from dataclasses import replace

import pytest

from bridge import conformance
from bridge.errors import BridgeError, FileAccessError
from bridge.testdata import bind, load_case, save_case

FILES = {"cat.png": b"\x89PNG\r\n\0", "texts/output_0.txt": "größe\r\n".encode(), "empty": b""}


@pytest.fixture
def with_raw(folder):
    case = load_case(folder)
    return replace(case, data_sets=[bind(case.model, [[3]], [[4]], raw=FILES)])


def test_raw_files_are_saved_and_loaded_byte_for_byte(with_raw, tmp_path):
    save_case(with_raw, tmp_path / "new")
    raw = tmp_path / "new" / "test_data_set_0" / "raw"
    assert {name: (raw / name).read_bytes() for name in FILES} == FILES
    (raw / ".DS_Store").write_text("")
    raw.rename(raw.with_name("Raw"))
    assert load_case(tmp_path / "new").data_sets[0].raw == FILES


def test_a_loaded_case_keeps_its_raw_files_when_saved_in_place(with_raw, tmp_path):
    save_case(with_raw, tmp_path / "new")
    case = load_case(tmp_path / "new")
    for _ in range(2):
        save_case(
            replace(case, data_sets=[bind(case.model, [[1]], [[2]]), *case.data_sets]), tmp_path / "new"
        )
    assert [data_set.raw for data_set in load_case(tmp_path / "new").data_sets] == [{}, FILES]


def test_saving_never_drops_a_raw_file(with_raw, folder, tmp_path, contents):
    save_case(with_raw, tmp_path / "new")
    before = contents(tmp_path)
    with pytest.raises(FileAccessError, match=r"cat\.png: saving would delete it"):
        save_case(load_case(folder), tmp_path / "new")
    assert contents(tmp_path) == before


def test_raw_files_are_read_only_when_they_are_asked_for(folder):
    (folder / "test_data_set_0" / "raw").mkdir()
    (folder / "test_data_set_0" / "raw" / "gone.png").write_text("")
    data_set = load_case(folder).data_sets[0]
    shutil.rmtree(folder)
    with pytest.raises(BridgeError, match="test_data_set_0"):
        dict(data_set.raw)


@pytest.mark.parametrize(
    "name", ["../input_0.pb", "/a", "a//b", "a\\b", "C:a", ".hidden", "", "a/" * 17 + "b", 3]
)
def test_a_name_that_would_not_be_read_back_is_refused(with_raw, name):
    with pytest.raises(ValueError, match="cannot name a raw file"):
        bind(with_raw.model, [[3]], [[4]], raw={name: b""})


@pytest.mark.parametrize(
    ("names", "cause"),
    [
        (["shots/12:30.png"], "allows no ':'"),
        (["aux/a.txt"], "reserves the name aux"),
        (["cat.png", "Cat.png"], "'cat.png' and 'Cat.png' are the same name"),
    ],
)
def test_names_that_windows_or_macos_could_not_hold_are_refused(with_raw, names, cause):
    with pytest.raises(ValueError, match=cause):
        bind(with_raw.model, [[3]], [[4]], raw=dict.fromkeys(names, b""))


def test_a_string_is_taken_neither_for_text_nor_for_a_path(with_raw):
    with pytest.raises(TypeError, match=r"text\.encode\(\)"):
        bind(with_raw.model, [[3]], [[4]], raw={"a.txt": "a.txt"})


def test_record_stores_files_and_folders_and_carries_them_over(folder, tmp_path):
    (tmp_path / "texts" / "de").mkdir(parents=True)
    (tmp_path / "texts" / "de" / "a.txt").write_bytes(b"eins")
    (tmp_path / "cat.png").write_bytes(b"\xff")
    model, raw = folder / "model.onnx", [tmp_path / "cat.png", tmp_path / "texts"]
    for _ in range(2):
        conformance.record(model, tmp_path / "first", folder, outputs=folder, raw=raw)
    conformance.record(model, tmp_path / "second", tmp_path / "first", outputs=folder)
    assert load_case(tmp_path / "second").data_sets[0].raw == {"cat.png": b"\xff", "de/a.txt": b"eins"}


def test_record_refuses_raw_files_that_it_cannot_place(with_raw, folder, tmp_path):
    model = folder / "model.onnx"
    save_case(replace(with_raw, data_sets=with_raw.data_sets * 2), tmp_path / "two")
    for inputs, raw, message in [
        ((), [model], "give --inputs too"),
        (tmp_path / "two", [model], "the inputs make 2"),
        (folder, [model, model], "'model.onnx' is given twice"),
        (folder, [tmp_path / "absent.png"], "absent.png"),
    ]:
        with pytest.raises(BridgeError, match=message):
            conformance.record(model, tmp_path / "new", inputs, raw=raw)
    assert not (tmp_path / "new").exists()
