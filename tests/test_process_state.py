"""Importing and using the package leaves the settings of the user's process as they were."""

import subprocess
import sys
import threading
import warnings
from functools import partial

import numpy as np
import onnx
import pyarrow as pa

import bridge
from bridge import validation
from bridge.engines import pool
from bridge.validation import Column, Export, Schema, Signature, Source

DOUBLING = """<ir_version: 8, opset_import: ["": 17]>
    doubling (double[N, 1] x) => (double[N, 1] y) { y = Add(x, x) }"""

PROGRAM = """
import csv, gc, locale, logging, os, signal, sys, warnings
import numpy, onnx, pandas, pyarrow.compute, pyarrow.csv  # Their own changes are not ours.

def state():
    return {
        "csv": (csv.field_size_limit(), csv.list_dialects()),
        "path": sys.path[:],
        "finders": sys.meta_path[:],
        "hooks": (sys.excepthook, sys.getrecursionlimit(), gc.isenabled(), gc.get_threshold()),
        "environment": dict(os.environ),
        "folder": os.getcwd(),
        "warnings": warnings.filters[:],
        "logging": (logging.root.level, logging.root.handlers[:]),
        "locale": locale.setlocale(locale.LC_ALL),
        "signals": [signal.getsignal(number) for number in (signal.SIGINT, signal.SIGTERM)],
        "numpy": (numpy.geterr(), numpy.get_printoptions()),
        "random": numpy.random.get_state()[1].tolist(),
        "arrow": (pyarrow.cpu_count(), pyarrow.default_memory_pool().backend_name),
    }

before = state()
import bridge, bridge.cli
for name in bridge.__all__:
    getattr(bridge, name)
assert bridge.validate("scoring:twice", "rows.csv", "model.onnx").rows == 2
try:
    bridge.cli.main(["validate", "scoring:twice", "--data", "rows.csv", "--onnx", "model.onnx"])
except SystemExit as ended:
    assert ended.code == 0
print("changed:", [name for name, value in state().items() if value != before[name]])
"""


def test_importing_and_validating_change_no_setting(tmp_path):
    onnx.save(onnx.parser.parse_model(DOUBLING), tmp_path / "model.onnx")
    (tmp_path / "scoring.py").write_text("def twice(x):\n    return x + x\n", "utf-8")
    (tmp_path / "rows.csv").write_text(f"x,note\n1.5,{'n' * 200_000}\n2.5,short\n", "utf-8")
    ran = subprocess.run(
        [sys.executable, "-P", "-c", PROGRAM], cwd=tmp_path, capture_output=True, encoding="utf-8"
    )
    assert ran.stdout.splitlines()[-1:] == ["changed: []"], ran.stderr


def test_a_model_that_ignores_warnings_on_two_threads_leaves_no_filter():
    first_in, second_in, first_out = (threading.Event() for _ in range(3))
    x, y = (Column(name, bridge.ir.DataType.DOUBLE) for name in "xy")

    class Doubling(Source):
        signature = Signature("Doubling", Schema((x,), frozenset("x")), (y,), frozenset("y"))

        def score(self, batch, outputs):
            """The first thread leaves its block first, so the second restores the first one's filter."""
            if threading.current_thread() is not threading.main_thread():
                is_first = batch["x"][0].as_py() == 0
                assert is_first or first_in.wait(20)
                with warnings.catch_warnings(action="ignore"):
                    (first_in if is_first else second_in).set()
                    assert (second_in if is_first else first_out).wait(20)
                first_out.set()
            return pa.record_batch({"y": 2 * batch["x"].to_numpy()})

        def stock_export(self, outputs):
            return Export(onnx.parser.parse_model(DOUBLING).SerializeToString())

    before = warnings.filters[:]
    result = validation.validate(Doubling(), {"x": np.arange(33_000.0)}, probe=False)
    assert (result.verdict, first_out.is_set(), warnings.filters) == ("agrees", True, before)


def test_a_worker_loads_pandas_only_for_a_call_that_wants_it():
    def answer(expression):
        return pool.call("python", None, partial(eval, expression), 60)[0]

    with pool.engines_kept():
        bridge.validate(lambda x: x + x, {"x": [1.0, 2.0]}, onnx.parser.parse_model(DOUBLING))
        assert answer("{'pandas', 'pyarrow'} & __import__('sys').modules.keys()") == {"pyarrow"}
        assert answer("__import__('pandas').__name__") == "pandas"
