"""Makes a Python class for a .NET type, with its real members."""

import enum
import inspect
import threading
from collections.abc import Callable, Iterator
from functools import partial
from importlib import import_module
from typing import Any, NoReturn

from bridge.dotnet import host
from bridge.dotnet.owner import HANDLES, Owner
from bridge.dotnet.wire import Reply
from bridge.dotnet.wrapping import callbacks
from bridge.dotnet.wrapping.arguments import is_clr, referred
from bridge.dotnet.wrapping.kinds import Kind, Step, Wrapped
from bridge.dotnet.wrapping.members import function_of
from bridge.dotnet.wrapping.results import READERS, ask, read
from bridge.dotnet.wrapping.tasks import Stream, Task
from bridge.errors import InvalidTypeError

_classes: dict[int, Any] = {}
_lock = threading.RLock()


def wrap(target: Any) -> Any:
    """A .NET type or object whose constructors, methods and properties take and give Python values.

    `target` is a class or an object of pythonnet's, or a System.Type. A type becomes a Python class. Values
    are converted by the declared types, and `.clr` is the target itself.
    """
    if isinstance(target, Wrapped | _WrappedType):
        return target
    host.start()
    callbacks.connect()
    is_type = isinstance(target, type) and type(target).__name__ == "CLRMetatype"
    if not (is_type or is_clr(target) or isinstance(target, Owner)):
        raise InvalidTypeError(f"expected a .NET type or object, got {type(target).__name__}")
    own = (
        import_module("clr").GetClrType(target)
        if is_type
        else target.clr
        if isinstance(target, Owner)
        else target
    )
    found = ask(Step.REFER, referred(own))
    if not isinstance(found, int):
        found._handle.roots = target
        return found
    made = class_for(found)
    if is_type or made._target is None:
        type.__setattr__(made, "_target", target)
    return made


class _WrappedType(type):
    """Lets a class's static properties be set, and refuses any other new attribute."""

    _target: Any

    def __setattr__(cls, name: str, value: Any) -> None:
        if not isinstance(own := vars(cls).get(name), _Static):
            raise AttributeError(f"{cls.__name__} has no static property {name!r}")
        own.__set__(None, value)


class _Static:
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


class _Clr:
    """The .NET object or type itself, as pythonnet shows it."""

    def __get__(self, instance: Any, owner: Any) -> Any:
        return owner._target if instance is None else host.clr_type(HANDLES).Lend(instance._handle.number)


class _Either:
    """A name that has both static and instance overloads."""

    def __init__(self, static: Any, own: Any) -> None:
        self._static, self._own, self.__doc__ = static, own, f"{own.__doc__}\n{static.__doc__}"

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self._static if instance is None else self._own.__get__(instance)


def class_for(number: int) -> Any:
    if number not in _classes:
        with _lock:
            if number not in _classes:
                _classes[number] = _made(number, ask(Step.DESCRIBE, number))
    return _classes[number]


def _made(number: int, described: dict[str, Any]) -> Any:
    name = described["name"]
    if described["enum"] is not None:
        base: Any = enum.IntFlag if described["flags"] else enum.IntEnum
        made = base(name, described["enum"], module=described["namespace"])
        made._clr_number, made._target, made.clr = number, None, _Clr()
        return made
    members: dict[str, Any] = {}
    for method, is_static, group in sorted(described["methods"], key=lambda listed: listed[1]):
        function = function_of(group, f"{name}.{method}", is_static=is_static)
        members[method] = (
            _Either(function, members[method])
            if method in members
            else staticmethod(function)
            if is_static
            else function
        )
    for own, is_static, *groups in described["properties"]:
        getter, setter = (
            group and function_of(group, f"{name}.{own}", is_static=is_static) for group in groups
        )
        doc = f"{groups[0][3][0][1] if groups[0] else ''} {name}.{own}".strip()
        members[own] = _Static(getter, setter, doc) if is_static else property(getter, setter, doc=doc)
    members |= {
        inner: _Static(partial(class_for, at), None, inner) for inner, at in described["types"].items()
    }
    members |= _protocols(members, described) | _creation(name, described["new"], members)
    doc = "\n".join(
        [f"{described['namespace']}.{name}".lstrip("."), *(text for text, *_ in described["new"][3])]
        if described["new"]
        else [name]
    )
    basics = {
        "__module__": described["namespace"],
        "__doc__": doc,
        "__slots__": (),
        "_target": None,
        "clr": _Clr(),
    }
    return _WrappedType(name, (Wrapped,), members | basics)


