using System.Runtime.InteropServices;
using System.Runtime.Loader;
using System.Text.Json;
using System.Text.Json.Nodes;

namespace OnnxBridge.Interop.Libraries;

/// <summary>What the deps.json and runtimeconfig.json of one library say.</summary>
internal sealed class Manifest
{
    public Manifest(string library)
    {
        JsonNode deps = Parse(Path.ChangeExtension(library, ".deps.json"));
        string cache = Environment.GetEnvironmentVariable("NUGET_PACKAGES") is { Length: > 0 } chosen
            ? Path.GetFullPath(chosen)
            : Path.Join(Environment.GetFolderPath(Environment.SpecialFolder.UserProfile), ".nuget", "packages");
        foreach ((string package, JsonNode? assets) in Members(deps["targets"]?[(string?)deps["runtimeTarget"]?["name"] ?? ""]))
        {
            if ((string?)deps["libraries"]?[package]?["path"] is { } folder)
            {
                CachedManaged.AddRange(Files(assets, "runtime").Select(file => Path.GetFullPath(Path.Join(cache, folder, file))));
                CachedNative.AddRange(Files(assets, "native").Select(file => Path.GetFullPath(Path.Join(cache, folder, file))));
            }
        }

        Frameworks = SharedFrameworks.Declared(library);
        Resolver = new(library);
    }

    /// <summary>Finds the files that the build copied.</summary>
    public AssemblyDependencyResolver Resolver { get; }

    /// <summary>Where NuGet's cache would hold the packages' assemblies. A plain build of a library leaves them there.</summary>
    public List<string> CachedManaged { get; } = [];

    public List<string> CachedNative { get; } = [];

    public string[] Frameworks { get; }

    public static JsonNode Parse(string path)
    {
        try
        {
            var lenient = new JsonDocumentOptions { CommentHandling = JsonCommentHandling.Skip };
            return JsonNode.Parse(File.ReadAllText(path), documentOptions: lenient) as JsonObject ?? throw new JsonException("It holds no object.");
        }
        catch (JsonException error)
        {
            throw new InvalidDataException($"{Path.GetFileName(path)} is damaged: {error.Message} Build the library again.");
        }
    }

    private static JsonObject Members(JsonNode? node) => node?.AsObject() ?? [];

    // A package's files for the most specific platform replace its portable ones.
    private static IEnumerable<string> Files(JsonNode? assets, string kind)
    {
        string system = OperatingSystem.IsWindows() ? "win" : OperatingSystem.IsMacOS() ? "osx" : "linux";
        string processor = RuntimeInformation.ProcessArchitecture.ToString().ToLowerInvariant();
        string[] platforms = [RuntimeInformation.RuntimeIdentifier, $"{system}-{processor}", system, system == "win" ? "any" : "unix", "any"];
        ILookup<string?, string> specific = Members(assets?["runtimeTargets"])
            .Where(file => (string?)file.Value?["assetType"] == kind)
            .ToLookup(file => (string?)file.Value?["rid"], file => file.Key);
        return platforms.FirstOrDefault(specific.Contains) is { } platform ? specific[platform] : Members(assets?[kind]).Select(file => file.Key);
    }
}
