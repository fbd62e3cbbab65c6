using System.Reflection;
using System.Runtime.Loader;

namespace OnnxBridge.Interop.Libraries;

/// <summary>The assemblies that come with the Python package. They live in the default load context.</summary>
internal static class Bundled
{
    public static string Folder { get; } = Path.GetDirectoryName(typeof(Bundled).Assembly.Location)!;

    /// <summary>The file that our own code uses, or will use, for this name.</summary>
    public static string? Find(string name) => Loaded(name)?.Location is { Length: > 0 } path ? path : AssemblyFiles.In(Folder, name);

    public static Assembly? Loaded(string name) => AssemblyLoadContext.Default.Assemblies.FirstOrDefault(loaded => loaded.GetName().Name == name);

    public static Assembly? Load(string name) =>
        Loaded(name) ?? (AssemblyFiles.In(Folder, name) is { } path ? AssemblyLoadContext.Default.LoadFromAssemblyPath(path) : null);

    /// <summary>Our assembly of this name, unless it is older than the one that is needed.</summary>
    public static Assembly? Satisfying(AssemblyName needed) =>
        Find(needed.Name!) is { } path && !(AssemblyFiles.VersionOf(path) < needed.Version) ? Load(needed.Name!) : null;
}
