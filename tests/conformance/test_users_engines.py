"""A user's own runtime as an engine: the .NET library of examples/engine, and Python backends."""

import json
import re
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import external_data_helper, numpy_helper

from bridge import conformance, ir, tracing
from bridge.dotnet import locate
from bridge.engines import backend_session, naming
from bridge.errors import InvalidValueError, MissingFileError, RunError, SetupError

ROOT = Path(__file__).parents[2]
FLOATS = ir.TensorType(ir.DataType.FLOAT)
SCORES = ir.MapType(ir.DataType.INT64, FLOATS)
FAULTY = """
using Google.Protobuf;
using OnnxBridge.Protos;

public class Faulty : IOnnxEngine
{
    public IReadOnlyDictionary<string, IMessage> Run(string path, IReadOnlyDictionary<string, IMessage> given)
    {
        switch (Path.GetFileName(Path.GetDirectoryName(path)))
        {
            case "b_crash": Environment.FailFast("out of luck"); break;
            case "d_hang": Thread.Sleep(Timeout.Infinite); break;
            case "throws": throw new InvalidOperationException("no kernel was chosen");
            case "declines": Parallel.For(0, 2, _ => throw new NotSupportedException("not today")); break;
            case "silent": return given;
            case "foreign": return new Dictionary<string, IMessage> { ["y"] = new ModelProto() };
        }

        return new TinyRuntime.TinyEngine().Run(path, given);
    }
}
"""
BACKENDS = """
import os, time
import numpy as np
from onnx.backend import base
from onnx.backend.test.runner import BackendIsNotSupposedToImplementIt
from onnx.reference import ReferenceEvaluator
from onnx.reference.op_run import OpRun

__version__ = "4.2"

class Abs(OpRun):
    def _run(self, x):
        return (x,)

class Rep(base.BackendRep):
    def __init__(self, model):
        self.evaluator = ReferenceEvaluator(model, new_ops=[Abs])

    def run(self, inputs):
        feeds = dict(zip(self.evaluator.input_names, inputs))
        outputs = [np.array(each) for each in self.evaluator.run(None, feeds)]
        for array in inputs:
            array[...] = 0
        return outputs

class Backend(base.Backend):
    @classmethod
    def is_compatible(cls, model, device="CPU"):
        return model.graph.node[0].op_type != "Floor"

    @classmethod
    def prepare(cls, model, device="CPU"):
        match model.graph.node[0].op_type:
            case "Sin": raise NotImplementedError("no sines")
            case "Cos": raise BackendIsNotSupposedToImplementIt("no cosines")
            case "Tan": raise KeyError("Tan")
            case "Exp": os._exit(7)
            case "Log": time.sleep(1000)
        return Rep(model)

def run_model(model, inputs, device):
    return -inputs[0]
"""


@pytest.fixture(scope="module")
def built(tmp_path_factory):
    """The folder with TinyRuntime.dll, and with Faulty.dll, which misbehaves on cases of certain names."""
    root = tmp_path_factory.mktemp("engines")
    shutil.copytree(ROOT / "examples/engine", root / "tiny", ignore=shutil.ignore_patterns("bin", "obj"))
    project = root / "tiny/TinyRuntime.csproj"
    project.write_text(text := project.read_text().replace("../../bridge/dotnet/lib", str(locate.LIBRARY)))
    (root / "faulty").mkdir()
    (root / "faulty/Faulty.cs").write_text(FAULTY)
    (root / "faulty/Faulty.csproj").write_text(
        text.replace("<ItemGroup>", f'<ItemGroup><ProjectReference Include="{project}" />')
    )
    sdk = shutil.which("dotnet", path=locate.dotnet_root())
    subprocess.run([sdk, "build", "faulty", "-m:1", "-o", "My Build"], cwd=root, check=True)
    return root / "My Build"


