"""Write our own cases, for what ONNX's suite lacks: `python testdata/write_cases.py [FOLDER]`.

Expected outputs are stated here and never computed by a runtime. The same bytes come out every time.
"""

import json
import shutil
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx

from bridge import ir, serde, testdata
from bridge.compare import Tolerance
from bridge.ir import DataType

FLOAT, INT64, STRING, BOOL = DataType.FLOAT, DataType.INT64, DataType.STRING, DataType.BOOL
ML = "ai.onnx.ml"
VECTOR = ir.TensorType(FLOAT, ["N"])
AWKWARD = ["", " ", "a\0", "\0a", "a\0b", "é", "e\u0301", "日本語", "🙂", "\ufeffx", "a\r\nb", '<b>&"']

Run = tuple[Sequence[object] | Mapping[str, object], Sequence[object] | Mapping[str, object]]


def floats(values: object) -> ir.Tensor:
    return ir.tensor(values, FLOAT)


def op(op_type: str, inputs: list[ir.Value], output: ir.Value, domain: str = "", **attrs: object) -> ir.Node:
    return ir.node(op_type, inputs, attrs, domain=domain, outputs=[output])


def case(
    name: str, inputs: list[ir.Value], nodes: list[ir.Node], *runs: Run, rtol: float = 1e-3
) -> testdata.Case:
    """A case whose outputs are the values that no node takes."""
    taken = dict.fromkeys(value for node in nodes for value in node.inputs if value is not None)
    graph = ir.Graph(
        inputs,
        [value for node in nodes for value in node.outputs if value not in taken],
        nodes=nodes,
        initializers=[value for value in taken if value.const_value is not None],
        name=name,
    )
    opsets = {"": 21} | {node.domain: 3 for node in nodes if node.domain == ML}
    model = ir.Model(graph, ir_version=10, opset_imports=opsets)
    return testdata.Case(name, model, None, [testdata.bind(model, *run) for run in runs], Tolerance(rtol))


def maps() -> list[testdata.Case]:
    cases = []
    for kind, dtype, (a, b, c) in (("int64", INT64, (7, -1, 2**40)), ("string", STRING, ("b", "é", "a"))):
        mapping = ir.MapType(dtype, ir.TensorType(FLOAT, []))
        x = ir.val("x", type=mapping)
        vocabulary = {f"{kind}_vocabulary": [a, b, c]}
        node = ir.node("DictVectorizer", [x], vocabulary, domain=ML, outputs=[ir.val("y", FLOAT, [1, 3])])
        cases.append(case(f"map_input_{kind}", [x], [node], ([{c: 3.5, a: 1.5}], [floats([[1.5, 0, 3.5]])])))

        x, y = ir.val("x", FLOAT, ["N", 3]), ir.val("y", type=ir.SequenceType(mapping))
        node = ir.node("ZipMap", [x], {f"classlabels_{kind}s": [a, b, c]}, domain=ML, outputs=[y])
        rows: Run = [floats([[1, 2, 3], [4, 5, 6]])], [[{a: 1, b: 2, c: 3}, {a: 4, b: 5, c: 6}]]
        cases.append(case(f"map_output_{kind}", [x], [node], rows, ([np.empty((0, 3), np.float32)], [[]])))
    return cases


def optionals() -> list[testdata.Case]:
    cases = []
    for kind, inner, present in (
        ("tensor", VECTOR, floats([1, 2])),
        ("sequence", ir.SequenceType(VECTOR), [floats([1]), floats([2, 3])]),
    ):
        optional = ir.OptionalType(inner)
        x = ir.val("x", type=optional)
        nodes = [
            op("Identity", [x], ir.val("y", type=optional)),
            op("OptionalHasElement", [x], ir.val("has_element", BOOL, [])),
        ]
        runs: list[Run] = [([present], [present, True]), ([None], [None, False])]
        cases.append(case(f"optional_{kind}", [x], nodes, *runs))
        node = op("Optional", [], ir.val("y", type=optional), type=inner)
        cases.append(case(f"optional_{kind}_made_empty", [], [node], ([], [None])))
    return cases


