"""Runs the user's own functions unchanged, with every name that they can reach seen through a view.

A view sends calls with traced arguments to their rules, and passes all else on. Nothing is patched, so the
user's objects and other threads see no change, and no source file is needed.
"""

import builtins
import inspect
import sys
from collections.abc import Iterator
from functools import cached_property, partial
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np
import pandas as pd

from bridge.frameworks.tracing import estimators, records
from bridge.frameworks.tracing.branches import row_refused
from bridge.frameworks.tracing.elementwise import looked_up
from bridge.frameworks.tracing.identities import tested_with_is
from bridge.frameworks.tracing.objects import FUNCTIONS, Cell, Row, Symbolic, Traced, call, found_in
from bridge.frameworks.tracing.shapes import RowCount
from bridge.frameworks.tracing.texts.cells import Match, Words, with_separators
from bridge.frameworks.tracing.trace import MARK, Trace, caller

_LIBRARIES = {"numpy", "pandas", "scipy", "sklearn", "lightgbm", "xgboost", "catboost", "polars", "pyarrow"}
_LIBRARIES |= {"imblearn", "category_encoders", "skl2onnx"}
_LIBRARIES |= {"joblib", "cloudpickle", "dill", "skops"}  # A function may load its model as it runs.
_CHANCE = ("random", "secrets", "uuid", "numpy.random", "time")
_CLOCKS = ("now", "today", "utcnow", "urandom")
_UNSTEADY = (
    "It depends on the clock or on chance, so no file could give the same answers. Pass the value in as a "
    "column, or use a fixed one"
)
_PLAIN = (str, bytes, int, float, np.generic, type(None), Symbolic, Row, Words, BaseException)


def is_foreign(module: str | None) -> bool:
    """Whether this module's code is traced by rules, and not by running it."""
    top = (module or "builtins").partition(".")[0]
    return top in _LIBRARIES or (top in sys.stdlib_module_names and top != "__main__")


def enter(trace: Trace, thing: Any) -> Any:
    """What the traced code sees in place of `thing`."""
    if isinstance(thing, (*_PLAIN, View, _Table, _Constant)):
        return thing
    if isinstance(thing, type) and issubclass(thing, BaseException):
        return thing
    if type(thing) in (list, tuple):
        parts = [enter(trace, part) for part in thing]
        return thing if all(new is old for new, old in zip(parts, thing, strict=True)) else type(thing)(parts)
    if type(thing) is np.ndarray:
        return thing.view(_Constant)
    is_own = hasattr(thing, "__dict__") and not is_foreign(type(thing).__module__)
    is_viewed = is_own or callable(thing) or estimators.is_estimator(thing) or _is_unsteady(type(thing))
    if not (
        is_viewed or isinstance(thing, ModuleType | dict | type(np.c_)) or type(thing).__name__ == "Pattern"
    ):
        return thing
    if (key := ("view", id(thing))) not in trace.remembered:
        trace.remembered[key] = thing, (_Table if type(thing) is dict else View)(trace, thing)
    return trace.remembered[key][1]


def plain(thing: Any) -> Any:
    """The object itself, for a library. A function of the user's stays a view, since a rule may call it."""
    if isinstance(thing, View):
        return (
            thing
            if isinstance(thing.__target__, FunctionType | MethodType) and thing.is_own
            else thing.__target__
        )
    if type(thing) in (list, tuple):
        return type(thing)(map(plain, thing))
    if type(thing) in (dict, _Table):
        return {key: plain(part) for key, part in dict.items(thing)}
    return thing.view(np.ndarray) if isinstance(thing, _Constant) else thing


def _is_unsteady(thing: Any) -> bool:
    owner = getattr(thing, "__self__", None)
    modules = getattr(thing, "__module__", None) or "", type(owner).__module__
    is_chance = any(f"{module}.".lstrip("_").startswith(f"{name}.") for module in modules for name in _CHANCE)
    return is_chance or (getattr(thing, "__name__", "") in _CLOCKS and is_foreign(modules[0]))


