"""Weighs what speaks for and against reading each column from each field."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from bridge.ir.tensors import Array
from bridge.tables.columns import Column, Known, Schema
from bridge.tables.matching import Fields
from bridge.tables.resemblance import ABBREVIATED, SAME, is_index, resemblances
from bridge.tables.sample import STRANGE, Sample

MARGIN = 0.4
"""The lead in score at which one reading is better than another. Values give up to 1, and names up to 5."""
_NAME_WEIGHT = 5


@dataclass(frozen=True)
class Evidence:
    """Each array has a row for each column, and an entry for each field at which that column could start.

    Attributes:
        score: Higher for a likelier reading, and minus infinity where the type or the width does not fit.
        telling: Whether the name, or text that the model knows, points to the field wherever it stands.
        strange: Whether the model knows almost none of the values, or the field is named as a row index.
    """

    score: Array
    telling: Array
    strange: Array


def weigh(schema: Schema, columns: Sequence[Column], fields: Fields, sample: Sample) -> Evidence:
    shape = len(columns), len(fields.names)
    found = Evidence(np.zeros(shape, np.float32), np.zeros(shape, bool), np.zeros(shape, bool))
    for index, place, alike in resemblances(fields.names, [column.name for column in columns]):
        found.score[index, place] = alike
    readable = {c.dtype: sample.readable(c) for c in {c.dtype: c for c in columns}.values()}
    is_list = np.isin(np.arange(shape[1]), list(fields.lists))
    has_index = any(fields.names) and is_index(fields.names[fields.margin])
    for index, column in enumerate(columns):
        width, name = column.size or 1, found.score[index].copy()
        # One bad cell in a needed field is for the reader to report. A spare column is better left out.
        fits = (readable[column.dtype] >= (0.5 if column.name in schema.required else 1)) & ~is_list
        share = np.full(shape[1], np.nan)
        known = schema.known.get(column.name, Known())
        if width <= shape[1]:
            places = sliding_window_view(np.arange(shape[1]), width)
            share[: len(places)] = sample.familiar(column, known, places)
        misfits = np.concatenate([[0], np.cumsum(~fits), np.full(width, shape[1] + 1)])
        possible = (misfits[width:][: shape[1]] == misfits[: shape[1]]) | (is_list & bool(column.shape))
        strange = share <= STRANGE
        if column.dtype.is_string():
            # Sentiment, which holds 0 and 1, is not SentimentText.
            name[(name < ABBREVIATED) & (strange | (sample.has_bools & np.isnan(share)))] = 0
        elif not schema.ordered and not column.shape and column.name in schema.required:
            possible |= name >= ABBREVIATED  # With no saved schema, the field may show that it is text.
        if column.shape:
            name[~is_list] = 0  # The name of one field does not show where a vector starts.
        if has_index and not name[fields.margin] and not is_index(column.name):
            strange[fields.margin] = True
        values = _value_score(sample, known, np.nan_to_num(share))
        is_known_text = sample.has_words & ~sample.has_bools & (values >= 0.5) & (not column.shape)
        found.score[index] = np.where(possible, _NAME_WEIGHT * name + values, -np.inf)
        telling = (name > 0) | is_known_text
        if schema.by_name_only and any(fields.names):
            telling = name == SAME  # A file that lacks `price` may well have `log_price`.
        found.telling[index] = possible & telling
        found.strange[index] = strange
    return found


def _value_score(sample: Sample, known: Known, share: Array) -> Array:
    """Small numbers are in most vocabularies and ranges, so beyond a point more hits say nothing."""
    if known.words and not known.values:
        return np.asarray(np.minimum(1, share / 0.3) * sample.variety(known) * sample.has_words)
    return np.where(sample.has_words, share, np.minimum(1, share / (0.5 if known.values else 0.9)))
