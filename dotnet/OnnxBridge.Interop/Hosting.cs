using System.Reflection;
using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.Interop;

/// <summary>Start-up in a Python process, where no deps.json tells .NET where native libraries are.</summary>
public static unsafe class Hosting
{
    private static readonly Version Oldest = new(1, 20);

    /// <summary>The native library's handle, or 0 if the program that we joined has loaded it.</summary>
    internal static nint NativeOrt { get; private set; }

    private static Assembly Managed => typeof(OrtValue).Assembly;

    /// <summary>The release of the Microsoft.ML.OnnxRuntime assembly in use, such as 1.20.1.</summary>
    public static string ManagedVersion() =>
        Version.Parse(Managed.GetCustomAttribute<AssemblyFileVersionAttribute>()?.Version ?? "0.0.0").ToString(3);

    /// <summary>The release of the native library, as the managed assembly sees it.</summary>
    public static string NativeVersion() => OrtEnv.Instance().GetVersionString();

    /// <summary>Gives the address of <see cref="Exports"/>' table. Call it before anything else uses ONNX Runtime.</summary>
    /// <param name="nativeLibrary">Empty if the program that we joined has its own way to ONNX Runtime's library.</param>
    /// <param name="stopTelemetry">For a library that does not read ORT_DISABLE_TELEMETRY, or has missed it.</param>
    /// <exception cref="NotSupportedException">The two halves of ONNX Runtime do not work together, or with us.</exception>
    public static long Start(string nativeLibrary, bool stopTelemetry)
    {
        if (nativeLibrary.Length > 0)
        {
            UseNativeLibrary(nativeLibrary);
        }

        if (stopTelemetry)
        {
            OrtEnv.Instance().DisableTelemetryEvents();
        }

        return Exports.Table();
    }

    /// <summary>Loads assemblies, of which OnnxBridge.MLNet is the last, and gives ML.NET's release.</summary>
    internal static string LoadMLNet(string[] paths)
    {
        try
        {
            Type entry = Array.ConvertAll(paths, Assembly.LoadFrom)[^1].GetType("OnnxBridge.MLNet.Entry", throwOnError: true)!;
            return entry.GetMethod("Register")!.CreateDelegate<Func<string>>()();
        }
        catch (Exception error)
        {
            throw new ArgumentException(error.Message);
        }
    }

    private static void UseNativeLibrary(string path)
    {
        var library = NativeLibrary.Load(path);
        CheckVersions(ReadVersion(library));
        NativeOrt = library;

        // Releases after 1.24.1 register a resolver of their own, and an assembly can have only one.
        typeof(OrtEnv).GetProperty("DisableDllImportResolver")?.SetValue(null, true);
        DllImportResolver resolver = (name, _, _) => name is "onnxruntime" or "onnxruntime.dll" ? library : 0;
        try
        {
            NativeLibrary.SetDllImportResolver(Managed, resolver);
        }
        catch (InvalidOperationException)
        {
            // The program that we joined has a resolver already, and its choice stands.
        }
    }

    // The managed assembly copies a table of functions out of the library. A shorter table would crash it.
    private static void CheckVersions(Version native)
    {
        var managed = Version.Parse(ManagedVersion());
        if (native < Oldest)
        {
            throw new NotSupportedException($"its native library is {native}, and the oldest supported is {Oldest}");
        }

        if (native < new Version(managed.Major, managed.Minor))
        {
            throw new NotSupportedException($"its native library, {native}, is older than its managed one, {managed}");
        }
    }

    private static Version ReadVersion(nint library)
    {
        // OrtApiBase is two function pointers: GetApi, then GetVersionString.
        var getApiBase = (delegate* unmanaged<nint*>)NativeLibrary.GetExport(library, "OrtGetApiBase");
        var text = Marshal.PtrToStringUTF8(((delegate* unmanaged<nint>)getApiBase()[1])())!;
        return Version.Parse(text.Split('-')[0]);
    }
}
