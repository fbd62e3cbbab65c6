"""Python's onnxruntime, fed and read as IR data.

Its `run` speaks numpy, which has no bfloat16, float8 or sub-byte types, so those go through OrtValues.
What the binding can pass in neither way is an UnsupportedError.
"""

import ctypes
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from bridge import ir
from bridge.errors import BridgeError, InvalidValueError, UnsupportedError, runtime_error


class PythonSession:
    """A model on the CPU provider. `run_data` needs the declared `types` of its outputs."""

    def __init__(self, file: Path | bytes, types: Mapping[str, ir.Type | None], options: Any) -> None:
        with _runtime_errors():
            self._session = session = onnxruntime.InferenceSession(
                file, options, ["CPUExecutionProvider"], enable_fallback=False
            )
        self.run, self.get_inputs, self.get_outputs = session.run, session.get_inputs, session.get_outputs
        self.get_overridable_initializers = session.get_overridable_initializers
        self._types = dict(types)
        for output in session.get_outputs():
            dtype = output.type.removeprefix("tensor(").removesuffix(")").upper()
            if self._types.get(output.name) is None and dtype in ir.DataType.__members__:
                self._types[output.name] = ir.TensorType(ir.DataType[dtype])

    def run_data(self, names: list[str], inputs: dict[str, ir.Data]) -> list[ir.Data]:
        """The outputs called `names`. A model with both narrow and other outputs is run twice."""
        present = {name: data for name, given in inputs.items() if (data := _unwrap(given)) is not None}
        narrow = [name for name in names if _is_narrow(self._types[name])]
        others = [name for name in names if name not in narrow]
        outputs: dict[str, object] = {}
        with _runtime_errors():
            if narrow:
                values = {name: _to_ort_value(data) for name, data in present.items()}
                results = self._session.run_with_ort_values(narrow, values)
                outputs |= zip(narrow, map(_from_ort_value, results), strict=True)
            if others:
                feeds = {name: _to_feed(data) for name, data in present.items()}
                outputs |= zip(others, map(_from_result, self._session.run(others, feeds)), strict=True)
        return [_to_data(outputs[name], self._types[name]) for name in names]


@contextmanager
def _runtime_errors() -> Iterator[None]:
    try:
        yield
    except BridgeError:
        raise
    except UnicodeDecodeError as error:
        raise _cannot("return strings that are not UTF-8") from error
    except Exception as error:  # The binding's exceptions share no other base.
        raise runtime_error(str(error)) from error


def _cannot(what: str) -> UnsupportedError:
    return UnsupportedError(f"Python's onnxruntime cannot {what}")


def _unwrap(data: ir.Data) -> ir.Data | None:
    return data.value if isinstance(data, ir.Optional) else data


def _is_narrow(kind: ir.Type | None) -> bool:
    match kind:
        case ir.TensorType() | ir.SparseTensorType():
            return kind.dtype >= ir.DataType.BFLOAT16
        case ir.SequenceType() | ir.OptionalType():
            return _is_narrow(kind.elem_type)
    return False


def _to_feed(data: ir.Data) -> object:
    if isinstance(data, ir.SparseTensor) or _is_narrow(data.type):
        return _to_ort_value(data)
    match data:
        case ir.Sequence(elem_type=ir.MapType()):
            # It refuses a list of dicts, and of any other iterable it repeats the first.
            raise _cannot("take a sequence of maps")
        case ir.Map() if not len(data):
            raise _cannot("take an empty map")
        case ir.Map() if data.type.value_type != ir.TensorType(ir.DataType.FLOAT):
            raise _cannot("take a map whose values are not float32")
    try:
        return ir.to_python(data)
    except InvalidValueError as error:
        raise _cannot("take strings that are not UTF-8") from error


def _to_ort_value(data: ir.Data) -> Any:
    if isinstance(data, ir.SparseTensor) and not (data.dtype.is_string() or _is_narrow(data.type)):
        sparse = onnxruntime.SparseTensor.sparse_coo_from_numpy(
            np.array(data.shape, np.int64),
            np.ascontiguousarray(data.values.numpy()),
            np.ascontiguousarray(data.indices.numpy(), np.int64),
            onnxruntime.OrtDevice.make("cpu", 0),
        )
        value = onnxruntime.OrtValue.ort_value_from_sparse_tensor(sparse)
        value.owner = sparse  # It roots the arrays, whose memory the value borrows.
        return value
    if not isinstance(data, ir.Tensor) or data.dtype.is_string():
        raise _cannot(f"take {data.type} as an OrtValue")
    try:
        value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(list(data.shape), int(data.dtype))
    except RuntimeError as error:
        raise _cannot(f"take {data.dtype} tensors") from error
    raw = data.tobytes()
    # Some releases number the newest types otherwise than ONNX, and would make a tensor of another size.
    if _dtype(value) != data.dtype or value.tensor_size_in_bytes() != len(raw):
        raise _cannot(f"take {data.dtype} tensors")
    if raw:
        ctypes.memmove(value.data_ptr(), raw, len(raw))
    return value


def _dtype(value: Any) -> ir.DataType:
    return ir.DataType[value.data_type().removeprefix("tensor(").removesuffix(")").upper()]


def _from_ort_value(value: Any) -> ir.Tensor | None:
    if not value.has_value():
        return None
    if not value.is_tensor():
        raise _cannot(f"return {value.data_type()}")
    size = value.tensor_size_in_bytes()
    raw = bytes((ctypes.c_char * size).from_address(value.data_ptr())) if size else b""
    return ir.Tensor.from_bytes(raw, _dtype(value), value.shape())


def _from_result(result: Any) -> object:
    if hasattr(result, "get_coo_data"):
        return ir.SparseTensor(
            result.values().copy(), result.get_coo_data().indices().copy(), result.dense_shape()
        )
    return result


def _to_data(result: object, declared: ir.Type | None) -> ir.Data:
    """A list, dict or None takes its type from the model's signature. A tensor has a type of its own."""
    return ir.to_data(result, None if isinstance(declared, ir.TensorType) else declared)
