import importlib
from collections import Counter

import pytest
from onnx.backend.test import loader
from onnx.backend.test.case import node

from bridge import InvalidValueError
from bridge.conformance import Status, collect, onnx_suite, run


def test_the_whole_suite_passes_on_dotnet_and_csharp_alike():
    with collect(suite="all") as cases:
        report = run(cases, ["dotnet", "csharp"])
    assert report.faults == []
    assert [row for row in report.cases if row.results["csharp"].status != row.results["dotnet"].status] == []
    passed = [row.case for row in report.cases if row.results["dotnet"].status is Status.PASS]
    assert sum(case.suite == "node" for case in passed) >= 1670


def test_all_is_every_kind_that_onnx_ships():
    with collect(suite="all") as cases:
        kinds = Counter(case.suite for case in cases)
        assert len({case.name for case in cases}) == len(cases)
    assert kinds["node"] >= 1765 and kinds["simple"] >= 23 and kinds["real"] == 9


def test_a_whole_network_gets_its_input_and_is_cleared_away():
    with collect(suite="real", keyword="squeezenet") as cases:
        report = run(cases, ["dotnet"])
    assert report.counts("dotnet") == {Status.PASS: 1}
    assert not cases[0].path.exists()


def test_node_cases_are_generated_where_onnx_ships_no_files(tmp_path, monkeypatch):
    # A few of onnx's generators, which run on import: all of them take seconds.
    for operator in ("identity", "optionalhaselement", "quantizelinear", "sequenceinsert", "string_concat"):
        importlib.import_module(f"{node.__name__}.{operator}")
    generated = list(node._NodeTestCases)
    monkeypatch.setattr(onnx_suite, "_DATA", tmp_path)
    monkeypatch.setattr(loader, "load_model_tests", lambda kind: {"node": generated}[kind])
    with collect(suite="node") as cases:
        report = run(cases, ["dotnet"], jobs=1)
    assert len(cases) == len(generated) and report.faults == []
    assert {row.case.name for row in report.cases if row.results["dotnet"].status is Status.PASS} >= {
        "test_identity_opt",
        "test_optional_has_element_empty_optional_input",
        "test_quantizelinear_int4",
        "test_sequence_insert_at_back",
        "test_string_concat_utf8",
    }


def test_a_kind_that_onnx_lacks_is_an_error(tmp_path, monkeypatch):
    monkeypatch.setattr(onnx_suite, "_DATA", tmp_path)
    with (
        pytest.raises(InvalidValueError, match="the installed onnx has no 'pytorch-operator' cases"),
        collect(suite="pytorch-operator"),
    ):
        pass
