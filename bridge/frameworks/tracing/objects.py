"""What the user's code gets in place of arrays, frames and single values.

A traced object holds a real array, Series or DataFrame of cell numbers. So NumPy and pandas themselves
select, reshape and join it, and the numbers then show whether each row has kept to itself.
"""

import operator
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NoReturn, TypeVar

import numpy as np
import pandas as pd
from scipy.sparse import csr_matrix

from bridge.frameworks.tracing.trace import ANY_ROW, OTHER_ROWS, ROWS, STEP, UNKNOWN, Term, Trace
from bridge.ir.tensors import Array

Rule = TypeVar("Rule", bound=Callable[..., Any])
FUNCTIONS: dict[Any, Callable[..., Any]] = {}
"""For each function that can be traced, its rule. That takes the Trace, and then the function's arguments."""
MEMBERS: dict[tuple[type, str], Any] = {}
"""The same for the methods and properties of arrays, Series, DataFrames and Cells. They take the object."""
TAKE_CELLS: set[Callable[..., Any]] = set()
"""The rules that get Cells as they are. So do those of MEMBERS[str, name], which are for Cells of text."""
CHECKS: dict[Any, Callable[..., None]] = {}
"""For a function that raises for some values, what runs before its rule. See raising.py."""
ARRAYS, SERIES, FRAMES = (np.ndarray,), (pd.Series,), (pd.DataFrame,)
PANDAS, ALL = SERIES + FRAMES, ARRAYS + SERIES + FRAMES

_ACROSS_ROWS = """
    agg aggregate bfill corr count cov cummax cummin cumprod cumsum describe diff drop_duplicates dropna
    duplicated ewm expanding factorize ffill groupby head idxmax idxmin interpolate max mean median min mode
    nanmax nanmean nanmedian nanmin nanpercentile nanstd nlargest nsmallest nunique pct_change percentile
    pivot_table qcut quantile query rank resample roll rolling sample shift skew sort sort_values std sum tail
    transform unique value_counts var zscore fit fit_transform fit_predict
""".split()  # noqa: SIM905


def function(*originals: Any) -> Callable[[Rule], Rule]:
    """Declare the rule for these functions."""

    def declare(rule: Rule) -> Rule:
        FUNCTIONS.update(dict.fromkeys(originals, rule))
        return rule

    return declare


def member(names: str, kinds: Sequence[type], *, is_property: bool = False) -> Callable[[Rule], Rule]:
    """Declare the rule for the members of these names, separated by spaces."""

    def declare(rule: Rule) -> Rule:
        own = property(rule) if is_property else rule
        MEMBERS.update({(kind, name): own for kind in kinds for name in names.split()})
        return rule

    return declare


def refuse_call(trace: Trace, name: str) -> NoReturn:
    trace.refuse(OTHER_ROWS if name in _ACROSS_ROWS else UNKNOWN, name)


