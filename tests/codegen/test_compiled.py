"""The generated C#, compiled and run on the real ONNX Runtime. Many classes share one build."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import onnx
import onnx.parser
import pytest

from bridge import codegen, ir, serde, testdata
from bridge.codegen import packages
from bridge.conformance import onnx_suite
from bridge.managed import Compiler
from bridge.validation import Export

slow = pytest.mark.slow(suite="generated")
HERE = Path(__file__).parent
D = ir.DataType
DTYPES = [D.FLOAT, D.DOUBLE, D.FLOAT16, D.BFLOAT16, D.BOOL, D.STRING]
DTYPES += [D.INT8, D.INT16, D.INT32, D.INT64, D.UINT8, D.UINT16, D.UINT32, D.UINT64]
HOSTILE = [
    *("input.1", "class", "größe", "age", "Age", "AGE", "age2", "input", "Input", "Output", "ToString", "1"),
    *('say "hi"', "a\nb", "a\r\u2028b", "*/", "</c> & <!--", "back\\slash", "{x}", "$(Y)", "年齢", "😀", "𝒳"),
    *("count", "rows", "System", "OrtValues", "DenseTensor", "\u202eevil", "İ", "ı", "ß", "ẞ", "x" * 2000),
]
TABLES = ["HostileRows.Größe", "Zipped.Model", "Single.Model", "Times.Model", "HostileCategories.Model"]
TABLES += ["Shop.Churn"]
SUITE_SAMPLE = """
    abs add_uint8 and2d cast_FLOAT_to_FLOAT16 cast_BFLOAT16_to_FLOAT constant string_concat_empty_string
    string_split_empty_tensor reshape_allowzero_reordered range_float_type_positive_delta size top_k
    identity_sequence identity_opt if_opt loop13_seq loop16_seq_none optional_get_element_optional_sequence
    optional_has_element_empty_optional_input sequence_insert_at_back split_to_sequence_1
