import importlib
import os
import signal
import subprocess
import sys
import time

import onnx
import onnxruntime
import pytest

from bridge.conformance import collect, run
from bridge.engines.sessions import ENGINES
from bridge.errors import InvalidValueError

# The python engine, which first does what the name of a case asks for.
ODD_ENGINE = """
import os
from bridge.engines.sessions import ENGINES, Engine

def open_model(path, *others):
    (path.parent / "pid").write_text(str(os.getpid()))
    if "crash" in path.parent.name:
        os.abort()
    return ENGINES["python"].open(path, *others)

ENGINE = Engine(ENGINES["python"].start, open_model)
"""


@pytest.fixture
def odd_engine(tmp_path, monkeypatch):
    (tmp_path / "odd_engine.py").write_text(ODD_ENGINE)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(ENGINES, "odd", importlib.import_module("odd_engine").ENGINE)
    yield
    del sys.modules["odd_engine"]


def statuses(report):
    return [(row.case.name, *(result.status for result in row.results.values())) for row in report.cases]


def test_a_crash_costs_one_case_on_one_engine(odd_engine, write_neg):
    seen = []
    with collect([write_neg(name) for name in ("a", "crash", "z")]) as cases:
        report = run(cases, ["odd", "python"], jobs=1, on_result=seen.append)
    assert statuses(report) == [("a", "pass", "pass"), ("crash", "crash", "pass"), ("z", "pass", "pass")]
    assert seen == list(report.cases)
    assert report.exit_code == 1
    assert report.versions["onnx"] == onnx.__version__
    assert report.versions["onnxruntime_python"] == onnxruntime.__version__


def test_a_model_that_never_ends_costs_one_case(write_endless, write_neg):
    with collect([write_endless("endless"), write_neg("next")]) as cases:
        report = run(cases, ["dotnet"], jobs=1, timeout=3)
    assert statuses(report) == [("endless", "timeout"), ("next", "pass")]
    assert report.exit_code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"engines": ["dotnet", "java"]}, "unknown engine 'java'; choose from dotnet, python"),
        ({"engines": []}, "no engine given"),
        ({"jobs": 0}, "at least 1, got 0"),
        ({"timeout": 0}, "above 0"),
        ({"timeout": float("nan")}, "got nan"),
        ({"timeout": float("inf")}, "got inf"),
    ],
)
def test_bad_arguments_are_refused(write_neg, arguments, message):
    with collect([write_neg("neg")]) as cases, pytest.raises(InvalidValueError, match=message):
        run(cases, **arguments)


if os.name == "posix":

    def test_ctrl_c_ends_a_hung_run_and_its_workers(odd_engine, write_endless, tmp_path):
        folders = [write_endless(name) for name in "abc"]
        program = "import odd_engine as o, bridge.cli as c; o.ENGINES['odd'] = o.ENGINE; c.main()"
        with subprocess.Popen(
            [sys.executable, "-c", program, "conform", "cases", "--engines", "odd", "-j", "2"],
            cwd=tmp_path,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            start_new_session=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        ) as process:
            while not all((folder / "pid").exists() for folder in folders[:2]):
                assert process.poll() is None, process.stdout.read()
                time.sleep(0.02)
            os.killpg(process.pid, signal.SIGINT)
            output = process.communicate(timeout=20)[0]
        assert (process.returncode, output.strip()) == (130, "0/3 cases")
        with pytest.raises(ProcessLookupError):
            os.killpg(process.pid, 0)
