"""Writes pairs/pairs.json: values that are nearly equal, with the verdict that every comparer must reach.

An entry has `agree`, `rtol`, `atol`, and for `actual` and `expected` a `type` (TypeProto) and a `value`
(the message that the type selects), in base64. The verdicts are stated here, not computed.
"""

import base64
import json
from pathlib import Path

import ml_dtypes as ml
import numpy as np

from bridge import ir, serde

INF, NAN, MAX = np.inf, np.nan, np.finfo(np.float64).max
f16, f32, f64, c64, i64 = np.float16, np.float32, np.float64, np.complex64, np.int64
FLOATS, INTS = ir.TensorType(ir.DataType.FLOAT), ir.TensorType(ir.DataType.INT64)
EXACT = {"rtol": 0, "atol": 0}


def narrow(dtype, *values):
    return np.array(values, f64).astype(dtype)


def strings(*values):
    return np.array(values, object)


def sparse(values, indices, shape=(2, 3)):
    return ir.SparseTensor(f32(values), indices, shape)


AGREE = {
    "inside_rtol": (f32([1000.9]), f32([1000])),
    "on_the_bound": (f64([1.75]), f64([1]), {"rtol": 0.5, "atol": 0.25}),
    "inside_atol": (f64([9e-8]), f64([0])),
    "rtol_scales_with_expected": (f64([1]), f64([2]), {"rtol": 0.5, "atol": 0}),
    "zeros_of_both_signs": (f32([-0.0]), f32([0.0]), EXACT),
    "nans_of_other_bits": (np.uint32([0xFFC00001]).view(f32), f32([NAN]), EXACT),
    "same_infinities": (f32([INF, -INF]), f32([INF, -INF])),
    "near_the_largest_float64": (f64([MAX * 0.9999]), f64([MAX])),
    "float16_one_step": (f16([1 + 2**-10]), f16([1])),
    "bfloat16_two_steps": (narrow(ml.bfloat16, 1 + 2**-6), narrow(ml.bfloat16, 1)),
    "float8_one_step_allowed": (
        narrow(ml.float8_e4m3fn, 1.125),
        narrow(ml.float8_e4m3fn, 1),
        {"rtol": 0.125},
    ),
    "float8_nans": (np.uint8([0xFF]).view(ml.float8_e4m3fn), np.uint8([0x7F]).view(ml.float8_e4m3fn)),
    "float4_zeros": (narrow(ml.float4_e2m1fn, -0.0), narrow(ml.float4_e2m1fn, 0.0), EXACT),
    "complex_by_magnitude": (c64([1000 + 0.9j]), c64([1000])),
    "no_elements": (np.zeros((0, 3), f32), np.zeros((0, 3), f32)),
    "sparse_stored_zero": (sparse([1, 0], [1, 4]), sparse([1], [1])),
    "sparse_flat_and_coordinates": (sparse([1, 2], [1, 5]), sparse([1, 2], [[0, 1], [1, 2]])),
    "sequence_inside_rtol": ([f32([1]), f32([1000.9])], [f32([1]), f32([1000])]),
    "empty_sequences": (ir.Sequence([], FLOATS), ir.Sequence([], FLOATS)),
    "map_in_another_order": (ir.Map([2, 1], f32([20.001, 10])), ir.Map([1, 2], f32([10, 20]))),
    "empty_optionals": (ir.Optional(None, FLOATS), ir.Optional(None, FLOATS)),
}
DIFFER = {
    "outside_rtol": (f32([1001.1]), f32([1000])),
    "one_step_past_the_bound": (f64([np.nextafter(1.75, 2)]), f64([1]), {"rtol": 0.5, "atol": 0.25}),
    "outside_atol": (f64([1.1e-7]), f64([0])),
    "rtol_does_not_scale_with_actual": (f64([2]), f64([1]), {"rtol": 0.5, "atol": 0}),
    "smallest_subnormal": (f64([5e-324]), f64([0]), EXACT),
    "nan_for_a_number": (f32([NAN]), f32([1]), {"atol": 1e30}),
    "number_for_a_nan": (f32([1]), f32([NAN]), {"atol": 1e30}),
    "opposite_infinities": (f32([-INF]), f32([INF])),
    "number_for_an_infinity": (f64([MAX]), f64([INF])),
    "difference_overflows": (f64([-MAX]), f64([MAX]), {"rtol": 1.5}),
    "last_of_many": (np.append(np.ones(66, f16), f16(2)), np.ones(67, f16)),
    "float16_two_steps": (f16([1 + 2**-9]), f16([1])),
    "bfloat16_three_steps": (narrow(ml.bfloat16, 1 + 3 * 2**-7), narrow(ml.bfloat16, 1)),
    "bfloat16_tightened": (narrow(ml.bfloat16, 1 + 2**-7), narrow(ml.bfloat16, 1), {"rtol": 1e-4}),
    "float8_one_step": (narrow(ml.float8_e5m2, 1.25), narrow(ml.float8_e5m2, 1)),
    "float8_fnuz_nan_for_zero": (narrow(ml.float8_e4m3fnuz, NAN), narrow(ml.float8_e4m3fnuz, 0)),
    "complex_outside_rtol": (c64([1000.8 + 0.8j]), c64([1000])),
    "complex_beside_an_infinity": (c64([complex(INF, 1.0001)]), c64([complex(INF, 1)])),
    "integers_have_no_tolerance": (np.int32([100001]), np.int32([100000]), {"atol": 5}),
    "int64_past_float64": (i64([2**53 + 1]), i64([2**53])),
    "uint64_top_bit": (np.uint64([2**64 - 1]), np.uint64([2**63 - 1])),
    "int4_last_of_three": (narrow(ml.int4, 1, 2, -8), narrow(ml.int4, 1, 2, 0)),
    "bools": (np.array([True, False]), np.array([True, True])),
    "strings_after_a_nul": (strings(b"a\0b"), strings(b"a\0c")),
    "strings_not_utf8": (strings(b"\xff"), strings(b"\xfe")),
    "strings_composed_otherwise": (strings("\u00e9"), strings("e\u0301")),
    "strings_cut_elsewhere": (strings("ab", "c"), strings("a", "bc")),
    "dtype": (f64([1]), f32([1])),
    "dtype_of_the_same_bits": (np.uint8([1]), np.int8([1])),
    "scalar_for_a_vector": (np.array(1, f32), f32([1])),
    "shape_transposed": (np.ones((2, 3), f32), np.ones((3, 2), f32)),
    "shape_of_no_elements": (np.zeros((0, 3), f32), np.zeros((3, 0), f32)),
    "sparse_elsewhere": (sparse([1], [1]), sparse([1], [2])),
    "sparse_one_more": (sparse([1, 1], [1, 2]), sparse([1], [1])),
    "sparse_for_dense": (sparse([1], [0], [1]), f32([1])),
    "sequence_longer": ([f32([1]), f32([1])], [f32([1])]),
    "sequence_in_another_order": ([f32([1]), f32([2])], [f32([2]), f32([1])]),
    "empty_sequences_of_other_types": (ir.Sequence([], INTS), ir.Sequence([], FLOATS)),
    "map_values_swapped": (ir.Map([2, 1], f32([10, 20])), ir.Map([1, 2], f32([10, 20]))),
    "map_one_key_more": (ir.Map([1, 2], f32([1, 1])), ir.Map([1], f32([1]))),
    "map_keys_in_another_case": (ir.Map(["A"], f32([1])), ir.Map(["a"], f32([1]))),
    "map_in_a_sequence": ([ir.Map([1], f32([1.1]))], [ir.Map([1], f32([1]))]),
    "optional_empty_for_full": (ir.Optional(None, FLOATS), ir.Optional(f32([]))),
    "optional_full_for_empty": (ir.Optional(f32([])), ir.Optional(None, FLOATS)),
    "optional_values": (ir.Optional(f32([1.1])), ir.Optional(f32([1]))),
    "empty_optionals_of_other_types": (ir.Optional(None, INTS), ir.Optional(None, FLOATS)),
}


def side(value):
    data = ir.to_data(value)
    messages = {"type": serde.to_proto(data.type), "value": serde.to_proto(data)}
    return {key: base64.b64encode(message.SerializeToString()).decode() for key, message in messages.items()}


def entry(agree, actual, expected, tolerance=None):
    sides = {"actual": side(actual), "expected": side(expected)}
    return {"agree": agree, "rtol": 1e-3, "atol": 1e-7} | (tolerance or {}) | sides


if __name__ == "__main__":
    lines = [
        f"{json.dumps(name)}: {json.dumps(entry(agree, *pair))}"
        for agree, pairs in ((True, AGREE), (False, DIFFER))
        for name, pair in pairs.items()
    ]
    (Path(__file__).parent / "pairs" / "pairs.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
