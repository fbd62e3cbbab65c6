using System.Reflection;
using System.Text.Json.Nodes;

namespace OnnxBridge.Interop.Libraries;

/// <summary>The frameworks that are installed beside the running .NET, which was started without them.</summary>
internal static class SharedFrameworks
{
    private const string AspNet = "Microsoft.AspNetCore.App", Desktop = "Microsoft.WindowsDesktop.App";

    public static string[] Optional { get; } = [AspNet, Desktop];

    public static string Runtime { get; } = Path.GetDirectoryName(typeof(object).Assembly.Location)!;

    private static string Root => Path.GetFullPath(Path.Join(Runtime, "..", ".."));

    /// <summary>The optional frameworks that a library's runtimeconfig.json names. A plain build writes no such file.</summary>
    public static string[] Declared(string library)
    {
        string path = Path.ChangeExtension(library, ".runtimeconfig.json");
        JsonNode? options = File.Exists(path) ? Manifest.Parse(path)["runtimeOptions"] : null;
        JsonNode?[] frameworks = [options?["framework"], .. options?["frameworks"]?.AsArray() ?? []];
        return [.. Optional.Where(name => frameworks.Any(framework => (string?)framework?["name"] == name))];
    }

    public static string? Find(string framework, AssemblyName name) => AssemblyFiles.In(Installed(framework), name.Name!);

    /// <summary>Throws unless a library's frameworks are installed. <paramref name="absent"/> are the references that its folder lacks.</summary>
    public static void Require(string library, IEnumerable<AssemblyName> absent)
    {
        AssemblyName? lacking = absent.FirstOrDefault(name =>
            (name.Name!.StartsWith("Microsoft.AspNetCore.", StringComparison.Ordinal) || name.Name.StartsWith("Microsoft.Extensions.", StringComparison.Ordinal))
            && AssemblyFiles.In(Runtime, name.Name) is null
            && (Find(AspNet, name) is not { } path || AssemblyFiles.VersionOf(path) < name.Version));
        string? declared = Declared(library).FirstOrDefault(name => Installed(name) is null);
        if (declared is null && lacking is null)
        {
            return;
        }

        int major = Math.Max(Environment.Version.Major, lacking?.Version?.Major ?? 0);
        string install = declared == Desktop
            ? $"Install the .NET Desktop Runtime {major} there, from https://dotnet.microsoft.com/download."
            : $"Install the ASP.NET Core Runtime {major} there, from https://dotnet.microsoft.com/download or with `conda install -c conda-forge dotnet-aspnetcore={major}`.";
        throw new PlatformNotSupportedException(declared is not null
            ? $"it needs the shared framework {declared}, which is not in {Root}. {install}"
            : $"it needs {lacking!.Name} {lacking.Version}, which is neither beside it nor in {Path.Join(Root, AspNet)}. {install} "
              + "If that assembly comes from a package, build the library with EnableDynamicLoading.");
    }

    // The newest release that the running .NET can run.
    private static string? Installed(string framework)
    {
        string folder = Path.Join(Root, framework);
        return !Directory.Exists(folder) ? null : (
            from path in Directory.EnumerateDirectories(folder)
            let version = Version.TryParse(Path.GetFileName(path).Split('-')[0], out Version? parsed) ? parsed : null
            where version?.Major <= Environment.Version.Major
            orderby version descending, path
            select path).FirstOrDefault();
    }
}
