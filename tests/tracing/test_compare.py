"""Real disagreements between engines, buried in larger graphs."""

import json
from itertools import pairwise

import numpy as np
import onnx
import pytest

from bridge import conformance, serde, testdata, tracing
from bridge.cli import main
from bridge.engines.pool import engines_kept
from bridge.errors import InvalidValueError

AGAINST_REFERENCE = ("dotnet", "reference")
# ONNX's test_resize_downsample_scales_linear_align_corners
RESIZE = 'Resize<mode="linear", coordinate_transformation_mode="align_corners">({x}, , scales)'
# ONNX Runtime moves the small factor behind the product, which then overflows.
SCALED_PRODUCT = "huge = Mul({x}, big) kept = Abs(huge) small = Mul(kept, tiny) product = MatMul(small, kept)"
CONSTANTS = (
    "float[4] scales = {1, 1, 0.6, 0.6}, float big = {1e30}, float tiny = {1e-30}, float[1] one = {1}, "
    "bool yes = {1}"
)


@pytest.fixture(scope="module", autouse=True)
def _engines():
    with engines_kept():
        yield


@pytest.fixture
def write(tmp_path):
    def write(text, opsets='"": 19'):
        onnx.save(
            onnx.parser.parse_model(f"<ir_version: 9, opset_import: [{opsets}]> {text}"), tmp_path / "m.onnx"
        )
        return tmp_path / "m.onnx"

    return write


def chain(name, source, count, operators=("Neg", "Abs")):
    names = [source, *(f"{name}{place}" for place in range(1, count)), name]
    steps = pairwise(names)
    return " ".join(
        f"{made} = {operators[at % len(operators)]}({read})" for at, (read, made) in enumerate(steps)
    )


def buried(middle, before=20, after=20):
    """`middle` takes {x} and gives `fault`."""
    body = f"{chain('a', 'x', before)} {middle.replace('{x}', 'a')} {chain('y', 'fault', after)}"
    signature = "g (float[N,1,4,4] x) => (float[?,?,?,?] y, float[?,?,?,?] fine)"
    return f"{signature} <{CONSTANTS}> {{ {body} fine = Neg(x) }}"


def statuses(folder, engines):
    with conformance.collect([folder]) as cases:
        (row,) = conformance.run(cases, engines, jobs=1).cases
    return [row.results[engine].status for engine in engines]


def test_the_node_is_found_among_a_thousand_and_saved_alone(write, tmp_path):
    path = write(buried(f"fault = {RESIZE}", 612, 386))
    result = tracing.compare(path, engines=AGAINST_REFERENCE, save_case=tmp_path / "bug")
    assert (result.verdict, result.finding.cause) == ("differs", "node")
    assert [node.op_type for node in result.finding.nodes] == ["Resize"]
    assert [name for name, found in result.differences.items() if found] == ["y"]
    assert "that difference goes" in result.finding.lines[-1]
    assert result.runs <= 12
    case = testdata.load_case(tmp_path / "bug")
    assert [node.op_type for node in case.model.graph] == ["Resize"]
    onnx.checker.check_model(case.model_path)
    assert statuses(tmp_path / "bug", AGAINST_REFERENCE) == ["mismatch", "pass"]


@pytest.mark.parametrize(
    ("name", "operator"),
    [
        ("test_maxunpool_export_with_output_shape", "MaxUnpool"),
        ("test_resize_downsample_scales_cubic_align_corners", "Resize"),
        ("test_dft_axis", "DFT"),
        ("test_simple_rnn_batchwise", "RNN"),
    ],
)
def test_the_disagreements_of_onnxs_suite_are_found_between_other_nodes(tmp_path, name, operator):
    with conformance.collect([], suite="node", keyword=name) as cases:
        case = testdata.load_case(next(case.path for case in cases if case.path.name == name))
        model = serde.to_proto(case.model)
    (node,) = model.graph.node
    first, last = node.input[0], node.output[0]
    node.input[0], node.output[0] = "n2", "n3"
    for read, made in ((first, "n1"), ("n1", "n2"), ("n3", "n4"), ("n4", last)):
        model.graph.node.append(onnx.helper.make_node("Neg", [read], [made]))
    model.graph.node.sort(key=lambda node: node.output[0] if node.output[0] != last else "n5")
    onnx.save(model, tmp_path / "m.onnx")
    np.savez(tmp_path / "in.npz", **{k: v.numpy() for k, v in case.data_sets[0].inputs.items()})
    result = tracing.compare(tmp_path / "m.onnx", [str(tmp_path / "in.npz")], engines=AGAINST_REFERENCE)
    assert (result.exit_code, result.finding.cause, result.finding.nodes[0].op_type) == (1, "node", operator)
    assert result.verdict == ("run-failed" if operator == "RNN" else "differs")


