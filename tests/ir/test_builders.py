import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest

from bridge import BridgeError, InvalidTypeError, InvalidValueError, ir


@pytest.mark.parametrize(
    ("given", "kind", "value"),
    [
        (np.int32(3), "INT", 3),
        (np.True_, "INT", 1),
        (np.float32(0.5), "FLOAT", 0.5),
        (ml_dtypes.bfloat16(0.5), "FLOAT", 0.5),
        (b"text", "STRING", "text"),
        (b"\xff", "STRING", b"\xff"),
        ([np.int64(1), 2], "INTS", (1, 2)),
        ([1, 0.5], "FLOATS", (1.0, 0.5)),
        (["a", b"\xff"], "STRINGS", ("a", b"\xff")),
    ],
)
def test_attributes_are_normalised(given, kind, value):
    attribute = ir.node("Op", [], {"a": given}).attributes["a"]
    assert (attribute.type.name, repr(attribute.value)) == (kind, repr(value))


@pytest.mark.parametrize("given", [[], [1, "a"], [[1]], 2**63, {"a": 1}, 1j])
def test_an_attribute_of_no_clear_type_is_refused(given):
    with pytest.raises(BridgeError, match="attribute 'a'"):
        ir.node("Op", [], {"a": given})


def test_accessors_check_the_type():
    attributes = ir.node("Op", [], {"t": np.arange(2), "s": b"\xff", "absent": None}).attributes
    assert list(attributes) == ["t", "s"]
    assert attributes["t"].as_tensor().numpy().tolist() == [0, 1]
    with pytest.raises(InvalidTypeError, match="is TENSOR, not INTS"):
        attributes["t"].as_ints()
    with pytest.raises(InvalidValueError, match="not UTF-8"):
        attributes["s"].as_string()
    with pytest.raises(InvalidTypeError, match="expected INT, got float"):
        ir.Attr("i", ir.AttributeType.INT, 1.5)


def test_a_constant_supplies_what_is_not_stated():
    assert str(ir.val("w", const_value=[True]).type) == "bool[1]"
    assert str(ir.val("w", np.uint8, const_value=[1, 2]).const_value.type) == "uint8[2]"
    assert str(ir.val("w", shape=["N"], const_value=["a"]).type) == "string[N]"


@pytest.mark.parametrize(
    "stated",
    [
        {"dtype": np.float32},
        {"shape": [3]},
        {"type": ir.SequenceType(None)},
        {"dtype": np.float64, "type": ir.TensorType(np.float64)},
    ],
)
def test_a_contradiction_is_refused(stated):
    with pytest.raises(InvalidValueError, match="value 'w'"):
        ir.val("w", const_value=np.zeros(2), **stated)


def test_the_package_and_the_ir_import_neither_onnx_nor_dotnet():
    script = (
        "import sys, bridge; bridge.ir.val('x'); print({'onnx', 'google.protobuf', 'clr'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
