"""IO binding: inputs that stay bound from run to run, and outputs written into memory that the caller has."""

import ctypes
import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from bridge import ir
from bridge.dotnet.feeds import Signature
from bridge.dotnet.values import OrtValue, check_device, to_ort_value, writable
from bridge.errors import InvalidTypeError, InvalidValueError, RunError
from bridge.ir.dtypes import DataTypeLike, data_type
from bridge.ir.tensors import Array, check_dims


class IOBinding:
    """As onnxruntime.IOBinding, on the CPU. Get one from `InferenceSession.io_binding`."""

    def __init__(self, signature: Signature) -> None:
        self._signature = signature
        self._inputs: dict[str, Any] = {}
        self._targets: dict[str, OrtValue | None] = {}
        self._results: list[OrtValue] | None = None

    def bind_cpu_input(self, name: str, arr_on_cpu: Any) -> None:
        """Each run reads the array as it is then."""
        self._signature.input(name)
        self._inputs[name] = arr_on_cpu

    def bind_ortvalue_input(self, name: str, ortvalue: Any) -> None:
        self.bind_cpu_input(name, ortvalue)

    def bind_input(
        self,
        name: str,
        device_type: str,
        device_id: int,
        element_type: DataTypeLike,
        shape: Iterable[int],
        buffer_ptr: int,
    ) -> None:
        """A bare address cannot be checked or kept alive: prefer `bind_cpu_input`."""
        check_device(device_type)
        self.bind_cpu_input(name, _at(buffer_ptr, element_type, shape))

    def bind_output(
        self,
        name: str,
        device_type: str = "cpu",
        device_id: int = 0,
        element_type: DataTypeLike | None = None,
        shape: Iterable[int] | None = None,
        buffer_ptr: int | None = None,
    ) -> None:
        """Ask for an output. A bare address cannot be checked: prefer `bind_ortvalue_output`."""
        check_device(device_type)
        if buffer_ptr is None:
            self._signature.places([name])
            self._targets[name] = None
        elif element_type is None or shape is None:
            raise InvalidValueError(f"output {name!r}: buffer_ptr needs element_type and shape")
        else:
            self.bind_ortvalue_output(name, _at(buffer_ptr, element_type, shape))

    def bind_ortvalue_output(self, name: str, ortvalue: Any) -> None:
        """Have an output written into an OrtValue, or into a contiguous array."""
        (place,) = self._signature.places([name])
        given = ortvalue.numpy() if hasattr(ortvalue, "is_tensor") else ortvalue
        if not isinstance(given, np.ndarray):
            raise InvalidTypeError(
                f"output {name!r}: expected a tensor to write to, got {type(given).__name__}"
            )
        if given.dtype == np.bool_ and given.flags.writeable:
            given[...] = given != 0  # or the bytes would be cleaned in a copy
        target = ortvalue if isinstance(ortvalue, OrtValue) else to_ort_value(given)
        if given.size and not np.may_share_memory(writable(target), given):
            raise InvalidValueError(
                f"output {name!r}: the array is not contiguous, aligned and little-endian"
            )
        declared = self._signature.outputs[place].ir_type
        if not ir.conforms(target.type, declared, dims=False):
            raise InvalidTypeError(f"output {name!r}: the model gives {declared}, got {target.type}")
        self._targets[name] = target

    def get_outputs(self) -> list[OrtValue]:
        """The last run's, in the order in which they were bound."""
        if self._results is None:
            raise RunError("there are no outputs yet: call run_with_iobinding first")
        return list(self._results)

    def copy_outputs_to_cpu(self) -> list[Any]:
        return [
            found.copy() if isinstance(found := value.numpy(), np.ndarray) else found
            for value in self.get_outputs()
        ]

    def clear_binding_inputs(self) -> None:
        self._inputs.clear()

    def clear_binding_outputs(self) -> None:
        self._targets.clear()
        self._results = None

    def synchronize_inputs(self) -> None:
        """The CPU's memory is always up to date."""

    def synchronize_outputs(self) -> None:
        """The CPU's memory is always up to date."""


def _at(address: int, element_type: DataTypeLike, shape: Iterable[int]) -> Array:
    dtype, dims = data_type(element_type), tuple(shape)
    check_dims(dims)
    if dtype.is_string() or dtype.bitwidth < 8 or not isinstance(address, int) or address <= 0:
        raise InvalidValueError(
            f"buffer_ptr is the address of whole-byte elements, got {address!r} for {dtype}"
        )
    memory = (ctypes.c_char * (math.prod(dims) * dtype.bitwidth // 8)).from_address(address)
    return np.frombuffer(memoryview(memory), dtype.numpy()).reshape(dims)
