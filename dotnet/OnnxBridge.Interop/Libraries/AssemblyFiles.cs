using System.Reflection;
using System.Reflection.Metadata;
using System.Reflection.PortableExecutable;

namespace OnnxBridge.Interop.Libraries;

/// <summary>Reads assemblies' files without loading them.</summary>
internal static class AssemblyFiles
{
    public static string? In(string? folder, string name) =>
        folder is not null && Path.Join(folder, name + ".dll") is var path && File.Exists(path) ? path : null;

    public static Version? VersionOf(string path) => AssemblyName.GetAssemblyName(path).Version;

    /// <summary>The first of the files with the highest version.</summary>
    public static string? Newest(IEnumerable<string?> paths) => paths.OfType<string>().MaxBy(VersionOf);

    public static AssemblyName[] References(string path)
    {
        using var file = new PEReader(File.OpenRead(path));
        MetadataReader metadata = file.GetMetadataReader();
        return [.. metadata.AssemblyReferences.Select(handle => metadata.GetAssemblyReference(handle).GetAssemblyName())];
    }

    /// <summary>One of these methods of other assemblies that the file calls; null if none, or if the file is no assembly.</summary>
    public static string? FirstCalled(string path, string[] methods)
    {
        try
        {
            using var file = new PEReader(File.OpenRead(path));
            MetadataReader metadata = file.GetMetadataReader();
            return metadata.MemberReferences.Select(handle => metadata.GetString(metadata.GetMemberReference(handle).Name)).FirstOrDefault(methods.Contains);
        }
        catch (Exception error) when (error is BadImageFormatException or InvalidOperationException or IOException)
        {
            return null;
        }
    }
}
