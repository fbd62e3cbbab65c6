import subprocess

import pytest

from bridge import dotnet

# A user's library, with a package of its own, built against an older ONNX Runtime than ours.
PROJECT = """<Project Sdk="Microsoft.NET.Sdk"><PropertyGroup><TargetFramework>net8.0</TargetFramework>
<EnableDynamicLoading>true</EnableDynamicLoading><ImplicitUsings>enable</ImplicitUsings></PropertyGroup>
<ItemGroup><PackageReference Include="Microsoft.ML.OnnxRuntime.Managed" Version="1.20.1" />
<PackageReference Include="Newtonsoft.Json" Version="13.0.3" /></ItemGroup></Project>"""
CODE = """using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
namespace Theirs;
public static class Code {
    public static OrtValue Kept;
    public static float[] Numbers = [0, 1, 2, 3, 4, 5];
    public static void Double(OrtValue v)
    { foreach (ref float x in v.GetTensorMutableDataAsSpan<float>()) x *= 2; }
    public static float Sum(OrtValue v) => v.GetTensorDataAsSpan<float>().ToArray().Sum();
    public static OrtValue Value() => OrtValue.CreateTensorValueFromMemory(Numbers, [2, 3]);
    public static Memory<float> Middle() => Numbers.AsMemory(2, 2);
    public static ReadOnlyMemory<float> Frozen() => Numbers;
    public static DenseTensor<float> Dense(bool reversed) => new(Numbers, [2, 3], reversed);
    public static string Json(object value) => Newtonsoft.Json.JsonConvert.SerializeObject(value);
    public static void Fail() => throw new InvalidOperationException("no such luck");
}"""


@pytest.fixture(scope="session")
def theirs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("theirs")
    (folder / "Theirs.csproj").write_text(PROJECT)
    (folder / "Code.cs").write_text(CODE)
    subprocess.run(["dotnet", "build", "-m:1", "-o", "out"], cwd=folder, check=True)
    dotnet.load_assembly(folder / "out" / "Theirs.dll")
    from Theirs import Code

    return Code
