using System.Diagnostics;
using System.Reflection;
using System.Runtime.Loader;

namespace OnnxBridge.Interop.Libraries;

/// <summary>The libraries of one output folder. It decides which assemblies are their own, and which they share with us.</summary>
internal sealed class LibraryContext(OutputFolder folder, bool onOurMLNet) : AssemblyLoadContext(folder.Location)
{
    private const string Ort = "Microsoft.ML.OnnxRuntime", Protobuf = "Google.Protobuf", Protos = "OnnxBridge.Protos";

    // All of ML.NET needs this assembly. Only its file's version tells releases apart.
    private static readonly AssemblyName DataView = new("Microsoft.ML.DataView");

    private volatile bool usesProtos;

    public OutputFolder Folder => folder;

    /// <summary>True unless the folder has another release of ML.NET than ours.</summary>
    public bool SharesMLNet => onOurMLNet || folder.Managed(DataView) is not { } own || Release(own) == Release(Bundled.Find(DataView.Name!));

    public Assembly LoadLibrary(string path)
    {
        // Loading cannot be undone, and pythonnet at once loads what the library's types need. So check first.
        AssemblyName name = AssemblyName.GetAssemblyName(path);
        AssemblyName[] references = AssemblyFiles.References(path);
        usesProtos |= references.Any(needed => needed.Name == Protos) || folder.Managed(new(Protos)) is not null;
        SharedFrameworks.Require(path, references.Where(needed => folder.Managed(needed) is null));
        TensorsPackage.OfferToOrt(folder);
        foreach (AssemblyName needed in references.Where(needed => MustShare(needed.Name!)))
        {
            Shared(needed);
        }

        return Shared(name) ?? LoadOnce(path);
    }

    /// <summary>The assembly from the folder, its packages or a shared framework; null if .NET's own is as new, or there is none.</summary>
    public Assembly? Own(AssemblyName name)
    {
        // As in an application, the newest copy wins, and a framework wins a tie.
        string? runtime = AssemblyFiles.In(SharedFrameworks.Runtime, name.Name!), own = folder.Managed(name);
        IEnumerable<string> frameworks = (own ?? runtime) is null ? SharedFrameworks.Optional : folder.Frameworks;
        string? newest = AssemblyFiles.Newest([runtime, .. frameworks.Select(framework => SharedFrameworks.Find(framework, name)), own]);
        return newest is null || newest == runtime ? null : LoadOnce(newest);
    }

    protected override Assembly? Load(AssemblyName name) => Shared(name) ?? Own(name);

    protected override nint LoadUnmanagedDll(string name) =>
        name is "onnxruntime" or "onnxruntime.dll" && Hosting.NativeOrt != 0 ? Hosting.NativeOrt : NativeFiles.Load(folder.Native(name));

    private static string? Release(string? path) => path is null ? null : FileVersionInfo.GetVersionInfo(path).FileVersion;

    // The program may have loaded this very file through pythonnet.
    private Assembly LoadOnce(string path) =>
        Default.Assemblies.FirstOrDefault(loaded => !onOurMLNet && !loaded.IsDynamic && loaded.Location == path) ?? LoadFromAssemblyPath(path);

    // Objects of these assemblies pass between the library and us.
    private bool MustShare(string name) =>
        name == Ort || (name == Protobuf && usesProtos) || (name.StartsWith("OnnxBridge.", StringComparison.Ordinal) && Bundled.Find(name) is not null);

    private Assembly? Shared(AssemblyName needed)
    {
        string name = needed.Name!;
        if (MustShare(name))
        {
            Assembly ours = Bundled.Load(name)!;
            Version loaded = ours.GetName().Version!;
            return needed.Version is null || needed.Version <= loaded ? ours : throw new NotSupportedException(name == Ort
                ? $"it needs ONNX Runtime {needed.Version}, and {loaded} is loaded: first call dotnet.start(ort_dir=...) with its folder"
                : $"it needs {name} {needed.Version}, and must share the {loaded} that is loaded: build it with that release, or upgrade onnx-dotnet-bridge");
        }

        if (name == "Python.Runtime")
        {
            return AppDomain.CurrentDomain.GetAssemblies().FirstOrDefault(loaded => loaded.GetName().Name == name);
        }

        bool same = name == TensorsPackage.Name ? TensorsPackage.IsOrts(folder) : name.StartsWith("Microsoft.ML.", StringComparison.Ordinal) && SharesMLNet;
        return same ? Bundled.Satisfying(needed) : null;
    }
}
