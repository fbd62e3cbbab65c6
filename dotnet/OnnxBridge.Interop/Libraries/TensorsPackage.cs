using System.Reflection;
using System.Runtime.Loader;

namespace OnnxBridge.Interop.Libraries;

/// <summary>
/// System.Numerics.Tensors, whose types four methods of OrtValue take or give. ONNX Runtime binds to one release for good,
/// and a library can call those methods only if it has the same.
/// </summary>
internal static class TensorsPackage
{
    public const string Name = "System.Numerics.Tensors";

    private static readonly string[] Methods =
    [
        "CreateTensorValueFromSystemNumericsTensorObject", "GetTensorDataAsTensorSpan", "GetTensorMutableDataAsTensorSpan", "GetTensorSpanMutableRawData",
    ];

    private static Version? Orts => Bundled.Find(Name) is { } path ? AssemblyFiles.VersionOf(path) : null;

    /// <summary>Whether the folder has the release that ONNX Runtime uses, an earlier patch of it, or none.</summary>
    public static bool IsOrts(OutputFolder folder) =>
        Own(folder) is not { } own || (AssemblyFiles.VersionOf(own) is { } version && version.Major == Orts?.Major && version <= Orts);

    /// <summary>Gives ONNX Runtime the folder's newer release, if the folder needs that and it is not too late.</summary>
    public static void OfferToOrt(OutputFolder folder)
    {
        if (Bundled.Loaded(Name) is null && Own(folder) is { } own && AssemblyFiles.VersionOf(own) > Orts && Call(folder) is not null)
        {
            AssemblyLoadContext.Default.LoadFromAssemblyPath(own);
        }
    }

    public static string? Conflict(OutputFolder folder) => IsOrts(folder) || Call(folder) is not { } call ? null
        : $"{call} will throw MissingMethodException, because the library has {Name} {AssemblyFiles.VersionOf(Own(folder)!)} "
        + $"and ONNX Runtime already uses {Orts}. Call OrtValue.CreateTensorValueFromMemory and GetTensorDataAsSpan, "
        + "which work with every release, or load the library before any other use of .NET.";

    private static string? Own(OutputFolder folder) => folder.Managed(new AssemblyName(Name));

    private static string? Call(OutputFolder folder) => (
        from path in Directory.EnumerateFiles(folder.Location, "*.dll")
        where Path.GetFileName(path) != "Microsoft.ML.OnnxRuntime.dll"
        let method = AssemblyFiles.FirstCalled(path, Methods)
        where method is not null
        select $"The call of OrtValue.{method} in {Path.GetFileName(path)}").FirstOrDefault();
}
