using System.Collections.Concurrent;
using System.Reflection;

namespace OnnxBridge.Interop.Libraries;

/// <summary>Finds the dependencies of the libraries in one folder.</summary>
internal sealed class OutputFolder(string location)
{
    private readonly ConcurrentDictionary<string, Manifest> manifests = new();

    public string Location => location;

    public IEnumerable<string> Frameworks => All.SelectMany(manifest => manifest.Frameworks).Distinct();

    private IEnumerable<Manifest> All => manifests.OrderBy(entry => entry.Key, StringComparer.Ordinal).Select(entry => entry.Value);

    /// <summary>Reads every deps.json, because a referenced project's packages are listed only in that of the project that refers to it.</summary>
    public void ReadManifests(string library)
    {
        foreach (string deps in Directory.EnumerateFiles(location, "*.deps.json"))
        {
            string owner = deps[..^".deps.json".Length] + ".dll";
            try
            {
                if (File.Exists(owner))
                {
                    manifests.GetOrAdd(owner, static path => new(path));
                }
            }
            catch (Exception error) when (owner != library && error is InvalidDataException or InvalidOperationException or IOException or UnauthorizedAccessException)
            {
                // The fault of a neighbour is reported when that is loaded.
            }
        }
    }

    public string? Managed(AssemblyName name) =>
        All.Select(manifest => manifest.Resolver.ResolveAssemblyToPath(name)).FirstOrDefault(path => path is not null)
        ?? AssemblyFiles.In(Path.Join(location, name.CultureName), name.Name!)
        ?? AssemblyFiles.Newest(All.SelectMany(manifest => manifest.CachedManaged).Where(path =>
            Path.GetFileName(path).Equals(name.Name + ".dll", StringComparison.OrdinalIgnoreCase) && File.Exists(path)));

    /// <summary>A package's native library. .NET itself finds one that lies beside the assembly that asks.</summary>
    public string? Native(string name) =>
        All.Select(manifest => manifest.Resolver.ResolveUnmanagedDllToPath(name)).FirstOrDefault(path => path is not null)
        ?? All.SelectMany(manifest => manifest.CachedNative).FirstOrDefault(path => NativeFiles.Matches(name, path) && File.Exists(path));
}
