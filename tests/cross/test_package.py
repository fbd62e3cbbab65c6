"""The NuGet package, as someone outside the checkout uses it."""

import os
import re
import shutil
import subprocess
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np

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


def pack(scratch, version):
    sources = shutil.copytree(ROOT / "dotnet", scratch / "sources", ignore=BUILT)
    projects = "".join(
        f'<Project Path="OnnxBridge.{name}/OnnxBridge.{name}.csproj" />' for name in ("Protos", "TestData")
    )
    (sources / "Packages.slnx").write_text(f"<Solution>{projects}</Solution>")
    sdk("pack", "Packages.slnx", "-m:1", f"-p:Version={version}", "-o", scratch / "feed", cwd=sources)
    return scratch / "feed"


def manual_as_a_test():
    """The C# of docs/csharp.md, in order, as one test. The first block is the example project."""
    blocks = re.findall(r"```csharp\n(.*?)```", (ROOT / "docs" / "csharp.md").read_text("utf-8"), re.DOTALL)
    assert blocks[0] == (ROOT / "examples" / "xunit" / "ModelTests.cs").read_text("utf-8")
    usings = "using Microsoft.ML.OnnxRuntime;\nusing OnnxBridge.TestData;\nusing Xunit;\n"
    return f"{usings}public class Manual {{ [Fact] public void Runs() {{\n{''.join(blocks[1:])}}} }}\n"


def test_a_new_xunit_project_runs_cases_with_the_package_on_its_own_onnx_runtime(tmp_path):
    # No cache can hold this version, and the project unpacks it into a folder of its own.
    version = f"0.1.0-test{os.urandom(6).hex()}"
    feed = pack(tmp_path, version)
    with zipfile.ZipFile(feed / f"OnnxBridge.TestData.{version}.nupkg") as package:
        assert "README.md" in package.namelist()
        assert b"OnnxTestCase.Verify" in package.read("lib/net8.0/OnnxBridge.TestData.xml")

    app = shutil.copytree(ROOT / "examples" / "xunit", tmp_path / "app", ignore=BUILT)
    project = ElementTree.parse(app / "ModelTests.csproj")
    project.find(".//*[@Include='OnnxBridge.TestData']").set("Version", version)
    cache = sdk("nuget", "locals", "global-packages", "--list", cwd=app).partition(": ")[2].strip()
    for name, value in (
        ("RestoreAdditionalProjectSources", feed),
        ("RestorePackagesPath", tmp_path / "packages"),
        ("RestoreAdditionalProjectFallbackFolders", cache),
    ):
        ElementTree.SubElement(project.find("PropertyGroup"), name).text = str(value)
    project.write(app / "ModelTests.csproj")
    (app / "Manual.cs").write_text(manual_as_a_test(), "utf-8")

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
