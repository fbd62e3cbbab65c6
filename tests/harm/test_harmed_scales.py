"""The default tolerance lets no constant pass, whatever the scale of the answers, and no frequent flip."""

import lightgbm
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from sklearn.ensemble import RandomForestRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from xgboost import XGBRegressor

import bridge
from bridge.engines.pool import engines_kept

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = np.random.default_rng(0).uniform(-1, 1, (200, 3))
# The middle of the answers and their spread, which lies within the usual rtol of 1e-4 or atol of 1e-5.
SCALES = {"near 1e-5": (1e-5, 1e-6), "near 1.7e9": (1.7e9, 4e4)}
LAST_OF_THE_BEST = {"axis": 1, "keepdims": 0, "select_last_index": 1}
REGRESSORS = {
    "linear": LinearRegression,
    "forest": lambda: RandomForestRegressor(3, max_depth=4, random_state=0),
    "lightgbm": lambda: lightgbm.LGBMRegressor(n_estimators=5, learning_rate=0.5, verbose=-1, n_jobs=1),
}


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


def exported(model, rows, folder):
    assert bridge.export(model, rows, folder / "right.onnx").verdict == "agrees"
    return folder / "right.onnx"


def first_output(file, rows):
    return onnxruntime.InferenceSession(file).run(None, {"X": rows})[0]


def followed_by(file, nodes, **constants):
    """A copy in which the nodes turn the first output, here named "right", into "wrong"."""
    model = onnx.load(file)
    graph, name = model.graph, model.graph.output[0].name
    for node in graph.node:
        for names in (node.input, node.output):
            names[:] = ["right" if each == name else each for each in names]
    graph.initializer.extend(numpy_helper.from_array(value, key) for key, value in constants.items())
    graph.node.extend(
        helper.make_node(op, inputs.split(), [made], **more) for made, op, inputs, more in nodes
    )
    graph.node.append(helper.make_node("Identity", ["wrong"], [name]))
    onnx.save(model, file.with_name("wrong.onnx"))
    return file.with_name("wrong.onnx")


@pytest.mark.parametrize("scale", SCALES)
@pytest.mark.parametrize("name", REGRESSORS)
def test_the_right_file_agrees_and_a_constant_or_a_shrunken_one_does_not(name, scale, tmp_path):
    middle, spread = SCALES[scale]
    model, given = REGRESSORS[name]().fit(ROWS, middle + spread * ROWS @ [0.3, 0.15, 0.05]), ROWS[:20]
    right, expected = exported(model, given, tmp_path), model.predict(ROWS)
    found = first_output(right, ROWS)
    assert np.ptp(expected) > spread / 4 and abs(found - expected).max() < np.ptp(expected) / 100
    assert bridge.validate(model, given, onnx=right).verdict == "agrees"

    for share in (0, 0.9):  # How much of each answer's distance from the mean is left.
        numbers = np.array([share, (1 - share) * expected.mean()], found.dtype)
        nodes = [("part", "Mul", "right share", {}), ("wrong", "Add", "part rest", {})]
        wrong = followed_by(right, nodes, share=numbers[:1], rest=numbers[1:])
        np.testing.assert_allclose(first_output(wrong, ROWS), expected, rtol=1e-4, atol=1e-5)
        for probe in (None, False, True):
            assert bridge.validate(model, given, onnx=wrong, probe=probe).verdict == "differs", (share, probe)


@pytest.mark.parametrize("probe", [None, False])
def test_labels_that_all_flip_near_a_tie_differ(probe, tmp_path):
    model = LogisticRegression(C=1e-8, fit_intercept=False).fit(ROWS, (ROWS[:, 0] > 0).astype(int))
    assert abs(model.predict_proba(ROWS) - 0.5).max() < 1e-6
    right = exported(model, ROWS, tmp_path)
    assert (first_output(right, ROWS) == model.predict(ROWS)).all()
    wrong = followed_by(right, [("wrong", "Sub", "one right", {})], one=np.int64([1]))
    result = bridge.validate(model, ROWS, onnx=wrong, probe=probe)
    assert (result.verdict, result.data.most("mismatched", "label")) == ("differs", len(ROWS))


@pytest.mark.parametrize("classes", [2, 3])
def test_one_exact_tie_among_many_rows_must_break_as_the_model_breaks_it(classes, tmp_path):
    # The last row is there twice, with the last two classes, so its leaf gives each of them a half.
    rows = np.vstack([ROWS, [[5, 5, 5]] * 2])
    labels = [*np.digitize(ROWS[:, 0], [0, 0.5][: classes - 1]), classes - 2, classes - 1]
    model, given = DecisionTreeClassifier(random_state=0).fit(rows, labels), rows[:-1]
    right = exported(model, given, tmp_path)
    assert (first_output(right, given) == model.predict(given)).all()

    wrong = followed_by(right, [("wrong", "ArgMax", "probabilities", LAST_OF_THE_BEST)])
    assert np.flatnonzero(first_output(wrong, given) != model.predict(given)).tolist() == [len(ROWS)]
    assert bridge.validate(model, given, onnx=wrong, probe=False).verdict == "differs"
    assert bridge.validate(model, given[:20], onnx=wrong).verdict == "differs"


def test_an_outlier_among_the_probe_rows_does_not_widen_the_tolerance_for_the_users_rows(tmp_path):
    age = np.linspace(18, 80, 200)[:, None]
    model, coarse = (DecisionTreeRegressor().fit(age, step * (age > 50) + (age > 78)) for step in (1e-6, 0))
    assert bridge.export(coarse, age, tmp_path / "m.onnx").verdict == "agrees"
    assert bridge.validate(model, age[age[:, 0] < 70], onnx=tmp_path / "m.onnx").verdict == "differs"


def test_xgboost_far_from_zero_has_the_same_answers_on_several_threads(tmp_path):
    rows = np.random.default_rng(0).normal(size=(400, 3))
    model = XGBRegressor(n_estimators=100, max_depth=3).fit(rows, 1.7e9 + 1e4 * rows.sum(axis=1))
    assert bridge.export(model, rows[:20], tmp_path / "m.onnx").verdict == "agrees"
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 2
    [answers] = onnxruntime.InferenceSession(tmp_path / "m.onnx", options).run(None, {"X": rows})
    assert np.array_equal(answers, model.predict(rows))
