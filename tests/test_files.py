"""Writing whole files. It needs only the standard library, so it also runs on Windows' Python under Wine."""

import os
import stat
import subprocess
import sys
import threading

import pytest

from bridge.errors import FileAccessError
from bridge.files import accessing, check_writable, replacing
from bridge.folders import discard_folder, move_all


def write(path, content=b"new"):
    with replacing(path) as stream:
        stream.write(content)


def test_checking_a_place_leaves_nothing_there(tmp_path):
    check_writable(tmp_path / "new" / "größe 東京.json")
    assert not os.listdir(tmp_path)


def test_checking_a_place_gives_up_at_the_first_refusal(tmp_path, monkeypatch):
    tries = []

    def refuse(path, *_):
        tries.append(path)
        assert len(tries) == 1
        raise PermissionError(13, "Permission denied")

    monkeypatch.setattr(os, "open", refuse)  # The tests may run as root, to whom no folder is closed.
    with pytest.raises(FileAccessError, match=r"report\.json: Permission denied"):
        check_writable(tmp_path / "report.json")


def test_the_null_device_is_written_to_and_not_replaced():
    check_writable(os.devnull)
    write(os.devnull)
    assert not os.path.isfile(os.devnull)


def test_the_root_folder_is_refused_by_name(tmp_path):
    with pytest.raises(FileAccessError, match=r"a (directory|folder)"):
        write(tmp_path.anchor)


def test_a_missing_file_has_the_same_words_on_every_system(tmp_path):
    with pytest.raises(FileNotFoundError, match="absent: No such file"), accessing("absent"):
        (tmp_path / "absent").stat()


def test_a_scratch_folder_goes_with_its_read_only_files(tmp_path):
    (tmp_path / "scratch/inner").mkdir(parents=True)
    (tmp_path / "scratch/inner/file").touch()
    (tmp_path / "scratch/inner/file").chmod(stat.S_IREAD)
    discard_folder(tmp_path / "scratch")
    assert not os.listdir(tmp_path)


def test_a_request_to_end_leaves_no_draft(tmp_path):
    script = """
import signal, sys
from bridge.files import replacing
with replacing(sys.argv[1]):
    signal.raise_signal(getattr(signal, "SIGBREAK", signal.SIGTERM))
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path / "file"], capture_output=True, timeout=60)
    assert done.returncode not in (0, 1, 2, 3), done.stderr
    assert not os.listdir(tmp_path)


if sys.platform == "win32":

    @pytest.fixture
    def file(tmp_path):
        (tmp_path / "größe 東京").write_bytes(b"old")
        return tmp_path / "größe 東京"

    def test_a_file_that_is_open_for_a_moment_is_replaced(file):
        threading.Timer(0.1, file.open("rb").close).start()
        write(file)
        assert file.read_bytes() == b"new"

    def test_a_file_that_stays_open_is_kept_and_the_error_says_why(file):
        with file.open("rb"), pytest.raises(FileAccessError, match="a program or an array is using"):
            write(file)
        assert (file.read_bytes(), os.listdir(file.parent)) == (b"old", [file.name])

    def test_a_read_only_file_is_kept_and_no_draft_is_left(file):
        file.chmod(stat.S_IREAD)
        with pytest.raises(FileAccessError, match="read-only"):
            write(file)
        assert (file.read_bytes(), os.listdir(file.parent)) == (b"old", [file.name])

    def test_moves_are_undone_when_a_later_file_is_open(file, tmp_path):
        (tmp_path / "first").touch()
        with file.open("rb"), pytest.raises(PermissionError):
            move_all([(tmp_path / "first", tmp_path / "a"), (file, tmp_path / "b")])
        assert sorted(os.listdir(tmp_path)) == ["first", file.name]

    def test_a_name_that_is_too_long_says_so(tmp_path):
        with pytest.raises(FileAccessError, match="may be too long"):
            write(tmp_path / ("a" * 256) / "file")
