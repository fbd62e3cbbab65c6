"""Files that hold more than one model: a pickle of parts, and a folder of MLflow."""

import pickle
import runpy
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lightgbm import LGBMRegressor
from sklearn.feature_extraction import DictVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import LabelEncoder, OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

from bridge import BridgeError, export, frameworks
from bridge.cli import main

_RANDOM = np.random.default_rng(0)
ROWS = pd.DataFrame(
    {
        "age": _RANDOM.normal(40, 10, 60),
        "town": _RANDOM.choice(["Oslo", "Rome", "Lima"], 60),
        "pay": _RANDOM.normal(3000, 900, 60),
    }
)
NUMBERS = ["age", "pay"]
Y = np.where(ROWS.age + 9 * (ROWS.town == "Rome") > 43, "leaves", "stays")


def encoders_and_a_scaler():
    town, target = LabelEncoder().fit(ROWS.town), LabelEncoder().fit(Y)
    coded = ROWS.assign(town=town.transform(ROWS.town))
    scaled = (scaler := StandardScaler()).fit_transform(coded)
    model = LogisticRegression().fit(scaled, target.transform(Y))
    parts = {"model": model, "scaler": scaler, "encoders": {"town": town}, "le": target, "version": 3}
    return parts, target.inverse_transform(model.predict(scaled))


def a_vectorizer():
    features = (vectorizer := DictVectorizer(sparse=False)).fit_transform(ROWS.to_dict("records"))
    model = Ridge().fit(features, ROWS.pay)
    return (vectorizer, model), model.predict(features)


def steps_for_some_columns():
    imputer, scaler = SimpleImputer().fit(ROWS[NUMBERS]), StandardScaler().fit(ROWS[NUMBERS])
    encoder = OneHotEncoder().fit(ROWS[["town"]])
    features = np.hstack([encoder.transform(ROWS[["town"]]).toarray(), scaler.transform(ROWS[NUMBERS])])
    features = pd.DataFrame(features, columns=[*encoder.get_feature_names_out(), *NUMBERS])
    model = LogisticRegression().fit(features, Y)
    return [model, scaler, encoder, imputer], model.predict(features)


def names_and_a_threshold():
    scaled = (scaler := StandardScaler()).fit_transform(ROWS[NUMBERS].to_numpy())
    model = LogisticRegression().fit(scaled, Y)
    parts = {"clf": model, "scaler": scaler, "features": NUMBERS, "threshold": 0.8}
    return parts, np.where(model.predict_proba(scaled)[:, 1] >= 0.8, "stays", "leaves")


@pytest.mark.filterwarnings("ignore:X has feature names")
@pytest.mark.parametrize(
    "make", [encoders_and_a_scaler, a_vectorizer, steps_for_some_columns, names_and_a_threshold]
)
def test_the_printed_draft_predicts_as_in_training_and_exports(make, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    parts, expected = make()
    Path("parts.pkl").write_bytes(pickle.dumps(parts))
    with pytest.raises(SystemExit, match="2"):
        main(["export", "parts.pkl", "-o", "model.onnx"])
    advice, draft = capsys.readouterr().err.split("\n\n", 1)
    assert "serve:predict" in advice and ("Not used" in draft) == ("version" in parts)
    Path("serve.py").write_text(draft)
    predict = runpy.run_path("serve.py")["predict"]
    assert next(iter(predict(ROWS).values())).tolist() == pytest.approx(expected.tolist())
    assert export(predict, ROWS, "model.onnx").verdict == "agrees"


def mlflow_folder(folder, flavor):
    (folder / "MLmodel").write_text(
        "artifact_path: model\nflavors:\n  python_function:\n    data: other\n    env:\n"
        f"      conda: conda.yaml\n{flavor}signature:\n  inputs: '[{{\"type\":\n    1}}]'\n"
    )
    return folder


@pytest.mark.parametrize(
    ("model", "flavor", "save"),
    [
        (
            Ridge(),
            "  sklearn:\n    code: null\n    pickled_model: saved\n    serialization_format: cloudpickle\n",
            lambda model, path: path.write_bytes(pickle.dumps(model)),
        ),
        (
            LGBMRegressor(n_estimators=3, verbose=-1),
            "  lightgbm:\n    data: 'saved'\n    model_class: lightgbm.basic.Booster\n",
            lambda model, path: model.booster_.save_model(path),
        ),
        (
            XGBClassifier(n_estimators=3),
            "  xgboost:\n    data: saved.ubj\n    model_class: xgboost.sklearn.XGBClassifier\n",
            lambda model, path: model.save_model(path.with_suffix(".ubj")),
        ),
    ],
    ids=["sklearn", "lightgbm", "xgboost"],
)
def test_an_mlflow_folder_gives_the_model_that_was_saved(model, flavor, save, tmp_path):
    save(model.fit(ROWS[NUMBERS], (Y == "stays").astype(int)), tmp_path / "saved")
    for path in (mlflow_folder(tmp_path, flavor), tmp_path / "MLmodel"):
        source = frameworks.load(path)
        assert source.own.predict(ROWS[NUMBERS]).tolist() == model.predict(ROWS[NUMBERS]).tolist()
        assert str(tmp_path / "MLmodel") in source.files


def test_an_mlflow_model_finds_the_modules_that_were_saved_with_it(tmp_path, monkeypatch):
    (tmp_path / "code").mkdir()
    (tmp_path / "code/logged.py").write_text("import sklearn.linear_model as m\nclass Own(m.Ridge): pass")
    with monkeypatch.context() as patch:
        patch.syspath_prepend(tmp_path / "code")
        (tmp_path / "model.pkl").write_bytes(pickle.dumps(__import__("logged").Own().fit([[0], [1]], [0, 1])))
    del sys.modules["logged"]
    source = frameworks.load(
        mlflow_folder(tmp_path, "  sklearn:\n    code: code\n    pickled_model: model.pkl\n")
    )
    assert type(source.own).__name__ == "Own" and str(tmp_path / "code") not in sys.path


@pytest.mark.parametrize(
    ("flavor", "words"),
    [
        ("", "only the python_function flavor"),
        ("  keras:\n    data: data\n", "the keras flavor"),
        ("  sklearn:\n    code: null\n", "has no `pickled_model`"),
        ("  sklearn:\n    pickled_model: model.pkl\n", "model.pkl: No such file"),
        (None, "is a folder with no MLmodel file"),
    ],
)
def test_a_folder_that_cannot_be_loaded_is_refused_by_name(flavor, words, tmp_path):
    with pytest.raises(BridgeError, match=words):
        frameworks.load(tmp_path if flavor is None else mlflow_folder(tmp_path, flavor))
