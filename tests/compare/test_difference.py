import pickle

import ml_dtypes
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bridge import ir
from bridge.compare import Element, Tolerance, difference
from bridge.errors import BridgeError, InvalidTypeError

NAN, INF, BIG = float("nan"), float("inf"), 1.7e308
FLOAT, INT64 = ir.TensorType(ir.DataType.FLOAT), ir.TensorType(ir.DataType.INT64)
NUMERIC = [dtype for dtype in ir.DataType if dtype and not dtype.is_string()]


def t(values, dtype=np.float32):
    return ir.tensor(np.array(values, dtype))


@pytest.mark.parametrize(
    ("actual", "expected", "agree"),
    [
        (1000.9, 1000, True),
        (1001.0005, 1000, False),
        (1000, 1001.0005, True),
        (9e-8, 0, True),
        (2e-7, 0, False),
        (-0.0, 0.0, True),
        (NAN, NAN, True),
        (NAN, 1, False),
        (1, NAN, False),
        (NAN, INF, False),
        (INF, INF, True),
        (INF, -INF, False),
        (BIG, INF, False),
        (INF, BIG, False),
        (BIG, -BIG, False),
        (1000 + 0.5j, 1000 + 0j, True),
        (1000 + 2j, 1000 + 0j, False),
        (complex(NAN, 1), complex(NAN, 1), True),
        (complex(NAN, 1), complex(NAN, 2), False),
        (complex(NAN, 1), complex(1, NAN), False),
        (complex(INF, 1), complex(INF, 2), False),
        (complex(BIG, 1e308), complex(BIG, BIG), False),
        (complex(BIG, 1.6999e308), complex(BIG, BIG), True),
    ],
)
def test_floats_agree_within_onnx_tolerance_of_the_expected_value(actual, expected, agree):
    dtype = complex if isinstance(actual, complex) else float
    assert (difference(t(actual, dtype), t(expected, dtype)) is None) == agree


def test_overflow_on_both_sides_of_the_test_is_not_agreement():
    assert difference(t(BIG, float), t(-BIG, float), Tolerance(rtol=1.5)).mismatched == 1
    assert difference(t(BIG, float), t(-BIG, float), Tolerance(rtol=2.5)) is None


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(st.lists(st.tuples(st.floats(width=32), st.floats(-3e-3, 3e-3)), max_size=8))
def test_the_count_is_that_of_numpy_isclose(pairs):
    expected = np.array([value for value, _ in pairs])
    actual = np.array([value * (1 + error) for value, error in pairs])
    wrong = (~np.isclose(actual, expected, rtol=1e-3, atol=1e-7, equal_nan=True)).sum()
    found = difference(ir.tensor(actual), ir.tensor(expected))
    assert (found.mismatched if found else 0) == wrong


@pytest.mark.parametrize("dtype", NUMERIC, ids=str)
def test_every_dtype_agrees_with_itself_and_shows_one_changed_element(dtype):
    other = 2 if dtype.is_floating_point() else 0
    ones, changed = t([1, 1, 1], dtype.numpy()), t([1, other, 1], dtype.numpy())
    assert difference(ones, ir.Tensor.from_bytes(ones.tobytes(), dtype, [3])) is None
    assert difference(changed, ones).first == (Element((1,), other, 1),)


@pytest.mark.parametrize(
    ("actual", "expected", "dtype"),
    [
        (2**62 + 1, 2**62, np.int64),
        (-(2**63), 2**63 - 1, np.int64),
        (2**64 - 2, 2**64 - 1, np.uint64),
        (-128, 127, np.int8),
    ],
)
def test_integers_are_exact_whatever_the_tolerance_and_so_is_their_error(actual, expected, dtype):
    found = difference(t([actual], dtype), t([expected], dtype), Tolerance(10, 10))
    assert found.max_abs_error == abs(actual - expected)
    assert f"got {actual}, expected {expected}; largest error {abs(actual - expected)}," in str(found)


