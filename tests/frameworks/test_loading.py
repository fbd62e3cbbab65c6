"""A model that cannot be used ends the command with one line, which names the cause."""

import pickle
import subprocess
import sys
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import sklearn.base
from lightgbm import LGBMRegressor
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.random_projection import GaussianRandomProjection
from xgboost import XGBRegressor

import bridge
from bridge.cli import main
from bridge.frameworks.private import private

X = np.arange(8.0).reshape(4, 2)


def fitted():
    return LinearRegression().fit(X, X[:, 0])


def naming(module, name):
    return b"\x80\x02c%s\n%s\n)\x81." % (module.encode(), name.encode())


def by_another_version(model):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sklearn.base, "__version__", "0.24.2")
        return pickle.dumps(model)


def without(attribute):
    model = fitted()
    delattr(model, attribute)
    return model


@pytest.fixture
def refusal(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [*sys.path])

    def run(name, *flags):
        with pytest.raises(SystemExit) as ended:
            main(["validate", name, *flags])
        (line,) = capsys.readouterr().err.splitlines()
        return ended.value.code, line

    return run


@pytest.mark.parametrize(
    ("name", "content", "words"),
    [
        ("rows.csv", b"colour,size\nred,1\n", "is no model. A model is an ML.NET .zip or .mlnet, a joblib"),
        ("rows.csv", b"x,y\n1,2\n", "is no model"),
        ("settings.json", b'{"depth": 3}', "is no model"),
        ("model.pkl", b"", "is empty"),
        ("model.onnx", b"\x08\x09", "this file with --onnx"),
        ("model.pkl", pickle.dumps(fitted())[:150], "is damaged"),
        ("model.pkl", pickle.dumps([1]), "holds no model, but an object of type list"),
        ("model.pkl", pickle.dumps(LinearRegression), "is the class LinearRegression"),
        ("model.pkl", pickle.dumps(LinearRegression()), "is not fitted"),
        ("model.pkl", pickle.dumps(make_pipeline(StandardScaler(), LinearRegression())), "is not fitted"),
        ("model.pkl", pickle.dumps(abs), "give --data"),
        ("model.pkl", naming("my_steps", "Clip"), "needs the module 'my_steps'"),
        ("model.pkl", naming("__main__", "Clip"), "needs Clip, which the script that saved it defined"),
        ("model.pkl", naming("sklearn.ensemble._gb_losses", "LeastSquaresError"), "other versions"),
        ("model.pkl", by_another_version(without("intercept_")), "scikit-learn 0.24.2 saved it"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_file_that_is_no_usable_model_exits_2(refusal, name, content, words):
    Path(name).write_bytes(content)
    code, line = refusal(name)
    assert code == 2 and words in line


def test_an_archive_of_arrays_is_not_taken_for_mlnets(refusal):
    np.savez("rows.npz", x=X)
    assert refusal("rows.npz")[1].startswith("error: rows.npz: holds arrays, and no model")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("nowhere:predict", "cannot import nowhere"),
        ("json:predict", "has no 'predict'"),
        ("quitter:predict", "SystemExit"),
        ("absent.py:predict", "absent.py: No such file"),
        ("absent.joblib", "absent.joblib: No such file"),
    ],
)
def test_a_name_that_leads_nowhere_exits_2(refusal, name, words):
    Path("quitter.py").write_text("raise SystemExit(0)")
    code, line = refusal(name)
    assert code == 2 and words in line


def test_a_missing_extra_exits_3(refusal, monkeypatch):
    for package in ("torch", "xgboost"):
        monkeypatch.setitem(sys.modules, package, None)
    with zipfile.ZipFile("net.zip", "w") as archive:
        archive.writestr("net/data.pkl", b"")
    Path("model.pkl").write_bytes(naming("xgboost", "XGBRegressor"))
    for name, extra in (("net.zip", "torch"), ("model.pkl", "xgboost")):
        code, line = refusal(name)
        assert code == 3 and f"onnx-dotnet-bridge[{extra}]" in line


@pytest.mark.parametrize("suffix", ["joblib", "z", "gz", "bz2", "xz", "lzma"])
def test_a_compressed_file_loads(tmp_path, suffix):
    joblib.dump(fitted(), tmp_path / f"model.{suffix}")
    assert bridge.frameworks.load(tmp_path / f"model.{suffix}").estimator.n_features_in_ == 2


def test_no_framework_is_imported_before_a_model_needs_it():
    code = "import sys, bridge.cli; bridge.validate; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"sklearn", "skl2onnx", "joblib", "lightgbm", "xgboost", "torch"}.isdisjoint(loaded)


WITHOUT_STOCK_CONVERTERS = """
import sys
sys.modules["skl2onnx"] = sys.modules["onnxmltools"] = None
import bridge, pandas
rows = pandas.read_pickle("rows.pkl")
for name in ("linear", "lightgbm", "xgboost"):
    print(bridge.export(f"{name}.joblib", rows, f"{name}.onnx").verdict)
print(bridge.validate("linear.joblib", rows, onnx="xgboost.onnx").verdict)
for verb, model, *target in [(bridge.validate, "linear.joblib"), (bridge.export, "rare.joblib", "rare.onnx")]:
    try:
        verb(model, rows, *target)
    except bridge.errors.SetupError as error:
        print(error)
"""


def test_common_pipelines_are_exported_without_skl2onnx_and_onnxmltools(tmp_path):
    rows = pd.DataFrame({"size": np.arange(60.0), "plan": [*"abc"] * 20})
    rows.to_pickle(tmp_path / "rows.pkl")
    for name, last in {
        "linear": LinearRegression(),
        "lightgbm": LGBMRegressor(n_estimators=2, verbose=-1, n_jobs=1),
        "xgboost": XGBRegressor(n_estimators=2, n_jobs=1),
        "rare": GaussianRandomProjection(2, random_state=0),
    }.items():
        columns = make_column_transformer((StandardScaler(), ["size"]), (OneHotEncoder(), ["plan"]))
        joblib.dump(make_pipeline(columns, last).fit(rows, rows["size"]), tmp_path / f"{name}.joblib")
    command = [sys.executable, "-c", WITHOUT_STOCK_CONVERTERS]
    *verdicts, stock, rare = subprocess.check_output(command, text=True, cwd=tmp_path).splitlines()
    assert verdicts == ["agrees", "agrees", "agrees", "differs"]
    assert "needs skl2onnx" in stock and "onnx-dotnet-bridge[sklearn]" in stock
    assert rare.startswith("GaussianRandomProjection is converted by skl2onnx") and "pip install" in rare


def test_validation_leaves_the_registry_of_skl2onnx_as_it_was():
    tables = (
        private("skl2onnx._supported_operators", "sklearn_operator_name_map"),
        private("skl2onnx._parse", "sklearn_parsers_map"),
        private("skl2onnx.common._registration", "_converter_pool"),
        private("skl2onnx.common._registration", "_shape_calculator_pool"),
    )
    before = [*map(dict, tables)]
    model = make_pipeline(StandardScaler(), LGBMRegressor(n_estimators=2, verbose=-1)).fit(X, X[:, 0])
    assert bridge.validate(model, X).verdict == "agrees"
    assert [*tables] == before
