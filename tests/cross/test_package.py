"""The NuGet package, as someone outside the checkout uses it."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from publish import build_lock

from bridge import ir, testdata
from bridge.dotnet import locate

ROOT = Path(__file__).parents[2]
BUILT = shutil.ignore_patterns("bin", "obj")


def sdk(*arguments, cwd, expect=0):
    command = [shutil.which("dotnet", path=locate.dotnet_root()), *map(str, arguments)]
    env = os.environ | {"ORT_DISABLE_TELEMETRY": "1", "DOTNET_CLI_TELEMETRY_OPTOUT": "1"}
    done = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=400)
    assert done.returncode == expect, done.stdout + done.stderr
    return done.stdout


def pack(scratch, version, *options):
    sources = shutil.copytree(ROOT / "dotnet", scratch / "sources", ignore=BUILT)
    projects = "".join(
        f'<Project Path="OnnxBridge.{name}/OnnxBridge.{name}.csproj" />' for name in ("Protos", "TestData")
    )
    (sources / "Packages.slnx").write_text(f"<Solution>{projects}</Solution>")
    sdk(
        "pack",
        "Packages.slnx",
        "-m:1",
        f"-p:Version={version}",
        *options,
        "-o",
        scratch / "feed",
        cwd=sources,
    )
    return scratch / "feed"


def manual_as_a_test():
    """The C# of docs/csharp.md, in order, as one test. The first block is the example project."""
    blocks = re.findall(r"```csharp\n(.*?)```", (ROOT / "docs" / "csharp.md").read_text("utf-8"), re.DOTALL)
    assert blocks[0] == (ROOT / "examples" / "xunit" / "ModelTests.cs").read_text("utf-8")
    usings = "using Microsoft.ML.OnnxRuntime;\nusing OnnxBridge.TestData;\nusing Xunit;\n"
    return f"{usings}public class Manual {{ [Fact] public void Runs() {{\n{''.join(blocks[1:])}}} }}\n"


def example_project(app, feed, version, **properties):
    """examples/xunit, with the manual as one more test. It unpacks our packages into a folder of its own."""
    shutil.copytree(ROOT / "examples" / "xunit", app, ignore=BUILT)
    project = ElementTree.parse(app / "ModelTests.csproj")
    project.find(".//*[@Include='OnnxBridge.TestData']").set("Version", version)
    cache = sdk("nuget", "locals", "global-packages", "--list", cwd=app).partition(": ")[2].strip()
    properties |= {
        "RestoreAdditionalProjectSources": feed,
        "RestorePackagesPath": app.parent / "packages",
        "RestoreAdditionalProjectFallbackFolders": cache,
    }
    for name, value in properties.items():
        ElementTree.SubElement(project.find("PropertyGroup"), name).text = str(value)
    project.write(app / "ModelTests.csproj")
    (app / "Manual.cs").write_text(manual_as_a_test(), "utf-8")
    return app


def test_a_new_xunit_project_runs_cases_with_the_package_on_its_own_onnx_runtime(tmp_path):
    version = f"0.1.0-test{os.urandom(6).hex()}"  # which no cache can hold
    app = example_project(tmp_path / "app", pack(tmp_path, version, "-p:PackageTargets=net8.0"), version)
    ours = testdata.find_cases(shutil.copytree(ROOT / "testdata" / "cases", app / "cases"))
    x, y = ir.val("x", np.float32, ["N"]), ir.val("y", np.float32, ["N"])
    model = ir.Model(ir.Graph([x], [y], nodes=[ir.node("Relu", [x], outputs=[y])]), opset_imports={"": 21})
    for name, expected in (("relu", [0, 2]), ("wrong", [0, 3])):
        data_sets = [testdata.bind(model, [[-1, 2]], [expected], raw={"row.txt": b"-1 2"})]
        testdata.save_case(testdata.Case(name, model, data_sets=data_sets), app / "cases" / name)

    output = sdk("test", "-m:1", "--logger", "trx;LogFileName=run.trx", cwd=app, expect=1)

    assert (app / "TestResults" / "run.trx").is_file(), output
    results = ElementTree.parse(app / "TestResults" / "run.trx").findall(".//{*}UnitTestResult")
    failed = [result.findtext(".//{*}Message") for result in results if result.get("outcome") != "Passed"]
    assert len(results) == len(ours) + 3 and len(failed) == 1, output
    assert re.search(r"output 'y': 1 of 2 elements differ.*\[1\] got 2(\.0)?, expected 3", failed[0])
    built = app / "bin" / "Debug" / "net8.0"
    assert '"Microsoft.ML.OnnxRuntime.Managed/1.24.4"' in (built / "ModelTests.deps.json").read_text()
    (recorded,) = testdata.load_case(built / "recorded" / "relu").data_sets
    assert recorded.outputs["y"].numpy().tolist() == [0, 0.5, 4]


@pytest.mark.slow(suite="netstandard")
def test_a_net_framework_project_compiles_against_the_package(tmp_path):
    version = f"0.1.0-test{os.urandom(6).hex()}"
    feed = pack(tmp_path, version)
    for name, member in (("TestData", b"OnnxTestCase.Verify"), ("Protos", b"TensorProto")):
        with zipfile.ZipFile(feed / f"OnnxBridge.{name}.{version}.nupkg") as package:
            assert "README.md" in package.namelist()
            for target in ("net8.0", "netstandard2.0"):
                assert member in package.read(f"lib/{target}/OnnxBridge.{name}.xml")
                assert b"MPDB" in package.read(f"lib/{target}/OnnxBridge.{name}.dll")  # embedded symbols
    settings = {"TargetFramework": "net472", "LangVersion": "12", "PlatformTarget": "x64"}
    app = example_project(tmp_path / "app", feed, version, **settings)

    sdk("build", "-m:1", "-warnaserror:MSB3277", cwd=app)

    built = {path.name for path in (app / "bin" / "Debug" / "net472").iterdir()}
    assert {"ModelTests.dll", "OnnxBridge.TestData.dll", "System.Text.Json.dll", "onnxruntime.dll"} <= built


@pytest.mark.slow(suite="netstandard")
def test_the_xunit_suite_passes_on_the_netstandard_assemblies():
    options = [
        "-m:1",
        "-c",
        "Release",
        "-p:PackageTargets=netstandard2.0",
        "--artifacts-path",
        "obj/netstandard",
    ]
    with build_lock():
        output = sdk("test", "OnnxBridge.Tests", *options, cwd=ROOT / "dotnet")
    tested = Path(re.search(r"Test run for (.+\.dll)", output)[1])
    assert b".NETStandard,Version=v2.0" in tested.with_name("OnnxBridge.TestData.dll").read_bytes()
    assert int(re.search(r"Passed: +(\d+)", output)[1]) > 250