def _creation(name: str, group: Any, members: dict[str, Any]) -> dict[str, Any]:
    """Keywords that no constructor has set properties, as an object initializer does."""
    construct = group and function_of(group, name, is_static=True)
    taken = {_plain(parameter[0]) for *_, listed in (group[3] if group else ()) for parameter in listed}
    settable = {_plain(key): key for key, own in members.items() if isinstance(own, property) and own.fset}

    def new(cls: Any, /, *args: Any, **named: Any) -> Any:
        if construct is None:
            raise InvalidTypeError(f"{name} has no public constructor")
        later = {key: named.pop(key) for key in [*named] if _plain(key) in settable.keys() - taken}
        made = construct(*args, **named)
        for key, value in later.items():
            setattr(made, settable[_plain(key)], value)
        return made

    if construct:
        signature = inspect.signature(construct)
        first = inspect.Parameter("cls", inspect.Parameter.POSITIONAL_ONLY)
        vars(new)["__signature__"] = signature.replace(parameters=[first, *signature.parameters.values()])
    return {"__new__": new}


def _plain(name: str) -> str:
    return name.replace("_", "").lower()


def _items(self: Any) -> Iterator[Any]:
    with ask(Step.ITEMS, self._handle) as cursor:
        while (step := cursor.Next())[0]:
            yield step[1]


def _unpicklable(self: Any) -> NoReturn:
    raise InvalidTypeError(f"a .NET {type(self).__name__} cannot be copied or pickled")


def _protocols(members: dict[str, Any], described: dict[str, Any]) -> dict[str, Any]:
    """Python's own protocols, for the members that mean the same in .NET."""
    made: dict[str, Any] = {
        "__repr__": lambda self: f"<{type(self).__name__}: {self.ToString()}>",
        "__str__": lambda self: self.ToString() or "",
        "__eq__": lambda self, other: isinstance(other, Wrapped) and self.Equals(other),
        "__hash__": lambda self: self.GetHashCode(),
        "__reduce__": _unpicklable,
    }
    if "Dispose" in members:
        made |= {"__enter__": lambda self: self, "__exit__": lambda self, *_: self.Dispose()}
    if "DisposeAsync" in members:
        made |= {"__aenter__": _entered, "__aexit__": lambda self, *_: self.DisposeAsync()}
    if described["enumerable"]:
        made["__iter__"] = _items
        if count := members.get("Count") or members.get("Length"):
            made |= {"__len__": count.fget} if isinstance(count, property) else {}
    if "get_Item" in members:
        made["__getitem__"] = lambda self, key: self.get_Item(*(key if type(key) is tuple else (key,)))
    if "set_Item" in members:
        made["__setitem__"] = lambda self, key, item: self.set_Item(
            *(key if type(key) is tuple else (key,)), item
        )
    return made | ({"__call__": members["Invoke"]} if described["delegate"] else {})


async def _entered(self: Any) -> Any:
    return self


def _object(reply: Reply) -> Any:
    made: Any = object.__new__(class_for(reply.word()))
    made._handle = reply.handle()
    return made


def _member(reply: Reply) -> Any:
    """A number that the enum does not name stays a number."""
    kind, value = class_for(reply.word()), reply.word()
    try:
        return kind(value)
    except ValueError:
        return value


READERS |= {
    Kind.OBJECT: _object,
    Kind.ENUM: _member,
    Kind.TASK: lambda reply: Task(read(reply, Kind.OBJECT)),
    Kind.STREAM: lambda reply: Stream(read(reply, Kind.OBJECT)),
}
