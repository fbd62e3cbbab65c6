"""Converts a field's values to a column's type. Text is read as people and spreadsheets write it."""

import re
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bridge import ir
from bridge.tables import time_cells
from bridge.tables.arrays import filler, item_type
from bridge.tables.columns import Column, Schema, missing_value

PANDAS_MISSING = frozenset(
    [
        "#N/A",
        "#N/A N/A",
        "#NA",
        "-1.#IND",
        "-1.#QNAN",
        "-NaN",
        "-nan",
        "1.#IND",
        "1.#QNAN",
        "<NA>",
        "N/A",
        "NA",
        "NULL",
        "NaN",
        "None",
        "n/a",
        "nan",
        "null",
    ]
)
"""The texts that pandas.read_csv takes as missing, in just these letter cases."""
MISSING_WORDS = {"", "?", *map(str.lower, PANDAS_MISSING)}
MISSING = pa.array(sorted(MISSING_WORDS))
_TRUE = pa.array(["true", "1", "+1", "1.0", "yes", "t", "y"])
_FALSE = pa.array(["false", "0", "-1", "0.0", "no", "f", "n"])
BOOLS = pa.concat_arrays([_TRUE, _FALSE])
NOT_NAMES = {word for words in (MISSING, BOOLS) for word in words.to_pylist()}
"""Words that are values, and so do not mark a header."""
NUMBER = re.compile(r"[-+−]?([0-9.,]*[0-9][.,]?(e[-+]?[0-9]+)?|nan|inf|infinity|∞)|true|false", re.IGNORECASE)
_FRACTION = r"^\s*[-+−]?[0-9]*{}[0-9]+([eE][-+]?[0-9]+)?\s*$"
_POINTED_THOUSANDS = r"^\s*[-+−]?[1-9][0-9]{0,2}(\.[0-9]{3})+\s*$"
_HUNDREDS = r"^\s*[-+−]?[1-9][0-9]{2}\s*$"
_SURVEYED_ROWS = 200
_ARROW_ERRORS = (pa.ArrowInvalid, pa.ArrowNotImplementedError, pa.ArrowTypeError)


class CellError(Exception):
    def __init__(self, index: int, problem: str) -> None:
        self.index, self.problem = index, problem


