"""No engine passes a case that one small change has made wrong, and `diff` sees each change to its values."""

import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper, parser

from bridge import BridgeError, conformance, diffing, tracing
from bridge.engines.pool import engines_kept

ENGINES = ["dotnet", "python", "csharp", "reference"]
# Twice the default tolerance of a case, so that no engine's rounding brings a change back within it.
RTOL, ATOL = 2e-3, 1e-5
ROWS, DATA_SETS = 200, 3
MODEL = """<ir_version: 10, opset_import: ["": 21]>
g (float[N,3] x, int64[N] id, string[N] word)
  => (float[N,2] score, bool[N,2] flag, int64[N] next, string[N] echo, float16[N,2] half, double[N,2] wide)
<float[3,2] weights = {0.5, 1.25, 2, 0.75, 1.5, 0.25}, float limit = {3}, int64 step = {1}> {
    score = MatMul(x, weights)
    flag = Greater(score, limit)
    next = Add(id, step)
    echo = Identity(word)
    half = Cast<to = 10>(score)
    wide = Cast<to = 11>(score)
}"""


@pytest.fixture(scope="module")
def faithful(tmp_path_factory):
    """A case that `record` wrote. The engines stay up meanwhile."""
    folder, rng = tmp_path_factory.mktemp("faithful"), np.random.default_rng(0)
    onnx.save(parser.parse_model(MODEL), folder / "model.onnx")
    with engines_kept():
        for number in range(DATA_SETS):
            np.savez(
                folder / "inputs.npz",
                x=rng.uniform(0.5, 2, (ROWS, 3)).astype(np.float32),
                id=rng.integers(2**60, 2**61, ROWS),
                word=rng.choice(["red", "café", "two words", "x"], ROWS),
            )
            conformance.record(folder / "model.onnx", folder / f"{number}", [str(folder / "inputs.npz")])
            if number:
                (folder / f"{number}/test_data_set_0").rename(folder / f"0/test_data_set_{number}")
        yield folder / "0"


def pick(rng, items):
    items = list(items)
    return items[rng.integers(len(items))]


def value_file(rng, case):
    return pick(rng, sorted(case.glob("*/*.pb")))


def edit_value(path, change):
    tensor = onnx.load_tensor(path)
    onnx.save_tensor(numpy_helper.from_array(change(numpy_helper.to_array(tensor).copy()), tensor.name), path)


def one_element(rng, case):
    def change(array):
        at = pick(rng, [0, array.size - 1, rng.integers(array.size)])
        old = array.flat[at]
        match array.dtype.kind:
            case "f":
                array.flat[at] = old * pick(rng, [1.004, 0.996, -1, 0, np.nan, np.inf])
            case "i":
                array.flat[at] = old + pick(rng, [1, -1, 2**32])
            case "b":
                array.flat[at] = not old
            case _:
                array.flat[at] = pick(rng, [f"{old} ", f"{old}\0", f"\ufeff{old}", old.upper(), ""])
        return array

    path = value_file(rng, case)
    edit_value(path, change)
    return path


def shape(rng, case):
    changes = [np.transpose, np.ravel, lambda a: a[None], lambda a: a[..., None], lambda a: a[:-1]]
    edit_value(value_file(rng, case), pick(rng, [*changes, lambda a: a[:1], lambda a: a[:0]]))


def dtype(rng, case):
    others = {"f": [np.float32, np.float64], "i": [np.uint64, np.float64], "b": [np.uint8], "O": [object]}
    edit_value(value_file(rng, case), lambda array: array.astype(pick(rng, others[array.dtype.kind])))


def name(rng, case):
    """Two files exchange their names for their values, or one takes the other's."""
    first = value_file(rng, case)
    second = pick(rng, sorted(first.parent.glob(f"{first.name[:2]}*")))
    ours, theirs = onnx.load_tensor(first), onnx.load_tensor(second)
    ours.name, theirs.name = theirs.name, pick(rng, [ours.name, theirs.name])
    onnx.save_tensor(ours, first)
    onnx.save_tensor(theirs, second)


def file(rng, case):
    """A file is cut short, has a bit flipped, or is overwritten with another."""
    path = value_file(rng, case)
    content = path.read_bytes()
    flipped = bytearray(content)
    flipped[pick(rng, [rng.integers(16), rng.integers(len(content))])] ^= 1 << int(rng.integers(8))
    stale = pick(rng, sorted(case.glob(f"*/{path.name}"))).read_bytes()
    path.write_bytes(pick(rng, [b"", content[:-1], content[: rng.integers(len(content))], flipped, stale]))


def folder(rng, case):
    """One element is wrong, and the name of its data set is misspelt."""
    data_set = one_element(rng, case).parent
    spelling = pick(rng, ["test_dataset_", "test-data-set-", "test_data_", "testdataset", "test data set "])
    data_set.rename(case / f"{spelling}{data_set.name[-1]}")


