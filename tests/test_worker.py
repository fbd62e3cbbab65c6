import ctypes
import os
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import pytest

from bridge.errors import MissingFileError, RunError, SetupError
from bridge.worker import Lost, Worker


def script(source):
    return partial(exec, source, {})


def call(worker, function, timeout):
    (answer,) = worker.call_each([function], timeout)
    return answer


@pytest.fixture(scope="module")
def worker():
    with closing(Worker("the worker", os.getpid)) as worker:
        yield worker


def test_calls_share_one_other_process(worker):
    assert call(worker, os.getpid, 30) == call(worker, os.getpid, 30) == worker.setup_result != os.getpid()


def test_what_a_call_prints_or_reads_does_not_disturb_the_answers(worker, capfd):
    noisy = script("import os; os.write(1, b'\\x80noise' * 100_000); assert os.read(0, 10) == b''")
    assert call(worker, noisy, 30) is None
    assert capfd.readouterr() == ("", "")


def test_our_errors_arrive_as_they_are_and_others_as_run_errors(worker):
    with pytest.raises(MissingFileError, match=r"^gone$"):
        call(worker, script("from bridge.errors import *; raise MissingFileError('gone')"), 30)
    with pytest.raises(RunError, match=r"^ValueError: invalid literal"):
        call(worker, partial(int, "x"), 30)


def test_a_native_crash_costs_one_call(worker):
    before = call(worker, os.getpid, 30)
    lost = call(worker, os.abort if os.name == "nt" else partial(ctypes.string_at, 8), 30)
    assert isinstance(lost, Lost) and not lost.timed_out
    assert ("exited with code" if os.name == "nt" else "SIGSEGV") in lost.detail
    assert call(worker, os.getpid, 30) == worker.setup_result != before


def test_a_crash_quotes_what_that_call_printed(worker):
    call(worker, partial(os.write, 2, b"an earlier call"), 30)
    lost = call(worker, script("import os; os.write(2, b'last words'); os._exit(0)"), 30)
    assert lost == Lost(timed_out=False, detail="the process exited with code 0\nlast words")


def test_last_words_are_quoted_whatever_the_encoding_of_the_console(monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "cp1252")
    with closing(Worker("the worker", int)) as worker:
        lost = call(worker, script("import os; print('größe\\n東京', flush=True); os._exit(1)"), 30)
    assert lost.detail == "the process exited with code 1\ngröße\n東京"


def test_last_words_in_utf_16_are_readable(worker):
    logs = "import os; os.write(2, b'first ' + 'then\\r\\n'.encode('utf-16-le')); os._exit(1)"
    assert call(worker, script(logs), 30).detail == "the process exited with code 1\nfirst then"


def test_a_hang_that_holds_the_gil_costs_one_call(worker):
    lost = call(worker, script("import re; re.match('(a+)+$', 'a' * 99 + 'b')"), 0.2)
    assert lost == Lost(timed_out=True, detail="no answer within 0.2 s")
    assert call(worker, partial(abs, -1), 30) == 1


def test_a_loss_in_a_batch_is_laid_on_the_call_that_caused_it(worker):
    calls = [
        partial(abs, -1),
        partial(os._exit, 3),
        partial(abs, -2),
        partial(time.sleep, 60),
        partial(abs, -3),
    ]
    assert worker.call_each(calls, 1) == [
        1,
        Lost(timed_out=False, detail="the process exited with code 3"),
        2,
        Lost(timed_out=True, detail="no answer within 1 s"),
        3,
    ]


def test_each_call_of_a_batch_has_its_own_time_and_idling_costs_none(worker):
    assert worker.call_each([partial(time.sleep, 0.2)] * 7, 1) == [None] * 7
    child = worker.setup_result
    time.sleep(1.2)
    assert call(worker, os.getpid, 1) == child


def test_answers_after_an_error_do_not_reach_a_later_call(worker):
    with pytest.raises(RunError):
        worker.call_each([partial(int, "x"), partial(abs, -1)], 30)
    assert call(worker, partial(abs, -2), 30) == 2


def test_start_up_does_not_count_against_a_call():
    with closing(Worker("slow", partial(time.sleep, 1))) as worker:
        assert call(worker, partial(abs, -1), 0.9) == 1


@pytest.mark.parametrize(
    ("setup", "cause"),
    [(partial(os._exit, 7), "the process exited with code 7"), (script("import absent"), "ModuleNotFound")],
)
def test_a_failure_in_start_up_is_a_setup_error(setup, cause):
    with (
        closing(Worker("the engine", setup)) as worker,
        pytest.raises(SetupError, match=f"the engine did not start: {cause}"),
    ):
        call(worker, os.getpid, 30)


def test_a_child_that_died_while_idle_costs_no_call(worker):
    call(worker, script("import os, threading; threading.Timer(0.05, os._exit, [1]).start()"), 30)
    while not worker._child.has_ended():
        time.sleep(0.01)
    assert call(worker, partial(abs, -1), 30) == 1


def test_a_closed_worker_starts_no_process():
    worker = Worker("the engine", os.getpid)
    worker.close()
    with pytest.raises(RunError, match="closed"):
        call(worker, os.getpid, 30)


def test_ctrl_c_ends_the_wait_for_an_answer():
    parent = """
import signal, threading, time
from functools import partial
from bridge.worker import Worker
signal.signal(signal.SIGINT, signal.default_int_handler)
worker, main = Worker("busy", int), threading.get_ident()
worker.call_each([int], 60)
send = partial(signal.pthread_kill, main) if hasattr(signal, "pthread_kill") else signal.raise_signal
threading.Timer(0.2, send, [signal.SIGINT]).start()
worker.call_each([partial(time.sleep, 600)], 600)
"""
    done = subprocess.run([sys.executable, "-c", parent], capture_output=True, text=True, timeout=60)
    assert done.stderr.endswith("KeyboardInterrupt\n")


def test_a_busy_child_ends_when_its_parent_is_killed(tmp_path):
    heartbeat = tmp_path / "heartbeat"
    beat = f"import time\nwhile True: open({str(heartbeat)!r}, 'a').write('.'); time.sleep(0.01)"
    parent = f"""
from functools import partial
from bridge.worker import Worker
Worker("busy", int).call_each([partial(exec, {beat!r}, {{}})], 60)
"""
    with subprocess.Popen([sys.executable, "-c", parent]) as process:
        while not heartbeat.exists() and process.poll() is None:
            time.sleep(0.01)
        process.kill()
    deadline = time.monotonic() + 20
    beats = -1
    while beats != (beats := heartbeat.stat().st_size):
        assert time.monotonic() < deadline
        time.sleep(0.5)
