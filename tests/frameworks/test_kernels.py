"""Support vector machines with probabilities and Gaussian processes, to the precision of a double."""

import numpy as np
import onnxruntime
import pytest
from sklearn.gaussian_process import GaussianProcessClassifier, GaussianProcessRegressor, kernels
from sklearn.svm import SVC, NuSVC

import bridge
from bridge.engines.pool import engines_kept

pytestmark = pytest.mark.filterwarnings("ignore")
ROWS = np.random.default_rng(0).normal(size=(160, 10))
SIGNAL = ROWS[:, 0] + np.sin(2 * ROWS[:, 1])
MIXED = 2 * kernels.Matern(nu=2.5) + kernels.DotProduct() ** 2 + kernels.WhiteKernel(0.1)


@pytest.fixture(scope="module", autouse=True)
def engines():
    with engines_kept():
        yield


@pytest.mark.parametrize(
    ("model", "classes", "width"),
    [
        (SVC(probability=True, random_state=0), 2, 10),
        (SVC(probability=True, kernel="linear", random_state=0), 5, 3),
        (NuSVC(nu=0.2, probability=True, random_state=0), 3, 3),
        (GaussianProcessClassifier(MIXED, optimizer=None), 2, 3),
        (GaussianProcessClassifier(optimizer=None), 3, 10),
        (GaussianProcessRegressor(MIXED, optimizer=None, normalize_y=True), 0, 10),
        (GaussianProcessRegressor(kernels.Matern([1, 2], nu=0.5), optimizer=None), 0, 2),
        (
            GaussianProcessRegressor(
                kernels.RationalQuadratic() * kernels.ExpSineSquared(1, 3), alpha=0.1, optimizer=None
            ),
            0,
            1,
        ),
    ],
)
def test_the_answers_are_scikit_learns_own(model, classes, width, tmp_path):
    rows = ROWS[:, :width].copy()
    model.fit(rows[:80], (SIGNAL.argsort().argsort() * classes // len(rows) if classes else SIGNAL)[:80])
    assert bridge.export(model, rows[:5], tmp_path / "m.onnx").verdict == "agrees"
    session = onnxruntime.InferenceSession(tmp_path / "m.onnx")
    *labels, numbers = session.run(None, {"X": rows})
    np.testing.assert_allclose(numbers, (model.predict_proba if classes else model.predict)(rows), atol=1e-9)
    assert all(np.array_equal(label, model.predict(rows)) for label in labels)
    assert len(session.run(None, {"X": rows[:0]})[-1]) == 0
