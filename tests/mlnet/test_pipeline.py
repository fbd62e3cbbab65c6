import pickle
import subprocess
import sys
import zipfile

import export_table
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import bridge
from bridge import dotnet, mlnet

ROWS = {"X": [0.5, -1.0], "Colour": ["red", "unseen"]}


def load(trained, name, **keywords):
    return mlnet.load(trained / name / "model.zip", **keywords)


def test_schema_and_flattened_stages(trained):
    pipeline = load(trained, "with_schema")
    assert [(c.name, c.type) for c in pipeline.schema] == [
        ("X", "float32"),
        ("Target", "float32"),
        ("Colour", "text"),
    ]
    assert [stage.name.removesuffix("Transformer") for stage in pipeline.stages[:3]] == [
        "ValueToKeyMapping",
        "KeyToVectorMapping",
        "ColumnConcatenating",
    ]
    assert load(trained, "no_schema").schema is None


@pytest.mark.parametrize("name", ["with_schema", "with_loader", "no_schema"])
@pytest.mark.parametrize("make", [dict, pa.table, pd.DataFrame, pl.DataFrame])
def test_any_table_scores_as_the_export_does_without_its_label(trained, no_leak, name, make):
    feed = {"X": [[0.5], [-1]], "Colour": [["red"], ["unseen"]], "Target": [[0], [0]]}
    session = dotnet.InferenceSession(load(trained, "with_schema").to_onnx(["Score"]))
    scored = load(trained, name).transform(make(ROWS))
    # Each was trained apart, on rows in another order.
    assert scored["Score"].to_pylist() == pytest.approx(session.run(None, feed)[0].ravel(), rel=0.2)
    assert scored["Features"].to_pylist()[1] == [0] * 8 + [-1] and "Target" not in scored.column_names


def test_every_type_crosses_both_ways(trained):
    pipeline = load(trained, "copy_columns")
    given = {"Flag": [True, False], "Colour": ["é\0\U0001f642", ""], "Pair": [["a", "bb"], ["", "ü"]]}
    given |= {"Features": [[1.5, 2, 3, 4], [0, 0, 0, -1]], "Single": [0.5, -np.inf], "Double": [0.1, 1e300]}
    given |= {
        c.name: np.array([c.dtype.min, c.dtype.max], c.dtype.numpy())
        for c in pipeline.schema
        if c.dtype.is_integer()
    }
    for table in (pa.table(given), pa.concat_tables([pa.table(given)] * 2).combine_chunks()[2:]):
        result = pipeline.transform(table)
        assert {name: result[f"{name}2"].to_pylist() for name in given} == {
            n: list(v) for n, v in given.items()
        }


def test_keys_and_vectors_that_vary_or_are_sparse(trained):
    pipeline = load(trained, "key_and_varying")
    given = {"Key": [5, None, 1], "Many": [[1, 2], [], [3]]}
    assert pipeline.transform(given, ["Key2", "Many2"]).to_pydict() == {
        "Key2": [5, 0, 1],
        "Many2": given["Many"],
    }
    assert mlnet.validate(pipeline, given).verdict == "agrees"
    with pytest.raises(ValueError, match=r"row 1, column 'Key': 6 is no key<uint32,5>"):
        pipeline.transform({"Key": [6], "Many": [[]]})
    sparse = {"X": [9, 8], "Features": scipy.sparse.csr_matrix(np.eye(2, 4))}
    assert load(trained, "concatenate").transform(sparse)["Out"].to_pylist() == [
        [9, 1, 0, 0, 0],
        [8, 0, 1, 0, 0],
    ]


def test_an_empty_table_and_a_pickled_pipeline(trained):
    pipeline = load(trained, "with_schema")
    assert pipeline.transform(pa.table(ROWS)[:0]).schema == pipeline.transform(ROWS).schema
    assert pickle.loads(pickle.dumps(pipeline)).transform(ROWS) == pipeline.transform(ROWS)


def test_types_settle_a_model_with_no_schema(trained):
    pipeline = load(trained, "no_schema")
    assert mlnet.validate(pipeline, trained / "no_schema" / "data.csv").verdict == "agrees"
    with pytest.raises(ValueError, match=r"no field for the column\(s\) Colour \(text\), X \(float32\)"):
        pipeline.transform({"other": [1]})
    with pytest.raises(ValueError, match="--type COLUMN=TYPE"):
        load(trained, "no_schema", types={"x": "int32"}).transform(ROWS)


def test_a_missing_component_is_named_and_an_assembly_supplies_it(trained):
    # In a new process, since another test may have loaded the assembly into this one.
    script = "import sys, bridge; bridge.mlnet.load(sys.argv[1])"
    command = [sys.executable, "-c", script, trained / "custom_mapping" / "model.zip"]
    error = subprocess.run(command, capture_output=True, text=True).stderr.splitlines()[-1]
    assert "SetupError" in error and "pass OnnxBridge.Fixtures.dll with --assembly" in error
    pipeline = load(trained, "custom_mapping", assemblies=[export_table.LIBRARY])
    assert pipeline.transform({"X": [1.5]})["Twice"].to_pylist() == [3]
    with pytest.warns(UserWarning, match="walkback"), pytest.raises(bridge.UnsupportedError):
        pipeline.to_onnx()


def test_what_is_no_model_is_refused(trained, tmp_path):
    whole = (trained / "with_schema" / "model.zip").read_bytes()
    with zipfile.ZipFile(tmp_path / "odd.zip", "w") as archive:
        archive.writestr("TransformerChain/Model.key", "nonsense")
    flipped = whole[:300] + bytes([whole[300] ^ 1]) + whole[301:]
    for content in (b"", b"a,b\n", whole[:-40], flipped, (tmp_path / "odd.zip").read_bytes()):
        (tmp_path / "m.zip").write_bytes(content)
        with pytest.raises(bridge.FormatError, match=r"m\.zip: ") as caught:
            mlnet.load(tmp_path / "m.zip")
        assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ({"X": [1, 2, 3], "Colour": "red"}, "'Colour' needs a value for each row"),
        ({"X": 1.0, "Colour": ["red"]}, "'X' needs a value for each row"),
        ({"X": [10**30], "Colour": ["red"]}, "too large"),
        (pd.DataFrame([[1, 2, "red"]], columns=["X", "X", "Colour"]), "two columns are named 'X'"),
    ],
)
def test_a_table_that_is_none_is_refused(trained, table, message):
    with pytest.raises(bridge.BridgeError, match=message):
        load(trained, "with_schema").transform(table)