""".split()  # noqa: SIM905


def parsed(graph):
    header = '<ir_version: 10, opset_import: ["": 21, "ai.onnx.ml": 3]>'
    return serde.from_proto(onnx.parser.parse_model(f"{header} g {graph}"))


def case_of(model, *runs):
    return testdata.Case("case", model, None, [testdata.bind(model, *run) for run in runs])


def echo(types, *feeds):
    """A model that gives back its inputs, so that the expected values need no runtime."""
    inputs = [ir.val(name, type=type) for name, type in types.items()]
    outputs = [ir.val(f"{name}.output", type=type) for name, type in types.items()]
    nodes = [ir.node("Identity", [x], outputs=[y]) for x, y in zip(inputs, outputs, strict=True)]
    model = ir.Model(ir.Graph(inputs, outputs, nodes=nodes, name="g"), opset_imports={"": 21}, ir_version=10)
    return case_of(model, *((feed, feed) for feed in feeds))


def churn(factor=2):
    model = parsed(f"""(double[N,1] age, string[N,1] city, float[N,2] visits)
        => (string[N] label, float[N,2] probabilities, double[N,1] twice) {{
        axes = Constant<value_ints=[1]>()  label = Squeeze(city, axes)  probabilities = Neg(visits)
        k = Constant<value=double {{{factor}}}>()  twice = Mul(age, k) }}""")
    model.metadata_props["onnx_bridge.classes"] = '["no", "\\"yes\\""]'
    model.metadata_props["onnx_bridge.proof"] = '{"verdict": "agrees"}'
    inputs = [[[41.5], [np.nan], [0]], [["Oslo"], [""], ["Zürich\0😀"]], [[1, 2], [3, 4], [5, 6]]]
    outputs = [["Oslo", "", "Zürich\0😀"], [[-1, -2], [-3, -4], [-5, -6]], [[83], [np.nan], [0]]]
    return case_of(model, (inputs, outputs))


def masked():
    model = parsed("(int64[B,T] ids, int64[B,T] mask) => (int64[B,T] y) { y = Mul(ids, mask) }")
    return case_of(model, ([[[5, 6]], [[1, 0]]], [[[5, 0]]]))


def timestamps():
    rules = {"start": {"clock": "wall", "refuses": ["missing"]}, "end": {"clock": "utc"}}
    times = [[[-1], [1_709_251_199_000_001]], [[-(2**63)], [0]]]
    case = echo({name: ir.TensorType(D.INT64, ["N", 1]) for name in rules}, times)
    case.model.metadata_props["onnx_bridge.inputs"] = json.dumps({name: [rules[name]] for name in rules})
    return case


def managed_columns():
    dtypes = [dtype for dtype in DTYPES if dtype not in (D.FLOAT16, D.BFLOAT16)]
    return of_every_dtype((["N", 1], [150, 1]), (["N"], [150]), (["N", 2], [150, 2]), dtypes=dtypes)


def of_every_dtype(*shapes, dtypes=DTYPES):
    def values(dtype, shape):
        items = np.arange(int(np.prod(shape))).reshape(shape)
        return np.asarray(
            items.astype(str).astype(object) if dtype.is_string() else items.astype(dtype.numpy())
        )

    kinds = {f"{d.name}_{i}": (d, *shape) for d in dtypes for i, shape in enumerate(shapes)}
    types = {name: ir.TensorType(dtype, declared) for name, (dtype, declared, _) in kinds.items()}
    return echo(types, [values(dtype, shape) for dtype, _, shape in kinds.values()])


def own_cases():
    zipped = parsed("""(float[N,2] x) => (seq(map(string, float)) names, seq(map(int64, float)) numbers) {
        names = ai.onnx.ml.ZipMap<classlabels_strings=["a", "b"]>(x)
        numbers = ai.onnx.ml.ZipMap<classlabels_int64s=[7, 9]>(x) }""")
    words = parsed("""(map(string, float) counts) => (float[1,2] y) {
        y = ai.onnx.ml.DictVectorizer<string_vocabulary=["a", "b"]>(counts) }""")
    default = parsed(
        "(float[2] x, float[2] bias) => (float[2] y) <float[2] bias = {1, 2}> { y = Add(x, bias) }"
    )
    single = parsed("(float[1,2] x) => (float[1,2] y) { y = Neg(x) }")
    unique = parsed("(float[?] x) => (float[?] y) { y = Unique(x) }")
    ragged = echo({"ids": ir.TensorType(D.INT64, ["N", None, 2])}, [[[[1, 2]]]], [[[[1, 2], [3, 4]]]])
    paired = masked()
    paired.model.metadata_props["onnx_bridge.proof"] = '{"verdict": "agrees"}'
    rules = {"refuses": ["unknown"], "categories": HOSTILE}, {"categories": HOSTILE[10:25]}
    texts = {"one": ir.TensorType(D.STRING, ["N", 1]), "two": ir.TensorType(D.STRING, ["N", 2])}
    categories = echo(texts, [[[text] for text in HOSTILE], [[text, ""] for text in HOSTILE]])
    categories.model.metadata_props["onnx_bridge.inputs"] = json.dumps({"one": rules[:1], "two": rules[1:]})
    ragged.model.metadata_props["onnx_bridge.proof"] = '{"verdict": "agrees"}'
    tokens = parsed("(string[N] text) => (string[N,?] words) { words, counts = StringSplit(text) }")
    tokens.metadata_props["onnx_bridge.proof"] = '{"verdict": "agrees"}'
    scalars = {d.name: ir.OptionalType(ir.TensorType(d, [])) for d in (D.FLOAT, D.STRING)}
    row, maybe = ir.TensorType(D.FLOAT, ["N", 1]), ir.TensorType(D.FLOAT, [2])
    optionals = {"x": ir.OptionalType(maybe), "many": ir.OptionalType(ir.SequenceType(maybe))}
    two = np.array([1, 2], np.float32)
    return {
        "Shop.Churn": churn(),
        "Columns.Model": of_every_dtype((["N", 1], [3, 1]), (["N"], [3]), (["N", 2], [3, 2])),
        "Tensors.Model": of_every_dtype(([], []), ([2, "a", 3], [2, 1, 3]), (None, []), (["b"], [0])),
        "HostileRows.Größe": echo(dict.fromkeys(HOSTILE, row), [[[i], [-i]] for i in range(len(HOSTILE))]),
        "HostileTensors.Model": echo(
            {name: ir.TensorType(D.FLOAT, [2, name]) for name in HOSTILE},
            [[[i], [-i]] for i in range(len(HOSTILE))],
        ),
        "Zipped.Model": case_of(
            zipped, ([[[1, 2], [3, 4]]], [[{"a": 1, "b": 2}, {"a": 3, "b": 4}], [{7: 1, 9: 2}, {7: 3, 9: 4}]])
        ),
        "Words.Model": case_of(words, ([{"b": 3.0}], [[[0, 3]]]), ([{}], [[[0, 0]]])),
        "Default.Model": case_of(
            default, ({"x": [1, 1]}, [[2, 3]]), ({"x": [1, 1], "bias": [5, 5]}, [[6, 6]])
        ),
        "Single.Model": case_of(single, ([[[1, 2]]], [[[-1, -2]]])),
        "Unique.Model": case_of(unique, ([[1, 1, 2]], [[1, 2]])),
        "Ragged.Model": ragged,
        "Times.Model": timestamps(),
        "Paired.Model": paired,
        "HostileCategories.Model": categories,
        "Tokens.Model": case_of(tokens, ([["a b", "c"]], [[["a", "b"], ["c", ""]]])),
        "OptionalScalars.Model": echo(scalars, [None, None], [np.float32(1), np.array("a", object)]),
        "Optionals.Model": echo(optionals, [None, None], [two, [two, two]], [two, []]),
        "NoNamespace": case_of(single, ([[[1, 2]]], [[[-1, -2]]])),
    }


def write(folder, name, case, external=False):
    """Lay out both projects, as `generate` does."""
    stem = codegen.ClassName.parse(name).stem
    for path, text in codegen.sources(case.model, name, case.data_sets, embedded=not external).items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text, "utf-8")
    options = {"external_data": "model.onnx.data"} if external else {}
    serde.save(case.model, folder / stem / "model.onnx", **options)
    testdata.save_case(case, folder / f"{stem}.Tests" / "case")
    (folder / f"{stem}.Tests" / "packages").mkdir()
    for package in packages.files():
        shutil.copy(package, folder / f"{stem}.Tests" / "packages")


def run_together(sdk, folder, cases, user_tests):
    """Put more classes into the projects of Shop.Churn, and give each test's failure message, or None."""
    write(folder, "Shop.Churn", cases.pop("Shop.Churn"))
    library, tests = folder / "Churn", folder / "Churn.Tests"
    resources = ""
    for name, case in cases.items():
        managed = name.startswith("Managed")
        for path, text in codegen.sources(case.model, name, case.data_sets, managed=managed).items():
            project, _, file = path.partition("/")
            if file.startswith("Kernels/"):
                (library / Path(file).name).write_text(text, "utf-8")
            elif file.endswith(".cs") and "Polyfills" not in file:
                target = (tests if project.endswith(".Tests") else library) / name / file
                target.parent.mkdir(parents=True, exist_ok=True)
                text = text.replace('Directory, "case"', f'Directory, "cases", "{name}"')
                if name.startswith("Worsened."):
                    text = text.replace("= row.Age;", "= (int)row.Age;")
                    text = text if project.endswith(".Tests") else text.replace('"no",', '"never",')
                target.write_text(text, "utf-8")
        serde.save(churn(3).model if name == "Retrained.Churn" else case.model, library / name / "model.onnx")
        suffix = "managed" if managed else "onnx"
        if managed:
            program = Compiler().compiled(Export((library / name / "model.onnx").read_bytes()))
            assert isinstance(program, bytes), f"{name}: {program.failure}"
            (library / name / "model.managed").write_bytes(
                Compiler().sealed(program, case.model.metadata_props)
            )
        resources += f'<EmbeddedResource Include="{name}/model.{suffix}" LogicalName="{name}.{suffix}" />'
        testdata.save_case(case, tests / "cases" / name)
    for file in user_tests:
        shutil.copy(HERE / file, tests)
    (folder / "Directory.Build.targets").write_text(
        f"""<Project><ItemGroup Condition="'$(MSBuildProjectName)' == 'Churn'">{resources}</ItemGroup>"""
        '<ItemGroup><None Update="cases/**" CopyToOutputDirectory="PreserveNewest" /></ItemGroup>'
        "<PropertyGroup><TreatWarningsAsErrors>true</TreatWarningsAsErrors>"
        "<NoWarn>$(NoWarn);NU1603;NU1900</NoWarn>"
        "</PropertyGroup></Project>",
        "utf-8",
    )
    (folder / "Directory.Build.props").write_text(
        "<Project><PropertyGroup><AnalysisLevel>latest-recommended</AnalysisLevel>"
        "<OnnxRuntimeVersion>1.32.0</OnnxRuntimeVersion></PropertyGroup></Project>"
    )
    (folder / ".editorconfig").write_text("[User*Tests.cs]\ndotnet_diagnostic.CA1861.severity = none\n")
    output = sdk("test", "--logger", "trx;LogFileName=run.trx", cwd=tests, expect=1)
    assert (tests / "TestResults" / "run.trx").is_file() and "aborted" not in output, output
    results = ElementTree.parse(tests / "TestResults" / "run.trx").findall(".//{*}UnitTestResult")
    return {each.get("testName"): each.findtext(".//{*}Message") for each in results}