def test_bfloat16_may_be_two_steps_off_unless_rtol_is_tightened():
    one, two_steps, three_steps = (t(1 + steps / 128, ml_dtypes.bfloat16) for steps in (0, 2, 3))
    assert difference(two_steps, one) is None
    assert difference(three_steps, one).tolerance.rtol == 2**-6
    assert difference(three_steps, one, Tolerance(rtol=0.1)) is None
    assert difference(two_steps, one, Tolerance(rtol=0)).mismatched == 1
    assert difference(t(1 + 2 / 128, np.float16), t(1, np.float16)).mismatched == 1


def test_any_nonzero_byte_is_true():
    assert difference(ir.tensor(np.array([2], np.uint8).view(bool)), t([True], bool)) is None


@pytest.mark.parametrize(("actual", "expected"), [(b"a\0", b"a"), (b"\xff", b"\xfe"), ("é", "e\u0301")])
def test_strings_are_compared_byte_for_byte(actual, expected):
    assert difference(ir.tensor([actual]), ir.tensor([actual])) is None
    assert difference(ir.tensor([actual]), ir.tensor([expected])).mismatched == 1


def test_long_strings_are_shown_where_they_differ_and_without_control_characters():
    text = str(difference(ir.tensor("x" * 999 + "\x1b[2J" + "y" * 999), ir.tensor("x" * 999 + "!")))
    assert text.isprintable() and len(text) < 150
    assert r"xx\x1b[2Jyy" in text and "xx!'" in text


def test_a_mismatch_says_how_many_where_and_by_how_much():
    found = difference(t([[0.1, 2.5], [3, 14]]), t([[0.1, 2], [3, 4]]))
    assert str(found) == (
        "2 of 4 elements differ (rtol 0.001, atol 1e-07): [0,1] got 2.5, expected 2.0; "
        "[1,1] got 14.0, expected 4.0; largest error 10 at [1,1], largest relative error 2.5"
    )
    assert pickle.loads(pickle.dumps(found)) == found


def test_differences_are_gathered_over_a_large_transposed_tensor():
    expected = np.ones((400, 300), np.float32)
    actual = np.ones((300, 400), np.float32).T
    for row, value in ((0, 2), (150, 3), (250, 9), (399, 4)):
        actual[row, 7] = value
    found = difference(ir.tensor(actual), ir.tensor(expected))
    assert (found.mismatched, found.total, found.max_abs_error) == (4, 120_000, 8)
    assert [element.index for element in found.first] == [(0, 7), (150, 7), (250, 7)]
    assert found.worst == Element((250, 7), 9, 1)


@pytest.mark.parametrize(
    ("actual", "expected", "kind"),
    [
        (t([1]), t([1], np.float64), "type"),
        (t([]), t([], np.int32), "type"),
        (t([1]), t(1), "shape"),
        (t([[1, 1]]), t([[1], [1]]), "shape"),
        (t(np.empty((0, 2))), t(np.empty((0, 3))), "shape"),
        (ir.Sequence([t([1])]), t([1]), "type"),
        (ir.Optional(t([1])), t([1]), "type"),
        (ir.SparseTensor(t([1]), [0], [1]), t([1]), "type"),
        (ir.Sequence([], FLOAT), ir.Sequence([], INT64), "type"),
        (ir.Optional(None, FLOAT), ir.Optional(None, INT64), "type"),
        (ir.Optional(None, FLOAT), ir.Sequence([], FLOAT), "type"),
        (ir.Map(t([], np.int64), t([])), ir.Map(t([], object), t([])), "type"),
        (ir.Map(t([], np.int64), t([])), ir.Map(t([], np.int64), t([], float)), "type"),
        (ir.Sequence([t(1)]), ir.Sequence([t(1), t(1)]), "length"),
        (ir.Sequence([]), ir.Sequence([t(1)]), "length"),
        (ir.Optional(None), ir.Optional(ir.Sequence([], FLOAT)), "presence"),
        (ir.Optional(t(1)), ir.Optional(t(2)), "values"),
        (ir.Map([b"a\0"], [1.0]), ir.Map([b"a"], [1.0]), "keys"),
        (ir.Map([1], [1.0]), ir.Map([1, 2], [1.0, 1.0]), "keys"),
        (ir.Map([1, 2], [1.0, 2.0]), ir.Map([2, 1], [1.0, 2.0]), "values"),
        (ir.Map([1], ["a"]), ir.Map([1], ir.Sequence([ir.tensor(["a"])])), "shape"),
        (ir.SparseTensor(t([1]), [0], [2]), ir.SparseTensor(t([1]), [0], [3]), "shape"),
        (ir.SparseTensor(["a"], [0], [2]), ir.SparseTensor(["a"], [1], [2]), "values"),
    ],
)
def test_values_that_only_look_alike_differ_both_ways(actual, expected, kind):
    assert difference(actual, expected).kind == kind
    assert difference(expected, actual).kind == kind
    assert difference(actual, actual) is None
    assert difference(expected, expected) is None


