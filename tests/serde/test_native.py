import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from bridge.errors import FormatError
from bridge.serde.native import call_onnx


def test_one_child_serves_all_calls_and_outlives_an_error():
    child = call_onnx(os.getpid)
    with pytest.raises(FormatError, match="invalid literal"):
        call_onnx(int, "x")
    assert call_onnx(os.getpid) == child != os.getpid()


def test_each_thread_gets_its_own_answer():
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(lambda n: call_onnx(abs, -n), range(200))) == list(range(200))


@pytest.mark.skipif(not hasattr(os, "fork"), reason="Windows has no fork")
def test_a_fork_gets_its_own_child_and_leaves_ours_alone():
    script = """
import os, sys
from bridge.serde.native import call_onnx
child = call_onnx(os.getpid)
if not os.fork():
    sys.exit(call_onnx(os.getppid) != os.getpid())
assert os.wait()[1] == 0 and call_onnx(os.getpid) == child
"""
    subprocess.run([sys.executable, "-c", script], check=True, timeout=60)