@pytest.fixture
def backends(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text(BACKENDS)
    (tmp_path / "broken.py").write_text("import what_nobody_installed")
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def write_unary(write_case):
    def write(operator, expected=(1, 2), dtype="float"):
        graph = f"({dtype}[2] x) => ({dtype}[2] y) {{ y = {operator}(x) }}"
        x, y = (np.array(each, "f" if dtype == "float" else dtype) for each in ([1, -2], expected))
        return write_case(f"{operator}_{dtype}", graph, ([x], [y]))

    return write


def run(folder, engine, *others, **options):
    with conformance.collect([folder]) as cases:
        report = conformance.run(cases, [str(engine), *others], jobs=1, **options)
    return {row.case.name: row.results[str(engine)] for row in report.cases}, report


def statuses(results):
    return {name: result.status for name, result in results.items()}


def command(*arguments, module="bridge"):
    return subprocess.run([sys.executable, "-P", "-m", module, *arguments], capture_output=True, text=True)


def test_a_crash_and_a_hang_each_cost_one_case(built, write_neg, tmp_path):
    for name in ("a", "b_crash", "c", "d_hang", "e"):
        write_neg(name)
    results, report = run(tmp_path, built / "Faulty.dll", timeout=3)
    assert list(statuses(results).values()) == ["pass", "crash", "pass", "timeout", "pass"]
    assert "out of luck" in results["b_crash"].detail and report.exit_code == 1
    assert {(result.operators, result.dtypes) for result in results.values()} == {
        (("Neg",), (("float32",), ("float32",)))
    }


def test_only_not_supported_exception_means_unsupported(built, write_neg, tmp_path):
    for name in ("declines", "foreign", "silent", "throws"):
        write_neg(name)
    write_neg("wrong", (-1, 5))
    results, _ = run(tmp_path, built / "Faulty.dll")
    assert list(statuses(results).values()) == ["unsupported", "error", "error", "error", "mismatch"]
    assert results["declines"].detail == "not today"
    assert "ModelProto" in results["foreign"].detail and "no output 'y'" in results["silent"].detail
    assert re.match(r"System.InvalidOperationException: no kernel.*\s+at Faulty", results["throws"].detail)


def test_the_example_runs_its_part_of_onnxs_suite_with_no_onnx_runtime(built):
    assert not [path for path in built.rglob("*") if "onnxruntime" in path.name.lower()]
    engine = str(built / "TinyRuntime.dll")
    with conformance.collect(suite="node") as cases:
        chosen = [case for case in cases if case.name.startswith(("test_add", "test_identity"))]
        report = conformance.run(chosen, [engine], jobs=1)
    passed = {row.case.name for row in report.cases if row.results[engine].status == "pass"}
    assert passed == {"test_add", "test_identity", "test_identity_opt", "test_identity_sequence"}
    assert set(report.counts(engine)) == {"pass", "unsupported"} and report.versions[engine] == "1.0.0"


def test_the_command_writes_reports_and_reads_a_baseline(built, write_unary, tmp_path):
    engine, page, results = str(built / "TinyRuntime.dll"), tmp_path / "page.html", tmp_path / "results.json"
    write_unary("Abs"), write_unary("Abs", dtype="int8")
    arguments = ["conform", tmp_path / "cases", "--engines", f"Python,{engine}"]
    assert command(*arguments, "--json", results, "--html", page).returncode == 1
    totals = json.loads(results.read_text())["totals"]
    assert [(name, counts["pass"]) for name, counts in totals.items()] == [("python", 2), (engine, 1)]

    def table(name):
        body = re.search(f'id="{name}".*?<tbody>(.*?)</tbody>', page.read_text("utf-8"), re.S)[1]
        return " ".join(re.sub("<.*?>", " ", body).split())

    assert table("dtypes") == "float32 1/1 1/1 int8 1/1 0/1"
    assert table("signatures") == "Abs float32 1/1 int8 1/1 float32 1/1 int8 0/1"
    assert command(*arguments, "--baseline", results).returncode == 0


def test_a_backend_gets_every_status(backends, write_unary, tmp_path):
    expected = {"Abs": "mismatch", "Cos": "unsupported", "Exp": "crash", "Floor": "unsupported"}
    expected |= {"Log": "timeout", "Sin": "unsupported", "Tan": "error", "Neg": "pass"}
    for operator in expected:
        write_unary(operator, (-1, 2))
    results, report = run(tmp_path / "cases", "mine:Backend", timeout=3)
    assert statuses(results) == {f"{name}_float": status for name, status in expected.items()}
    assert re.match(r"KeyError: 'Tan'\s+at .*mine.py, line \d+", results["Tan_float"].detail)
    assert report.versions["mine:Backend"] == "4.2"


@pytest.mark.parametrize(
    "engine", ["mine", "onnxruntime.backend", "bridge:backend", "bridge.backend:Backend"]
)
def test_a_backend_is_a_module_or_a_class(backends, engine):
    with conformance.collect(suite="node", keyword="test_neg_example") as cases:
        assert conformance.run(cases, [engine]).counts(engine) == {"pass": 1}


@pytest.mark.parametrize("executor", [None, ThreadPoolExecutor(1)])
def test_every_engine_gets_the_case_as_it_is_stored(backends, write_case, tmp_path, executor):
    for name, size in (("small", 3), ("large", 300_000), ("external", 3)):
        x = np.arange(size, dtype=np.float32)
        folder = write_case(name, "(float[N] x) => (float[N] y) { y = Neg(x) }", ([x], [-x]))
    tensor = numpy_helper.from_array(x)
    external_data_helper.set_external_data(tensor, "x.bin")
    tensor.ClearField("raw_data")
    onnx.save_tensor(tensor, folder / "test_data_set_0/input_0.pb")
    (folder / "test_data_set_0/x.bin").write_bytes(x.tobytes())
    _, report = run(tmp_path / "cases", "mine:Backend", "mine", "python", executor=executor)
    assert [report.counts(engine) for engine in report.engines] == [{"pass": 3}] * 3


@pytest.mark.parametrize(
    ("declared", "right", "wrong"),
    [
        (FLOATS, "np.float32([1])", "np.ma.array(np.float32([1]), mask=True)"),
        (ir.SequenceType(FLOATS), "[np.float32([1])]", "[[1.0]]"),
        (ir.SequenceType(FLOATS), "[np.float32(1)]", "[1]"),
        (ir.OptionalType(FLOATS), "np.float32([1])", "[1.0]"),
        (ir.OptionalType(ir.SequenceType(FLOATS)), "[np.float32([1])]", "[[1.0]]"),
        (ir.SequenceType(SCORES), "[{1: np.float32(1)}, {1: 1.0}, {}]", "[{1: np.float64(1)}]"),
    ],
)
def test_a_backends_output_is_not_cast_to_the_declared_type(tmp_path, monkeypatch, declared, right, wrong):
    source = f"import numpy as np\nleft = [{wrong}, {right}]\nrun_model = lambda *_: [left.pop()]"
    (tmp_path / f"{tmp_path.name}.py").write_text(source)
    monkeypatch.syspath_prepend(tmp_path)
    onnx.save(onnx.parser.parse_model("g () => (y) {}"), tmp_path / "model.onnx")
    session = backend_session.Session(tmp_path.name, tmp_path / "model.onnx", {"y": declared})
    assert ir.conforms(session.run_data(["y"], {})[0].type, declared)
    with pytest.raises(RunError, match="output 'y'"):
        session.run_data(["y"], {})


def test_onnx_runtimes_known_failures_excuse_no_other_runtime():
    with conformance.collect(suite="node", keyword="test_training_dropout_mask") as cases:
        report = conformance.run(cases, ["dotnet", "bridge.backend"], jobs=1)
    assert report.counts("dotnet") == report.counts("bridge.backend") == {"mismatch": 1}
    assert [fault.engine for fault in report.faults] == ["bridge.backend"]


def test_compare_finds_the_node_at_fault(backends, built, write_case):
    graph = "(float[9] x) => (float[9] y) { a = Mul(x, x) b = Neg(a) c = Abs(b) y = Add(c, x) }"
    model = write_case("chain", graph) / "model.onnx"
    assert tracing.compare(model, engines=[str(built / "TinyRuntime.dll"), "python"]).exit_code == 0
    done = command("compare", model, "--engines", "reference,mine:Backend", "--json", "found.json")
    found = json.loads(Path("found.json").read_text())
    assert (done.returncode, found["cause"], found["node"]["op_type"]) == (1, "node", "Abs")


def test_the_plugin_finds_a_library_from_the_configuration_file(built, write_neg, tmp_path):
    write_neg("neg")
    shutil.copytree(built, tmp_path / "bin")
    engines = "bin/TinyRuntime.dll bridge.backend:Backend"
    (tmp_path / "pytest.ini").write_text(f"[pytest]\nonnx_cases = cases\nonnx_engines = {engines}\n")
    done = command("-v", tmp_path, module="pytest")
    assert re.findall(r"neg\[(.*)\] .*PASSED", done.stdout) == engines.split(), done.stdout


@pytest.mark.parametrize(
    ("engine", "kind", "message"),
    [
        ("pyhton", InvalidValueError, "unknown engine 'pyhton'; choose from dotnet, .*MyRuntime.dll"),
        ("bin/Tiny", InvalidValueError, "unknown engine 'bin/Tiny'; choose from"),
        ("Tiny.dll", MissingFileError, "there is no file .*Tiny.dll"),
        ("mien:Backend", InvalidValueError, "no module mien is installed"),
        ("onnx.bakend:Backend", InvalidValueError, "there is no module onnx.bakend"),
        ("mine:Bakend", InvalidValueError, "mine has no 'Bakend'"),
        ("mine:Rep", InvalidValueError, "neither of onnx.backend's `prepare` and `run_model`"),
        ("broken:Backend", SetupError, r"what_nobody_installed'\s+at .*broken.py, line 1"),
        (locate.LIBRARY / "OnnxBridge.Protos.dll", InvalidValueError, "implements .*IOnnxEngine; found none"),
    ],
)
def test_a_wrong_engine_is_refused_before_any_case_runs(backends, write_endless, engine, kind, message):
    with pytest.raises(kind, match=message):
        run(write_endless("endless"), engine, "python", timeout=600)


def test_only_our_own_names_ignore_letter_case():
    names = naming.split("DotNet python, My Build/Tiny.DLL,pkg.mod:Backend,")
    assert names == ["dotnet", "python", "My Build/Tiny.DLL", "pkg.mod:Backend"]
