"""Ctrl-C, a kill and a full disk leave the old output or the new one, whole, and no process behind."""

import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import suppress
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import bridge
from bridge import ir, serde, testdata

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="these guarantees are Linux's")
slow = pytest.mark.slow(suite="interrupts")
ROOT = Path(__file__).parents[2]
SIGNALS = ["SIGINT", "SIGTERM", "SIGKILL"]
FAULTS = [*SIGNALS, "full"]
# The default run keeps the two signals that would end a process with no clean-up.
MOSTLY_QUICK = [pytest.param("SIGINT", marks=slow), "SIGTERM", "SIGKILL"]

# strike() makes the fault happen just before the process's nth change to the files below a folder.
STRIKE = """
import itertools, os, resource, signal, sys, time

def strike(fault, folder, step, events=("os.rename", "os.link", "os.remove")):
    steps = itertools.count()
    def watch(event, args):
        changes = event in events or (event == "open" and args[1] == "x")
        if changes and str(args[0]).startswith(folder) and next(steps) == step:
            if fault == "full":
                resource.setrlimit(resource.RLIMIT_FSIZE, (8, 8))
            elif fault == "SIGINT":
                os.killpg(0, signal.SIGINT)  # A terminal sends it to the workers too.
                for _ in range(2000):  # With .NET loaded, it can arrive a moment late.
                    time.sleep(0.01)
            else:
                os.kill(os.getpid(), getattr(signal, fault))
    signal.signal(signal.SIGINT, signal.default_int_handler)
    sys.addaudithook(watch)
"""
# A command first makes and removes a file, to learn whether it can write. That is not counted as a step.
COMMAND = f"""{STRIKE}
strike(sys.argv[1], sys.argv[2], int(sys.argv[3]), ("os.rename", "os.link"))
from bridge.cli import main
main(sys.argv[4:])
"""
# Each line of input is one trial, in a fork, which spares it the imports.
TRIALS = f"""{STRIKE}
import bridge
from bridge import files, testdata
case = testdata.load_case(sys.argv[1])
for line in sys.stdin:
    kind, fault, step, folder = line.rstrip().split(" ", 3)
    if not os.fork():
        os.setsid()
        strike(fault, folder, int(step))
        try:
            if kind == "case":
                testdata.save_case(case, folder + "/case")
            elif kind == "probe":
                files.check_writable(folder + "/m.onnx")
            else:
                bridge.save(case.model, folder + "/m.onnx", "m.data" if kind == "pair" else None)
        except KeyboardInterrupt:
            os._exit(130)
        except bridge.FileAccessError:
            os._exit(2)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""
CODES = {"SIGINT": 130, "SIGTERM": -15, "SIGKILL": -9, "full": 2}


def case_of(fill):
    weights = np.full(300, fill, np.float32)
    x, w = ir.val("x", ir.DataType.FLOAT, [300]), ir.val("w", const_value=weights)
    node = ir.node("Add", [x, w], outputs=[ir.val("y", ir.DataType.FLOAT, [300])])
    graph = ir.Graph([x], node.outputs, nodes=[node], initializers=[w], opset_imports={"": 21}, name="g")
    model = ir.Model(graph, ir_version=10)
    return testdata.Case("c", model, None, [testdata.bind(model, {"x": weights}, {"y": 2 * weights})] * 2)


def files_in(folder, hidden=True):
    paths = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in paths.items() if hidden or ".tmp" not in str(name)}


@pytest.fixture(scope="module")
def trial(tmp_path_factory):
    new = tmp_path_factory.mktemp("new")
    testdata.save_case(case_of(2), new)
    command = [sys.executable, "-c", TRIALS, new]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:

        def run(*words):
            print(*words, file=process.stdin, flush=True)
            return int(process.stdout.readline())

        yield run


@pytest.mark.parametrize("fault", [*MOSTLY_QUICK, "full"])
@pytest.mark.parametrize("kind", ["file", "pair", "case"])
def test_a_save_that_is_stopped_at_any_step_leaves_the_old_or_the_new(trial, tmp_path, kind, fault):
    def prepare(name, fill):
        folder = tmp_path / name
        if kind == "case":
            testdata.save_case(case_of(fill), folder / "case")
            (folder / "case/notes.md").write_text("mine")
        else:
            bridge.save(case_of(fill).model, folder / "m.onnx", "m.data" if kind == "pair" else None)
        return folder

    def state(folder):
        if kind == "pair":
            return serde.to_proto(bridge.load(folder / "m.onnx"))
        return files_in(folder, hidden=False)

    old, new = state(prepare("old", 1)), state(prepare("new", 2))
    for step in count():
        folder = prepare(str(step), 1)
        before = files_in(folder)
        if not (code := trial(kind, fault, step, folder)):
            break
        assert code == CODES[fault]
        assert state(folder) in (old, new), step
        if fault != "SIGKILL" and state(folder) == old:
            assert files_in(folder) == before, step
    assert step > 0 and state(folder) == new


@pytest.mark.parametrize("fault", ["SIGINT", "SIGTERM"])
def test_a_stopped_check_that_a_folder_is_writable_leaves_no_file(trial, tmp_path, fault):
    assert trial("probe", fault, 0, tmp_path) == CODES[fault]
    assert files_in(tmp_path) == {}


def running_in(session):
    """The live processes of a session that a test started."""
    pids = []
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, owner, *_ = path.read_bytes().rpartition(b")")[2].split()
            if int(owner) == session and state != b"Z":
                pids.append(int(path.parent.name))
    return pids


def assert_all_end(session):
    deadline = time.monotonic() + 10
    while (left := running_in(session)) and time.monotonic() < deadline:
        time.sleep(0.05)
    for pid in left:
        os.kill(pid, signal.SIGKILL)
    assert not left


@pytest.mark.parametrize("fault", MOSTLY_QUICK)
def test_a_worker_that_holds_the_gil_ends_with_its_parent(fault):
    stop = f"os.kill(os.getppid(), {getattr(signal, fault):d})"
    hang = f"import os, re; {stop}; re.match('(a+)+$', 'a' * 99 + 'b')"
    parent = f"""
