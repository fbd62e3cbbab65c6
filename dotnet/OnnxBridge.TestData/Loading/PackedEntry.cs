using System.IO.Compression;
using System.Reflection;
using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

/// <summary>A tree made from a flat list of names: a zip archive's, or an assembly's resources.</summary>
internal sealed partial class PackedEntry(string name, string place) : Entry
{
    private const int MaxDepth = 100, MaxDeflateRatio = 1100;
    private static readonly char[] Separators = ['/', '\\'];
    private readonly Dictionary<string, PackedEntry> children = [];
    private Func<long, Stream>? open;
    private long length;
    private bool isMissing;

    public override string Name => name;

    public override string Place => place;

    public override bool IsFile => open is not null;

    public override bool IsFolder => open is null && !isMissing;

    public override long Length => length;

    /// <summary>Leaves the stream open.</summary>
    public static ZipArchive OpenZip(Stream stream)
    {
        try
        {
            var archive = new ZipArchive(stream, ZipArchiveMode.Read, leaveOpen: true);
            _ = archive.Entries;
            return archive;
        }
        catch (Exception error) when (error is InvalidDataException or ArgumentOutOfRangeException)
        {
            throw new InvalidDataException($"it is damaged, or no zip archive: {error.Message}", error);
        }
    }

    /// <summary>The archive's root. Its files can be read until the archive is disposed.</summary>
    public static PackedEntry Of(ZipArchive archive, string name)
    {
        var root = new PackedEntry(Path.GetFileNameWithoutExtension(name), name);
        foreach (ZipArchiveEntry file in archive.Entries)
        {
            if (file.Length < 0 || file.Length / MaxDeflateRatio > file.CompressedLength)
            {
                throw new OnnxTestDataException($"{Faults.Quoted(file.FullName)} claims more bytes than the archive can hold");
            }

            bool isFolder = file.FullName is [.., '/' or '\\'];
            root.Add(file.FullName.Split(Separators), file.Length, isFolder ? null : offset => new CheckedZipStream(file, offset));
        }

        return root;
    }

    /// <summary>The resources under a prefix, given as it stands in their names or as the folder in the project.</summary>
    public static PackedEntry Of(Assembly assembly, string prefix)
    {
        string[] all = assembly.GetManifestResourceNames();
        string[] folders = prefix.TrimEnd('.').Split(Separators, StringSplitOptions.RemoveEmptyEntries);
        string written = string.Join('/', folders), shown = $"{assembly.GetName().Name}!{written}";
        string start = written.Length == 0 || all.Any(resource => Rest(resource, written) is not null) ? written : MangledPrefix(all, folders, shown);
        var root = new PackedEntry(folders is [_, .., var last] ? last : written[(written.LastIndexOf('.') + 1)..], shown);
        foreach (string resource in all)
        {
            if (Rest(resource, start) is { } rest)
            {
                using Stream content = assembly.GetManifestResourceStream(resource)!;
                string[] parts = rest.IndexOfAny(Separators) < 0 && DottedDataSet().Match(rest) is { Success: true } dotted
                    ? [dotted.Groups[1].Value, dotted.Groups[2].Value, dotted.Groups[3].Value]
                    : rest.Split(Separators);
                root.Add(parts, content.Length, offset =>
                {
                    Stream stream = assembly.GetManifestResourceStream(resource)!;
                    stream.Position = offset;
                    return stream;
                });
            }
        }

        return root;
    }

    public override Stream Open(long offset) => open is null ? throw new FileNotFoundException() : open(offset);

    protected override IEnumerable<Entry> Children() => children.Values;

    protected override Entry Inside(string location)
    {
        string[] parts = [.. location.Split('/').Where(part => part is not ("" or "."))];
        return parts.Aggregate((PackedEntry?)this, (folder, part) => folder?.children.GetValueOrDefault(part))
            ?? children.GetValueOrDefault(string.Join('.', parts[..^1].Select(Mangled).Append(parts[^1])))
            ?? new PackedEntry(location, $"{place}/{location}") { isMissing = true };
    }

    private static string? Rest(string resource, string prefix) =>
        prefix.Length == 0 ? resource
        : resource.Length > prefix.Length && resource[prefix.Length] is '.' or '/' or '\\'
            && resource.Replace('\\', '/').StartsWith(prefix, StringComparison.OrdinalIgnoreCase) ? resource[(prefix.Length + 1)..]
        : null;

    /// <summary>By default MSBuild joins the root namespace and the folders, made identifiers, with dots.</summary>
    private static string MangledPrefix(string[] resources, string[] folders, string shown)
    {
        string wanted = $".{string.Join('.', folders.Select(Mangled))}.";
        string[] found = [.. resources
            .Select(resource => $".{resource}".IndexOf(wanted, StringComparison.OrdinalIgnoreCase) is >= 0 and var at ? resource[..(at + wanted.Length - 2)] : null)
            .OfType<string>().Distinct().Order(StringComparer.Ordinal)];
        return found switch
        {
            [var only] => only,
            [] => throw new OnnxTestDataException($"{shown}: no embedded resource has this prefix; there are: {Faults.Listed(resources)}"),
            _ => throw new OnnxTestDataException($"{shown}: could be any of {Faults.Listed(found)}: give one of them"),
        };
    }

    private static string Mangled(string folder) => string.Join('.', folder.Split('.').Select(part =>
        NotInIdentifier().Replace(part is [var first, ..] && char.IsDigit(first) ? $"_{part}" : part, "_")));

    [GeneratedRegex(@"^((?:tests?_*(?:data|set)|data_*set)[^.]*)\.(?:(raw)\.)?(.+\..+)$", RegexOptions.IgnoreCase | RegexOptions.CultureInvariant)]
    private static partial Regex DottedDataSet();

    [GeneratedRegex(@"\W")]
    private static partial Regex NotInIdentifier();

    private void Add(string[] parts, long bytes, Func<long, Stream>? opener)
    {
        if (parts.Length > MaxDepth)
        {
            throw new OnnxTestDataException($"folders are nested more than {MaxDepth} deep");
        }

        PackedEntry entry = this;
        foreach (string part in parts.Where(part => part is not ("" or ".")))
        {
            if (!entry.children.TryGetValue(part, out PackedEntry? child))
            {
                entry.children[part] = child = new(part, $"{entry.Place}/{Faults.Quoted(part)[1..^1]}");
            }

            entry = child;
        }

        if (opener is not null)
        {
            (entry.open, entry.length) = entry.IsFile
                ? throw new OnnxTestDataException($"holds {Faults.Quoted(string.Join('/', parts))} twice: remove one")
                : (opener, bytes);
        }
    }
}
