"""The graph of an ordinary pipeline stays right when the nodes that only move data are left out."""

import numpy as np
import onnx
import pytest
from python_models.example import customers
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from bridge import dotnet, models
from bridge.tables.reading import open_table


@pytest.mark.parametrize("classes", [2, 3])
def test_a_linear_model_reads_its_columns_without_joining_them(classes):
    rows = customers()[0].dropna()[:200]
    columns = make_column_transformer(
        (StandardScaler(), ["age", "visits"]), (OneHotEncoder(), ["city", "plan"])
    )
    model = make_pipeline(columns, LogisticRegression()).fit(rows, rows["visits"] % classes)
    source = models.source_of(model)
    source = source.for_table(open_table(rows, source.signature.inputs, {}))
    content = source.repaired_export(source.signature.outputs).content

    label, probabilities = dotnet.InferenceSession(content).run(["label", "probabilities"], rows)
    assert label.tolist() == model.predict(rows).tolist()
    np.testing.assert_allclose(probabilities, model.predict_proba(rows), rtol=1e-6)
    graph = onnx.shape_inference.infer_shapes(onnx.load_from_string(content)).graph
    assert [node.op_type for node in graph.node].count("Gemm") == 1
    shapes = [value.type.tensor_type.shape.dim for value in graph.value_info]
    assert max(shape[-1].dim_value for shape in shapes if len(shape) > 1) <= classes
