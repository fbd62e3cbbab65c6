"""Remembers the code behind each one-hot cell, so that weights and trees can use the code in its place."""

from typing import Any

import numpy as np

from bridge import ir
from bridge.building.values import FLOAT, INT64
from bridge.ir.tensors import Array
from bridge.managed.arithmetic import cast
from bridge.managed.operations import linear
from bridge.managed.program import Program
from bridge.managed.shapes import moved
from bridge.managed.values import Cells, Fixed

_NOTE = "one-hot cells"


def one_hot(p: Program, codes: Fixed, count: int) -> Cells:
    """Floats with a new last axis. The code `count` sets none of them."""
    cells = p.cells(codes)
    made = p.cells(cast(p, p("Equal", moved(cells, lambda at: at[..., None]), np.arange(count)), FLOAT))
    for code, own in zip(cells.at.ravel().tolist(), made.at.reshape(-1, count).tolist(), strict=True):
        p.notes.setdefault(_NOTE, {}).update({cell: (code, place, count) for place, cell in enumerate(own)})
    return made


def codes_behind(p: Program, row: Cells) -> Array:
    """Three rows: each item's code's cell, the code that sets the item, and the count of codes. Or -1."""
    noted = p.notes.get(_NOTE, {})
    return np.array([noted.get(cell, (-1, -1, -1)) for cell in row.at.ravel().tolist()]).reshape(-1, 3).T


def weighted(p: Program, dtype: ir.DataType, row: Fixed, weights: Array, bias: Any) -> Any:
    """One row of floats or doubles times a matrix, plus a bias."""
    row = p.cells(row)
    if len(weights) != row.at.size:
        raise ValueError(f"{row.at.size} numbers meet the weights of {len(weights)}")
    (codes, places, counts), tables = codes_behind(p, row), []
    for code in np.unique(codes[codes >= 0]):
        own = codes == code
        table = np.zeros((counts[own].max() + 1, weights.shape[1]))
        np.add.at(table, places[own], weights[own])
        tables.append((Cells(INT64, np.full((1, 1), code)), table))
    dense = Cells(row.dtype, row.at.ravel()[codes < 0]), weights[codes < 0]
    return linear(p, dtype, np.broadcast_to(bias, weights.shape[1:]), [dense], tables)
