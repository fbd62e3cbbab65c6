"""Beyond the first rows, the sample that runs alone holds every category, missing value and extreme."""

import numpy as np
import pyarrow as pa
import pytest

from bridge import ir
from bridge.tables.arrays import from_items
from bridge.validation import Column
from bridge.validation.single_rows import RowSampler

D = ir.DataType
NOISE = np.random.default_rng(0).uniform(1, 2, 5000).tolist()


@pytest.mark.parametrize(
    ("column", "usual", "rare"),
    [
        (Column("c", D.STRING), [["aa"], ["zzzz"]], [["bbb"], ["ccc"], [""]]),
        (Column("c", D.INT32), [[0], [9]], [[4], [5]]),
        (Column("c", D.BOOL), [[False]], [[True]]),
        (Column("c", D.FLOAT), [[0.0], [9.0]], [[3.0], [np.nan]]),
        (Column("c", D.DOUBLE), [[x] for x in NOISE], [[np.nan], [np.inf], [7.0], [-np.inf], [0.5]]),
        (Column("c", D.FLOAT, (2,)), [[x, 9 * x] for x in NOISE], [[3, 10], [1.5, 5], [1.5, np.nan]]),
        (Column("c", D.STRING, (0,)), [["a", "ccc"]], [[], ["a", "bb"], ["a"] * 9]),
    ],
)
def test_a_rare_row_late_in_the_data_is_chosen(column, usual, rare):
    rows = (usual * 5000)[:5000]
    sampler, chunk = RowSampler([column]), pa.record_batch({"c": from_items(column, rows)})
    assert all(len(sampler.choose(chunk)) == 5000 for _ in range(20))
    places = range(3001, 3001 + len(rare))
    rows[places.start : places.stop] = rare
    chosen = sampler.choose(pa.record_batch({"c": from_items(column, rows)}))
    assert set(places) <= set(chosen) and len(chosen) < 30