class Cells:
    """Converts the fields of one table, and checks that they all use the same decimal mark."""

    def __init__(self, schema: Schema | None = None, commas_are_decimal: bool = False) -> None:
        """Only a text file has a `schema`, whose loader says what the cells mean."""
        self._schema = schema or Schema((), frozenset())
        self._is_padded: dict[str, bool] = {}
        self.bools_are_numbers = False
        self._points_in_doubt = False
        self._commas_are_decimal = commas_are_decimal
        self._mark: str | None = None

    def survey(self, numeric: list[Any], unused: list[Any]) -> list[str]:
        """Decide from a text file's first rows whether 1.234 may be 1234, and return any note on that.

        Only the fields that are read as numbers can show that points are decimal: 24.12 may be a date.
        """
        ours, others = (
            [[cell for cell in field[:_SURVEYED_ROWS].to_pylist() if cell] for field in fields]
            for fields in (numeric, unused)
        )
        pointed = [cell for field in ours for cell in field if "." in cell]
        pointed = [cell for cell in pointed if re.match(_FRACTION.format(r"\."), cell)]
        if not all(re.match(_POINTED_THOUSANDS, cell) for cell in pointed):
            return []
        others = [field for field in others if "," in "".join(field)]
        numbers = [field for field in ours if "," in "".join(field)]
        numbers += [field for field in others if all(is_number(cell.strip()) for cell in field)]
        has_commas = any(_has(field, _FRACTION.format(",")) for field in numbers)
        grows_a_point = bool(pointed) and any(
            _has(field, _HUNDREDS) and _has(field, _POINTED_THOUSANDS) for field in ours
        )
        self._points_in_doubt = has_commas or (self._commas_are_decimal and grows_a_point)
        if self._commas_are_decimal and pointed and not self._points_in_doubt:
            return [f"the point in {pointed[0].strip()} was read as a decimal point, not as a thousands mark"]
        return []

    def convert(self, values: Any, column: Column, required: bool = True) -> Any:
        """An array of the column's item type with no nulls, or a CellError for the first value at fault."""
        if pa.types.is_dictionary(values.type):
            values = values.dictionary_decode()
        if column.clock:
            with suppress(*[CellError] * (not required)):  # No value may stop a run if no step reads it.
                return self._times(values, column)
            return filler(column, len(values))
        wanted = item_type(column)
        if is_text(values) and not column.dtype.is_string():
            parse = self._as_text_loader if self._schema.loader == "TextLoader" else self._parse
            values = parse(values.cast(pa.string()), column)
        elif is_text(values) and self._schema.loader == "pandas":
            values = self._as_pandas(values, column)
        elif column.dtype.is_string() and not (is_text(values) or pa.types.is_integer(values.type)):
            if values.null_count < len(values):
                raise CellError(0, f"the model takes text, and this is {values.type}")
        elif column.dtype is ir.DataType.BOOL and pa.types.is_integer(values.type):
            values = self._parse(values.cast(pa.string()), column)
        if values.type != wanted:
            to_float = column.dtype.is_floating_point()
            values = _each(values, lambda part: part.cast(wanted, safe=not to_float), _misfit(column))
        if column.key_count and (pc.max(values).as_py() or 0) > column.key_count:
            _refuse(values, pc.greater(values, column.key_count), _misfit(column))
        if not values.null_count:
            return values
        if required and not (
            column.key_count or column.dtype.is_string() or column.dtype.is_floating_point()
        ):
            raise CellError(
                pc.index(values.is_null(), True).as_py(), f"is empty, and {column.type} has no NaN"
            )
        return values.fill_null(
            pa.scalar(np.array(missing_value(column), column.dtype.numpy()).item(), wanted)
        )

    def _times(self, values: Any, column: Column) -> Any:
        values = pa.nulls(len(values), pa.date32()) if values.null_count == len(values) else values
        if time_cells.stored_clock(values):
            return time_cells.from_stored(values)
        if not is_text(values):
            raise CellError(0, f"the model takes timestamps, and this is {values.type}")
        problem = "has an offset, which does not tell its time zone: give Parquet, which stores the zone"
        _refuse(values, time_cells.has_offset(values), problem)
        as_dotnet = self._schema.loader == "TextLoader"
        problem = f"is no timestamp such as 2024-02-29 13:45:00{'Z' * (column.clock == 'utc')}"
        return _each(values, lambda part: time_cells.from_text(part, column.clock, as_dotnet), problem)

    def _as_pandas(self, text: Any, column: Column) -> Any:
        """pandas keeps leading spaces and takes NA as missing, unless the categories show otherwise."""
        known = known_texts(self._schema, column.name)
        if column.name not in self._is_padded:
            cells = {cell for cell in text[:_SURVEYED_ROWS].to_pylist() if cell}
            trimmed = {cell.lstrip(" ") for cell in cells}
            self._is_padded[column.name] = cells.isdisjoint(known) and not trimmed.isdisjoint(known)
        if self._is_padded[column.name]:
            text = pc.ascii_ltrim(text, " ")
        missing = pa.array(PANDAS_MISSING.difference(known), text.type)
        return pc.if_else(pc.is_in(text, missing), "", text)

    def _as_text_loader(self, text: Any, column: Column) -> Any:
        """TextLoader takes an empty number as 0. A file counts keys from 0, and those beyond are missing."""
        if not column.key_count:
            return self._parse(pc.if_else(pc.equal(pc.ascii_trim(text, " "), ""), "0", text), column)
        keys = self._parse(text, replace(column, dtype=ir.DataType.INT64, key_count=0))
        is_known = pc.and_(pc.greater_equal(keys, 0), pc.less(keys, column.key_count))
        return pc.if_else(is_known, pc.add(keys, 1), 0)

    def _parse(self, text: Any, column: Column) -> Any:
        wanted = item_type(column)
        if self._points_in_doubt and column.dtype is not ir.DataType.BOOL:
            problem = (
                "may have a decimal point or a thousands mark: write decimal commas and no thousands marks"
            )
            _refuse(text, pc.match_substring_regex(text, _POINTED_THOUSANDS), problem)
        if self._mark != "," and column.dtype is not ir.DataType.BOOL:
            try:
                numbers = text.cast(wanted)
            except pa.ArrowInvalid:
                pass
            else:
                if self._mark is None and pc.any(pc.match_substring(text, ".")).as_py():
                    self._mark = "."
                return numbers
        words = pc.replace_substring(pc.utf8_lower(pc.utf8_trim_whitespace(text)), "−", "-")
        words = pc.if_else(pc.is_in(words, MISSING), None, words)
        if column.dtype is ir.DataType.BOOL:
            true = pc.is_in(words, _TRUE)
            known = pc.or_(pc.or_(true, pc.is_in(words, _FALSE)), words.is_null())
            _refuse(text, pc.invert(known), "is neither true nor false")
            return pc.if_else(words.is_null(), None, true)
        if self.bools_are_numbers:
            for word, number in (("true", "1"), ("false", "0")):
                words = pc.if_else(pc.equal(words, word), number, words)
        words = self._with_points(text, pc.replace_substring(words, "∞", "inf"))
        if column.dtype.is_integer():
            words = pc.replace_substring_regex(words, r"^\+|\.0*$", "")
        return _each(words, lambda part: part.cast(wanted), _misfit(column), text)

    def _with_points(self, text: Any, words: Any) -> Any:
        commas = pc.match_substring_regex(words, r"^[-+]?[0-9.]*,[0-9]")
        points = pc.match_substring_regex(words, r"^[-+]?[0-9,]*\.[0-9]")
        if self._mark is None and pc.any(points).as_py():
            self._mark = "."
        if self._mark is None and pc.any(commas).as_py():
            could_be_thousands = pc.match_substring_regex(words, r"^[-+]?[1-9][0-9]{0,2}(,[0-9]{3})+$")
            if not self._commas_are_decimal and not pc.any(pc.and_not(commas, could_be_thousands)).as_py():
                _refuse(text, commas, "may have a decimal comma or a thousands mark: write it with neither")
            self._mark = ","
        problem = f"does not go with the decimal {'comma' if self._mark == ',' else 'point'} of other numbers"
        _refuse(text, points if self._mark == "," else commas, f"{problem}: write no thousands marks")
        return pc.replace_substring(words, ",", ".") if self._mark == "," else words


