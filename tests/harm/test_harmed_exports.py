"""`validate --onnx` must not accept an ML.NET export that one small change has made wrong."""

import csv

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper

from bridge import BridgeError, mlnet, serde

# Three times the tolerance of `validate`, so that ML.NET's own rounding cannot bring a change back within it.
RTOL, ATOL = 3e-4, 3e-5
PIPELINES = [
    "sdca_logistic",
    "fasttree_binary",
    "lightgbm_regression",
    "sdca_maximum_entropy",
    "with_schema",
]


def pick(rng, items):
    items = list(items)
    return items[rng.integers(len(items))]


def constant(graph, name, value):
    graph.initializer.append(numpy_helper.from_array(np.asarray(value), name))
    return name


def rewire(graph, output, op_type, *others, before=(), **attributes):
    """Puts a node between an output and whatever made it."""
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = ["sound" if name == output.name else name for name in names]
    graph.node.append(helper.make_node(op_type, [*before, "sound", *others], [output.name], **attributes))


def float_output(rng, graph):
    return pick(rng, (o for o in graph.output if o.type.tensor_type.elem_type == TensorProto.FLOAT))


def weight(rng, graph, feed):
    lists = [a.floats for node in graph.node for a in node.attribute if a.floats]
    values = pick(rng, lists + [tensor.float_data for tensor in graph.initializer if tensor.float_data])
    at = rng.integers(len(values))
    values[at] = values[at] * pick(rng, [1.01, 1.1, -1, np.nan]) + pick(rng, [0, 0.01])


def threshold(rng, graph, feed):
    attributes = [a for node in graph.node for a in node.attribute if a.name in ("threshold", "nodes_values")]
    if not attributes:
        return weight(rng, graph, feed)
    attribute = pick(rng, attributes)
    if attribute.floats:
        attribute.floats[rng.integers(len(attribute.floats))] += rng.normal()
    else:
        attribute.f += rng.normal()


def shape(rng, graph, feed):
    output = float_output(rng, graph)
    output.type.tensor_type.ClearField("shape")
    if rng.random() < 0.5:
        rewire(graph, output, "Transpose")
    else:
        rewire(graph, output, "Pad", constant(graph, "pads", np.int64([0, 0, 0, 1])))


def dtype(rng, graph, feed):
    output = pick(rng, graph.output)
    kind = pick(rng, [TensorProto.DOUBLE, TensorProto.INT64, TensorProto.UINT8, TensorProto.FLOAT16])
    output.type.tensor_type.elem_type = kind
    rewire(graph, output, "Cast", to=kind)


def name(rng, graph, feed):
    first, second = (pick(rng, [*graph.input, *graph.output]).name for _ in range(2))
    renamed = pick(rng, [{first: second, second: first}, {first: first.lower()}, {first: f"{first} "}])
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = renamed.get(value.name, value.name)
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = [renamed.get(each, each) for each in names]


def one_row(rng, graph, feed):
    """One row goes wrong: always, only when it is run alone, or only in a batch."""
    source, rows = next((key, rows) for key, rows in feed.items() if rows.dtype == np.float32)
    first, zero = constant(graph, "first", np.int64([0])), constant(graph, "zero", np.int64(0))
    when, limit = pick(rng, [("Greater", 0), ("Equal", 1), ("Greater", 1)])
    nodes = [
        ("Gather", [source, first], "cell", {"axis": 1}),
        ("Sub", ["cell", constant(graph, "mark", pick(rng, rows[:, 0]))], "distance", {}),
        ("Cast", ["distance"], "other_row", {"to": TensorProto.BOOL}),
        ("Shape", [source], "sizes", {}),
        ("Gather", ["sizes", zero], "count", {}),
        (when, ["count", constant(graph, "limit", np.int64(limit))], "now", {}),
        ("Not", ["now"], "other_time", {}),
        ("Or", ["other_row", "other_time"], "spared", {}),
    ]
    graph.node.extend(helper.make_node(op, inputs, [made], **more) for op, inputs, made, more in nodes)
    wrong = constant(graph, "wrong", np.float32(pick(rng, [0, 7, np.nan, np.inf])))
    rewire(graph, float_output(rng, graph), "Where", wrong, before=["spared"])