import functools, signal, bridge.worker
signal.signal(signal.SIGINT, signal.default_int_handler)
bridge.worker.Worker("busy", int).call_each([functools.partial(exec, {hang!r}, {{}})], 600)
"""
    with subprocess.Popen([sys.executable, "-c", parent], start_new_session=True) as process:
        assert process.wait(60) == -getattr(signal, fault)
    assert_all_end(process.pid)


@pytest.fixture(scope="module")
def pipeline(tmp_path_factory):
    sys.path.insert(0, str(ROOT / "scripts"))
    import export_table

    export_table.train(folder := tmp_path_factory.mktemp("trained"))
    return [folder / "averaged_perceptron/model.zip", "--data", folder / "averaged_perceptron/data.csv"]


@pytest.fixture(params=["export", "record", "save-case"])
def command(request, tmp_path):
    """Arguments that would overwrite something in tmp_path/out."""
    out = tmp_path / "out"
    testdata.save_case(case_of(1), out / "case")
    shutil.copy(out / "case/model.onnx", out)
    if request.param == "record":
        return ["record", out / "model.onnx", "-o", out / "case"]
    pipeline = request.getfixturevalue("pipeline")
    if request.param == "export":
        return ["export", *pipeline, "-o", out / "model.onnx"]
    return ["validate", *pipeline, "--save-case", out / "case"]


def start(*arguments):
    command = [sys.executable, "-c", COMMAND, *map(str, arguments)]
    return subprocess.Popen(command, stderr=subprocess.PIPE, text=True, start_new_session=True)


def assert_stopped_cleanly(process, fault, folder, before):
    errors = process.communicate(timeout=120)[1]
    assert_all_end(process.pid)
    assert process.returncode == CODES[fault], errors
    assert "Traceback" not in errors
    assert fault != "full" or "File too large" in errors
    assert files_in(folder, hidden=fault != "SIGKILL") == before


@slow
@pytest.mark.parametrize("fault", FAULTS)
def test_a_command_that_is_stopped_as_it_writes_changes_nothing(command, tmp_path, fault):
    before = files_in(out := tmp_path / "out")
    # At step 1 a draft exists. The disk must fill before that, for a write to meet it.
    assert_stopped_cleanly(start(fault, out, int(fault != "full"), *command), fault, out, before)


@slow
@pytest.mark.parametrize("fault", SIGNALS)
def test_a_command_that_is_stopped_as_it_waits_for_a_worker_changes_nothing(command, tmp_path, fault):
    before = files_in(out := tmp_path / "out")
    process = start(fault, out, -1, *command)
    while len(running_in(process.pid)) < 2:
        assert process.poll() is None
        time.sleep(0.01)
    (os.killpg if fault == "SIGINT" else os.kill)(process.pid, getattr(signal, fault))
    assert_stopped_cleanly(process, fault, out, before)
