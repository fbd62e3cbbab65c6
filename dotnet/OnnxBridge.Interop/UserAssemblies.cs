using System.Collections.Concurrent;
using System.Reflection;
using System.Runtime.Loader;
using OnnxBridge.Interop.Libraries;

namespace OnnxBridge.Interop;

/// <summary>Loads users' libraries. Each output folder has a load context, and so its own dependencies.</summary>
public static class UserAssemblies
{
    private static readonly ConcurrentDictionary<(string Folder, bool OnOurMLNet), LibraryContext> Contexts = new();

    static UserAssemblies()
    {
        // Without this, pythonnet might hand our code a library's copy of a package. And ML.NET asks here
        // for the assemblies that a saved model names.
        AssemblyLoadContext.Default.Resolving += (_, name) =>
            Bundled.Satisfying(name)
            ?? Contexts.Values.Where(context => context.SharesMLNet).Select(context => context.Own(name)).FirstOrDefault(found => found is not null);
        AssemblyLoadContext.Default.ResolvingUnmanagedDll += (asker, name) => NativeFiles.Load(
            Contexts.Values.Select(context => context.Folder.Native(name)).FirstOrDefault(path => path is not null) ?? NativeFiles.Beside(asker, name));
    }

    /// <param name="path">A full path.</param>
    /// <param name="forMLNet">Whether our ML.NET will use its components. If it has another ML.NET, it is then loaded once more, on ours.</param>
    /// <exception cref="NotSupportedException">It needs a newer release of an assembly that it shares with us.</exception>
    /// <exception cref="PlatformNotSupportedException">It needs a shared framework that is not installed.</exception>
    public static Assembly Load(string path, bool forMLNet)
    {
        string folder = Path.GetDirectoryName(path)!;
        if (folder == Bundled.Folder)
        {
            return Assembly.LoadFrom(path);
        }

        lock (Contexts)
        {
            LibraryContext context = Open(path, folder, onOurMLNet: false);
            return (forMLNet && !context.SharesMLNet ? Open(path, folder, onOurMLNet: true) : context).LoadLibrary(path);
        }
    }

    /// <summary>Says which calls of a loaded library will fail, and why, or gives null.</summary>
    public static string? Warning(Assembly library) =>
        AssemblyLoadContext.GetLoadContext(library) is LibraryContext context ? TensorsPackage.Conflict(context.Folder) : null;

    private static LibraryContext Open(string library, string folder, bool onOurMLNet)
    {
        LibraryContext context = Contexts.GetOrAdd((folder, onOurMLNet), static key => new(new(key.Folder), key.OnOurMLNet));
        context.Folder.ReadManifests(library);
        return context;
    }
}
