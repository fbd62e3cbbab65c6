"""Each kernel of an operation on numbers gives what the operation's ONNX expansion gives."""

import numpy as np
import pytest

from bridge.building.columns import Features, OneHot
from bridge.building.operations.bins import count_below
from bridge.building.operations.coupling import Coupling
from bridge.building.operations.forest import Forest
from bridge.building.operations.linear import linear
from bridge.building.operations.lookup import look_up
from bridge.building.operations.products import Products
from bridge.building.operations.sigmoid import sigmoid
from bridge.building.operations.sparse import Sparse
from bridge.building.trees import Tree
from bridge.building.values import BOOL, DOUBLE, FLOAT, INT64, STRING, Value

ROWS = 300
EDGES = np.array([-np.inf, -2, -0.5, 0, 0.25, 1, 3, np.inf])
seeds = pytest.mark.parametrize("seed", range(12))


def numbers(random, width, dtype=np.float64):
    """Many lie on an edge."""
    return random.choice([*EDGES, np.nan, -0.0, *random.normal(0, 2, 8)], (ROWS, width)).astype(dtype)


def random_tree(random, leaves, width, codes, outputs, first):
    left, right, open_nodes = [-1], [-1], [0]
    while len(open_nodes) < leaves:
        node = open_nodes.pop(random.integers(len(open_nodes)))
        left[node], right[node] = len(left), len(left) + 1
        open_nodes += [len(left), len(left) + 1]
        left, right = [*left, -1, -1], [*right, -1, -1]
    count, splits = len(left), np.flatnonzero(np.array(left) >= 0)
    features = random.integers(0, width + codes, count)
    thresholds = np.where(features < width, random.choice(EDGES, count), random.integers(-1, 6, count))
    special = [node for node in splits if random.random() < 0.2]
    bands = {
        n: sorted(random.choice(EDGES, random.integers(1, 5), replace=False))
        for n in special
        if features[n] < width
    }
    sets = {
        n: sorted(random.choice(6, random.integers(1, 4), replace=False).tolist())
        for n in special
        if features[n] >= width
    }
    values = random.integers(-8, 8, (count, outputs)) / 8 * (random.random((count, outputs)) < 0.7)
    nan_left = random.integers(0, 2, count)
    return Tree(
        np.array(left), np.array(right), features, thresholds, nan_left, values, first, bands=bands, sets=sets
    )


@pytest.mark.parametrize("seed", range(30))
def test_forest(seed, assert_same):
    random, dtype = np.random.default_rng(seed), [DOUBLE, FLOAT][seed % 2]
    count, most = [(1, 1), (5, 9), (140, 32), (70, 64), (11, 300)][seed % 5]
    width, outputs = random.integers(1, 12), 3 if seed % 3 == 0 else 1
    trees = [
        random_tree(random, random.integers(1, most + 1), width, 2, outputs, random.integers(0, 4 - outputs))
        for _ in range(count)
    ]
    forest = Forest(trees, np.array([0.5, 0, -1]), dtype, width)
    feeds = numbers(random, width, dtype.numpy()), *random.integers(0, 7, (2, ROWS, 1))
    assert_same(lambda b, *given: b.apply(forest, given, Value(FLOAT, 3)), *feeds, rtol=0)


@seeds
def test_linear(seed, assert_same):
    random, dtype = np.random.default_rng(seed), [DOUBLE, FLOAT][seed % 2]
    width, outputs = random.integers(1, 14), [1, 2, 8, 21][seed % 4]

    def build(b, dense, codes, other):
        forms = dense, OneHot.of(codes, 5, range(4)), *[Sparse.of(b, other)] * (seed % 3 == 0)
        features = Features.of(*forms)
        return linear(
            b, features, random.normal(size=(features.width, outputs)), random.normal(size=outputs), dtype
        )

    mostly_zeros = random.normal(size=(ROWS, 9)) * (random.random((ROWS, 9)) < 0.3)
    assert_same(build, random.normal(size=(ROWS, width)), random.integers(0, 5, (ROWS, 1)), mostly_zeros)


@seeds
def test_lookup(seed, assert_same):
    random = np.random.default_rng(seed)
    texts = ["".join(random.choice([*"ab é😀"], random.integers(0, 12))) for _ in range(200)]
    items = [
        np.array(texts, object),
        np.array([*EDGES, np.nan, 0.1]),
        random.integers(-(2**63), 2**63, 3000),
    ][seed % 3]
    dtype, make = [(INT64, int), (DOUBLE, lambda at: at / 3), (STRING, str), (BOOL, lambda at: at % 2)][
        seed % 4
    ]
    table = {
        key: make(at) for at, key in enumerate(random.permutation(items)[: len(items) * 2 // 3].tolist())
    }
    assert_same(lambda b, x: look_up(b, x, table, make(-1), dtype), random.choice(items, (ROWS, 2)))


@seeds
def test_bins(seed, assert_same):
    random = np.random.default_rng(seed)
    bounds = [np.sort(random.choice(EDGES, random.integers(0, 9))) for _ in range([1, 3][seed % 2])]
    assert_same(lambda b, x: count_below(b, x, bounds), numbers(random, 3))


@seeds
def test_sparse_rows(seed, assert_same):
    random = np.random.default_rng(seed)

    def build(b, x):
        some = Sparse.of(b, x).select(b, random.permutation(9)[:5])
        scaled = b("Mul", some.items, some.by_row(b, some.row_maxima(b, some.items)))
        return some.dense(b), some.row_sums(b, scaled)

    assert_same(build, random.normal(size=(ROWS, 9)) * (random.random((ROWS, 9)) < 0.3))


@pytest.mark.parametrize("classes", [2, 3, 6])
def test_coupling(classes, assert_same):
    wins = np.random.default_rng(classes).uniform(1e-7, 1 - 1e-7, (ROWS, classes * (classes - 1) // 2))
    assert_same(lambda b, x: b.apply(Coupling(classes), [x], Value(DOUBLE, classes)), wins)


def test_products_and_sigmoid(assert_same):
    random = np.random.default_rng(0)
    products = Products(random.integers(0, 5, (7, 3)))
    assert_same(lambda b, x: sigmoid(b, *b.apply(products, [x], Value(DOUBLE, 7))), numbers(random, 4))


def test_the_exponential_is_within_two_units_of_the_last_place(run_managed):
    ends = [np.nan, np.inf, -np.inf, 0, 709.7, 709.9, -745, -746, 1e300, -1e300]
    given = np.append(np.random.default_rng(0).uniform(-1, 1, 2990) * np.repeat([1e-5, 745], 1495), ends)
    [actual] = run_managed(lambda b, x: b("Exp", x), given.reshape(-1, 5))
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(actual.ravel(), np.exp(given), rtol=2 * 2.0**-52, atol=1e-323)
