"""`remove_zipmap` gives the numbers that the maps held, under the same name and with their labels."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from skl2onnx import to_onnx
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression

from bridge import dotnet, ir, passes, serde
from bridge.errors import InvalidValueError

MAPS = "seq(map(int64, float))"
ZIP = "ai.onnx.ml.ZipMap<classlabels_int64s = [7, 2]>"
ROWS = np.float32([[0.25, 0.75], [1, 0]])


def parse(text, ir_version=10, opsets='"": 21, "ai.onnx.ml": 1'):
    header = f"<ir_version: {ir_version}, opset_import: [{opsets}]>"
    return serde.from_proto(onnx.parser.parse_model(header + text))


def run(model, x):
    passes.check(model)
    return onnxruntime.InferenceSession(serde.to_proto(model).SerializeToString()).run(None, {"x": x})


def operators(model):
    return [node.op_type for node in model.graph]


@pytest.mark.parametrize("classes", [[9, -3], ["é", 'a,"b"', "z"]])
@pytest.mark.parametrize("classifier", [LogisticRegression(), RandomForestClassifier(3, random_state=0)])
def test_a_scikit_learn_export_gives_predict_proba_and_its_classes(classifier, classes):
    x = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
    classifier.fit(x, np.resize(classes, 30))
    model = serde.from_proto(to_onnx(classifier, x[:1]))
    labels, maps = dotnet.InferenceSession(model).run(None, {"X": x})

    assert passes.remove_zipmap(model)

    passes.check(model)
    assert "ZipMap" not in operators(model)
    assert [output.name for output in model.graph.outputs] == ["output_label", "output_probability"]
    assert model.graph.outputs[1].type == ir.TensorType(np.float32, [None, len(classes)])
    session = dotnet.InferenceSession(model)
    columns = json.loads(session.get_modelmeta().custom_metadata_map["output_probability.classlabels"])
    assert columns == classifier.classes_.tolist()
    same_labels, probabilities = session.run(None, {"X": x})
    assert same_labels.tolist() == labels.tolist()
    assert [dict(zip(columns, row, strict=True)) for row in probabilities.tolist()] == maps
    np.testing.assert_allclose(probabilities, classifier.predict_proba(x), atol=1e-6)
    assert not passes.remove_zipmap(model)


def test_outputs_behind_identities_keep_their_names_and_the_order_of_the_labels():
    model = parse(f"""g (float[N,2] x) => ({MAPS} a, {MAPS} c)
        {{ a = {ZIP}(x)  b = Identity(a)  c = Identity(b) }}""")
    assert passes.remove_zipmap(model)
    assert operators(model) == ["Identity", "Identity"]
    assert [(y.name, str(y.type)) for y in model.graph.outputs] == [(n, "float32[N,2]") for n in "ac"]
    assert model.metadata_props == {"a.classlabels": "[7, 2]", "c.classlabels": "[7, 2]"}
    np.testing.assert_array_equal(run(model, ROWS), [ROWS, ROWS])


def test_another_reader_still_gets_the_maps():
    model = parse(f"g (float[N,2] x) => ({MAPS} y, int64 n) {{ y = {ZIP}(x)  n = custom.Count(y) }}")
    assert passes.remove_zipmap(model)
    saved = serde.from_proto(serde.to_proto(model)).graph
    assert saved.value("n").producer().inputs[0].producer().op_type == "ZipMap"
    assert (saved.outputs[0].name, str(saved.outputs[0].type)) == ("y", "float32[N,2]")
    assert not passes.remove_zipmap(model)


def test_a_zipmap_that_makes_no_output_is_left_alone():
    model = parse(f"g (float[N,2] x) => (int64 n) {{ y = {ZIP}(x)  n = custom.Count(y) }}")
    before = serde.to_proto(model)
    assert not passes.remove_zipmap(model)
    assert serde.to_proto(model) == before


@pytest.mark.parametrize(
    ("ir_version", "default_opset"), [(10, '"": 21,'), (10, ""), (3, '"": 7,'), (3, '"": 1,')]
)
def test_a_single_row_becomes_a_matrix_of_one_row(ir_version, default_opset):
    text = f"g (float[2] x) => ({MAPS} y) {{ y = {ZIP}(x) }}"
    model = parse(text, ir_version, f'{default_opset} "ai.onnx.ml": 1')
    assert passes.remove_zipmap(model)
    assert run(model, ROWS[0])[0].tolist() == [[0.25, 0.75]]


def test_a_zipmap_without_labels_is_refused_before_any_edit():
    model = parse(f"g (float[N,2] x) => ({MAPS} a, {MAPS} b) {{ a = {ZIP}(x)  b = ai.onnx.ml.ZipMap(x) }}")
    before = serde.to_proto(model)
    with pytest.raises(InvalidValueError, match="the ZipMap that makes 'b' must have"):
        passes.remove_zipmap(model)
    assert serde.to_proto(model) == before
