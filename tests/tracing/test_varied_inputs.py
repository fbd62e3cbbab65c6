import onnx

from bridge import tracing


def test_an_engine_that_fails_only_on_the_second_seeded_inputs_does_not_agree(tmp_path):
    # ONNX Runtime takes a bound of one element only, and the reference evaluator broadcasts any.
    graph = "g (float[N] x) => (float[N] y) { y = Clip(x, x) }"
    onnx.save(
        onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["": 19]> {graph}'), tmp_path / "m.onnx"
    )
    result = tracing.compare(tmp_path / "m.onnx", engines=["python", "reference"])
    assert "agrees on seeded inputs" in result.notes
    assert (result.verdict, list(result.failures)) == ("run-failed", ["python"])
