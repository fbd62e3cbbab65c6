"""The attributes of a wrapped class that are more than a function or a property."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from bridge.dotnet import host
from bridge.dotnet.owner import HANDLES


class Static:
    """A static property or field, or with no setter a nested type."""

    def __init__(
        self, getter: Callable[[], Any] | None, setter: Callable[[Any], Any] | None, doc: str
    ) -> None:
        self._getter, self._setter, self.__doc__ = getter, setter, doc

    def __get__(self, *_: Any) -> Any:
        if self._getter is None:
            raise AttributeError(f"{self.__doc__} cannot be read")
        return self._getter()

    def __set__(self, _: Any, value: Any) -> None:
        if self._setter is None:
            raise AttributeError(f"{self.__doc__} cannot be set")
        self._setter(value)


class Clr:
    """The .NET object or type itself, as pythonnet shows it."""

    def __get__(self, instance: Any, owner: Any) -> Any:
        return owner._target if instance is None else host.clr_type(HANDLES).Lend(instance._handle.number)


class Either:
    """A name that has both static and instance overloads."""

    def __init__(self, static: Any, own: Any) -> None:
        self._static, self._own, self.__doc__ = static, own, f"{own.__doc__}\n{static.__doc__}"

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._static if instance is None else self._own.__get__(instance)


class Generic:
    """A method whose type arguments can be named, as in `Parse[int](text)`."""

    def __init__(
        self, function: Any, close: Callable[[tuple[Any, ...]], Any], bound: tuple[Any, ...]
    ) -> None:
        self._function, self._close, self._bound, self.__doc__ = function, close, bound, function.__doc__
        self.__name__ = function.__name__

    @property
    def __signature__(self) -> inspect.Signature:
        return inspect.signature(partial(self._function, *self._bound))

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else Generic(self._function, self._close, (instance,))

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        return self._function(*self._bound, *args, **named)

    def __getitem__(self, types: Any) -> Any:
        return partial(self._close(types if type(types) is tuple else (types,)), *self._bound)


class Event:
    """What `+=` and `-=` work on."""

    def __init__(self, name: str, owner: Any) -> None:
        self._name, self._owner = name, owner

    def __iadd__(self, function: Any) -> "Event":
        getattr(self._owner, f"add_{self._name}")(function)
        return self

    def __isub__(self, function: Any) -> "Event":
        getattr(self._owner, f"remove_{self._name}")(function)
        return self
