"""The same calls on both InferenceSessions give the same results and metadata."""

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import skl2onnx
from skl2onnx.common import data_types as kinds
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_extraction import DictVectorizer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bridge import conformance, dotnet, ir, serde, testdata


def metadata(session):
    meta = session.get_modelmeta()
    sides = session.get_inputs(), session.get_outputs(), session.get_overridable_initializers()
    fields = "producer_name graph_name domain description graph_description version custom_metadata_map"
    args = [[(arg.name, arg.type, arg.shape) for arg in side] for side in sides]
    return args, [getattr(meta, field) for field in fields.split()], session.get_providers()


def same(ours, theirs):
    if type(ours) is not type(theirs):
        return False
    if isinstance(ours, list):
        return len(ours) == len(theirs) and all(map(same, ours, theirs))
    if isinstance(ours, dict):
        return same([*ours], [*theirs]) and same([*ours.values()], [*theirs.values()])
    ours, theirs = np.asarray(ours), np.asarray(theirs)
    if (ours.dtype, ours.shape) != (theirs.dtype, theirs.shape):
        return False
    return np.allclose(ours, theirs, 1e-3, 1e-7, True) if ours.dtype.kind == "f" else (ours == theirs).all()


def test_on_every_node_case_that_onnxruntime_passes():
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    compared, differing = 0, []
    with conformance.collect(suite="node") as folders:
        for case in (testdata.load_case(folder.path) for folder in folders):
            sides = case.data_sets[0].inputs, case.data_sets[0].outputs
            feed, expected = ({name: ir.to_python(data) for name, data in side.items()} for side in sides)
            try:
                theirs = onnxruntime.InferenceSession(case.model_path, options, enable_fallback=False)
                wanted = theirs.run(None, feed)
            except Exception:  # It has no answer to hold ours to.
                continue
            if same(wanted, list(expected.values())):
                ours = dotnet.InferenceSession(case.model_path, options)
                # The later runs take the fast path.
                if metadata(ours) != metadata(theirs) or not all(
                    same(ours.run(None, feed), wanted) for _ in range(3)
                ):
                    differing.append(case.name)
                compared += 1
    assert (differing, compared > 1400) == ([], True)


RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "size": np.float32(RANDOM.normal(size=60)),
        "count": RANDOM.integers(0, 3, 60),
        "town": RANDOM.choice(["Zürich", "東京"], 60),
    }
)
LABELS = RANDOM.choice(["a", "b", "ç"], 60)


def zip_map():
    x = np.float32(RANDOM.normal(size=(60, 3)))
    return skl2onnx.to_onnx(LogisticRegression().fit(x, FRAME["count"]), x), {"X": x}


def text():
    x = np.array([" ".join(RANDOM.choice(["cat", "dog", "fish"], 3)) for _ in LABELS], object)
    pipeline = make_pipeline(TfidfVectorizer(lowercase=False), LogisticRegression()).fit(x, LABELS)
    return skl2onnx.to_onnx(pipeline, initial_types=[("X", kinds.StringTensorType([None]))]), {"X": x}


def mixed_columns():
    columns = make_column_transformer(
        (StandardScaler(), ["size"]), (OneHotEncoder(), ["count"]), (OneHotEncoder(), ["town"])
    )
    pipeline = make_pipeline(columns, RandomForestClassifier(3, random_state=0)).fit(FRAME, LABELS)
    types = kinds.FloatTensorType, kinds.Int64TensorType, kinds.StringTensorType
    model = skl2onnx.to_onnx(
        pipeline, initial_types=[(n, kind([None, 1])) for n, kind in zip(FRAME, types, strict=True)]
    )
    return model, {name: FRAME[name].to_numpy()[:, None] for name in FRAME}


def map_input():
    kind = kinds.DictionaryType(kinds.StringTensorType([1]), kinds.FloatTensorType([1]))
    return skl2onnx.to_onnx(DictVectorizer().fit([{"a": 1.0, "b": 2.0}]), initial_types=[("X", kind)]), {
        "X": {"b": 0.5}
    }


@pytest.mark.parametrize("make", [zip_map, text, mixed_columns, map_input])
def test_on_scikit_learn_pipelines(make):
    model, feed = make()
    ours, theirs = (ort.InferenceSession(model.SerializeToString()) for ort in (dotnet, onnxruntime))
    assert metadata(ours) == metadata(theirs)
    assert same(ours.run(None, feed), theirs.run(None, feed))


@pytest.mark.parametrize(
    "labels", [[7], [*range(40, -40, -3)], ["b", "é" * 40, "a"], ["", "a"], [*map(str, range(99))]]
)
def test_on_zip_maps_of_many_shapes(labels):
    kind = "strings" if isinstance(labels[0], str) else "int64s"
    key = ir.DataType.STRING if kind == "strings" else ir.DataType.INT64
    x = ir.val("x", ir.DataType.FLOAT, ["N", len(labels)])
    y = ir.val("y", type=ir.SequenceType(ir.MapType(key, ir.TensorType(ir.DataType.FLOAT))))
    node = ir.node("ZipMap", [x], {f"classlabels_{kind}": labels}, domain="ai.onnx.ml", outputs=[y])
    model = ir.Model(
        ir.Graph([x], [y], nodes=[node], name="g"), ir_version=10, opset_imports={"ai.onnx.ml": 3}
    )
    content = serde.to_proto(model).SerializeToString()
    for rows in (1, 0, 500):
        feed = {"x": np.float32(RANDOM.normal(size=(rows, len(labels))))}
        ours, theirs = (ort.InferenceSession(content).run(None, feed) for ort in (dotnet, onnxruntime))
        assert ours == theirs and same(ours, theirs)