def test_maps_agree_in_any_key_order():
    assert difference(ir.to_data({"a": 1.0, "b": 2.0}), ir.to_data({"b": 2.0, "a": 1.0})) is None
    assert difference(ir.to_data({1: t([1]), 2: t([2, 3])}), ir.to_data({2: t([2, 3]), 1: t([1])})) is None


def test_keys_on_one_side_only_are_named():
    found = difference(ir.to_data({"a": 1, "b": 2}), ir.to_data({"a": 1, "c": 2}))
    assert str(found) == "keys differ: got 2 keys (1 only there: 'b'), expected 2 keys (1 only there: 'c')"


def test_the_path_leads_into_containers_and_later_members_are_counted():
    actual = ir.to_data([{"a": 1}, {"b": 5, "a": 2}, {"a": 7}])
    found = difference(actual, ir.to_data([{"a": 1}, {"a": 2, "b": 4}, {"a": 8}]))
    assert (found.path, found.others) == ((1,), 1)
    assert str(found).startswith("2 of 4 elements differ: [1]['b'] got 5, expected 4; [2]['a'] got 7,")
    nested = difference(ir.to_data({"k": [t(1), t(2)]}), ir.to_data({"k": [t(1), t([2])]}))
    assert str(nested) == "at ['k'][1]: shape differs: got [], expected [1]"


def test_sparse_tensors_are_compared_as_the_dense_ones_without_making_them():
    shape = [10**6, 10**6]
    flat = ir.SparseTensor(t([1, 0, 2]), [3, 4, 10**6 + 1], shape)
    assert difference(flat, ir.SparseTensor(t([1, 2]), [[0, 3], [1, 1]], shape)) is None
    found = difference(flat, ir.SparseTensor(t([1, 2]), [[0, 3], [1, 2]], shape))
    assert found.first == (Element((1, 1), 2, 0), Element((1, 2), 0, 2))


@pytest.mark.parametrize("field", ["rtol", "atol"])
@pytest.mark.parametrize("value", [NAN, INF, -1e-9, 10**400, "0.1", None, True], ids=lambda v: str(v)[:9])
def test_a_tolerance_is_a_finite_number_that_is_not_negative(field, value):
    with pytest.raises(BridgeError, match=field):
        Tolerance(**{field: value})


def test_plain_arrays_are_refused():
    with pytest.raises(InvalidTypeError, match=r"ir\.to_data"):
        difference(np.ones(1), t([1]))


@pytest.mark.parametrize("dtype", [np.float32, np.int64])
def test_a_bare_number_is_no_tolerance(dtype):
    with pytest.raises(InvalidTypeError, match=r"Tolerance\(rtol, atol\), got float"):
        difference(t([1], dtype), t([1], dtype), 0.1)
