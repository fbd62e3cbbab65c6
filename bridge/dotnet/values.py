"""IR data as OrtValues in .NET, and back."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.decode import read_data
from bridge.dotnet.encode import write_data
from bridge.dotnet.host import clr_type
from bridge.dotnet.owner import HANDLES, Owner
from bridge.dotnet.signature import NodeArg
from bridge.dotnet.wire import Handle, Operation, Request
from bridge.errors import InvalidTypeError, InvalidValueError, UnsupportedError
from bridge.ir.dtypes import DataTypeLike, data_type
from bridge.ir.tensors import Array, check_dims


class OrtValue(Owner):
    """Owns a Microsoft.ML.OnnxRuntime.OrtValue, and keeps the memory under it alive. See `to_ort_value`."""

    def __init__(self, handle: Handle, type: ir.Type) -> None:
        super().__init__(handle)
        self._type = type

    @property
    def type(self) -> ir.Type:
        return self._type

    def detach(self) -> Any:
        """A copy in ONNX Runtime's memory, which C# owns and disposes. This value stays open."""
        request = Request(Operation.COPY_VALUE)
        request.handle(self._open())
        copy = request.send().handle()
        return clr_type(HANDLES).GiveUp(copy.number)

    def __reduce__(self) -> tuple[Any, ...]:
        return to_ort_value, (from_ort_value(self),)

    # The rest is as in onnxruntime.OrtValue.

    @staticmethod
    def ortvalue_from_numpy(numpy_obj: Any, device_type: str = "cpu", device_id: int = 0) -> "OrtValue":
        check_device(device_type)
        return to_ort_value(numpy_obj)

    @staticmethod
    def ortvalue_from_shape_and_type(
        shape: Iterable[int], element_type: DataTypeLike, device_type: str = "cpu", device_id: int = 0
    ) -> "OrtValue":
        check_dims(dims := tuple(shape))
        return OrtValue.ortvalue_from_numpy(np.zeros(dims, data_type(element_type).numpy()), device_type)

    def numpy(self) -> Any:
        """The value as `run` would give it. A tensor's array shares its memory."""
        return ir.to_python(from_ort_value(self))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.numpy(), dtype, copy=True) if copy else np.asarray(self.numpy(), dtype)

    def data_ptr(self) -> int:
        return int(writable(self).ctypes.data)

    def element_type(self) -> int:
        if not isinstance(self._type, ir.TensorType | ir.SparseTensorType):
            raise InvalidTypeError(f"only a tensor has an element type, got {self._type}")
        return int(self._type.dtype)

    def shape(self) -> list[int | str | None]:
        return NodeArg("", self._type).shape

    def data_type(self) -> str:
        return NodeArg("", self._type).type

    def is_tensor(self) -> bool:
        return isinstance(self._type, ir.TensorType)

    def has_value(self) -> bool:
        return not isinstance(self._type, ir.OptionalType) or self.numpy() is not None

    def device_name(self) -> str:
        return "cpu"

    def update_inplace(self, np_arr: Any) -> None:
        given = ir.to_data(np_arr)
        if given.type != self._type:
            raise InvalidValueError(f"the value is {self._type}, got {given.type}")
        writable(self)[...] = given

    def __repr__(self) -> str:
        return f"<OrtValue {self._type}{', closed' if self.closed else ''}>"


def check_device(device_type: str) -> None:
    if device_type != "cpu":
        raise UnsupportedError(f"values live on the device 'cpu', got {device_type!r}")


def writable(value: OrtValue) -> Array:
    """The very memory of a tensor, or an error if writing to its array would not reach the value."""
    kind = value.type
    if not isinstance(kind, ir.TensorType) or kind.dtype.is_string() or kind.dtype.bitwidth < 8:
        raise InvalidTypeError(f"only a tensor of a whole-byte dtype can be written to, got {kind}")
    array: Array = value.numpy()
    if not array.flags.writeable:
        raise InvalidValueError("the value lies in read-only memory")
    return array


def to_ort_value(data: object, type: ir.Type | None = None) -> OrtValue:
    """Make a .NET OrtValue from anything that `ir.to_data` takes.

    A contiguous array of a whole-byte dtype is shared, not copied: each side sees what the other writes.
    Raises UnsupportedError for what ONNX Runtime cannot hold.
    """
    given = ir.to_data(data, type)
    if not ir.conforms(given.type, type):
        raise InvalidValueError(f"expected {type}, got {given.type}")
    if isinstance(given, ir.Optional) and isinstance(given.value, ir.Optional):
        raise InvalidTypeError(f"ONNX has no {given.type}: an optional cannot hold an optional")
    request = Request(Operation.CREATE_VALUE)
    write_data(request, given)
    handle = request.send().handle()
    handle.roots, handle.read_only = request.buffers, request.read_only
    return OrtValue(handle, given.type)


def from_ort_value(value: Any, *, take: bool = False) -> ir.Data:
    """Read an OrtValue of ours, or a bare one from C#, as IR data.

    A tensor of ours is not copied: its array shares the memory and keeps it alive, even past `close()`.
    A bare value is copied and stays its owner's. With `take=True` it is not copied and becomes ours, and
    disposing the C# object then does nothing.
    """
    if isinstance(value, OrtValue):
        data = _read(value._open())
        return ir.to_data(data, value.type) if isinstance(value.type, ir.OptionalType) else data
    value = getattr(value, "__implementation__", value)  # pythonnet's wrapper of an interface
    if not isinstance(value, clr_type("Microsoft.ML.OnnxRuntime.OrtValue")):
        raise InvalidTypeError(f"expected an OrtValue, got {type(value).__name__}")
    request = Request(Operation.ADOPT_VALUE, take)
    request.handle(Handle(clr_type(HANDLES).Refer(value)))
    return _read(request.send().handle())


def _read(handle: Handle) -> ir.Data:
    request = Request(Operation.READ_VALUE)
    request.handle(handle)
    return read_data(request.send(), handle)