class Symbolic:
    """Python's operators and NumPy's protocols, which all lead to `dispatch`."""

    __pandas_priority__ = __array_priority__ = 5000
    trace: Trace
    kind: type
    __add__: Callable[..., Any]
    __mul__: Callable[..., Any]
    __truediv__: Callable[..., Any]
    __invert__: Callable[..., Any]

    def __getattr__(self, name: str) -> Any:
        if (rule := MEMBERS.get((self.kind, name))) is not None:
            if isinstance(rule, property):
                return dispatch(self.trace, rule.fget, (self,), {})
            return lambda *args, **kwargs: dispatch(self.trace, rule, (self, *args), kwargs)
        if name.startswith("_") or not hasattr(self.imitated, name):
            raise AttributeError(f"{self.imitated.__name__!r} object has no attribute {name!r}")
        if callable(getattr(self.imitated, name)):
            return lambda *_, **__: refuse_call(self.trace, name)
        refuse_call(self.trace, name)

    @property
    def imitated(self) -> type:
        """The type that the user's code would have got."""
        return self.kind

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **kwargs: Any) -> Any:
        if method != "__call__" or kwargs:
            refuse_call(self.trace, ufunc.__name__)
        return call(self.trace, ufunc, inputs, {})

    def __array_function__(self, original: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return call(self.trace, original, args, kwargs)

    def needs_values(self, *_: Any, **__: Any) -> NoReturn:
        self.trace.refuse(f"It needs the values themselves, which a model has only when it runs. {UNKNOWN}")

    __array__ = __float__ = __int__ = __index__ = __format__ = __str__ = needs_values

    def __round__(self, digits: int | None = None) -> Any:
        return call(self.trace, round, (self, digits), {})

    def __deepcopy__(self, _: Any) -> Any:
        return self.copy()


def _operator(original: Any, is_reflected: bool = False) -> Callable[..., Any]:
    return lambda self, *other: call(
        self.trace, original, (*other, self) if is_reflected else (self, *other), {}
    )


for _name in "add sub mul truediv floordiv mod pow matmul and or xor".split():  # noqa: SIM905
    _original = getattr(operator, f"__{_name}__")
    setattr(Symbolic, f"__{_name}__", _operator(_original))
    setattr(Symbolic, f"__r{_name}__", _operator(_original, is_reflected=True))
for _name in "eq ne lt le gt ge neg pos abs invert".split():  # noqa: SIM905
    setattr(Symbolic, f"__{_name}__", _operator(getattr(operator, _name)))


class Traced(Symbolic):
    """An array, a Series or a DataFrame. `is_sparse` says that the array stands for a SciPy matrix."""

    def __init__(self, trace: Trace, cells: Any, is_sparse: bool = False) -> None:
        vars(self).update(trace=trace, cells=cells, kind=type(cells), is_sparse=is_sparse)

    @classmethod
    def like(cls, trace: Trace, terms: Sequence[Term], example: Any) -> "Traced":
        """The terms in the container of a real example."""
        cells = trace.cells(terms)
        if isinstance(example, pd.DataFrame):
            return cls(trace, pd.DataFrame(cells, columns=example.columns))
        if isinstance(example, pd.Series):
            return cls(trace, pd.Series(cells[:, 0], name=example.name))
        return cls(trace, cells.reshape(ROWS, *np.shape(example)[1:]), hasattr(example, "toarray"))

    @property
    def imitated(self) -> type:
        return csr_matrix if self.is_sparse else self.kind

    def with_cells(self, cells: Any) -> "Traced":
        """An object with the same labels, and other cells."""
        if self.kind is pd.DataFrame:
            return Traced(self.trace, pd.DataFrame(cells, self.cells.index, self.cells.columns))
        if self.kind is pd.Series:
            return Traced(self.trace, pd.Series(cells, self.cells.index, name=self.cells.name))
        return Traced(self.trace, np.asarray(cells))

    def with_text_dtype(self, dtype: Any = None) -> "Traced":
        """A copy whose texts have this dtype, or the one that pandas infers. `.str` depends on it."""
        dtype, cells = pd.Series([""], dtype=dtype).dtype, np.array(self.cells, np.int64)
        for number in np.unique(cells // STEP):
            if (term := self.trace.terms[number]).is_text and term.dtype != dtype:
                new = self.trace.cells([replace(term, dtype=dtype)])[0, 0]
                cells[cells // STEP == number] += new - number * STEP
        return self.with_cells(cells)

    def terms(self) -> list[Term]:
        """The term of each column. Refuses unless each row holds the same terms of its own row."""
        cells = np.asarray(self.cells, np.int64)
        if cells.shape[:1] != (ROWS,):
            self.trace.refuse(OTHER_ROWS)
        numbers, rows = np.divmod(cells.reshape(ROWS, -1), STEP)
        if (numbers != numbers[0]).any() or ((rows != np.arange(ROWS)[:, None]) & (rows != ANY_ROW)).any():
            self.trace.refuse(OTHER_ROWS)
        terms = [self.trace.terms[number] for number in numbers[0]]
        for term in terms:
            getattr(term.example, "refuse", int)()  # It stands for columns that depend on the rows.
        return terms

    def example(self) -> Any:
        """The real object for the sample row."""
        terms = self.terms()
        if self.kind is pd.Series:
            return terms[0].series().rename(self.cells.name)
        if self.kind is pd.DataFrame:
            return pd.DataFrame(dict(enumerate(t.series() for t in terms))).set_axis(
                self.cells.columns, axis=1
            )
        dtypes = {term.dtype for term in terms}
        dtype = np.result_type(*dtypes) if all(isinstance(one, np.dtype) for one in dtypes) else object
        array = np.array([term.example for term in terms], dtype).reshape(1, *self.cells.shape[1:])
        return csr_matrix(array) if self.is_sparse else array

    def __getattr__(self, name: str) -> Any:
        if self.kind is pd.DataFrame and not hasattr(pd.DataFrame, name) and name in self.cells.columns:
            return self[name]
        return super().__getattr__(name)

    def __setattr__(self, name: str, value: Any) -> None:
        if self.kind is pd.DataFrame and not hasattr(pd.DataFrame, name) and name in self.cells.columns:
            self[name] = value
        elif name in ("columns", "name"):
            setattr(self.cells, name, value)
        elif name != "index":
            refuse_call(self.trace, name)
        else:
            MEMBERS[self.kind, "index="](self, value)

    def __getitem__(self, key: Any) -> Any:
        return dispatch(self.trace, MEMBERS[self.kind, "__getitem__"], (self, key), {})

    def __setitem__(self, key: Any, value: Any) -> None:
        if isinstance(key, list) and hasattr(type(value), "first_columns"):  # Of `split(expand=True)`.
            value = value.first_columns(len(key))
        if self.kind is pd.DataFrame and isinstance(value, Traced) and value.kind is np.ndarray:
            value = value.with_text_dtype()
        MEMBERS[self.kind, "__setitem__"](self, key, value)

    def __delitem__(self, key: Any) -> None:
        del self.cells[key]

    def __len__(self) -> int:
        return len(self.cells)

    def __iter__(self) -> Iterator[Any]:
        if self.kind is pd.DataFrame:
            return iter(self.columns)
        return (wrap(self.trace, item) for item in self.cells)

    def __contains__(self, key: Any) -> bool:
        return key in self.columns if self.kind is pd.DataFrame else self.trace.refuse(OTHER_ROWS)

    def __bool__(self) -> bool:
        self.trace.refuse(f"{OTHER_ROWS}. To choose row by row, use `np.where`")

    def _assign(self, other: Any, original: Any) -> "Traced":
        result = call(self.trace, original, (self, other), {})
        self[... if self.kind is np.ndarray else slice(None)] = result
        return self


for _name in "add sub mul truediv floordiv mod pow and or".split():  # noqa: SIM905
    _original = getattr(operator, f"__{_name}__")
    setattr(Traced, f"__i{_name}__", lambda self, other, original=_original: self._assign(other, original))


class Cell(Symbolic):
    """One value of one row, as a function gets it from `apply`. A test of it forks the trace."""

    def __init__(self, trace: Trace, cell: int) -> None:
        self.trace, self.kind, (self.number, self.row) = trace, Cell, divmod(int(cell), STEP)
        self.term = trace.terms[self.number]

    @property
    def imitated(self) -> type:
        kinds = {"b": bool, "i": int, "u": int, "M": pd.Timestamp, "m": pd.Timedelta}
        return str if self.term.is_text else kinds.get(self.term.dtype.kind, float)

    def column(self) -> Traced:
        return Traced(self.trace, pd.Series(self.number * STEP + np.arange(ROWS)))

    def __bool__(self) -> bool:
        return bool(self.trace.path.decide(call(self.trace, bool, (self,), {})))

    def __hash__(self) -> int:
        return int(self.trace.path.hash_of(self))

    def __getitem__(self, key: Any) -> Any:
        return MEMBERS[str, "getitem"](self, key)

    def __contains__(self, part: Any) -> bool:
        return bool(MEMBERS[str, "contains"](self, part))

    def __getattr__(self, name: str) -> Any:
        if (str, name) in MEMBERS and self.term.is_text:
            return partial(MEMBERS[str, name], self)
        return super().__getattr__(name)

    def __format__(self, _: str) -> NoReturn:
        self.trace.refuse('It formats a value as text. Join the parts with `+`, as in `a + "_" + str(b)`')

    __iter__ = __len__ = Symbolic.needs_values


class Row:
    """One row of a frame or an array, whose items are Cells."""

    def __init__(self, trace: Trace, cells: Any) -> None:
        vars(self).update(trace=trace, cells=cells)

    def __getitem__(self, key: Any) -> Any:
        return wrap(self.trace, self.cells[key])

    def __setitem__(self, key: Any, value: Any) -> None:
        self.cells[key] = cells_of(self.trace, value)

    def __getattr__(self, name: str) -> Any:
        if name in getattr(self.cells, "index", ()):
            return self[name]
        if name.startswith("_"):
            raise AttributeError(name)
        if (Row, name) in MEMBERS:
            return partial(MEMBERS[Row, name], self)
        self.trace.refuse(UNKNOWN, name)

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self.cells else default

    def __iter__(self) -> Iterator[Any]:
        return (wrap(self.trace, cell) for cell in self.cells)

    def __len__(self) -> int:
        return len(self.cells)


def wrap(trace: Trace, cells: Any) -> Any:
    """The traced object for what NumPy or pandas has made of cells. A missing text is given as itself."""
    if isinstance(cells, list | tuple):
        return type(cells)(wrap(trace, part) for part in cells)
    if np.size(cells) and np.asarray(cells).dtype.kind != "i":
        trace.refuse("It joins columns that do not line up. Give them the same index and the same names")
    if not np.ndim(cells):
        return trace.path.enter(Cell(trace, cells))
    rows = {*(np.asarray(cells, np.int64).ravel() % STEP).tolist()} - {ANY_ROW} if np.ndim(cells) == 1 else ()
    return (Row if len(rows) == 1 else Traced)(trace, cells)


def cells_of(trace: Trace, thing: Any) -> Any:
    """The cell numbers of a traced object, of a constant, or of an array or list of those."""
    if isinstance(thing, Traced | Row):
        return thing.cells
    if isinstance(thing, Cell):
        return thing.number * STEP + thing.row
    if isinstance(thing, pd.Series):
        return pd.Series(cells_of(trace, thing.to_list()), thing.index, name=thing.name)
    if isinstance(thing, list | tuple | range | np.ndarray) and getattr(thing, "ndim", True):
        return np.array([np.asarray(cells_of(trace, part)) for part in thing], np.int64)
    return trace.constant(thing[()] if isinstance(thing, np.ndarray) else thing)


def found_in(thing: Any) -> Iterator[Any]:
    """The traced objects among some arguments."""
    if isinstance(thing, Symbolic | Row):
        yield thing
    elif isinstance(thing, list | tuple | dict):
        for part in dict.values(thing) if isinstance(thing, dict) else thing:
            yield from found_in(part)


def call(trace: Trace, original: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Trace a library's function."""
    is_of_kind = isinstance(original, np.ufunc | np.vectorize) and original not in FUNCTIONS
    key = type(original) if is_of_kind else original
    if key not in FUNCTIONS:
        refuse_call(trace, getattr(original, "__name__", "it"))
    if key in CHECKS:
        CHECKS[key](trace, args, kwargs)
    return dispatch(trace, FUNCTIONS[key], (trace, *[original] * is_of_kind, *args), kwargs)


def dispatch(trace: Trace, rule: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    """Run a rule. One that gets only Cells runs on their whole columns, and gives a Cell again."""
    cells = [arg for arg in args if isinstance(arg, Cell)]
    if not cells or rule in TAKE_CELLS or len(cells) < len([*found_in((args, kwargs))]):
        return rule(*args, **kwargs)
    if len(rows := {cell.row for cell in cells} - {ANY_ROW}) > 1:
        trace.refuse(OTHER_ROWS)
    key = (
        rule,
        tuple(arg.number if isinstance(arg, Cell) else repr(arg) for arg in args if arg is not trace),
        repr(kwargs),
    )
    if key not in trace.remembered:
        trace.remembered[key] = partial(rule, **kwargs)(
            *(a.column() if isinstance(a, Cell) else a for a in args)
        )
    if not isinstance(result := trace.remembered[key], Traced):
        return result
    first: Array = np.asarray(result.cells)
    return Cell(trace, first[0] // STEP * STEP + min(rows, default=ANY_ROW))