class View:
    """A module, a function, a class or an object. What the code stores on it is kept here."""

    __target__: Any

    def __init__(self, trace: Trace, target: Any) -> None:
        vars(self).update(__trace__=trace, __target__=target)

    @property
    def is_own(self) -> bool:
        function = getattr(self.__target__, "__func__", self.__target__)
        function = (
            inspect.unwrap(function, stop=_runs_here) if isinstance(function, FunctionType) else function
        )
        return _runs_here(function)

    def __getattr__(self, name: str) -> Any:
        trace, target = self.__trace__, self.__target__
        own = inspect.getattr_static(type(target), name, None)
        if isinstance(own, property | cached_property) and name not in getattr(target, "__dict__", ()):
            getter = own.fget if isinstance(own, property) else own.func
            if _runs_here(getter):
                return enter(trace, getter)(self)
        if name == "dtype" and isinstance(target, type) and not hasattr(target, "fit"):
            return np.dtype(target)  # NumPy then takes the view for the type.
        return enter(trace, getattr(target, name))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        trace, target = self.__trace__, self.__target__
        if isinstance(target, partial):
            given = (
                enter(trace, target.args),
                {name: enter(trace, one) for name, one in target.keywords.items()},
            )
            return enter(trace, target.func)(*given[0], *args, **given[1] | kwargs)
        if estimators.is_converted(target) and (
            next(found_in((args, kwargs)), None) is not None or estimators.has_matrix(args)
        ):
            return records.call(trace, target, plain(args), plain(kwargs))
        if self.is_own:
            function = inspect.unwrap(getattr(target, "__func__", target), stop=_runs_here)
            owner = [enter(trace, target.__self__)] if isinstance(target, MethodType) else []
            return _rebound(trace, function)(*owner, *args, **kwargs)
        if not isinstance(target, type) and _runs_here(
            inspect.getattr_static(type(target), "__call__", None)
        ):
            return self.__getattr__("__call__")(*args, **kwargs)
        return _call_library(trace, target, args, kwargs)

    def __getitem__(self, key: Any) -> Any:
        return self.__getattr__("__getitem__")(key) if not isinstance(self.__target__, type) else self

    def __instancecheck__(self, thing: Any) -> bool:
        return _isinstance(thing, self)

    def __iter__(self) -> Iterator[Any]:
        return (enter(self.__trace__, item) for item in self.__target__)

    def __len__(self) -> int:
        return len(self.__target__)

    def __bool__(self) -> bool:
        return bool(self.__target__)

    def __eq__(self, other: object) -> bool:
        return bool(self.__target__ == getattr(other, "__target__", other))

    def __hash__(self) -> int:
        return hash(self.__target__)

    def __or__(self, other: Any) -> Any:
        return self.__target__ | plain(other)


def _runs_here(function: Any) -> bool:
    return isinstance(function, FunctionType) and not is_foreign(
        function.__globals__.get("__name__", "__main__")
    )


def _call_library(trace: Trace, target: Any, args: Any, kwargs: dict[str, Any]) -> Any:
    args, kwargs = plain(args), plain(kwargs)
    texts = [arg for arg in args if isinstance(arg, str)] if target in _PARSERS else ()
    if _is_unsteady(target) or any(text.lower() in _CLOCKS for text in texts):
        trace.refuse(_UNSTEADY, getattr(target, "__name__", ""))
    owner = getattr(target, "__self__", None)
    if (unbound := getattr(type(owner), getattr(target, "__name__", ""), None)) in FUNCTIONS:
        target, args = unbound, (owner, *args)
    counts_rows = any(
        isinstance(n, RowCount) for a in args[:1] for n in (a if isinstance(a, tuple) else (a,))
    )
    is_empty = target is pd.DataFrame and not args and "data" not in kwargs
    is_traced = next(found_in((args, kwargs)), None) is not None or kwargs.get("index") is trace.index
    if is_traced or is_empty or (counts_rows and target in FUNCTIONS):
        return call(trace, target, args, kwargs)
    if counts_rows:
        args[0].refuse() if isinstance(args[0], RowCount) else None
    result = target(*args, **kwargs)
    is_data = isinstance(result, list | tuple | dict) and not estimators.holds_estimator(result)
    return result if is_data else enter(trace, result)


