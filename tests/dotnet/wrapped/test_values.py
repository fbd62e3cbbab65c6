import datetime
import decimal
import gc
import inspect
import pickle
import pydoc
import uuid

import ml_dtypes
import numpy as np
import onnx
import pytest

import bridge
from bridge import dotnet, ir

SIX = np.arange(6, dtype=np.float32)
DTYPES = [*"?bBhHiIqQefdD", ml_dtypes.bfloat16]


def assert_same(actual, expected):
    assert (actual.dtype, actual.shape, actual.tolist()) == (
        expected.dtype,
        expected.shape,
        expected.tolist(),
    )


def test_a_span_is_numpys_own_memory(tools):
    values = np.arange(4.0)
    assert tools.Scale(values[1:]) is None
    tools.Scale(values, factor=10)
    assert values.tolist() == [0, 20, 40, 60]
    assert (tools.Sum(SIX), tools.Sum(SIX[::2]), tools.Sum([1, 2.5]), tools.Sum(SIX[:0])) == (15, 6, 3.5, 0)
    assert tools.Tail(np.int32([1, 2, 3])).tolist() == [2, 3]
    assert np.isnan(tools.Sum(np.float32([np.nan])))


@pytest.mark.parametrize("method", ["Array", "List", "Span", "Memory", "Lazy"])
@pytest.mark.parametrize("dtype", DTYPES)
def test_every_dtype_goes_there_and_back(tools, method, dtype):
    for size in (0, 3, 5000):
        given = (np.arange(size) % 100).astype(dtype)
        assert_same(getattr(tools, method)(given), given)


@pytest.mark.parametrize("method", ["Array", "List", "Span", "Memory", "Lazy"])
def test_texts_go_there_and_back(tools, method):
    texts = ["", "Zürich", "😀\0x"]
    for given in (texts, np.array(texts), np.array(texts, object)):
        assert getattr(tools, method)(given) == texts
    assert getattr(tools, method)(["\ud800"]) == ["\ud800"]


def test_arrays_keep_their_shapes(tools):
    matrix = SIX.reshape(2, 3)
    for method in (tools.Matrix, tools.Dense, tools.Modern):
        assert_same(method(matrix.T), matrix.T)
    assert_same(tools.Turned(matrix), SIX.reshape(2, 3, order="F"))
    assert_same(tools.Halves(np.float16([1, 2])), np.float16([1, 2]))
    assert (
        tools.Matrix(np.array([["a", "b"]])).tolist()
        == tools.Dense(np.array([["a", "b"]])).tolist()
        == [["a", "b"]]
    )
    assert tools.Turned([[1, 2], [3, 4]]).tolist() == [[1, 3], [2, 4]]
    for given in ([[1], [2, 3]], [np.int32([1]), np.int32([2, 3])]):
        assert [row.tolist() for row in tools.Jagged(given)] == [[2, 3], [1]]
    assert [row.tolist() for row in tools.Jagged(np.int32([[1, 2], [3, 4]]))] == [[3, 4], [1, 2]]


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda t: t.Sum(np.zeros(3)), ["float Sum(ReadOnlySpan<float> values)", "float64[3]", "never cast"]),
        (lambda t: t.Sum(SIX.reshape(2, 3)), ["float32[2,3]", "never reshaped"]),
        (lambda t: t.Scale(np.zeros(4)[::2]), ["not contiguous"]),
        (lambda t: t.Scale(np.broadcast_to(np.zeros(2), 2)), ["read-only"]),
        (lambda t: t.Small(256), ["byte does not take the int 256"]),
        (lambda t: t.Small(1.5), ["byte"]),
        (lambda t: t.Small(True), ["byte"]),
        (lambda t: t.Small(None), ["None"]),
        (lambda t: t.Sum([1e300]), ["item 0"]),
        (lambda t: t.Small(), ["value is not given"]),
        (lambda t: t.Small(1, 2), ["fewer"]),
        (lambda t: t.Small(size=1), ["no parameter size"]),
        (lambda t: t.Choose("Gold"), ["Plan"]),
        (lambda t: t.Which(object()), ["Which(int value)", "Which(double[] values)"]),
    ],
)
def test_what_does_not_fit_is_refused_with_the_signature(tools, call, words):
    with pytest.raises(TypeError) as caught:
        call(tools)
    assert isinstance(caught.value, bridge.BridgeError)
    assert [word for word in words if word not in str(caught.value)] == []


