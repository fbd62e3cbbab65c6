"""Decides which parameter of the user's function gets which input of the graph."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from inspect import Parameter
from typing import Any

from bridge.errors import InvalidValueError
from bridge.names import doubt_about_order, match


def by_name(function: Callable[..., Any], names: Sequence[str]) -> dict[str, str]:
    """The parameter for each of the inputs `names` that has one of its name, whatever the spelling."""
    found = match(names, [parameter.name for parameter in _named(function)])
    return {name: own for name, own in zip(names, found, strict=True) if own and found.count(own) == 1}


def in_order(function: Callable[..., Any], names: Sequence[str]) -> dict[str, str]:
    """The parameter that each input would reach as a positional argument."""
    return dict(zip(names, (parameter.name for parameter in _named(function)), strict=False))


def assign(function: Callable[..., Any], names: Sequence[str]) -> dict[str, str]:
    """The parameter for each input: by name, and for the others the remaining parameters in order.

    An input for which none remains is left out. Raises if the names speak against that order.
    """
    found = by_name(function, names)
    free = [each.name for each in _named(function) if each.name not in found.values()]
    rest = dict(zip((name for name in names if name not in found), free, strict=False))
    if doubt := doubt_about_order(list(rest), list(rest.values()), "parameter", partly=bool(found)):
        raise InvalidValueError(
            f"among the ONNX model's inputs, {doubt}: name the function's parameters after the inputs"
        )
    return found | rest


def call_by_name(function: Callable[..., Any], inputs: Mapping[str, Any]) -> Any:
    """The inputs that have no parameter go to `*args` if there is one, and otherwise keep their names."""
    assigned = assign(function, list(inputs))
    keywords = {assigned[name]: value for name, value in inputs.items() if name in assigned}
    others = {name: value for name, value in inputs.items() if name not in assigned}
    parameters = _parameters(function)
    if others and any(each.kind is Parameter.VAR_POSITIONAL for each in parameters):
        leading = [each.name for each in parameters if each.kind < Parameter.VAR_POSITIONAL]
        return function(*[keywords.pop(name) for name in leading], *others.values(), **keywords)
    leading_only = [each for each in parameters if each.kind is Parameter.POSITIONAL_ONLY]
    return function(*[keywords.pop(each.name, each.default) for each in leading_only], **keywords, **others)


def _named(function: Callable[..., Any]) -> list[Parameter]:
    variadic = Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD
    return [each for each in _parameters(function) if each.kind not in variadic]


def _parameters(function: Callable[..., Any]) -> list[Parameter]:
    try:
        return list(inspect.signature(getattr(function, "forward", function)).parameters.values())
    except (TypeError, ValueError):  # Compiled functions may have no signature.
        return []
