"""Misuse that would kill the process, each kind in a process of its own, while both collectors run."""

import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

PRELUDE = """
import gc, os, signal, threading, time
import numpy as np, onnx.parser, pytest
from bridge import BridgeError, dotnet, ir
from bridge.dotnet.host import clr_type

def collect():
    gc.collect()
    clr_type("System.GC").Collect()
    clr_type("System.GC").WaitForPendingFinalizers()
    np.full(1 << 20, -1, np.float32)  # over whatever was freed

def session(text, options=None):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 21]>' + text)
    return dotnet.InferenceSession(model, options)

NEG = "g (float[N] x) => (float[N] y) { y = Neg(x) }"
LOOP = '''g (int64 n, bool go, float[N] x) => (float[N] y) { y = Loop(n, go, x)
    <body = b (int64 i, bool c, float[N] v) => (bool d, float[N] w) {d = Identity(c) w = Neg(v)}> }'''
def turns(n, x=np.float32([1])):
    return {"n": np.array(n), "go": np.array(True), "x": x}
refused = lambda match=None: pytest.raises(BridgeError, match=match)
"""


def start(script):
    command = [sys.executable, "-X", "faulthandler", "-c", PRELUDE + textwrap.dedent(script)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)


def finish(child):
    try:
        out, errors = child.communicate(timeout=120)
    finally:
        child.kill()
    assert (child.returncode, errors) == (0, "")
    return out


SCRIPTS = {
    "use after close": """
        s, v = session(NEG), dotnet.to_ort_value(np.ones(9000, np.float32))
        feed, binding, lent = {"x": np.float32([1])}, s.io_binding(), (s.clr, v.clr)
        binding.bind_ortvalue_input("x", v), binding.bind_output("y"), s.run(None, feed), s.run(None, feed)
        v.close(), v.close(), collect()
        for call in (v.numpy, v.detach, lambda: s.run(None, {"x": v}), lambda: s.run_with_iobinding(binding)):
            with refused("closed"): call()
        s.close(), s.close(), collect()
        for call in (lambda: s.run(None, feed), s.get_modelmeta, s.end_profiling):
            with refused("closed"): call()
        with pytest.raises(Exception): lent[1].GetTensorTypeAndShape()
    """,
    "close during a run": """
        for attempt in range(12):
            s, v = session(LOOP), dotnet.to_ort_value(np.ones(200_000, np.float32))
            feed, results = turns(40, v if attempt % 2 else v.numpy()), []
            def work(s, feed):
                with refused("closed"):
                    while True: results.append(s.run(None, feed)[0])
            threads = [threading.Thread(target=work, args=(s, feed)) for _ in range(2)]
            [thread.start() for thread in threads]
            while not results: time.sleep(0.001)
            v.close(), s.close(), collect()
            [thread.join() for thread in threads]
            assert all((y == 1).all() for y in results)
    """,
    "results outlive everything": """
        options = dotnet.SessionOptions()
        options.add_initializer("w", np.full(5000, 7, np.float32))
        weights = ",".join("7" * 5000)
        for given in (None, options):
            s = session("g (float[N] x) => (float[N] x, float[N] y, float[5000] w, seq(float[N]) q)"
                "<float[5000] w = {%s}> { y = Neg(x) q = SequenceConstruct(x, w) }" % weights, given)
            x = np.ones(5000, np.float32)
            s.run(["w"], {"x": x})[0][:] = s.run_with_ort_values(["w"], {"x": x})[0].numpy()[:] = 0
            arrays, values = s.run(None, {"x": x}), s.run_with_ort_values(None, {"x": x})
            x[:] = 5
            del s, x, given
            collect()
            for outputs in (arrays, [value.numpy() for value in values]):
                assert [set(np.ravel(output)) for output in outputs] == [{1}, {-1}, {7}, {1, 7}]
    """,
    "a taken output that is a borrowed input": """
        s, v = session("g (float[N] x) => (float[N] x) {}"), dotnet.to_ort_value(np.ones(1 << 23, np.float32))
        names = clr_type("System.Array")[str](["x"])
        inputs = clr_type("System.Array")[type(v.clr)]([v.clr])
        (output,) = s.clr.Run(clr_type("Microsoft.ML.OnnxRuntime.RunOptions")(), names, inputs, names)
        taken = dotnet.from_ort_value(output, take=True).numpy()
        v.close(), collect()
        assert taken.all()
    """,
    "a shared initializer of another type": """
        for wrong in (np.ones(2), np.ones(2, np.int8), np.ones(1, np.float32)):
            options = dotnet.SessionOptions()
            options.add_initializer("w", wrong)
            with refused(r"the model has float32.2., got"):
                session("g (float[2] x) => (float[2] y) <float[2] w = {1, 1}> { y = Add(x, w) }", options)
        with pytest.warns(UserWarning, match="no initializer 'w'"): session(NEG, options)
    """,
    "lone surrogates": """
        bad, s = "a\\udc80", session("g (string[N] x) => (string[N] y) { y = Identity(x) }")
        options, entry, run = dotnet.SessionOptions(logid=bad), dotnet.SessionOptions(), dotnet.RunOptions()
        entry.add_session_config_entry("k", bad), run.add_run_config_entry(bad, "v")
        for call in (
            lambda: s.run(None, {"x": np.array([bad], object)}), lambda: s.run(None, {"x": np.array([bad])}),
            lambda: s.run(None, {"x": [bad]}), lambda: s.run([bad], {"x": ["a"]}),
            lambda: s.run(None, {bad: ["a"]}), lambda: s.run(None, {"x": ["a"]}, run),
            lambda: session(NEG, options), lambda: session(NEG, entry), lambda: dotnet.start(bad),
            lambda: dotnet.InferenceSession(bad), lambda: dotnet.load_assembly(bad),
            lambda: dotnet.to_ort_value({bad: 1.0}), lambda: dotnet.to_clr_array([bad]),
            lambda: dotnet.to_clr_proto(ir.tensor([1], name=bad)), lambda: dotnet.to_numpy(bad),
            lambda: dotnet.from_ort_value(bad), lambda: dotnet.from_clr_proto(bad),
        ):
            with refused(): call()
    """,
    "odd bools": """
        s = session("g (bool[N] x) => (bool[N] y, int32[N] z) { y = Not(x) z = Cast<to = 6>(x) }")
        odd = np.uint8([0, 1, 2, 255]).view(bool)
        for x in (odd, odd, odd, dotnet.to_ort_value(odd)):
            y, z = s.run(None, {"x": x})
            assert (y.view(np.uint8).tolist(), z.tolist()) == ([1, 0, 0, 0], [0, 1, 1, 1])
    """,
    "4.5 GiB": """
        x = np.zeros(9 << 29, np.uint8)  # untouched pages cost nothing
        x[-1] = 9
        back = dotnet.to_ort_value(x).numpy()
        assert back.shape == x.shape and back[-1] == 9
        s = session("g (uint8[N] x) => (uint8[N] x, uint8 y) <int64 i = {-1}> { y = Gather(x, i) }")
        assert s.run(["y"], {"x": x}) == [9]
        with refused("at most"): dotnet.to_clr_array(x)
    """,
    "fork": """
        s, feed = session(NEG), {"x": np.float32([1])}
        v = dotnet.to_ort_value(s.run(None, feed)[0])
        (later := lambda: s.run_async(None, feed).result())()
        if not (child := os.fork()):
            for call in (lambda: s.run(None, feed), lambda: session(NEG), v.numpy, lambda: v.clr, later):
                with refused("spawn"): call()
            del s, v
            raise SystemExit(7)
        assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7 and s.run(None, feed) == [-1]
    """,
}


