""".NET arrays, Memory<T> and DenseTensor<T>, to and from numpy in bulk."""

from typing import Any, Literal

from bridge import ir
from bridge.dotnet.decode import read_python
from bridge.dotnet.host import clr_type
from bridge.dotnet.owner import HANDLES
from bridge.dotnet.values import to_ort_value
from bridge.dotnet.wire import Handle, Operation, Request
from bridge.errors import InvalidTypeError, InvalidValueError, UnsupportedError
from bridge.ir.tensors import Array

_FORMS = ("array", "memory", "tensor")


def to_numpy(source: Any) -> Array:
    """An array over a .NET array of any rank, a Memory<T>, a ReadOnlyMemory<T> or a DenseTensor<T>.

    It shares the memory, and pins it for as long as it lives. Strings are copied, and so is memory that is no
    .NET array's, since its owner could free it.
    """
    source = getattr(source, "__implementation__", source)  # pythonnet's wrapper of an interface
    if not isinstance(source, clr_type("System.Object")):
        raise InvalidTypeError(f"expected a .NET array, Memory or DenseTensor, got {type(source).__name__}")
    request = Request(Operation.READ_ARRAY)
    request.handle(Handle(clr_type(HANDLES).Refer(source)))
    try:
        reply = request.send()
    except UnsupportedError as error:
        raise InvalidTypeError(str(error)) from None
    read_only, is_reversed = reply.word(), reply.word()
    array: Array = read_python(reply)
    array.flags.writeable = not read_only
    return array.T if is_reversed else array


def to_clr_array(data: object, form: Literal["array", "memory", "tensor"] = "array") -> Any:
    """A .NET array of the same rank, a flat Memory<T> or a DenseTensor<T>, from what `ir.tensor` takes.

    It is one bulk copy, since C# may keep the result for good. To share memory, use `to_ort_value`.
    """
    if form not in _FORMS:
        raise InvalidValueError(f"form is one of {', '.join(_FORMS)}, got {form!r}")
    request = Request(Operation.MAKE_ARRAY)
    request.handle(to_ort_value(ir.tensor(data))._open())
    request.words.append(_FORMS.index(form))
    made = request.send().handle()
    return clr_type(HANDLES).GiveUp(made.number)
