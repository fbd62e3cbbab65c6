import runpy
from pathlib import Path

import onnx
import pytest

from bridge.conformance.checks import check_case
from bridge.conformance.results import Status
from bridge.engines.sessions import ENGINES
from bridge.testdata import find_cases

ROOT = Path(__file__).parents[2] / "testdata"
CASES = ROOT / "cases"


def test_the_committed_cases_are_what_the_script_writes(tmp_path, contents):
    runpy.run_path(str(ROOT / "write_cases.py"))["write_cases"](tmp_path)
    assert contents(tmp_path) == contents(CASES)


@pytest.mark.parametrize("engine", ["dotnet", "python"])
@pytest.mark.parametrize("folder", find_cases(CASES), ids=lambda folder: folder.name)
def test_each_case_passes_on_onnx_runtime(folder, engine):
    ENGINES[engine].start(None)
    result = check_case(ENGINES[engine], folder)
    assert result.status is Status.PASS, result.detail


def test_the_cases_about_storage_are_stored_as_their_names_say():
    def inputs(name):
        return [onnx.load_tensor(path) for path in (CASES / name).glob("*/input_*.pb")]

    assert [tensor.HasField("raw_data") for tensor in inputs("typed_fields")] == [False] * 12
    assert [tensor.name for tensor in inputs("unnamed_inputs")] == [""] * 12
    assert [tensor.data_type for tensor in inputs("uint16_stand_ins")] == [onnx.TensorProto.UINT16] * 2
