"""A repeated call reuses its request, its input tensors and its reply. None of that may show."""

import itertools
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx.parser
import pytest

from bridge import BridgeError, dotnet

HEADER = '<ir_version: 10, opset_import: ["": 21]>'
ROW = """g (string[N] a, float[N] x, bool[N] on, string[M] b)
    => (string[N] c, float[N] y, bool[N] off, string[M] b) { c = Identity(a) y = Neg(x) off = Not(on) }"""


def session(text=ROW):
    return dotnet.InferenceSession(onnx.parser.parse_model(HEADER + text).SerializeToString())


def row(a=("Oslo",), x=1.0, on=1, b=("p", "q")):
    flags = np.full(len(a), on, np.uint8).view(bool)
    return {
        "a": np.array(a, object),
        "x": np.full(len(a), x, np.float32),
        "on": flags,
        "b": np.array(b, object),
    }


def listed(outputs):
    return [output.tolist() for output in outputs]


def test_each_call_gives_its_own_values_and_leaves_earlier_outputs_alone():
    texts = ["Oslo", "", "Tromsø 😀", "a\0b", "Oslo", "\0", "x" * 9000, "y"]
    model = session()
    outputs = [model.run(None, row([text], n, n % 3, [text[:2], str(n)])) for n, text in enumerate(texts)]
    assert list(map(listed, outputs)) == [
        [[text], [-n], [n % 3 == 0], [text[:2], str(n)]] for n, text in enumerate(texts)
    ]


def test_calls_may_take_turns_with_other_shapes_orders_and_outputs():
    model = session()
    for count in (1, 1, 65, 0, 1, 65, 2000, 0, 2000):
        words = [f"word {n}" for n in range(count)]
        assert listed(model.run(["c", "y"], row(words))) == [words, [-1] * count]
        assert listed(model.run(["b"], dict(reversed(row(words).items())))) == [["p", "q"]]


def test_a_list_of_output_names_may_change_between_calls():
    model, names = session(), ["c"]
    assert [listed(model.run(names, row())) for _ in range(2)] == [[["Oslo"]]] * 2
    names[0] = "y"
    assert listed(model.run(names, row())) == [[-1]]


def test_an_empty_list_of_output_names_may_be_filled_later():
    model, names = session(), []
    assert len(model.run(names, row())) == 4
    names.append("y")
    assert listed(model.run(names, row())) == [[-1]]


@pytest.mark.parametrize(
    ("item", "message"),
    [(b"\xff", "not UTF-8"), (1.5, "str or bytes"), (None, "str or bytes"), ("\ud800", "surrogate")],
)
def test_a_bad_string_in_a_repeated_call_is_named(item, message):
    model = session()
    for _ in range(3):
        model.run(None, row())
    with pytest.raises(BridgeError, match=message):
        model.run(None, row([item]))
    assert listed(model.run(["c"], row([b"bytes"]))) == [["bytes"]]


def test_a_value_that_stays_in_dotnet_is_not_refilled_by_a_later_call():
    model = session()
    model.run(None, row())
    (kept,) = model.run_with_ort_values(["b"], row(b=["r", "s"]))
    model.run(None, row(b=["t", "u"]))
    assert dotnet.from_ort_value(kept).string_data() == [b"r", b"s"]


def test_threads_do_not_see_each_others_rows():
    model = session()

    def right(n):
        return all(listed(model.run(["c", "y"], row([str(n)], n))) == [[str(n)], [-n]] for _ in range(300))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(right, range(8)))


def test_no_call_is_sent_to_the_session_that_set_providers_replaced():
    model, done = session(), threading.Event()

    def keep_running():
        for count in itertools.cycle(range(1, 100)):  # more shapes than a session keeps requests for
            assert listed(model.run(["y"], row(["a"] * count))) == [[-1] * count]
            assert listed(model.run(["y"], row(["a"] * count))) == [[-1] * count]
            if done.is_set():
                return

    interval = sys.getswitchinterval()
    with ThreadPoolExecutor(3) as pool:
        sys.setswitchinterval(1e-6)
        try:
            running = [pool.submit(keep_running) for _ in range(3)]
            for _ in range(40):
                model.set_providers(["CPUExecutionProvider"])
        finally:
            done.set()
            sys.setswitchinterval(interval)
    assert [future.exception() for future in running] == [None] * 3
