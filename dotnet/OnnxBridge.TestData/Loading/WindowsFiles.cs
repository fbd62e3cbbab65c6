using System.Runtime.InteropServices;
using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

/// <summary>Windows' rules for files. Names are held to them on every system, so that a case can move between systems.</summary>
internal static partial class WindowsFiles
{
    // With less than twelve characters to spare, the external data beside a model may pass the limit of 260.
    private const int MaxFolderPath = 248;
    private const int AccessDenied = unchecked((int)0x80070005), SharingViolation = unchecked((int)0x80070020);

    public static bool IsThisSystem { get; } = RuntimeInformation.IsOSPlatform(OSPlatform.Windows);

    /// <summary>Why Windows cannot give this name to a file or a folder, or null if it can.</summary>
    public static string? NameFault(string name) =>
        Forbidden().Match(name) is { Success: true } letter ? $"Windows allows no {Faults.Quoted(letter.Value)} in a name"
        : Device().Match(name) is { Success: true } device ? $"Windows reserves the name {device.Groups[1].Value} for a device"
        : name is [.., '.' or ' '] ? "Windows drops a dot or a space at the end of a name"
        : null;

    /// <summary>Names two of these paths, or of their folders, that differ only in letter case. Null if there are none.</summary>
    public static string? Clash(IEnumerable<string> paths)
    {
        var seen = new Dictionary<string, string>(StringComparer.OrdinalIgnoreCase);
        foreach (string[] parts in paths.Select(path => path.Split('/')))
        {
            foreach (string name in Enumerable.Range(1, parts.Length).Select(depth => string.Join('/', parts.Take(depth))))
            {
                if (!seen.TryAdd(name, name) && seen[name] != name)
                {
                    return $"{Faults.Quoted(seen[name])} and {Faults.Quoted(name)} are the same name on Windows or macOS";
                }
            }
        }

        return null;
    }

    /// <summary>The path for ONNX Runtime. .NET's own calls lift Windows' limit on its length, but a native library needs the prefix.</summary>
    public static string ForNativeCode(string path) =>
        !IsThisSystem || path.Length == 0 || Path.GetFullPath(path) is not { Length: >= MaxFolderPath } full ? path
        : full is ['\\', '\\', '?' or '.', '\\', ..] ? full
        : full is ['\\', '\\', .. var share] ? $@"\\?\UNC\{share}"
        : $@"\\?\{full}";

    /// <summary>Renames something new. On Windows, a virus scanner may hold a new file for a moment.</summary>
    public static void Patiently(Action move)
    {
        for (int milliseconds = 10; ; milliseconds *= 4)
        {
            try
            {
                move();
                return;
            }
            catch (Exception error) when (IsThisSystem && error.HResult is AccessDenied or SharingViolation && milliseconds < 1000)
            {
                Thread.Sleep(milliseconds);
            }
        }
    }

    [GeneratedRegex(@"[<>:""/\\|?*\x00-\x1f]")]
    private static partial Regex Forbidden();

    [GeneratedRegex(@"^(con|prn|aux|nul|conin\$|conout\$|(com|lpt)[0-9¹²³]) *(\..*)?\z", RegexOptions.IgnoreCase | RegexOptions.CultureInvariant)]
    private static partial Regex Device();
}
