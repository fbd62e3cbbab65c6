"""The expected names are those of Microsoft's page "Naming Files, Paths, and Namespaces"."""

import pytest

from bridge.file_names import clash, windows_fault


@pytest.mark.parametrize(
    "name", [*(f"a{char}b" for char in '<>:"/\\|?*\0\n'), "CON", "nul.tar.gz", "Com1", "LPT²", "a.", "a "]
)
def test_a_name_that_windows_cannot_hold_has_a_fault(name):
    assert "Windows" in windows_fault(name)


@pytest.mark.parametrize("name", ["console", "null.txt", "COM10", "a.con", " a", "東京 (1).png"])
def test_a_name_that_only_looks_reserved_has_none(name):
    assert windows_fault(name) is None


@pytest.mark.parametrize("paths", [["Cat", "cat"], ["A/x", "a/y"], ["caf\u00e9", "cafe\u0301"]])
def test_names_that_fold_to_one_clash(paths):
    assert "are the same name" in clash(paths)


def test_files_in_one_folder_and_one_name_in_two_folders_do_not_clash():
    assert clash(["a/x", "a/y", "b/X", "cafe", "café"]) is None