def sequences() -> list[testdata.Case]:
    x, last = ir.val("x", type=ir.SequenceType(VECTOR)), ir.val("last", type=VECTOR)
    insert = op("SequenceInsert", [x, last], ir.val("y", type=x.type))
    none, one = floats([]), floats([1])
    empty = op("SequenceEmpty", [], ir.val("y", type=ir.SequenceType(ir.TensorType(INT64))), dtype=int(INT64))
    text = ir.val("text", STRING, ["N"])
    twice = op("SequenceConstruct", [text, text], ir.val("y", type=ir.SequenceType(text.type)))
    return [
        case("sequence_input", [x, last], [insert], ([[], one], [[one]]), ([[none], one], [[none, one]])),
        case("sequence_made_empty", [], [empty], ([], [[]])),
        case("sequence_of_strings", [text], [twice], ([AWKWARD], [[AWKWARD, AWKWARD]])),
    ]


def strings() -> list[testdata.Case]:
    x = ir.val("x", STRING, ["N"])
    node = op("StringConcat", [x, ir.val("suffix", const_value="é")], ir.val("y", STRING, ["N"]))
    texts = [*AWKWARD, "x" * 300]
    awkward = case("strings_awkward", [x], [node], ([texts], [[f"{text}é" for text in texts]]), ([[]], [[]]))
    # Python's onnxruntime passes UTF-8 only, so these bytes stay inside the model.
    x = ir.val("x", STRING, [3])
    stored = ir.val("stored", const_value=[b"\xff", b"a\0", b"\xc3\xa9"])
    node = op("Equal", [x, stored], ir.val("y", BOOL, [3]))
    return [awkward, case("strings_not_utf8", [x], [node], ([["\ufffd", "a", "é"]], [[False, False, True]]))]


def initializers() -> list[testdata.Case]:
    x = ir.val("x", BOOL, [3])
    node = op("Xor", [x, ir.val("mask", const_value=[True, False, True])], ir.val("y", BOOL, [3]))
    cases = [case("initializer_bool", [x], [node], ([[True, True, False]], [[False, True, True]]))]

    x = ir.val("x", INT64, [3])
    node = op("Gather", [ir.val("words", const_value=["no", "", "sí"]), x], ir.val("y", STRING, [3]))
    cases.append(case("initializer_string", [x], [node], ([[2, 0, 1]], [["sí", "no", ""]])))

    x = ir.val("x", FLOAT, [2, 2])
    sparse = ir.val("bias", const_value=ir.SparseTensor(floats([5, 7]), [1, 2], [2, 2]))
    node = op("Add", [x, sparse], ir.val("y", FLOAT, [2, 2]))
    cases.append(case("initializer_sparse", [x], [node], ([[[1, 2], [3, 4]]], [[[1, 7], [10, 4]]])))

    bias, x = ir.val("bias", const_value=floats([10])), ir.val("x", FLOAT, [1])
    node = op("Add", [x, bias], ir.val("y", FLOAT, [1]))
    overridden: Run = {"x": [1], "bias": [20]}, [[21]]
    return [*cases, case("initializer_as_input", [bias, x], [node], ([[1]], [[11]]), overridden)]


def layouts() -> list[testdata.Case]:
    x = ir.val("x", FLOAT, [-1])
    nodes = [op("Neg", [x], ir.val("negated", FLOAT, [-1])), op("Abs", [x], ir.val("size", FLOAT, [-1]))]
    left_out = case("output_left_out", [x], nodes, ([[-1, 2]], {"size": [1, 2]}))
    x = ir.val("x", FLOAT, [])
    node = op("Sqrt", [x], ir.val("y", FLOAT, []))
    return [left_out, case("tolerance_in_data_json", [x], [node], ([2], [1.4]), rtol=0.02)]


def typed_fields() -> testdata.Case:
    """Each dtype that ML.NET writes, at the ends of its range, copied from input to output."""
    names = "BOOL INT8 UINT8 INT16 UINT16 INT32 UINT32 INT64 UINT64 FLOAT16 FLOAT DOUBLE"
    dtypes = [DataType[name] for name in names.split()]
    inputs = [ir.val(f"x_{dtype}", dtype, [2]) for dtype in dtypes]
    nodes = [op("Identity", [x], ir.val(f"y_{x.dtype}", type=x.type)) for x in inputs]
    values = [ir.tensor([False, True] if t is BOOL else [t.min, t.max], t) for t in dtypes]
    return case("typed_fields", inputs, nodes, (values, values))


