import mmap

import numpy as np
import pytest

import bridge
from bridge import dotnet, ir
from bridge.dotnet.host import clr_type

D = ir.DataType
NOT_HELD = [D.COMPLEX64, D.COMPLEX128, D.FLOAT6E2M3, D.FLOAT6E3M2]
HELD = [dtype for dtype in D if dtype and dtype not in NOT_HELD and not dtype.is_string()]
AWKWARD = [b"", b"a\0", b"\0b", b"\xff\xfe", "é\U0001f600".encode(), b"x" * 5000]


pytestmark = pytest.mark.usefixtures("no_leak")


def sample(dtype, shape):
    bits = np.random.default_rng(int(dtype)).integers(0, 256, (*shape, dtype.numpy().itemsize), np.uint8)
    bits &= 1 if dtype is D.BOOL else 2 ** min(dtype.bitwidth, 8) - 1
    return bits.view(dtype.numpy()).reshape(shape)


def round_trip(data, type=None):
    with dotnet.to_ort_value(data, type) as value:
        return dotnet.from_ort_value(value)


@pytest.mark.parametrize("dtype", HELD, ids=str)
@pytest.mark.parametrize("shape", [(), (0, 3), (3, 3), (70, 301)])
def test_every_dtype_comes_back_bit_for_bit(dtype, shape):
    given = sample(dtype, shape)
    with dotnet.to_ort_value(given) as value:
        assert list(value.clr.GetTensorTypeAndShape().Shape) == list(shape)
        for back in dotnet.from_ort_value(value), dotnet.from_ort_value(value.clr):
            assert (back.dtype, back.shape) == (dtype, shape)
            assert back.numpy().tobytes() == given.tobytes()


@pytest.mark.parametrize("dtype", [dtype for dtype in HELD if dtype.bitwidth >= 8], ids=str)
def test_whole_byte_tensors_are_never_copied(dtype):
    given = sample(dtype, (2, 2))
    assert np.shares_memory(round_trip(given).numpy(), given)


@pytest.mark.parametrize(
    "change",
    [
        lambda a: a.T,
        lambda a: a[::-1, ::2],
        lambda a: a.astype(">f4"),
        lambda a: np.broadcast_to(a[0], (5, 4)),
        lambda a: np.frombuffer(b"x" + a.tobytes(), np.float32, offset=1),
    ],
)
def test_any_layout_gives_the_right_values(change):
    given = change(np.arange(12, dtype=np.float32).reshape(3, 4))
    assert round_trip(given).numpy().tolist() == given.tolist()


def test_read_only_memory_comes_back_read_only():
    given = np.frombuffer(mmap.mmap(-1, 4096, access=mmap.ACCESS_READ), np.float32)
    with pytest.raises(ValueError, match="read-only"):
        round_trip(given).numpy()[0] = 1


def test_a_tensor_over_4_gib_keeps_its_length():
    given = np.zeros(9 * 2**29, np.uint8)  # pages that are never touched take no memory
    given[-1] = 7
    back = round_trip(given).numpy()
    assert (back.size, back[-1]) == (given.size, 7)


def test_strings_keep_their_bytes():
    assert round_trip(ir.tensor(AWKWARD)).string_data() == AWKWARD
    with dotnet.to_ort_value(np.array([["é", "b"], ["", "d"]]).T) as value:
        assert list(value.clr.GetStringTensorAsArray()) == ["é", "", "b", "d"]


@pytest.mark.parametrize("dtype", [D.FLOAT, D.BOOL, D.INT64, D.FLOAT16, D.BFLOAT16, D.FLOAT8E5M2], ids=str)
def test_a_sequence_keeps_its_elements(dtype):
    given = [sample(dtype, shape) for shape in [(2,), (), (0, 2), (90, 90)]]
    back = round_trip(given)
    assert [(t.dtype, t.shape, t.tobytes()) for t in back] == [(dtype, a.shape, a.tobytes()) for a in given]


@pytest.mark.parametrize(
    "element",
    [
        ir.TensorType(D.INT32),
        ir.TensorType(D.STRING),
        ir.MapType(D.INT64, ir.TensorType(D.FLOAT)),
        ir.MapType(D.STRING, ir.TensorType(D.FLOAT)),
    ],
    ids=str,
)
def test_an_empty_sequence_keeps_its_type(element):
    with dotnet.to_ort_value([], ir.SequenceType(element)) as value:
        assert value.clr.GetValueCount() == 0
        assert dotnet.from_ort_value(value.clr).type == ir.SequenceType(element)


@pytest.mark.parametrize("keys", [[3, -(2**63)], ["a\0b", "é"]])
@pytest.mark.parametrize("values", [[1, 2], [0.5, 1.5], [np.float64(0.1), np.float64(2)], ["x\0", ""]])
def test_a_map_keeps_its_pairs(keys, values):
    given = dict(zip(keys, values, strict=True))
    assert ir.to_python(round_trip(given)) == given


def test_an_empty_map_keeps_its_type():
    kind = ir.MapType(D.STRING, ir.TensorType(D.DOUBLE))
    back = round_trip({}, kind)
    assert (back.type, len(back)) == (kind, 0)


@pytest.mark.parametrize("given", [[{"a": 1.0}, {"b": 2.0, "c\0": 3.0}], [{1: 0.5}] * 300])
def test_a_sequence_of_maps_keeps_its_rows(given):
    assert ir.to_python(round_trip(given)) == given


