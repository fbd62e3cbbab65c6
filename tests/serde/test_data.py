import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from bridge import FormatError, InvalidTypeError, ir, serde

FLOATS = ir.TensorType(np.float32)
ARRAY = np.array([1.5, 2.5], np.float32)
MESSAGES = {
    FLOATS: numpy_helper.from_array(ARRAY, "x"),
    ir.SparseTensorType(np.float32): helper.make_sparse_tensor(
        numpy_helper.from_array(ARRAY, "x"), numpy_helper.from_array(np.array([0, 3])), [2, 2]
    ),
    ir.SequenceType(FLOATS): numpy_helper.from_list([ARRAY, ARRAY[:1]], "x"),
    ir.MapType(np.int64, FLOATS): numpy_helper.from_dict({7: ARRAY[0], -1: ARRAY[1]}, "x"),
    ir.OptionalType(FLOATS): numpy_helper.from_optional(ARRAY, "x"),
}


@pytest.mark.parametrize("kind", MESSAGES, ids=str)
def test_each_kind_is_read_and_written_as_onnx_writes_it(tmp_path, kind):
    proto = MESSAGES[kind]
    data = serde.data_from_bytes(proto.SerializeToString(), kind)
    assert data.name == "x" and ir.conforms(data.type, kind)
    serde.save_data(data, tmp_path / "x.pb")
    assert (tmp_path / "x.pb").read_bytes() == proto.SerializeToString()
    serde.save_data(data, tmp_path / "x.pb", name="y")
    assert (serde.load_data(tmp_path / "x.pb", kind).name, data.name) == ("y", "x")


@pytest.mark.parametrize("value", [{"a\0": 1.5, "": 2.5}, {3: "x"}, [{1: 0.5}, {2: 1.5}], [[{1: 2}], []]])
def test_containers_survive(value):
    assert ir.to_python(serde.from_proto(serde.to_proto(ir.to_data(value)))) == value


def test_map_values_may_have_the_shape_one():
    proto = numpy_helper.from_dict({1: ARRAY[:1], 2: ARRAY[1:]})
    assert ir.to_python(serde.from_proto(proto)) == {1: 1.5, 2: 2.5}
    vectors = ir.MapType(np.int64, ir.TensorType(np.float32, [1]))
    assert serde.from_proto(proto, vectors).type == vectors


@pytest.mark.parametrize(
    ("proto", "kind", "value"),
    [
        (onnx.OptionalProto(), ir.OptionalType(FLOATS), None),
        (onnx.OptionalProto(elem_type=3), ir.OptionalType(ir.SequenceType(FLOATS)), None),
        (onnx.SequenceProto(elem_type=1), ir.SequenceType(FLOATS), []),
        (onnx.MapProto(key_type=8), ir.MapType(ir.DataType.STRING, FLOATS), {}),
    ],
)
def test_the_type_completes_an_empty_container(proto, kind, value):
    data = serde.data_from_bytes(proto.SerializeToString(), kind)
    assert (data.type, ir.to_python(data)) == (kind, value)
    assert serde.from_proto(serde.to_proto(data), kind).type == kind


def test_the_type_casts_nothing():
    stand_in = numpy_helper.from_list([np.zeros(1, np.uint16)])
    assert str(serde.from_proto(stand_in, ir.SequenceType(FLOATS)).type) == "sequence<uint16[1]>"


def test_a_file_of_another_kind_is_refused():
    for stored, proto in MESSAGES.items():
        for asked in MESSAGES:
            # An optional has the very bytes of a sequence of one.
            if asked != stored and (stored, asked) != (ir.OptionalType(FLOATS), ir.SequenceType(FLOATS)):
                with pytest.raises(FormatError):
                    serde.data_from_bytes(proto.SerializeToString(), asked)


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (onnx.SequenceProto(elem_type=4, tensor_values=[MESSAGES[FLOATS]]), "elem_type is MAP"),
        (onnx.MapProto(key_type=7, keys=[1]), r"keys \[N\] and values \[N\]"),
        (onnx.MapProto(key_type=7, string_keys=[b"a"]), "keys of the other kind"),
        (onnx.MapProto(key_type=1), "key_type is float32"),
        (onnx.MapProto(key_type=2, keys=[300]), "cannot hold 300"),
    ],
)
def test_a_container_that_contradicts_itself_is_refused(proto, message):
    with pytest.raises(FormatError, match=message):
        serde.from_proto(proto)


def nested(depth):
    inner = outer = onnx.SequenceProto()
    for _ in range(depth - 1):
        inner.elem_type = onnx.SequenceProto.SEQUENCE
        inner = inner.sequence_values.add()
    inner.elem_type = onnx.SequenceProto.TENSOR
    return outer


def test_nesting_is_read_up_to_the_limit_and_no_further():
    assert serde.to_proto(serde.from_proto(nested(30))) == nested(30)
    for depth in (31, 200):
        with pytest.raises(FormatError, match="nested more than 30 deep"):
            serde.data_from_bytes(nested(depth).SerializeToString(), ir.SequenceType(None))


def test_what_has_no_message_is_refused():
    for call in (
        lambda: serde.to_proto([1]),
        lambda: serde.from_proto(b""),
        lambda: serde.data_from_bytes(b"", ir.OpaqueType()),
    ):
        with pytest.raises(InvalidTypeError):
            call()