def test_what_csharp_keeps_is_a_copy(tools):
    given = np.ones(100_000, np.float32)
    tools.Keep(given)
    given[:] = 0
    del given
    gc.collect()
    assert tools.Kept.sum() == 100_000


def test_onnx_values_cross_through_the_ir(tools):
    for given in (SIX, ir.tensor(SIX), dotnet.to_ort_value(SIX)):
        assert_same(tools.Twice(given), SIX * 2)
    assert [value.tolist() for value in tools.Same([SIX, np.array(["a"])])] == [SIX.tolist(), ["a"]]
    for given in (SIX, onnx.numpy_helper.from_array(SIX)):
        named = tools.Named(given, "x")
        assert (named.name, named.numpy().tolist()) == ("x", SIX.tolist())


def test_other_values(tools, library):
    plan, days = dotnet.wrap(library.Plan), dotnet.wrap(library.Days)
    assert tools.Lengths({"a": SIX, "b": [1]}) == {"a": 6, "b": 1}
    assert (tools.Next(None), tools.Next(1), tools.Swap((2**60, "a"))) == (None, 2, ("a", 2**60))
    assert tools.Choose("pro") == tools.Choose(5) == tools.Choose(library.Plan.Pro) == (plan.Pro, days(3))
    assert tools.Choose(days=days.Friday, plan=plan.Basic)[1] is days.Friday
    assert tools.TryHalve(6, "log") == (True, 3, "log!")
    zone = datetime.timezone(datetime.timedelta(hours=-3))
    values = [None, True, 2**40, 0.1, "a", decimal.Decimal("1.50"), uuid.uuid4(), datetime.date(2024, 2, 29)]
    values += [datetime.datetime(1901, 1, 2, 3, tzinfo=own) for own in (None, zone)]
    for value in (*values, datetime.timedelta(-1, 2, 3), {"a": "b"}, ["a", 1]):
        assert repr(tools.Any(value)) == repr(value)


def test_the_best_overload_is_called(tools):
    given = [
        1,
        2**40,
        np.int64(1),
        1.5,
        np.float32(1),
        "a",
        True,
        SIX,
        np.zeros(1),
        lambda a: a,
        lambda a, b: a,
    ]
    expected = ["int", "long", "long", "double", "double", "string", "bool", "span", "double[]", "one", "two"]
    assert [*map(tools.Which, given)] == expected


def test_objects_have_their_members(tools, library):
    counter_type = dotnet.wrap(library.Counter)
    with counter_type(2, weights=[1, 2]) as counter:
        assert (counter.Add().Add(amount=2) == counter, counter.Count, counter[3]) == (True, 5, 30)
        assert ([*counter], len(counter), counter.Weights.tolist()) == ([0, 1, 2, 3, 4], 5, [1, 2])
    assert counter.IsDisposed and counter.clr.Count == 5 and counter_type.clr is library.Counter
    counter_type.Label = "set"
    assert (library.Counter.Label, dotnet.wrap(library.Counter(7)).Count) == ("set", 7)
    assert isinstance(tools.Any(counter.clr), counter_type)
    for target, name in ((counter, "Count"), (counter, "Typo"), (counter_type, "Typo")):
        with pytest.raises(AttributeError):
            setattr(target, name, 1)


def test_help_shows_the_real_members(tools, library):
    assert str(inspect.signature(tools.Scale)) == "(values: Span<double>, factor: double = 2.0) -> void"
    assert [*inspect.signature(dotnet.wrap(library.Counter)).parameters] == ["start"]
    assert {"Sum", "Kept", "Which"} <= {*dir(tools)}
    assert "string Which(double[] values)" in pydoc.render_doc(tools, renderer=pydoc.plaintext)


def test_exceptions_become_pythons(tools):
    with pytest.raises(ValueError, match=r"System\.ArgumentException: no") as caught:
        tools.Fail("no")
    assert isinstance(caught.value, bridge.BridgeError) and "Tools.Fail" in caught.value.__notes__[0]
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    with pytest.raises(KeyError, match="gone"):
        tools.FailLater()
    cycle = []
    cycle.append(cycle)
    for call in (tools.Cycle, lambda: tools.Any(cycle)):
        with pytest.raises(ValueError, match="holds itself"):
            call()
