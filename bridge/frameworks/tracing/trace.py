"""The state of one trace: the terms that the user's code has computed, and how a refusal is worded."""

import inspect
import linecache
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import groupby, islice
from types import FrameType
from typing import Any, NoReturn, cast

import numpy as np
import pandas as pd

from bridge import ir
from bridge.building.columns import Column, Dense, Features
from bridge.building.operations.lookup import look_up
from bridge.building.values import BOOL, DOUBLE, INT64, STRING, Value
from bridge.frameworks.converters.step import Step
from bridge.ir.tensors import Array

ROWS = 3
"""The code runs on so many rows, which hold no values. They only show whether it mixes rows."""
ANY_ROW, STEP = ROWS, ROWS + 1
"""A cell is the number `term * STEP + row`. A constant belongs to any row."""
MARK = "__traced__"
"""Is in the globals of each function that runs in a trace."""

OTHER_ROWS = (
    "Its answer for a row depends on the other rows, so one row alone would get another. Compute that value "
    "once from the training data, as in `fit`, and use the stored value here"
)
FEWER_ROWS = (
    "It keeps only some rows, and a model must answer for each. Use `np.where`, or assign through the mask"
)
UNKNOWN = (
    "It is not among the operations that can be exported. Write it with arithmetic, comparisons, `np.where` "
    "or `map`, or do this part before the model"
)


class Untraceable(BaseException):
    """Is no Exception, so that the user's own `except` clauses let it pass."""


@dataclass(frozen=True, eq=False)
class Term:
    """One value for each row: a slot of a column in the graph.

    Attributes:
        dtype: Its dtype in NumPy or pandas. A categorical term holds the categories' own values.
        example: Its value for the sample row. That shows later steps their types, and decides nothing.
        gap: For text and flags, which rows are missing, as [N, 1]. A missing text is also the empty text.
        origins: The names of the input columns that it is computed from.
        within: If the code has it only for the rows of a mask, that mask's fingerprint.
    """

    column: Column
    place: int
    dtype: Any
    example: Any
    gap: Value | None = None
    origins: frozenset[str] = frozenset()
    is_constant: bool = False
    within: bytes = b""

    @property
    def is_text(self) -> bool:
        return self.column.dtype is STRING

    @property
    def is_time(self) -> bool:
        return self.dtype.kind in "mM"

    def series(self) -> Any:
        return pd.Series([self.example], dtype=self.dtype)