def check_outcomes(results, names):
    """Every class was tested, and only those that were made worse fail, naming the output."""
    for name in names:
        space = name.rpartition(".")[0] or name
        assert any(test.startswith(space) for test in results), name
    assert any("UserTests" in test for test in results) and any("ClassesAre" in test for test in results)
    for test, message in results.items():
        if "ClassesAre" in test:
            assert bool(message) == test.startswith("Worsened.")
        elif test.startswith(("Worsened.", "Retrained.")):
            assert "output 'twice'" in message
    assert not {t: m for t, m in results.items() if m and not t.startswith(("Worsened.", "Retrained."))}


def test_the_generated_tests_pass_and_fail_for_a_worse_class_or_model(
    exported_cases, other_files, sdk, tmp_path
):
    cases = {"Shop.Churn": churn(), "Worsened.Churn": churn(), "Retrained.Churn": churn()}
    cases |= exported_cases | {"Masked.Model": masked(), "Times.Model": timestamps()}
    shutil.copytree(other_files, tmp_path / "out" / "Churn.Tests" / "cases" / "files")
    results = run_together(
        sdk, tmp_path / "out", dict(cases), ("UserTests.cs", "UserRefusalTests.cs", "UserTimeTests.cs")
    )
    check_outcomes(results, cases)
    assert results["Loans.Tests.ModelTests.PredictRefusesWhatTheTrainedModelRefuses"] is None
    assert results["Loans.Tests.ModelTests.NullIsAMissingText"] is None