@pytest.mark.parametrize("held", [ir.TensorType(D.INT64), ir.SequenceType(ir.TensorType(D.FLOAT)), None])
def test_an_empty_optional_is_a_real_value(held):
    with dotnet.to_ort_value(None, held and ir.OptionalType(held)) as value:
        back, copy = dotnet.from_ort_value(value), value.detach()
        assert (back.value, back.elem_type) == (None, held)
        assert dotnet.from_ort_value(value.clr).value is None
    assert dotnet.from_ort_value(copy, take=True).value is None


def test_a_present_optional_is_its_value_in_dotnet():
    with dotnet.to_ort_value(ir.Optional(np.int8([4]))) as value:
        assert value.clr.IsTensor
        assert dotnet.from_ort_value(value).value.numpy().tolist() == [4]


@pytest.mark.parametrize(
    ("values", "indices", "shape"),
    [
        (np.float32([1, 2]), [1, 5], [2, 3]),
        (np.int64([1, 2]), [[0, 1], [1, 2]], [2, 3]),
        (np.float16([1, 2]), [[0, 0, 1], [1, 2, 0]], [2, 3, 2]),
        (np.array([b"\xff", b""], object), [0, 3], [4]),
        (np.float32([]), np.int64([]), [3, 3]),
    ],
)
def test_a_sparse_tensor_keeps_its_values(values, indices, shape):
    given = ir.SparseTensor(values, indices, shape)
    with dotnet.to_ort_value(given) as value:
        assert value.clr.IsSparseTensor
        for back in dotnet.from_ort_value(value), dotnet.from_ort_value(value.clr):
            assert (back.type, back.numpy().tolist()) == (given.type, given.numpy().tolist())


@pytest.mark.parametrize(
    ("data", "named"),
    [
        *[(ir.tensor([1], dtype), str(dtype)) for dtype in NOT_HELD],
        ([[np.float32([1])]], "sequence<sequence<float32>>"),
        ([ir.tensor([1], D.INT4)], "sequence<int4>"),
        ([np.float32([1]).astype(np.complex64)], "complex64"),
        ([{1: np.float64(1)}], "sequence<map<int64,float64>>"),
        ({np.int32(1): 1.0}, "map<int32,float32>"),
        ({1: np.float32([1, 2])}, "maps hold scalars"),
        ([], "element type"),
        (ir.SparseTensor(["a\0"], [0], [2]), "NUL"),
    ],
)
def test_what_the_runtime_cannot_hold_is_named(data, named):
    with pytest.raises(bridge.UnsupportedError, match=named):
        dotnet.to_ort_value(data)


def test_a_type_that_the_data_contradicts_is_refused():
    with pytest.raises(ValueError, match=r"expected float32\[3\], got float32\[2\]"):
        dotnet.to_ort_value(np.float32([1, 2]), ir.TensorType(D.FLOAT, [3]))


def test_release_follows_the_last_array_with_no_collection():
    before = dotnet.live_handles()
    value = dotnet.to_ort_value(np.arange(100_000))
    view = dotnet.from_ort_value(value).numpy()[5:]
    value.close()
    value.close()
    assert (dotnet.live_handles(), view[0]) == (before + 1, 5)
    del view
    assert dotnet.live_handles() == before


def test_a_closed_value_is_an_error_and_so_is_its_clr_object():
    with dotnet.to_ort_value(np.float32([1, 2])) as value:
        borrowed = value.clr
    for use in (lambda: value.clr, value.detach, lambda: dotnet.from_ort_value(value)):
        with pytest.raises(ValueError, match="closed"):
            use()
    with pytest.raises(ValueError, match="closed"):
        dotnet.from_ort_value(borrowed)
    with pytest.raises(clr_type("System.Exception"), match="UNKNOWN"):
        borrowed.GetTensorTypeAndShape()


def test_a_borrowed_value_that_was_disposed_is_an_error():
    value = dotnet.to_ort_value(np.arange(3))
    value.clr.Dispose()
    with pytest.raises(ValueError, match="only borrowed"):
        dotnet.from_ort_value(value)


@pytest.mark.parametrize("wrap", [lambda a: a, lambda a: [a]])
def test_a_detached_value_shares_nothing(wrap):
    given = np.arange(3)
    with dotnet.to_ort_value(wrap(given)) as value:
        detached = value.detach()
    given[:] = 9
    assert np.ravel(ir.to_python(dotnet.from_ort_value(detached))).tolist() == [0, 1, 2]
    detached.Dispose()


def test_a_taken_value_survives_its_dispose():
    bare = dotnet.to_ort_value(np.arange(100_000)).detach()
    taken = dotnet.from_ort_value(bare, take=True).numpy()
    bare.Dispose()
    with pytest.raises(ValueError, match="taken"):
        dotnet.from_ort_value(bare)
    del bare
    clr_type("System.GC").Collect()
    clr_type("System.GC").WaitForPendingFinalizers()
    assert taken.sum() == 4_999_950_000


def test_a_borrowed_value_cannot_be_taken():
    with dotnet.to_ort_value(np.arange(3)) as value, pytest.raises(ValueError, match="borrowed"):
        dotnet.from_ort_value(value.clr, take=True)


def test_what_is_no_ort_value_is_refused():
    with pytest.raises(TypeError, match="got ndarray"):
        dotnet.from_ort_value(np.arange(3))