def weight(rng, case):
    """A weight, the threshold or an integer constant of the model."""
    model = onnx.load(case / "model.onnx")
    tensor = pick(rng, model.graph.initializer)
    if tensor.float_data:
        tensor.float_data[rng.integers(len(tensor.float_data))] *= pick(rng, [1.02, 0.98, -1])
    else:
        tensor.int64_data[0] += 1
    onnx.save(model, case / "model.onnx")


def read(data_set, side):
    tensors = [onnx.load_tensor(path) for path in sorted(data_set.glob(f"{side}_*"))]
    # A name that the model lacks leaves the file to stand for the value in its place.
    graph = onnx.load(data_set.parent / "model.onnx").graph
    names = [value.name for value in getattr(graph, side)]
    found = [tensor.name if tensor.name in names else own for tensor, own in zip(tensors, names, strict=True)]
    return list(zip(found, map(to_array, tensors), strict=True))


def to_array(tensor):
    if tensor.data_type == onnx.TensorProto.STRING:  # numpy's own strings lose a final NUL
        return np.array([text.decode() for text in tensor.string_data], object).reshape(tensor.dims)
    return numpy_helper.to_array(tensor)


def same(got, wanted):
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if got.dtype.kind == "f":
        return np.allclose(got.astype(float), wanted.astype(float), RTOL, ATOL, equal_nan=True)
    return np.array_equal(got, wanted)


def is_wrong(case):
    """Whether the model fails to give what the case expects."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        session = onnxruntime.InferenceSession(case / "model.onnx", options)
        for data_set in case.glob("test*"):
            feed = dict(read(data_set, "input"))
            for output, wanted in read(data_set, "output"):
                if not same(session.run([output], feed)[0], wanted):
                    return True
    except Exception:
        return True
    return False


def harmed_copies(faithful, root, rng, changes):
    copies = []
    for number, change in enumerate(changes):
        copies.append(shutil.copytree(faithful, root / f"{change.__name__}_{number}"))
        change(rng, copies[-1])
    harmed = list(filter(is_wrong, copies))
    print(f"{len(copies)} changes, {len(harmed)} harmful")
    assert len(harmed) >= len(copies) // 2 and not is_wrong(faithful)
    return harmed


def passes(folders):
    """The cases and engines that `conform` passes."""
    with conformance.collect(folders) as cases, ThreadPoolExecutor(1) as executor:
        report = conformance.run(cases, ENGINES, executor=executor)
    assert len(report.cases) == len(folders)
    return [(row.case.path.name, e) for row in report.cases for e in ENGINES if not report.fails(row, e)]


def succeeds(command, *arguments):
    try:
        return command(*arguments).exit_code == 0
    except BridgeError:
        return False


def test_no_engine_passes_a_harmed_case(faithful, rng, rounds, tmp_path):
    changes = [one_element, one_element, shape, dtype, name, file, folder, weight] * 10 * rounds
    harmed = harmed_copies(faithful, tmp_path, rng, changes)
    assert passes([faithful, *harmed]) == [(faithful.name, engine) for engine in ENGINES]


def test_diff_sees_each_harmed_value_from_either_side(faithful, rng, rounds, tmp_path):
    harmed = harmed_copies(faithful, tmp_path, rng, [one_element, shape, dtype, name, file] * 6 * rounds)
    assert succeeds(diffing.diff, faithful, faithful)
    pairs = [pair for case in harmed for pair in [(faithful, case), (case, faithful)]]
    assert [pair for pair in pairs if succeeds(diffing.diff, *pair)] == []


def test_what_record_writes_from_a_harmed_model_fails_diff_and_conform(faithful, rng, rounds, tmp_path):
    inputs = [str(faithful.parent / "inputs.npz")]
    conformance.record(faithful / "model.onnx", tmp_path / "sound", inputs)
    seen = 0
    for case in harmed_copies(faithful, tmp_path, rng, [weight] * 5 * rounds):
        again = tmp_path / f"{case.name}_again"
        conformance.record(case / "model.onnx", again, inputs, engine="dotnet")
        shutil.copy(faithful / "model.onnx", again)
        if is_wrong(again):
            seen += 1
            assert not succeeds(diffing.diff, tmp_path / "sound", again)
            assert passes([again]) == []
    assert seen


def test_compare_fails_on_a_model_that_has_lost_a_part(faithful, rng, rounds, tmp_path):
    """Both engines run the same file, so `compare` can see only a change that stops it from running."""

    def part(rng, case):
        model = onnx.load(case / "model.onnx")
        entries = pick(rng, [model.graph.node, model.graph.initializer, model.graph.input])
        del entries[rng.integers(len(entries))]
        onnx.save(model, case / "model.onnx")

    assert succeeds(tracing.compare, faithful / "model.onnx")
    harmed = harmed_copies(faithful, tmp_path, rng, [part] * 5 * rounds)
    assert [case.name for case in harmed if succeeds(tracing.compare, case / "model.onnx")] == []