def test_a_node_that_differs_but_reaches_no_wrong_output_is_not_blamed(write):
    harmless = f"early = {RESIZE} size = Shape(early) flat = ConstantOfShape(size) none = ReduceSum(flat)"
    path = write(buried(f"{harmless} b = Add({{x}}, none) fault = {RESIZE.replace('{x}', 'b')}"))
    (node,) = tracing.compare(path, engines=AGAINST_REFERENCE).finding.nodes
    assert node.outputs[0].name == "fault"


def test_a_fault_in_a_function_or_a_branch_is_found(write):
    branch = f"g1 () => (float[?,?,?,?] r) {{ r = {RESIZE} }}"
    other = "g2 () => (float[?,?,?,?] s) { s = Neg({x}) }"
    path = write(buried(f"fault = If<then_branch = {branch}, else_branch = {other}>(yes)"))
    assert tracing.compare(path, engines=AGAINST_REFERENCE).finding.nodes[0].op_type == "If"
    body = f"n = Neg(p) q = {RESIZE.format(x='n')}"
    function = f'<domain: "own", opset_import: ["": 19]> F (p, scales) => (q) {{ {body} }}'
    path = write(f"{buried('fault = own.F({x}, scales)')} {function}", '"": 19, "own": 1')
    assert tracing.compare(path, engines=AGAINST_REFERENCE).finding.nodes[0].op_type == "Resize"


def test_a_fusion_is_told_by_its_level_and_its_nodes(write, tmp_path):
    path = write(buried(f"{SCALED_PRODUCT} fault = Sqrt(product)", 400, 594))
    result = tracing.compare(path, engines=AGAINST_REFERENCE, save_case=tmp_path / "bug")
    finding = result.finding
    assert (finding.cause, finding.engine, finding.level) == ("optimization", "dotnet", "ORT_ENABLE_EXTENDED")
    assert [node.op_type for node in finding.nodes][-2:] == ["Mul", "MatMul"] and len(finding.nodes) <= 3
    assert result.runs <= 30
    assert statuses(tmp_path / "bug", AGAINST_REFERENCE) == ["mismatch", "pass"]


def test_error_that_adds_up_is_laid_to_no_node(write):
    # The logistic map, which magnifies the last digit in which two sines differ.
    steps = " ".join(f"s{n} = Sin(v{n}) v{n + 1} = Mul(s{n}, gain)" for n in range(40))
    path = write(f"g (float[512] v0) => (float[512] v40) <float gain = {{3.1}}> {{ {steps} }}")
    result = tracing.compare(path, engines=AGAINST_REFERENCE)
    assert (result.verdict, result.finding.cause) == ("differs", "accumulated")
    assert 2 < len(result.finding.nodes) < 80 and result.runs <= 24


def test_float16_that_stays_wide_between_nodes_is_shown_by_those_nodes(write, tmp_path):
    body = "a = Add(x, most) b = Add(a, most) y = Div(b, most)"
    path = write(f"g (float16[4] x) => (float16[4] y) <float16 most = {{31743}}> {{ {body} }}")
    result = tracing.compare(path, engines=AGAINST_REFERENCE, save_case=tmp_path / "bug")
    assert [node.op_type for node in result.finding.nodes] == ["Add", "Div"]
    assert statuses(tmp_path / "bug", AGAINST_REFERENCE) == ["mismatch", "pass"]


def test_two_releases_are_compared_on_negative_numbers_too(write, build_output):
    """Release 1.20 folds the zeros of a Pad into MaxPool, whose own padding never wins."""
    body = "padded = Pad(x, pads) y = MaxPool<kernel_shape = [2, 2]>(padded)"
    path = write(
        f"g (float[N,1,4,4] x) => (float[N,1,5,5] y) <int64[8] pads = {{0,0,1,1,0,0,1,1}}> {{ {body} }}"
    )
    result = tracing.compare(path, ort_dirs=[build_output("1.20.1")])
    assert (result.finding.cause, result.versions[result.finding.engine]) == ("optimization", "1.20.1")
    assert (result.notes, result.answers[0]["y"].shape) == (("agrees on seeded inputs",), (3, 1, 5, 5))


def test_rounding_beside_a_fusion_does_not_hide_it(write):
    body = "s = Sin(v) c = Cos(v) ss = Mul(s, s) cc = Mul(c, c) t = Add(ss, cc) near = Sub(t, one) "
    body += f"noise = Concat<axis = 0>(near, v, v) {SCALED_PRODUCT.format(x='x')}"
    path = write(
        f"g (float[4,4] x, float[999] v) => (float[?] noise, float[4,4] product) <{CONSTANTS}> {{ {body} }}"
    )
    result = tracing.compare(path, engines=AGAINST_REFERENCE, atol=0)
    assert all(result.differences.values()) and result.finding.cause == "optimization"


