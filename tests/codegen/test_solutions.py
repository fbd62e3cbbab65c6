"""How the generated projects fit into a company's solution: versions, analyzers, and large models."""

import hashlib
import re

import numpy as np
import pytest

import bridge
from bridge import codegen, ir, serde
from bridge.codegen.projects import MAX_RESOURCE_BYTES

APPLICATION = """<Project Sdk="Microsoft.NET.Sdk">
  <PropertyGroup>
    <OutputType>Exe</OutputType><TargetFramework>net8.0</TargetFramework><RollForward>Major</RollForward>
  </PropertyGroup>
  <ItemGroup>
    <ProjectReference Include="../Loans/Loans.csproj" />
    <PackageReference Include="Microsoft.ML.OnnxRuntime" VersionOverride="1.24.4" />
  </ItemGroup>
</Project>"""


def lookup(size, opset=21):
    index, picked = ir.val("index", np.int64, ["N"]), ir.val("picked", np.float32, ["N"])
    table = ir.val("table", const_value=ir.tensor(np.arange(size, dtype=np.float32)))
    nodes = [ir.node("Gather", [table, index], outputs=[picked])]
    graph = ir.Graph([index], [picked], nodes=nodes, initializers=[table], name="g")
    return ir.Model(graph, opset_imports={"": opset}, ir_version=10)


@pytest.mark.parametrize(
    ("opset", "is_ours", "own", "version"),
    [
        (21, True, None, "1.20.1"),
        (22, True, None, "1.32.0"),
        (21, False, None, "1.32.0"),
        (21, True, "1.24.4", "1.24.4"),
    ],
)
def test_the_library_asks_for_the_oldest_onnx_runtime_that_is_known_to_run_it(opset, is_ours, own, version):
    model = lookup(2, opset)
    model.metadata_props.update({"onnx_bridge.proof": '{"verdict": "agrees"}'} if is_ours else {})
    project = codegen.sources(model, "Picks", onnx_runtime=own)["Picks/Picks.csproj"]
    assert re.findall(r">([\d.]+)</OnnxRuntimeVersion>", project) == [version]


@pytest.mark.slow(suite="generated")
def test_the_library_asks_for_the_release_on_which_it_was_proven(loans_model, build_output, tmp_path):
    options = {"csharp": tmp_path, "name": "Shop.Loans", "ort_dir": build_output("1.24.4")}
    assert not bridge.export(*loans_model(), tmp_path / "m.onnx", **options).exit_code
    assert ">1.24.4</OnnxRuntimeVersion>" in (tmp_path / "Loans" / "Loans.csproj").read_text()


@pytest.mark.slow(suite="generated")
def test_an_application_on_an_older_onnx_runtime_uses_the_interface(loans_model, strict_solution, sdk):
    src = strict_solution
    assert not bridge.export(*loans_model(), src / "m.onnx", csharp=src, name="Shop.Loans").exit_code
    assert "Failed:     0" in sdk("test", cwd=src / "Loans.Tests")
    (src / "App").mkdir()
    (src / "App" / "App.csproj").write_text(APPLICATION)
    (src / "App" / "Program.cs").write_text("""
        foreach (var model in new Shop.Loans.IModel[] { new Shop.Loans(), new Shop.Loans("../m.onnx") })
            System.Console.WriteLine($"{model.Info.Sha256} {model.Info.ProvenRows}");
        System.Console.WriteLine(Microsoft.ML.OnnxRuntime.OrtEnv.Instance().GetVersionString());
    """)
    said = f"{hashlib.sha256((src / 'm.onnx').read_bytes()).hexdigest()} 60"
    assert sdk("run", cwd=src / "App").splitlines() == [said, said, "1.24.4"]


@pytest.mark.slow(suite="generated")
@pytest.mark.parametrize("runtime", ["onnxruntime", "managed"])
def test_a_large_model_is_written_once_and_embedded_only_on_request(runtime, strict_solution, sdk):
    src = strict_solution
    serde.save(lookup(MAX_RESOURCE_BYTES // 4 + 1), src / "m.onnx")
    assert not bridge.generate(src / "m.onnx", src, "Shop.Picks", runtime=runtime).exit_code
    assert [path.parent.name for path in src.glob("Picks*/**/*") if path.stat().st_size > 2**20] == ["Picks"]
    for embeds in (False, True):
        options = ["-p:EmbedModel=true"] * embeds
        assert "Failed:     0" in sdk("test", *options, cwd=src / "Picks.Tests")
        size = (src / "Picks" / "bin" / "Debug" / "net8.0" / "Shop.Picks.dll").stat().st_size
        assert (size > MAX_RESOURCE_BYTES) == embeds