def unnamed_inputs() -> testdata.Case:
    inputs = [ir.val(f"x{index}", INT64, [1]) for index in range(12)]
    node = op("Concat", inputs, ir.val("y", INT64, [12]), axis=0)
    return case("unnamed_inputs", inputs, [node], ([[index] for index in range(12)], [list(range(12))]))


def difference(name: str, first: str, second: str) -> testdata.Case:
    a, b = ir.val(first, FLOAT, [1]), ir.val(second, FLOAT, [1])
    return case(name, [a, b], [op("Sub", [a, b], ir.val("y", FLOAT, [1]))], ([[4], [10]], [[-6]]))


def write_other_names(root: Path) -> None:
    """Cases whose files spell the graph's names in another way, and hold them in the order given here."""
    for made, files in (
        (difference("names_respelt", "UnitCost", "Größe"), {"größe": 10, "unit_cost": 4}),
        (difference("names_closest_spelling", "a_b", "ab"), {"AB": 10, "A_B": 4}),
        (difference("names_of_numbers", "x_1_1", "x_11"), {"X11": 10, "x.1.1": 4}),
        (difference("names_unrelated", "input_ids", "mask"), {"input_0": 4, "input_1": 10}),
    ):
        testdata.save_case(made, root / made.name)
        for number, (name, value) in enumerate(files.items()):
            tensor = onnx.numpy_helper.from_array(np.array([value], np.float32), name)
            onnx.save_tensor(tensor, root / made.name / f"test_data_set_0/input_{number}.pb")


def write_other_files(folder: Path) -> None:
    """A case with keys that are no tolerances, and with external data that is named like a value."""
    shutil.rmtree(folder, ignore_errors=True)  # save_case does not replace a file that it did not write.
    testdata.save_case(difference(folder.name, "a", "b"), folder)
    keys = "model_name url total tool protocol atom steps description"
    (folder / "data.json").write_bytes(json.dumps(dict.fromkeys(keys.split(), "rtol") | {"rtol": 0}).encode())
    tensor = onnx.numpy_helper.from_array(np.array([-6], np.float32), "y")
    (folder / "test_data_set_0/output_0.bin").write_bytes(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, "output_0.bin")
    tensor.ClearField("raw_data")
    (folder / "test_data_set_0/output_0.pb").write_bytes(tensor.SerializeToString())


def uint16_stand_ins() -> testdata.Case:
    inputs = [ir.val(f"x_{dtype}", dtype, [2]) for dtype in (DataType.FLOAT16, DataType.BFLOAT16)]
    nodes = [op("Cast", [x], ir.val(f"y_{x.dtype}", FLOAT, [2]), to=int(FLOAT)) for x in inputs]
    return case("uint16_stand_ins", inputs, nodes, ([[1.5, -2]] * 2, [[1.5, -2]] * 2))


def in_typed_field(tensor: ir.Tensor) -> onnx.TensorProto:
    return onnx.helper.make_tensor(tensor.name or "", tensor.dtype, tensor.numpy().shape, tensor.numpy())


def without_name(tensor: ir.Tensor) -> onnx.TensorProto:
    return onnx.numpy_helper.from_array(tensor.numpy())


def as_uint16(tensor: ir.Tensor) -> onnx.TensorProto:
    return onnx.numpy_helper.from_array(tensor.numpy().view(np.uint16), tensor.name)


def write_cases(root: Path) -> None:
    for made in (*maps(), *optionals(), *sequences(), *strings(), *initializers(), *layouts()):
        testdata.save_case(made, root / made.name)
    write_other_names(root)
    write_other_files(root / "files_that_are_no_strays")
    # Other writers store tensors in ways that ours does not, so onnx writes these inputs anew.
    for made, restore in (
        (typed_fields(), in_typed_field),
        (unnamed_inputs(), without_name),
        (uint16_stand_ins(), as_uint16),
    ):
        testdata.save_case(made, root / made.name)
        for path in (root / made.name).glob("*/input_*.pb"):
            tensor = serde.load_data(path)
            assert isinstance(tensor, ir.Tensor)
            onnx.save_tensor(restore(tensor), path)


if __name__ == "__main__":
    write_cases(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent / "cases")
