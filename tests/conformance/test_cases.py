import pytest

from bridge import BridgeError
from bridge.conformance import collect


def names(*paths, **options):
    with collect(paths, **options) as cases:
        return [case.name for case in cases]


def test_cases_of_one_name_are_told_apart_by_their_parents(write_neg, tmp_path):
    for name in ("a/v1/neg", "b/v1/neg", "b/v2/neg", "b/v2/other"):
        write_neg(name)
    assert names(tmp_path) == ["a/v1/neg", "b/v1/neg", "v2/neg", "other"]


def test_a_case_given_twice_runs_once_under_its_own_name(write_neg, monkeypatch):
    folder = write_neg("neg")
    monkeypatch.chdir(folder)
    assert names(".", folder, "..") == ["neg"]


def test_a_keyword_selects_in_any_letter_case(write_neg):
    assert names(write_neg("test_Neg"), write_neg("test_abs"), keyword="nEG") == ["test_Neg"]


def test_a_users_case_stays_apart_from_onnxs_of_the_same_name(write_neg):
    with collect([write_neg("test_shrink")], suite="simple", keyword="test_shrink") as cases:
        assert [(case.name, case.suite) for case in cases] == [
            ("cases/test_shrink", None),
            ("simple/test_shrink", "simple"),
        ]


def test_finding_no_case_is_an_error(write_neg, tmp_path):
    folder = write_neg("neg")
    (tmp_path / "empty").mkdir()
    for paths, options, message in [
        ([], {}, "no cases given"),
        ([folder, tmp_path / "empty"], {}, "empty"),
        ([tmp_path / "absent"], {}, "absent"),
        ([folder], {"keyword": "zzz"}, "no case has 'zzz' in its name"),
        ([], {"suite": "nodes"}, "unknown ONNX suite 'nodes'"),
    ]:
        with pytest.raises(BridgeError, match=message):
            names(*paths, **options)