def entry(rng, graph, feed):
    """An entry of the file is lost, or is there twice."""
    lists = [graph.node, graph.input, graph.output, graph.initializer, graph.value_info]
    entries = pick(rng, filter(None, [*lists, pick(rng, graph.node).attribute]))
    if rng.random() < 0.5:
        del entries[rng.integers(len(entries))]
    else:
        entries.append(pick(rng, entries))


def declaration(rng, graph, feed):
    """The graph says something false about a value."""
    declared = pick(rng, [*graph.input, *graph.output, *graph.value_info]).type.tensor_type
    if declared.shape.dim and rng.random() < 0.5:
        pick(rng, declared.shape.dim).dim_value = int(rng.integers(1, 6))
    else:
        declared.elem_type = pick(rng, [TensorProto.UNDEFINED, TensorProto.DOUBLE, TensorProto.INT32])


CHANGES = [weight, threshold, shape, dtype, name, one_row, entry, declaration]


def read_feed(graph, path):
    with path.open(encoding="utf-8", newline="") as file:
        header, *rows = csv.reader(file)
    feed = {}
    for value in graph.input:
        cells = np.array(rows, object)[:, [field.split(".")[0] == value.name for field in header]]
        kind = helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        feed[value.name] = cells == "True" if kind == np.bool_ else cells.astype(kind)
    return feed


def answers(path, names, feed):
    """Each output as a matrix, from one batch and then from each row alone."""
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    session = onnxruntime.InferenceSession(path, options)
    feed = {value.name: feed[value.name] for value in session.get_inputs()}
    count = len(next(iter(feed.values())))
    alone = [session.run(names, {key: rows[[at]] for key, rows in feed.items()}) for at in range(count)]
    return [*session.run(names, feed), *map(np.concatenate, zip(*alone, strict=True))]


def is_harmed(path, names, feed, sound):
    try:
        found = answers(path, names, feed)
    except Exception:
        return True
    return not all(map(same, found, sound))


def same(got, wanted):
    if (got.dtype, got.shape) != (wanted.dtype, wanted.shape):
        return False
    if got.dtype.kind == "f":
        return np.allclose(got, wanted, RTOL, ATOL, equal_nan=True)
    return np.array_equal(got, wanted)


def is_accepted(pipeline, data, path):
    try:
        return mlnet.validate(pipeline, data, onnx=path).exit_code == 0
    except BridgeError:
        return False


@pytest.mark.parametrize("fixture", PIPELINES)
def test_validate_accepts_no_harmed_export(fixture, trained, rng, rounds, tmp_path):
    pipeline, data = mlnet.load(trained / fixture / "model.zip"), trained / fixture / "data.csv"
    faithful, path = serde.to_proto(pipeline.to_onnx()), tmp_path / "faithful.onnx"
    onnx.save(faithful, path)
    assert is_accepted(pipeline, data, path)
    # ML.NET adds outputs that only carry metadata, such as "mlnet.Features.unusedOutput".
    names = [output.name for output in faithful.graph.output if output.name.endswith(".output")]
    feed = read_feed(faithful.graph, data)
    sound = answers(path, names, feed)

    harmed = []
    for number, change in enumerate(CHANGES * rounds):
        model, path = onnx.ModelProto(), tmp_path / f"{change.__name__}_{number}.onnx"
        model.CopyFrom(faithful)
        change(rng, model.graph, feed)
        onnx.save(model, path)
        if is_harmed(path, names, feed, sound):
            harmed.append(path)
    print(f"{fixture}: {len(CHANGES) * rounds} changes, {len(harmed)} harmful")
    assert len(harmed) >= len(CHANGES) * rounds // 3
    assert [path.name for path in harmed if is_accepted(pipeline, data, path)] == []
