"""Makes a Python class for a .NET type, with its real members."""

import enum
import inspect
import threading
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from typing import Any, NoReturn

from bridge.dotnet import host
from bridge.dotnet.owner import Owner
from bridge.dotnet.wire import Operation, Reply, Request
from bridge.dotnet.wrapping import callbacks
from bridge.dotnet.wrapping.arguments import is_clr, referred
from bridge.dotnet.wrapping.attributes import Clr, Either, Event, Generic, Static
from bridge.dotnet.wrapping.kinds import Kind, Step, Wrapped
from bridge.dotnet.wrapping.members import Group, function_of
from bridge.dotnet.wrapping.results import READERS, ask, read
from bridge.dotnet.wrapping.tasks import Stream, Task
from bridge.errors import InvalidTypeError

_BUILT_INS = {bool: "Boolean", int: "Int32", float: "Double", str: "String", object: "Object"}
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
        if not isinstance(own := vars(cls).get(name), Static):
            raise AttributeError(f"{cls.__name__} has no static property {name!r}")
        own.__set__(None, value)


def _number_of(kind: Any) -> int:
    """Python's own types mean what they do in pythonnet."""
    own = host.clr_type(f"System.{_BUILT_INS[kind]}") if kind in _BUILT_INS else kind
    return int((own if hasattr(own, "_clr_number") else wrap(own))._clr_number)


def _method(group: Group, title: str, is_static: bool) -> Any:
    @cache
    def close(types: tuple[Any, ...]) -> Any:
        request = Request(Operation.WRAP, Step.CLOSE, group[0], len(types), *map(_number_of, types))
        if (found := read(request.send())) is None:
            raise InvalidTypeError(f"{title} does not take these type arguments.\n{function.__doc__}")
        return function_of(found, title, is_static=is_static)

    function = function_of(group, title, is_static=is_static)
    return Generic(function, close, ()) if group[4] else function


def _event(number: int, name: str, is_static: bool) -> Any:
    def assign(*given: Any) -> None:
        if not isinstance(given[-1], Event):
            raise AttributeError(f"{name} is an event: use += and -=")

    if is_static:
        return Static(lambda: Event(name, class_for(number)), assign, f"event {name}")
    return property(partial(Event, name), assign, doc=f"event {name}")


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
        made = base(
            name,
            {key: _value(base, one) for key, one in described["enum"].items()},
            module=described["namespace"],
        )
        made._clr_number, made._target, made.clr = number, None, Clr()
        return made
    members: dict[str, Any] = {}
    for method, is_static, group in sorted(described["methods"], key=lambda listed: listed[1]):
        function = _method(group, f"{name}.{method}", is_static)
        members[method] = (
            Either(function, members[method])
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
        members[own] = Static(getter, setter, doc) if is_static else property(getter, setter, doc=doc)
    members |= {
        inner: Static(partial(class_for, at), None, inner) for inner, at in described["types"].items()
    }
    members |= {own: _event(number, own, is_static) for own, is_static in described["events"].items()}
    members |= _protocols(members, described) | _creation(
        name, described["new"], described["required"], members
    )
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
        "_clr_number": number,
        "clr": Clr(),
    }
    return _WrappedType(name, (Wrapped,), members | basics)


def _creation(name: str, group: Any, required: list[str], members: dict[str, Any]) -> dict[str, Any]:
    """Keywords that no constructor has set properties, as an object initializer does."""
    construct = group and function_of(group, name, is_static=True)
    taken = {_plain(parameter[0]) for *_, listed in (group[3] if group else ()) for parameter in listed}
    settable = {_plain(key): key for key, own in members.items() if isinstance(own, property) and own.fset}

    def new(cls: Any, /, *args: Any, **named: Any) -> Any:
        if construct is None:
            raise InvalidTypeError(f"{name} has no public constructor")
        if lacking := [key for key in required if _plain(key) not in {*taken, *map(_plain, named)}]:
            raise InvalidTypeError(f"{name} requires the keywords {', '.join(lacking)}")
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


def _value(kind: Any, word: int) -> int:
    return word % 2**64 if issubclass(kind, enum.Flag) else word


def _member(reply: Reply) -> Any:
    """A number that the enum does not name stays a number."""
    kind, value = class_for(reply.word()), reply.word()
    try:
        return kind(_value(kind, value))
    except ValueError:
        return value


READERS |= {
    Kind.OBJECT: _object,
    Kind.ENUM: _member,
    Kind.TASK: lambda reply: Task(read(reply, Kind.OBJECT)),
    Kind.STREAM: lambda reply: Stream(read(reply, Kind.OBJECT)),
}