@slow
def test_every_kind_of_value_and_of_name_compiles_for_both_frameworks_and_runs(exported_cases, sdk, tmp_path):
    cases = own_cases() | exported_cases | {"Worsened.Churn": churn()}
    cases |= {f"Managed{name}": cases[name] for name in TABLES} | {"ManagedColumns.Model": managed_columns()}
    folders = {folder.name: folder for folder in onnx_suite.folders("node", tmp_path / "suite")}
    for index, name in enumerate(SUITE_SAMPLE):
        cases[f"Suite{index}_{name}.Model"] = testdata.load_case(folders[f"test_{name}"])
    results = run_together(sdk, tmp_path / "out", dict(cases), ("UserTests.cs", "UserTensorTests.cs"))
    check_outcomes(results, cases)
    sdk("build", "--no-restore", "-f", "netstandard2.0", cwd=tmp_path / "out" / "Churn")


@slow
def test_two_libraries_find_their_models_in_a_trimmed_single_file_application(sdk, tmp_path):
    x, y = ir.val("x", np.float32, ["N", 1]), ir.val("y", np.float32, ["N", 1000])
    weights = ir.val("w", const_value=ir.tensor(np.arange(1000, dtype=np.float32)))
    nodes = [ir.node("Mul", [x, weights], outputs=[y])]
    graph = ir.Graph([x], [y], nodes=nodes, initializers=[weights])
    large = ir.Model(graph, opset_imports={"": 21}, ir_version=10)
    write(tmp_path / "a", "Shop.Churn", churn())
    write(tmp_path / "b", "Bank.Churn", case_of(large, ([[[1]]], [[np.arange(1000)]])), external=True)
    assert (tmp_path / "b" / "Churn" / "model.onnx.data").stat().st_size >= 4000
    app = tmp_path / "app"
    app.mkdir()
    (app / "App.csproj").write_text(
        '<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><OutputType>Exe</OutputType>'
        "<TargetFramework>net8.0</TargetFramework>"
        "<UseCurrentRuntimeIdentifier>true</UseCurrentRuntimeIdentifier>"
        "<PublishTrimmed>true</PublishTrimmed><PublishSingleFile>true</PublishSingleFile>"
        "<InvariantGlobalization>true</InvariantGlobalization></PropertyGroup><ItemGroup>"
        '<ProjectReference Include="../a/Churn/Churn.csproj;../b/Churn/Churn.csproj" /></ItemGroup></Project>'
    )
    (app / "Program.cs").write_text("""
        using var shop = new Shop.Churn();
        using var bank = new Bank.Churn();
        var one = shop.Predict(new Shop.Churn.Input { Age = 41.5, City = "Oslo", Visits = [1, 2] });
        var other = bank.Predict(new Bank.Churn.Input { X = 2 });
        System.Console.Write($"{one.Label} {one.Twice} {other.Y[999]}");
    """)
    assert "Shop.Churn" not in "".join(
        line for line in sdk("publish", "-o", "out", cwd=app).splitlines() if "warning" in line
    )
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "1"}
    done = subprocess.run([app / "out" / "App"], cwd=tmp_path, env=env, capture_output=True, text=True)
    assert done.stdout == "Oslo 83 1998", done.stderr
