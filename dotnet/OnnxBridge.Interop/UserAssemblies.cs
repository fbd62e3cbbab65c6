using System.Collections.Concurrent;
using System.Reflection;
using System.Runtime.InteropServices;
using System.Runtime.Loader;

namespace OnnxBridge.Interop;

/// <summary>Loads users' libraries into the one load context, so that they see the same ONNX Runtime types as we do.</summary>
public static class UserAssemblies
{
    private static readonly ConcurrentDictionary<string, AssemblyDependencyResolver> Resolvers = new();

    static UserAssemblies()
    {
        // Asked only for what is neither loaded nor part of .NET. A library's deps.json tells where its packages lie.
        AssemblyLoadContext.Default.Resolving += (context, name) =>
            Find(resolver => resolver.ResolveAssemblyToPath(name)) is { } path ? context.LoadFromAssemblyPath(path) : null;
        AssemblyLoadContext.Default.ResolvingUnmanagedDll += (asker, name) =>
            (Find(resolver => resolver.ResolveUnmanagedDllToPath(name)) ?? Beside(asker, name)) is { } path ? LoadNative(path) : 0;
    }

    /// <summary>Throws NotSupportedException for a library that needs a newer ONNX Runtime than the one that is loaded.</summary>
    public static Assembly Load(string path)
    {
        Assembly library = Assembly.LoadFrom(path);
        AssemblyName ours = typeof(Microsoft.ML.OnnxRuntime.OrtValue).Assembly.GetName();
        if (library.GetReferencedAssemblies().FirstOrDefault(needed => needed.Name == ours.Name && needed.Version > ours.Version) is { } newer)
        {
            throw new NotSupportedException(
                $"it needs ONNX Runtime {newer.Version}, and {ours.Version} is loaded: first call dotnet.start(ort_dir=...) with its folder");
        }

        Resolvers.GetOrAdd(path, static path => new(path));
        return library;
    }

    // .NET has tried this file already. If it exists, what is missing is one of its dependencies.
    private static string? Beside(Assembly asker, string name)
    {
        string path = Path.Join(Path.GetDirectoryName(asker.Location), name + ".dll");
        return OperatingSystem.IsWindows() && File.Exists(path) ? path : null;
    }

    private static nint LoadNative(string path)
    {
        if (!OperatingSystem.IsWindows())
        {
            return NativeLibrary.Load(path);
        }

        // An exception from here ends the process under Wine, so the cause is printed, and .NET then throws its own.
        if (!NativeLibrary.TryLoad(path, out nint library))
        {
            Console.Error.WriteLine(
                $"{path} exists but did not load. It may need the Visual C++ runtime, as LightGBM does. "
                + "Install the newest Microsoft Visual C++ Redistributable from https://aka.ms/vcredist.");
        }

        return library;
    }

    private static string? Find(Func<AssemblyDependencyResolver, string?> resolve) =>
        Resolvers.Values.Select(resolve).FirstOrDefault(path => path is not null);
}