def test_a_wrong_node_is_found_under_a_large_offset(write, tmp_path):
    lifted = "k = Constant<value_float = 1000.0>() up = Add({x}, k) "
    lifted += f"r = {RESIZE.format(x='up')} fault = Sub(r, k)"
    finding = tracing.compare(
        write(buried(lifted)), engines=AGAINST_REFERENCE, save_case=tmp_path / "c"
    ).finding
    assert [node.op_type for node in testdata.load_case(tmp_path / "c").model.graph] == ["Resize", "Sub"]
    assert (finding.cause, finding.nodes[0].op_type) == ("node", "Resize")


def test_a_failure_on_a_node_that_no_output_needs_is_found(write):
    path = write(buried("idle = com.microsoft.Gelu({x}) fault = Neg({x})"), '"": 19, "com.microsoft": 1')
    result = tracing.compare(path, engines=AGAINST_REFERENCE)
    assert (result.verdict, result.finding.nodes[0].op_type) == ("run-failed", "Gelu")


def test_agreement_on_nothing_but_nan_is_flagged(write):
    result = tracing.compare(write("g (float[3] x) => (float[3] y) { z = Sub(x, x) y = Div(z, z) }"))
    assert result.verdict == "agrees" and "empty or NaN" in result.notes[-1]


def test_engines_that_agree_take_a_run_each_and_save_nothing(write, tmp_path):
    np.save(tmp_path / "x.npy", np.ones((2, 1, 4, 4), np.float32))
    result = tracing.compare(
        write(buried("fault = Exp({x})")), [str(tmp_path / "x.npy")], save_case=tmp_path / "c"
    )
    assert (result.verdict, result.exit_code, result.runs, result.finding) == ("agrees", 0, 2, None)
    assert not (tmp_path / "c").exists()


def test_a_model_that_neither_engine_runs_does_not_agree(write):
    result = tracing.compare(write(buried("fault = Gather({x}, one)")))
    assert (result.verdict, result.exit_code, len(result.failures)) == ("run-failed", 1, 2)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"engines": ["dotnet"]}, "two engines of"),
        ({"engines": ["dotnet", "csharp"]}, "two engines of"),
        ({"engines": ["python", "python"]}, "both engines are python"),
        ({"engines": ["python", "reference"], "ort_dirs": ["."]}, "needs a dotnet engine"),
        ({"shapes": ["M=2"]}, "names no input or dimension"),
    ],
)
def test_bad_arguments_are_refused(write, options, message):
    with pytest.raises(InvalidValueError, match=message):
        tracing.compare(write(buried("fault = Neg({x})")), **options)


def test_the_case_that_is_compared_is_not_saved_over(write, tmp_path):
    conformance.record(write(buried(f"fault = {RESIZE}")), tmp_path / "case")
    with pytest.raises(InvalidValueError, match="holds the model"):
        tracing.compare(tmp_path / "case" / "model.onnx", save_case=tmp_path / "case")


def test_the_command_names_the_node_in_each_report(write, tmp_path, capsys):
    path = write(buried(f'["<b>shrink"] fault = {RESIZE}'))
    files = [f"--{kind}={tmp_path / kind}" for kind in ("json", "junit", "html")]
    with pytest.raises(SystemExit, match="1"):
        main(["compare", str(path), "--engines", "python,reference", "--shape", "N=2", *files])
    assert capsys.readouterr().out.endswith("DIFFERS: first at Resize '<b>shrink'\n")
    report = json.loads((tmp_path / "json").read_text())
    assert (report["format"], report["verdict"], report["node"]["name"]) == (1, "differs", "<b>shrink")
    assert all("&lt;b&gt;shrink" in (tmp_path / kind).read_text() for kind in ("junit", "html"))


def test_a_path_with_an_equals_sign_is_not_saved_over_either(write, tmp_path):
    folder = tmp_path / "lr=0.1"
    conformance.record(path := write(buried(f"fault = {RESIZE}")), folder)
    given = folder / "test_data_set_0" / "input_0.pb"
    for model, inputs in ((folder / "model.onnx", []), (path, [str(given)]), (path, [f"x={given}"])):
        with pytest.raises(InvalidValueError, match="holds the model or its inputs"):
            tracing.compare(model, inputs, save_case=folder)
    with pytest.raises(SystemExit, match="2"):
        main(["compare", str(path), "--inputs", f"x={given}", "--json", str(given)])
