"""Makes the Python function for a group of overloads."""

import inspect
import keyword
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from bridge.dotnet.wire import Request, functions, pointer
from bridge.dotnet.wrapping.arguments import NUMBERS, described, write
from bridge.dotnet.wrapping.failures import MisfitError
from bridge.dotnet.wrapping.kinds import Kind, Step
from bridge.dotnet.wrapping.results import ask
from bridge.errors import InvalidTypeError

Group = tuple[int, str, bool, Sequence[Any], bool]
"""As `Members.Described` gives it."""

_QUICK: dict[str, Any] = {"float": float, "int": int, "bool": bool, "None": lambda _: None, "": None}
_PLAIN = {dtype: number for dtype, number in NUMBERS.items() if dtype.kind in "biuf"}
_ARRAY, _INTEGER = int(Kind.ARRAY), int(Kind.INTEGER)
_CONTIGUOUS_AND_ALIGNED, _WRITEABLE = 0x101, 0x400  # Among NumPy's flags.


def function_of(group: Group, title: str, *, is_static: bool) -> Callable[..., Any]:
    """Unless it `is_static`, its first argument is the wrapped object."""
    number, quick, keeps, *_ = group
    finish, skipped, ndarray = _QUICK[quick], int(not is_static), np.ndarray

    def call(*args: Any, **named: Any) -> Any:
        # Plain vectors and integers are written here, since a call of `write` would double the time.
        words, buffers = [number, args[0]._handle.number if skipped else 0, len(args) - skipped, 0], []
        for value in args[skipped:]:
            if type(value) is ndarray and value.ndim == 1 and (dtype := _PLAIN.get(value.dtype)) is not None:
                if (flags := value.flags.num) & _CONTIGUOUS_AND_ALIGNED != _CONTIGUOUS_AND_ALIGNED:
                    break
                words += _ARRAY, dtype, flags & _WRITEABLE, 1, len(value)
                buffers.append(pointer(value))
            elif type(value) is int and -(2**63) <= value < 2**63:
                words += _INTEGER, value
            else:
                break
        else:
            if not (named or keeps):
                answer = functions.invoke(words, buffers)
                return finish(answer) if answer == answer else _fetched(title, args[skipped:], named, buffers)
        request = Request(*words[:2], words[2] + len(named), len(named))
        for name in named:
            request.text(name)
        for value in (*args[skipped:], *named.values()):
            write(request, value, keeps)
        answer = functions.invoke(request.words, request.buffers)
        return finish(answer) if answer == answer else _fetched(title, args[skipped:], named, request)

    call.__qualname__, call.__name__ = title, title.rpartition(".")[2]
    call.__doc__ = "\n".join(text for text, *_ in group[3])
    vars(call)["__signature__"] = _signature(group[3], is_static)
    return call


def _fetched(title: str, args: Sequence[Any], named: Mapping[str, Any], memory: Any) -> Any:
    try:
        result = ask(Step.FETCH)
    except MisfitError as error:
        given = ", ".join(
            [*map(described, args), *(f"{name}={described(one)}" for name, one in named.items())]
        )
        raise InvalidTypeError(f"{title} cannot take ({given}).\n{error}") from None
    for part in result if type(result) is tuple else (result,):
        if hasattr(type(part), "_keep"):
            part._keep(memory)  # What a task writes to a Memory is copied into these arrays at its end.
    return result


class _Spelled(str):
    """A C# type as an annotation, shown without quotes."""

    __slots__ = ()

    def __repr__(self) -> str:
        return str(self)


def _signature(overloads: Sequence[Any], is_static: bool) -> inspect.Signature:
    """That of the overload with the most parameters. The docstring lists them all."""
    _, result, listed = max(overloads, key=lambda overload: len(overload[2]))
    parameters, is_late = (
        [] if is_static else [inspect.Parameter("self", inspect.Parameter.POSITIONAL_ONLY)],
        False,
    )
    for name, type_name, takes_rest, is_optional, default in listed:
        is_late |= not takes_rest and not is_optional and any(p.default is not p.empty for p in parameters)
        kind = inspect.Parameter.KEYWORD_ONLY if is_late else inspect.Parameter.POSITIONAL_OR_KEYWORD
        parameters.append(
            inspect.Parameter(
                f"{name}_" if keyword.iskeyword(name) or name == "self" else name,
                inspect.Parameter.VAR_POSITIONAL if takes_rest else kind,
                default=default if is_optional and not takes_rest else inspect.Parameter.empty,
                annotation=_Spelled(type_name),
            )
        )
    return inspect.Signature(parameters, return_annotation=_Spelled(result) or inspect.Signature.empty)