@dataclass(eq=False)
class Trace:
    """
    Attributes:
        compared: For each input column, the constants with which the code compares values made from it.
        path: The branches that this run of the code takes. See branches.py.
        remembered: The results of operations on single cells, which are the same for each row and each run.
        answers: By an estimator's id, its method and the terms that it got: the estimator and its answer.
        doubts: The refusals that hold unless later code settles them.
        has_numpy_cells: Whether single values are now NumPy's numbers, which round otherwise than Python's.
        python_terms: The numbers of the terms whose single values are known to be Python's own.
        identities: What the code tests for with `is`.
    """

    step: Step
    terms: list[Term] = field(default_factory=list)
    compared: dict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))
    path: Any = None
    remembered: dict[Any, Any] = field(default_factory=dict)
    answers: dict[tuple[int, str, tuple[Term, ...]], tuple[Any, Any]] = field(default_factory=dict)
    index: Any = field(default_factory=lambda: pd.RangeIndex(ROWS))
    refusal: Untraceable | None = None
    doubts: dict[Any, Untraceable] = field(default_factory=dict)
    has_numpy_cells: bool = False
    python_terms: set[int] = field(default_factory=set)
    identities: set[Any] = field(default_factory=set)

    def __post_init__(self) -> None:
        self.b = self.step.b

    def refuse(self, reason: str = UNKNOWN, what: str = "") -> NoReturn:
        """Stop the trace. The refusal stands even if the user's code catches it."""
        self.refusal = self.refusal or self.worded(reason, what)
        raise self.refusal

    def worded(self, reason: str, what: str = "") -> Untraceable:
        """A refusal of the user's expression that is now running."""
        frame = users_frame()
        where = place_of(frame, frame.f_lasti, what) if frame else what and f"It calls `{what}`. "
        return Untraceable(where + reason)

    def cells(self, terms: Sequence[Term]) -> Array:
        """The cells of new terms, as [ROWS, len(terms)]."""
        self.terms += terms
        numbers = np.arange(len(self.terms) - len(terms), len(self.terms))
        return numbers * STEP + np.arange(ROWS)[:, None]

    def constant(self, item: Any) -> int:
        """The cell that holds this number, text or missing value in every row."""
        getattr(item, "refuse", int)()  # The number of rows is no constant.
        if (key := ("constant", type(item), repr(item))) not in self.remembered:
            example = pd.Series([np.nan if item is None or item is pd.NA else item])
            dtype = np.dtype(object) if isinstance(item, str) else example.dtype
            if dtype.kind not in "biufmM" and not isinstance(item, str):
                self.refuse(f"It stores a {type(item).__name__}, and a model can hold only numbers and text")
            value = self.b.filled(self.b.graph.inputs[0], 1, *held(example[0], dtype))  # type: ignore[arg-type]
            [term] = self.made(value, dtype, [example[0]])
            self.remembered[key] = int(self.cells([replace(term, is_constant=True)])[0, 0]) + ANY_ROW
        return int(self.remembered[key])

    def made(
        self,
        made: Value | Features,
        dtype: Any,
        examples: Iterable[Any],
        gap: Value | None = None,
        sources: Iterable[Term] = (),
    ) -> list[Term]:
        """The terms of a result that was computed from `sources`. Only one of a single slot has a `gap`."""
        if isinstance(made, Value):
            made = self.b("Where", gap, "", made) if gap is not None and made.dtype is STRING else made
            own = gap if made.dtype is STRING else None
            made = Features((Column(Dense(made), missing="" if gap is None else np.nan, gap=own),))
        slots = ((column, place) for column in made.columns for place in range(column.width))
        varied = [source for source in sources if not source.is_constant]
        origins = frozenset[str]().union(*(source.origins for source in varied))
        if len(masks := {source.within for source in varied} or {b""}) > 1:
            self.refuse("Its operands hold different rows. Select each with the same mask, or use `np.where`")
        pairs = zip(slots, examples, strict=True)
        return [Term(*slot, dtype, one, gap, origins, within=min(masks)) for slot, one in pairs]

    def given(self, features: Features, dtypes: Sequence[Any], examples: Sequence[Any]) -> list[Term]:
        """The terms of columns that come from outside the traced code."""
        slots, terms = ((column, place) for column in features.columns for place in range(column.width)), []
        for (column, place), dtype, example in zip(slots, dtypes, examples, strict=True):
            gap = column.gap
            if gap is None and column.dtype is STRING and not isinstance(column.missing, str):
                value = column.select(self.b, np.array([place])).dense(self.b).value
                gap = self.b.cast(look_up(self.b, value, {"": 1}, 0), BOOL)
            elif column.dtype is not STRING and (dtype == np.dtype(object) or dtype.kind in "biuf"):
                dtype = dtype if isinstance(dtype, np.dtype) and dtype.kind != "O" else column.dtype.numpy()
            elif isinstance(dtype, pd.CategoricalDtype) and len(dtype.categories) < 2:
                dtype = pd.CategoricalDtype()  # The categories may be only those of the sample row.
            terms.append(Term(column, place, dtype, example, gap, frozenset([column.name]) - {""}))
        return terms

    def features(self, terms: Sequence[Term]) -> Features:
        """The terms side by side. Flags with gaps become doubles."""
        columns = []
        for _, group in groupby(terms, lambda term: id(term.column)):
            own = [*group]
            column = own[0].column.select(self.b, np.array([term.place for term in own]))
            if own[0].gap is not None and not own[0].is_text:
                numbers = self.b.cast(column.dense(self.b).value, DOUBLE)
                column = Column(Dense(self.b("Where", own[0].gap, np.nan, numbers)))
            columns.append(column)
        return Features(tuple(columns))

    def value(self, terms: Sequence[Term], dtype: ir.DataType | None = None) -> Value:
        """The terms as one value [N, len(terms)], by default in the type of the first."""
        return self.features(terms).matrix(self.b, dtype or held_type(terms[0]))

    def hands_out(self, cells: Any, are_numpys: bool) -> None:
        """The code is about to get these cells one by one, as NumPy's numbers or as Python's."""
        self.has_numpy_cells = are_numpys
        self.python_terms = set() if are_numpys else {*(np.ravel(cells) // STEP).tolist()}

    def compares(self, terms: Iterable[Term], constants: Iterable[Any]) -> None:
        listed = [item for item in constants if isinstance(item, str | int | float | np.generic)]
        for origins in {term.origins for term in terms if len(term.origins) == 1}:
            self.compared[min(origins)].update(listed)


def held_type(term: Term) -> ir.DataType:
    """The type in which the graph holds a term."""
    if term.gap is not None and not term.is_text:
        return DOUBLE
    is_number = isinstance(term.dtype, np.dtype) and term.dtype.kind in "biuf"
    return ir.DataType.from_numpy(term.dtype) if is_number else term.column.dtype


def held(item: Any, dtype: Any) -> tuple[Any, ir.DataType]:
    """A constant as the graph holds it. A time is microseconds, and a missing one the lowest int64."""
    if dtype.kind in "mM":
        return pd.Series([item], dtype=dtype).dt.as_unit("us").array.asi8[0], INT64
    return (item, STRING) if isinstance(item, str) else (item, ir.DataType.from_numpy(dtype))


def users_frame() -> FrameType | None:
    """The innermost function of the user's that is now running."""
    frame = inspect.currentframe()
    while frame and MARK not in frame.f_globals:
        frame = frame.f_back
    return frame


def caller(depth: int) -> FrameType:
    """The frame that is so many calls above the one that asks."""
    frame: Any = inspect.currentframe()
    for _ in range(depth + 1):
        frame = frame.f_back
    return cast(FrameType, frame)


def place_of(frame: FrameType, offset: int, what: str = "") -> str:
    """Name the file, the line and the expression of an instruction. `what` stands in for a lost source."""
    file = frame.f_code.co_filename
    first, last, start, end = next(islice(frame.f_code.co_positions(), offset // 2, None))
    first = first or frame.f_lineno
    lines = [linecache.getline(file, at).encode() for at in range(first, (last or first) + 1)]
    lines[-1] = lines[-1][:end]
    shown = " ".join(b"".join(lines)[start:].decode(errors="replace").split()) or what
    return f"{file}, line {first}{f': `{shown:.200}`' if shown else ''}. "
