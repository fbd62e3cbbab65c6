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
        AssemblyLoadContext.Default.ResolvingUnmanagedDll += (_, name) =>
            Find(resolver => resolver.ResolveUnmanagedDllToPath(name)) is { } path ? NativeLibrary.Load(path) : 0;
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

    private static string? Find(Func<AssemblyDependencyResolver, string?> resolve) =>
        Resolvers.Values.Select(resolve).FirstOrDefault(path => path is not null);
}
