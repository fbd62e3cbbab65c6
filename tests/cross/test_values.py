"""Each writer is read by each reader, bit for bit."""

import runpy
from pathlib import Path

import numpy as np
import pytest

from bridge import ir, serde, testdata
from bridge.dotnet import cases

D = ir.DataType
gold = runpy.run_path(Path(__file__).parents[2] / "testdata" / "write_gold.py")
pytestmark = pytest.mark.usefixtures("no_leak")

NOT_IN_ORT = (D.UNDEFINED, D.COMPLEX64, D.COMPLEX128, D.FLOAT6E2M3, D.FLOAT6E3M2)
HELD = [dtype for dtype in D if dtype not in NOT_IN_ORT]
PLAIN = [dtype for dtype in HELD if dtype <= D.BFLOAT16]


def bits(data):
    """All that a value is, but for the order of a map and the form of sparse indices."""
    match data:
        case ir.Tensor():
            content = list(data.string_data()) if data.dtype.is_string() else data.tobytes()
            return data.dtype, list(data.shape), content
        case ir.SparseTensor():
            return "sparse", list(data.shape), data.flat_indices().tolist(), bits(data.values)
        case ir.Sequence():
            return "sequence", kind(data.elem_type), [bits(element) for element in data]
        case ir.Map():
            order = np.argsort(data.keys.numpy())
            return "map", *(bits(ir.Tensor(column.numpy()[order])) for column in (data.keys, data.values))
    return "optional", kind(data.elem_type), None if data.value is None else bits(data.value)


def kind(declared):
    match declared:
        case ir.MapType():
            return declared.key_type, kind(declared.value_type)
        case ir.SequenceType():
            return [kind(declared.elem_type)]
    return declared.dtype


def all_bits(values):
    return {name: bits(data) for name, data in values.items()}


def tensor(rng, dtype, shape=None):
    shape = rng.choice([0, 1, 2, 3, 3, 5, 5], rng.integers(4)).tolist() if shape is None else shape
    count = int(np.prod(shape))
    if dtype.is_string():
        return ir.Tensor(np.array([rng.bytes(rng.integers(6)) for _ in range(count)], object).reshape(shape))
    raw = rng.integers(0, 256, (count, dtype.numpy().itemsize), np.uint8)
    raw &= 1 if dtype is D.BOOL else 2 ** min(dtype.bitwidth, 8) - 1
    return ir.Tensor(raw.view(dtype.numpy()).reshape(shape))


def sparse(rng, dtype):
    shape = rng.integers(1, 5, rng.integers(1, 4)).tolist()
    flat = np.flatnonzero(rng.random(shape) < 0.4)
    indices = flat if rng.integers(2) else np.stack(np.unravel_index(flat, shape), axis=1)
    return ir.SparseTensor(tensor(rng, dtype, [flat.size]), indices, shape)


def sequence(rng, dtype):
    return ir.Sequence([tensor(rng, dtype) for _ in range(rng.integers(4))], ir.TensorType(dtype))


def a_map(rng, key, value):
    keys = rng.permutation(np.unique(tensor(rng, key, [int(rng.integers(5))]).numpy()))
    return ir.Map(ir.Tensor(keys), tensor(rng, value, [keys.size]))


def maps(rng, key):
    elements = [a_map(rng, key, D.FLOAT) for _ in range(rng.integers(3))]
    return ir.Sequence(elements, ir.MapType(key, ir.TensorType(D.FLOAT)))


def optional(rng, held):
    return ir.Optional(held if rng.integers(2) else None, held.type)


KEYS = (D.INT64, D.STRING)
KINDS = {
    "tensor": lambda rng: [tensor(rng, dtype) for dtype in HELD],
    "sparse": lambda rng: [sparse(rng, dtype) for dtype in PLAIN if not dtype.is_string()],
    "sequence": lambda rng: [sequence(rng, dtype) for dtype in PLAIN],
    "map": lambda rng: [a_map(rng, key, value) for key in KEYS for value in (*KEYS, D.FLOAT, D.DOUBLE)],
    "sequence_of_maps": lambda rng: [maps(rng, key) for key in KEYS],
    "optional": lambda rng: [
        optional(rng, make(rng, dtype)) for dtype in PLAIN for make in (tensor, sequence)
    ],
}


def read_python(folder):
    return testdata.load_case(folder).data_sets[0]


READERS = {"python": read_python, "csharp": lambda folder: testdata.DataSet("", *cases.read(folder)[0])}


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("family", KINDS)
def test_generated_values_pass_from_each_writer_to_each_reader(tmp_path, family, seed):
    values = {f"v{at}": data for at, data in enumerate(KINDS[family](np.random.default_rng(seed)))}
    gold["write_python"](tmp_path / "python", values, values)
    cases.write(tmp_path / "csharp", tmp_path / "python" / "model.onnx", values, values)
    for writer in ("python", "csharp"):
        for reader, read in READERS.items():
            found = read(tmp_path / writer)
            assert all_bits(found.inputs) == all_bits(values), f"{reader} reads {writer}"
            assert all_bits(found.outputs) == all_bits(values), f"{reader} reads {writer}"


@pytest.mark.parametrize("seed", range(3))
def test_what_no_ort_value_holds_passes_through_the_csharp_messages(seed):
    rng = np.random.default_rng(seed)
    values = [tensor(rng, dtype) for dtype in (D.COMPLEX64, D.COMPLEX128)]
    values += [sparse(rng, D.STRING), sparse(rng, D.INT4), sequence(rng, D.FLOAT8E5M2)]
    values += [ir.Sequence([sequence(rng, D.INT8), sequence(rng, D.INT8)])]
    values += [a_map(rng, key, D.FLOAT16) for key in (D.INT8, D.UINT32, D.UINT64)]
    for data in values:
        sent = tuple(serde.to_proto(part).SerializeToString() for part in (data.type, data))
        assert bits(serde.data_from_bytes(cases.rewrite(sent), data.type)) == bits(data)


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("writer", ["python", "csharp"])
def test_the_gold_files_still_read_as_they_were_written(writer, reader):
    found = READERS[reader](gold["GOLD"] / writer)
    assert all_bits(found.inputs) == all_bits(gold["VALUES"])
    assert all_bits(found.outputs) == {name: bits(gold["VALUES"][name]) for name in gold["OUTPUTS"]}


@pytest.mark.parametrize("folder", testdata.find_cases(gold["GOLD"].parent / "cases"), ids=lambda at: at.name)
def test_both_readers_see_the_same_in_our_own_cases(folder):
    in_python = [
        (all_bits(one.inputs), all_bits(one.outputs)) for one in testdata.load_case(folder).data_sets
    ]
    assert [tuple(map(all_bits, sides)) for sides in cases.read(folder)] == in_python
