import subprocess

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

import bridge
from bridge import dotnet


@pytest.fixture(scope="module")
def trained():
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age in years": np.where(random.random(60) < 0.1, np.nan, random.normal(40, 9, 60)),
            "visits": random.integers(0, 9, 60),
            "ratio": random.random(60, np.float32),
            "is_new": random.random(60) < 0.5,
            "city": pd.Categorical(random.choice(["Oslo", "Bergen", "東京"], 60)),
        }
    )
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((numbers, [*frame.columns[:4]]), (OneHotEncoder(), ["city"]))
    return make_pipeline(columns, LogisticRegression()).fit(frame, random.choice(["no", "yes"], 60)), frame


@pytest.mark.parametrize("options", [{}, {"runtime": "managed"}], ids=["Native", "Managed"])
def test_a_generated_class_predicts_a_table(trained, options, tmp_path, request):
    (model, frame), name = trained, f"{request.node.callspec.id}Churn"
    bridge.export(model, frame, tmp_path / "m.onnx", csharp=tmp_path, name=f"Wrapped.{name}", **options)
    subprocess.run(["dotnet", "build", "-m:1", "-f", "net8.0", "-o", "out"], cwd=tmp_path / name, check=True)
    dotnet.load_assembly(tmp_path / name / "out" / f"Wrapped.{name}.dll")
    import Wrapped

    churn, rows = dotnet.wrap(getattr(Wrapped, name))(), frame[7:]
    chunked = pa.concat_tables([pa.table(rows[:5]), pa.table(rows[5:])])
    for table in (rows, rows[rows.columns[::-1]].assign(other=1), pl.from_pandas(rows), chunked):
        answer = churn.Predict(table).to_pandas()
        assert answer["Label"].tolist() == model.predict(rows).tolist()
        np.testing.assert_allclose(np.stack(answer["Probabilities"]), model.predict_proba(rows), atol=1e-6)
    assert churn.Classes == ["no", "yes"]
    assert churn.Predict(rows[:0]).schema == churn.Predict(rows).schema
    assert churn.Predict(rows.to_dict("records")[0]).Label == answer["Label"][0]
    with pytest.raises(TypeError, match="no one column for Visits"):
        churn.Predict(rows.drop(columns="visits"))
    with pytest.raises(ValueError, match="Paris"):
        churn.Predict(rows.assign(city="Paris"))
    if options:
        churn.PredictInto(rows, probabilities_buffer=(scores := np.zeros(2 * len(rows))))
        assert scores.tolist() == np.concatenate(answer["Probabilities"]).tolist()