@pytest.mark.parametrize("name", [name for name in SCRIPTS if name != "fork" or hasattr(os, "fork")])
def test_misuse_is_an_error_or_harmless(name):
    assert finish(start(textwrap.dedent(SCRIPTS[name]) + "print('alive')")) == "alive\n"


def test_exit_with_live_objects_and_running_threads_is_clean():
    child = start("""
        s, v = session(LOOP, dotnet.SessionOptions(log_severity_level=4)), dotnet.to_ort_value(np.ones(9))
        def short():
            while True: s.run(None, turns(2, np.ones(9000, np.float32)))
        endless = lambda options=None: s.run(None, turns(2**62), options)
        for work in (short, endless, lambda: endless(dotnet.RunOptions())):
            threading.Thread(target=work, daemon=True).start()
        s.run_async(None, turns(2**62))
        time.sleep(0.5)
        print("leaving")
    """)
    assert finish(child) == "leaving\n"  # the runs would go on for years


@pytest.mark.parametrize("options", ["None", "dotnet.RunOptions()"])
def test_ctrl_c_stops_a_long_run_and_leaves_the_session_whole(options):
    child = start(f"""
        def load():
            global s
            s = session(LOOP, dotnet.SessionOptions(log_severity_level=4))
            s.run(None, turns(1))
        (loader := threading.Thread(target=load)).start(), loader.join()
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.3, signal.raise_signal, [signal.SIGINT]).start()
            s.run(None, turns(2**62), {options})
        print(s.run(None, turns(3))[0])
    """)
    assert finish(child) == "[-1.]\n"


def test_a_short_soak_leaks_nothing():
    soak = Path(__file__).parents[2] / "benchmarks/soak.py"
    done = subprocess.run([sys.executable, soak, "30000"], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
