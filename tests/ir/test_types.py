import numpy as np
import pytest

from bridge import InvalidTypeError, ir

F = ir.DataType.FLOAT


def test_types_print_as_they_do_in_errors():
    assert str(ir.TensorType(np.float32, ["N", 3, None])) == "float32[N,3,?]"
    zipped = ir.SequenceType(ir.MapType(ir.DataType.STRING, ir.TensorType(F, [])))
    assert str(ir.OptionalType(zipped)) == "optional<sequence<map<string,float32[]>>>"


def test_a_shape_equals_its_plain_dimensions():
    shape = ir.Shape(["N", np.int64(3), None])
    assert shape == ["N", 3, None] and hash(shape) == hash(("N", 3, None))
    assert not shape.is_static() and not ir.Shape([-1]).is_static() and ir.Shape([0]).is_static()


@pytest.mark.parametrize("shape", ["N", 3, [1.5]])
def test_what_is_no_shape_is_refused(shape):
    with pytest.raises(InvalidTypeError):
        ir.Shape(shape)


@pytest.mark.parametrize(
    ("declared", "fits"),
    [
        (None, True),
        (ir.TensorType(F), True),
        (ir.TensorType(F, ["N", -1]), True),
        (ir.TensorType(F, [2, 4]), False),
        (ir.TensorType(F, [2]), False),
        (ir.TensorType(np.float64), False),
        (ir.SparseTensorType(F, [2, 3]), False),
        (ir.SequenceType(None), False),
    ],
)
def test_a_type_conforms_unless_something_known_differs(declared, fits):
    assert ir.conforms(ir.TensorType(F, [2, 3]), declared) is fits
    assert ir.conforms(ir.SequenceType(ir.TensorType(F, [2, 3])), ir.SequenceType(declared)) is fits
