"""The files that `record`, `compare` and `diff` are given go by their names, however those are spelt."""

import numpy as np
import onnx
import pytest

from bridge import serde
from bridge.diffing import diff
from bridge.errors import InvalidValueError
from bridge.testdata.inputs import read_inputs

GRAPH = "g (float[1] Cost, float[1] Price) => (float[1] y) { y = Sub(Cost, Price) }"
MODEL = serde.from_proto(onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": 21]> {GRAPH}'))
COST, PRICE = np.float32([4]), np.float32([10])


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("cost", "my_cost", "a", "input_9"):
        np.save(name, COST)
    for name in ("price", "my_price", "b", "input_10"):
        np.save(name, PRICE)
    for file, name, value in (
        ("p", "price", PRICE),
        ("q", "cost", COST),
        ("r", "price:0", PRICE),
        ("s", "", COST),
    ):
        onnx.save_tensor(onnx.numpy_helper.from_array(value, name), f"{file}.pb")
    np.savez("graph", Cost=COST, Price=PRICE)
    np.savez("respelt", price=PRICE, cost=COST)
    np.savez("swapped", price=COST, cost=PRICE)
    np.savez("doubtful", my_price=COST, my_cost=PRICE)


@pytest.mark.parametrize(
    "sources",
    [
        "price.npy cost.npy",
        "price.npy a.npy",
        "a.npy b.npy",
        "my_cost.npy my_price.npy",
        "input_10.npy input_9.npy",
        "price=b.npy cost=a.npy",
        "p.pb q.pb",
        "respelt.npz",
    ],
)
def test_each_file_feeds_its_own_input(sources):
    (run,) = read_inputs(MODEL, sources.split())
    assert {name: data.numpy().item() for name, data in run.items()} == {"Cost": 4, "Price": 10}


@pytest.mark.parametrize("sources", ["my_price.npy my_cost.npy", "r.pb s.pb"])
def test_files_whose_names_contradict_their_order_are_refused(sources):
    with pytest.raises(
        InvalidValueError, match="is named like input 'Price' but stands in the place of 'Cost'"
    ):
        read_inputs(MODEL, sources.split())


def test_diff_pairs_values_by_name():
    def differing(other):
        return [entry.name for entry in diff("graph.npz", other).entries if entry.difference]

    assert (differing("respelt.npz"), differing("swapped.npz")) == ([], ["Cost", "Price"])
    with pytest.raises(InvalidValueError, match="'my_price' is named like value 'Price'"):
        differing("doubtful.npz")