_PARSERS = (pd.Timestamp, pd.to_datetime, np.datetime64)


def _rebound(trace: Trace, function: FunctionType) -> FunctionType:
    """The same code, with views for its globals, its closure and its defaults."""
    if MARK in function.__globals__:
        return function
    if (key := ("globals", id(function.__globals__))) not in trace.remembered:
        trace.remembered[key] = _Globals(trace, function.__globals__)
    trace.identities.update(tested_with_is(function.__code__))
    closure = [
        cell if name == "__class__" else CellType(enter(trace, cell.cell_contents))
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True)
    ]
    defaults = enter(trace, function.__defaults__)
    copy = FunctionType(
        with_separators(function.__code__), trace.remembered[key], function.__name__, defaults, tuple(closure)
    )
    copy.__kwdefaults__ = {name: enter(trace, one) for name, one in (function.__kwdefaults__ or {}).items()}
    return copy


class _Globals(dict[str, Any]):
    def __init__(self, trace: Trace, real: dict[str, Any]) -> None:
        self._trace, self._real = trace, real
        own = {
            "__import__": lambda *args: enter(trace, builtins.__import__(args[0], real, *args[2:])),
            "isinstance": _isinstance,
            "len": lambda thing: _len(trace, thing),
            "print": lambda *_, **__: None,
            "super": partial(_super, trace),
            "type": lambda thing: enter(trace, getattr(thing, "imitated", None) or type(plain(thing))),
        }
        viewed = {kind.__name__: enter(trace, kind) for kind in (bool, float, int, max, min, str)}
        super().__init__(
            {MARK: True, "__name__": real.get("__name__"), "__builtins__": vars(builtins) | own | viewed}
        )

    def __missing__(self, name: str) -> Any:
        return self.setdefault(name, enter(self._trace, self._real[name]))


def _isinstance(thing: Any, kinds: Any) -> bool:
    if isinstance(thing, Symbolic | Words | Match):
        return issubclass(thing.imitated, plain(kinds))
    if isinstance(thing, Row):
        return issubclass(type(thing.cells), plain(kinds))
    return isinstance(thing.__target__ if isinstance(thing, View) else thing, plain(kinds))


def _len(trace: Trace, thing: Any) -> Any:
    if isinstance(thing, Words):
        return thing.length()
    if isinstance(thing, Cell):
        return call(trace, len, (thing,), {})
    return (
        thing.shape[0]
        if isinstance(thing, Traced)
        else RowCount(trace)
        if thing is trace.index
        else len(thing)
    )


def _super(trace: Trace, *args: Any) -> Any:
    if not args:
        frame = caller(1)
        args = frame.f_locals["__class__"], frame.f_locals[frame.f_code.co_varnames[0]]
    return View(trace, super(*plain(args)))


class _Table(dict[Any, Any]):
    """A dict, in which a Cell can be looked up."""

    def __init__(self, trace: Trace, real: dict[Any, Any]) -> None:
        super().__init__({key: enter(trace, part) for key, part in real.items()})

    def __contains__(self, key: Any) -> bool:
        if isinstance(key, Cell):
            return bool(looked_up(key, dict.fromkeys(self, True), False))
        return super().__contains__(key)

    def get(self, key: Any, default: Any = None) -> Any:
        if not isinstance(key, Cell):
            return super().get(key, default)
        return self[key] if key in self else default  # noqa: SIM401

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, Cell):
            return super().__getitem__(key)
        if key not in self:
            raise row_refused(KeyError)
        if all(isinstance(part, str | int | float | np.generic) for part in self.values()):
            return looked_up(key, plain(self), next(iter(self.values())))
        return next((part for known, part in self.items() if key == known), None)


class _Constant(np.ndarray[Any, Any]):
    """An array, in which traced places can be looked up."""

    def __contains__(self, key: Any) -> bool:
        if isinstance(key, Cell):
            return bool(looked_up(key, dict.fromkeys(self.ravel().tolist(), True), False))
        return super().__contains__(key)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, Symbolic):
            return call(key.trace, np.take, (plain(self), key), {"axis": 0})
        return super().__getitem__(key)
