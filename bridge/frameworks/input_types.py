"""The type of a model's input, from the steps that read it and from the values that the data has."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from bridge import ir
from bridge.frameworks import structure
from bridge.frameworks.blanks import has_encoder, is_blank, reads_text
from bridge.frameworks.boosters.files import library_of
from bridge.tables.arrays import is_list, take_apart
from bridge.tables.cells import MISSING, PANDAS_MISSING, has_long_integers, is_text

_D = ir.DataType
_GAPS = pa.array([*MISSING.to_pylist(), "nan"])
_NUMBER = r"[-+]?(([0-9]+[.,]?[0-9]*|\.[0-9]+)(e[-+]?[0-9]+)?|inf|infinity)"
_PLAIN_NUMBER = r"^(-?[0-9]+(\.[0-9]+)?(e[-+]?[0-9]+)?)?$"


def type_for(readers: list[structure.Reader]) -> ir.DataType | None:
    """The type that a feature's readers demand, if they do."""
    if long_ids(readers):
        return _D.INT64
    for reader in readers:
        step = reader.step
        if reads_text(step):
            return _D.STRING
        if hasattr(step, "categories_"):
            categories = step.categories_[reader.place]
            if any(isinstance(value, str) for value in categories):
                return _D.STRING
            if categories.dtype == np.float64 and (abs(categories) > 2**53).any():
                return _D.DOUBLE  # It rounds whole numbers too, such as those of pandas' Int64.
            if not reader.before and categories.dtype.kind in "iub":
                return _D.BOOL if categories.dtype.kind == "b" else _D.INT64
        elif hasattr(step, "statistics_") and isinstance(step.statistics_[reader.place], str):
            if not has_encoder(readers):  # One text may be the fill value of numbers too.
                return _D.STRING
    return None


def long_ids(readers: list[structure.Reader]) -> list[Any]:
    """The lists of categories that hold a whole number which a double would round."""
    lists = (r.step.categories_[r.place] for r in readers if hasattr(r.step, "categories_"))
    return [known for known in lists if _has_long_ids(known)]


def _has_long_ids(known: Any) -> bool:
    return any(isinstance(value, int) and abs(value) > 2**53 for value in known.tolist())


def may_take_text(reader: structure.Reader) -> bool:
    """Whether it passes its input on to other models, or is the user's own code."""
    step = reader.step
    is_own = not (type(step).__module__.startswith("sklearn.") or library_of(step)) or hasattr(step, "func")
    return is_own or any(structure.parts(model) is not None for model in structure.wrapped_models(step))


def is_read_by_code(readers: list[structure.Reader]) -> bool:
    """Whether the user's own code gets the feature as the data has it."""
    return any(isinstance(reader.step, structure.OwnCode) and not reader.before for reader in readers)


def as_pandas_reads(values: Any, is_typed: bool) -> ir.DataType:
    """The type that the user's own code sees. Only in a text file may a text be a number."""
    if not is_text(values):
        return _D.UNDEFINED if is_list(values) else unread_type(values) or _whole_or_none(values)
    if is_typed:
        return _D.STRING
    cells = values.cast(pa.string()).fill_null("")
    filled = cells.filter(pc.invert(pc.is_in(cells, pa.array(["", *PANDAS_MISSING]))))
    words, has_gap = pc.utf8_lower(pc.utf8_trim_whitespace(filled)), len(filled) < len(cells)

    def all_match(pattern: str) -> bool:
        return bool(pc.all(pc.match_substring_regex(words, f"^({pattern})$")).as_py())

    if all_match("true|false"):
        return _D.DOUBLE if has_gap else _D.BOOL
    if all_match("[-+]?[0-9]{1,18}") or has_long_integers(words):
        return _D.DOUBLE if has_gap else _D.INT64
    return _D.DOUBLE if not len(words) or all_match(_NUMBER) else _D.STRING


def _whole_or_none(values: Any) -> ir.DataType:
    if pa.types.is_dictionary(values.type):
        return as_pandas_reads(values.dictionary_decode(), True)
    return (
        stored_type(values) if pa.types.is_integer(values.type) or values.type == pa.null() else _D.UNDEFINED
    )


def expects_nan(reader: structure.Reader) -> bool:
    """Whether it is an imputer of NaN, or an encoder that knows NaN. Later rows may then have gaps."""
    step = reader.step
    known = step.categories_[reader.place] if hasattr(step, "categories_") else []
    return any(map(is_blank, [*known[-1:], getattr(step, "missing_values", 0)]))


def are_computed_as_float32(columns: Sequence[Any]) -> bool:
    """Whether numpy joins these columns as float32, which it does with small integers too."""
    types = {values.type for values in columns}
    narrow = {pa.float32(), pa.bool_(), pa.int8(), pa.uint8(), pa.int16(), pa.uint16()}
    return pa.float32() in types and types <= narrow


def has_gaps(values: Any) -> bool:
    if is_text(values):
        words = pc.utf8_lower(pc.utf8_trim_whitespace(values.cast(pa.string())))
        return bool(values.null_count or pc.any(pc.is_in(words, _GAPS)).as_py())
    return bool(pc.any(values.is_null(nan_is_null=True)).as_py())


def unread_type(values: Any) -> ir.DataType:
    """No value may stop a run if no step reads it. It keeps a type, since a user's graph may take it."""
    if is_text(values):
        are_numbers = pc.match_substring_regex(values.cast(pa.string()), _PLAIN_NUMBER)
        return _D.DOUBLE if pc.all(are_numbers).as_py() else _D.STRING
    is_number = any(test(values.type) for test in (pa.types.is_floating, pa.types.is_signed_integer))
    return stored_type(values) if is_number or values.type == pa.bool_() else _D.UNDEFINED


def stored_type(values: Any) -> ir.DataType:
    """Whole numbers in a text file are double, since other rows may have fractions or gaps.

    Those that a double would round, such as 64-bit ids, stay whole, as they do in pandas.
    """
    values = take_apart(values)[0] if is_list(values) else values
    if is_text(values):
        words = pc.is_in(pc.utf8_lower(values), pa.array(["true", "false"], values.type))
        return _D.BOOL if pc.all(words).as_py() else _D.INT64 if has_long_integers(values) else _D.DOUBLE
    if pa.types.is_temporal(values.type):
        return _D.UNDEFINED
    if values.null_count and not pa.types.is_floating(values.type):
        return _D.DOUBLE
    if pa.types.is_integer(values.type):
        return _D.INT64
    return {pa.float32(): _D.FLOAT, pa.bool_(): _D.BOOL}.get(values.type, _D.DOUBLE)


def matrix_type(own: Any, readers: list[structure.Reader]) -> ir.DataType | None:
    """Whole numbers are double unless the model would see other ones. LightGBM rounds them sooner."""
    if hasattr(own, "columns"):
        own = own if isinstance(own, pd.DataFrame) else own.to_pandas()
        own = own.to_numpy() if own.shape[1] > 1 else None
    if not hasattr(own, "dtype") or not isinstance(own.dtype, np.dtype) or not own.size:
        return None
    if own.dtype.kind not in "iu":
        return _D.FLOAT if own.dtype in (np.float32, np.float16) else _D.DOUBLE
    if is_read_by_code(readers):
        return _D.INT64
    is_lightgbm = any(library_of(reader.step) == "lightgbm" for reader in readers)
    values = own.tocsr().data if hasattr(own, "tocsr") else own
    largest = max(int(values.max(initial=0)), -int(values.min(initial=0)))
    return _D.INT64 if largest > 2 ** (24 if is_lightgbm else 53) else _D.DOUBLE
