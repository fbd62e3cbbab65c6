"""The rules for standard operators give ONNX Runtime's answers on every type that it takes."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidGraph
from onnxruntime.capi.onnxruntime_pybind11_state import NotImplemented as NoKernel

from bridge.managed import Compiler
from bridge.validation import Export

NAMES = "float32 float64 int8 int16 int32 int64 uint8 uint16 uint32 uint64 bool object"
TYPES = [*map(np.dtype, NAMES.split())]
CONSTANTS = """<int64[1] one = {1}, int64[1] two = {2}, int64[1] last = {-1}, int64[1] far = {-9},
    int64[2] both = {1, 2}, int64[3] tiles = {1, 2, 2}, int64[3] turned = {0, 4, -1}, int64 axis = {2},
    int64[6] pads = {0, 1, 0, 0, 0, 2}, int64[3] picks = {2, -1, 0}, bool[3] flags = {1, 0, 1}>"""
ON_ONE = """Abs Neg Sign Relu Not Ceil Floor Round Reciprocal Sqrt Exp Log Sigmoid Softplus Tanh Sin Cos Atan
    IsNaN IsInf Flatten"""
ON_TWO = """Add Sub Mul Max Min Sum Equal Less LessOrEqual Greater GreaterOrEqual And Or Xor BitwiseAnd
    BitwiseOr BitwiseXor Concat<axis=-1>"""
EXACT = [
    *(f"y = {name}(a)" for name in ON_ONE.split()),
    *(f"y = {name}(a, b)" for name in ON_TWO.split()),
    "c = Equal(a, b) y = Where(c, b, a)",
    "y = Slice(a, last, far, two, last)",
    "y = Slice(a, far, far, two, last)",
    "y = Tile(a, tiles)",
    "y = Reshape(a, turned)",
    "y = Transpose<perm = [0, 2, 1]>(a)",
    "u = Unsqueeze(a, last) y = Expand(u, two)",
    "u, y = Split<axis = 1, num_outputs = 2>(a)",
    "y = Pad(a, pads)",
    "y = Gather<axis = 2>(a, picks)",
    "y = GatherElements<axis = 2>(a, i)",
    "y = Gather(picks, i)",
]
# These get modest numbers, since the order of rounding, and of comparing with NaN, is not laid down.
MODEST = [
    *(f"y = {name}(a, b)" for name in ("Div", "Mod", "Mod<fmod = 1>")),
    *(f"y = Reduce{name}(a, both)" for name in ("Sum", "Max", "Min", "Mean", "L1", "SumSquare")),
    *(f"y = Reduce{name}<keepdims = 0>(a, last)" for name in ("Prod", "L2", "LogSumExp")),
    *(
        f"y = Arg{name}<axis = 2, select_last_index = {last}>(a)"
        for name in ("Max", "Min")
        for last in (0, 1)
    ),
    *(f"u, y = TopK<largest = {largest}>(a, two)" for largest in (0, 1)),
    "y = CumSum(a, axis)",
    "y = Softmax<axis = 1>(a)",
    "y = Pow(a, two)",
    "t = Transpose<perm = [0, 2, 1]>(b) y = MatMul(a, t)",
]


def items(random, dtype, is_modest):
    if dtype.kind in "Ob":
        pool = np.array(["", "a", "é"] if dtype.kind == "O" else [True, False], dtype)
    elif is_modest:
        pool = np.array([1, 2, 3, 7, 2.5] + [-1, -3, -7.25] * (dtype.kind != "u")).astype(dtype)
    elif dtype.kind == "f":
        pool = np.array([0, -0.0, 0.5, -1.5, 2.5, 1e-3, 7, -20, 1e30, np.nan, np.inf, -np.inf], dtype)
    else:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        pool = np.array([0, 1, 2, 100, low, low + 3, high, high - 1, high // 2], dtype)
    return random.choice(pool, (150, 3, 4))


def model_of(body, feeds):
    model = onnx.parser.parse_model(
        f'<ir_version: 9, opset_import: ["": 20]> g () => (y) {CONSTANTS} {{{body}}}'
    )
    for name, x in feeds.items():
        kind = helper.np_dtype_to_tensor_dtype(x.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, kind, ["N", *x.shape[1:]]))
    return model


@pytest.mark.parametrize("body", EXACT + MODEST)
def test_an_operator(assert_same_file, body):
    random, compared = np.random.default_rng(0), 0
    for dtype in TYPES:
        if body.startswith("y = Mod(") and dtype.kind == "f":  # The standard forbids it.
            continue
        feeds = {name: items(random, dtype, body in MODEST) for name in "ab"}
        feeds["i"] = random.integers(-3, 3, (150, 3, 2))
        content = (model := model_of(body, feeds)).SerializeToString()
        try:
            onnxruntime.InferenceSession(content)
        except (InvalidGraph, NoKernel):
            continue
        refusal = getattr(Compiler().compiled(Export(content)), "failure", "")
        if not (dtype.kind in "iu" and f"on {dtype.name}" in refusal.lower()):
            assert_same_file(model, feeds, limit=1e-12 if dtype == np.float64 else 1e-5)
            compared += 1
    assert compared


@pytest.mark.parametrize("new", TYPES[:-1], ids=str)
@pytest.mark.parametrize("old", TYPES[:-1], ids=str)
def test_a_cast(assert_same_file, old, new):
    """A float that an integer type cannot hold has no settled result."""
    is_open = old.kind == "f" and new.kind in "iu"
    x = items(np.random.default_rng(0), old, is_open)
    feeds = {"a": np.abs(x) if is_open and new.kind == "u" else x}
    assert_same_file(
        model_of(f"y = Cast<to = {helper.np_dtype_to_tensor_dtype(new)}>(a)", feeds), feeds, limit=0
    )


@pytest.mark.parametrize(
    "body", [body for body in MODEST if any(w in body for w in ("Arg", "TopK", "CumSum"))]
)
def test_integers_that_no_double_holds(assert_same_file, body):
    random = np.random.default_rng(0)
    feeds = {"a": random.choice([2**60, -(2**60), 2**32], (150, 3, 4)) + random.integers(-3, 3, (150, 3, 4))}
    assert_same_file(model_of(body, feeds), feeds)