def known_texts(schema: Schema, column: str) -> set[str]:
    """The categories of a text column, with the word that its imputer takes as missing."""
    values = schema.known[column].values if column in schema.known else ()
    return {*values, *(value for route in schema.routes.get(column, ()) for value in route.categories)}


def _has(cells: list[str], pattern: str) -> bool:
    return any(re.match(pattern, cell) for cell in cells)


def _misfit(column: Column) -> str:
    return f"is no {replace(column, shape=()).type}"


def is_number(cell: str) -> bool:
    return NUMBER.fullmatch(cell) is not None


def has_long_integers(values: Any) -> bool:
    """Whether every cell is an int64, and a double would round some of them."""
    try:
        numbers = pc.utf8_trim_whitespace(values.cast(pa.string())).cast(pa.int64())
    except _ARROW_ERRORS:
        return False
    return any(abs(end or 0) > 2**53 for end in pc.min_max(numbers).as_py().values())


def is_text(values: Any) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def _refuse(values: Any, wrong: Any, problem: str) -> None:
    if (index := pc.index(wrong, True).as_py()) >= 0:
        raise CellError(index, f"{values[index].as_py()!r:.60} {problem}")


def _each(values: Any, convert: Callable[[Any], Any], problem: str, shown: Any = None) -> Any:
    """Arrow does not say which value it failed on, so on a failure that is found by halving."""
    try:
        return convert(values)
    except _ARROW_ERRORS:
        low, high = 0, len(values)
    while high - low > 1:
        middle = (low + high) // 2
        try:
            convert(values[low:middle])
            low = middle
        except _ARROW_ERRORS:
            high = middle
    value = (values if shown is None else shown)[low].as_py() if len(values) else values.type
    raise CellError(low, f"{value!r:.60} {problem}")
