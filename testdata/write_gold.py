"""The values in gold/python and gold/csharp, each folder written by that language's writer.

The files are frozen: they show that what was once written can still be read. This script only
writes a folder that is missing.
"""

from pathlib import Path

import numpy as np

from bridge import ir, testdata
from bridge.dotnet import cases

D = ir.DataType
GOLD = Path(__file__).parent / "gold"
FLOATS = ir.TensorType(D.FLOAT)
# Read at any width, these hold a negative zero, NaNs with a payload, a subnormal and the extreme integers.
BITS = bytes.fromhex("0000000000000080 ffffffffffffff7f 0100c0ff0100807f 0100000000000000 1234 56789abcdef0")


def of_bits(dtype):
    count = len(BITS) * 8 // dtype.bitwidth
    return ir.Tensor.from_bytes(BITS, dtype, [count])


WIDTHS = (D.FLOAT, D.DOUBLE, D.FLOAT16, D.BFLOAT16, D.FLOAT8E4M3FN, D.INT8, D.UINT16, D.INT64, D.UINT64)
VALUES = {str(dtype): of_bits(dtype) for dtype in WIDTHS} | {
    "int4_odd_count": ir.Tensor.from_bytes(b"\x87\x0f", D.INT4, [3]),
    "bool": ir.tensor([[True, False], [False, True]]),
    "scalar": ir.tensor(np.int32(-7)),
    "no_elements": ir.tensor(np.zeros((2, 0, 3), np.float32)),
    "strings": ir.tensor([b"", b"a\0b", b"\xff", "é\U0001f600".encode()]),
    "sparse": ir.SparseTensor(np.float32([1.5, -2]), [[0, 2], [1, 0]], [2, 3]),
    "sequence": ir.Sequence([np.int64([1, 2]), np.int64([])]),
    "sequence_empty": ir.Sequence([], FLOATS),
    "sequence_of_maps": ir.Sequence([ir.Map([0, 1], np.float32([0.25, 0.75]))]),
    "map_int64": ir.Map([-(2**63), 5], np.float64([0.1, np.inf])),
    "map_string": ir.Map(["", "é"], ["x", ""]),
    "map_empty": ir.Map(np.int64([]), np.float32([])),
    "optional": ir.Optional(np.float32([3])),
    "optional_empty": ir.Optional(None, FLOATS),
    "optional_of_empty_sequence": ir.Optional(ir.Sequence([], FLOATS)),
}
OUTPUTS = {name: VALUES[name] for name in ("float32", "optional_empty")}


def passing_through(inputs, outputs):
    """A model without nodes, whose outputs are those of its inputs."""
    values = {name: ir.val(name, type=data.type) for name, data in inputs.items()}
    graph = ir.Graph(list(values.values()), [values[name] for name in outputs], nodes=[], name="g")
    return ir.Model(graph, ir_version=10, opset_imports={"": 21})


def write_python(folder, inputs, outputs):
    model = passing_through(inputs, outputs)
    testdata.save_case(
        testdata.Case("gold", model, data_sets=[testdata.bind(model, inputs, outputs)]), folder
    )


if __name__ == "__main__":
    if not (GOLD / "python").exists():
        write_python(GOLD / "python", VALUES, OUTPUTS)
    if not (GOLD / "csharp").exists():
        cases.write(GOLD / "csharp", GOLD / "python" / "model.onnx", VALUES, OUTPUTS)
