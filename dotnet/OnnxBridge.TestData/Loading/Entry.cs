namespace OnnxBridge.TestData;

/// <summary>A file or a folder of a case: on disk, in a zip archive, or among an assembly's resources.</summary>
internal abstract class Entry
{
    private const int Alignment = 64, LargeFile = 1 << 16, Head = 1 << 12;

    public abstract string Name { get; }

    /// <summary>What errors call it.</summary>
    public abstract string Place { get; }

    public abstract bool IsFile { get; }

    public abstract bool IsFolder { get; }

    public abstract long Length { get; }

    /// <summary>The folder's entries by name, without hidden ones such as the `._model.onnx` that macOS leaves.</summary>
    public List<Entry> Visible() =>
        Faults.At(Place, () => Children().Where(child => !child.Name.StartsWith('.')).OrderBy(child => child.Name, StringComparer.Ordinal).ToList());

    /// <summary>The file of external data at <paramref name="location"/>, which must lie inside this folder on every system.</summary>
    public Entry External(string location)
    {
        bool relative = location is not ("" or ['/' or '\\', ..] or [_, ':', ..]) && !location.Contains('\0') && !location.Split('/', '\\').Contains("..");
        Entry file = (relative ? Inside(location) : null)
            ?? throw new OnnxTestDataException($"the external data location {Faults.Quoted(location)} is not a file inside {Place}");
        return file.IsFile ? file : throw new OnnxTestDataException(
            file.IsFolder ? $"the external data {file.Place} is not a regular file" : $"{file.Place}: No such file or directory");
    }

    /// <summary>A new copy of a part of the file.</summary>
    public byte[] Read(long offset, int length)
    {
        byte[] bytes = GC.AllocateUninitializedArray<byte>(length);
        if (length > 0)
        {
            using Stream stream = Open(offset);
            stream.ReadExactly(bytes);
        }

        return bytes;
    }

    /// <summary>The whole file, placed so that a large tensor's elements are aligned, and an OrtValue needs no copy of them.</summary>
    public unsafe ReadOnlyMemory<byte> ReadMessage()
    {
        int length = MessageLength();
        if (length < LargeFile || length > Array.MaxLength - Alignment)
        {
            return Read(0, length);
        }

        int elements = Wire.ElementsOffset(Read(0, Head));
        byte[] buffer = GC.AllocateUninitializedArray<byte>(length + Alignment, pinned: true);
        fixed (byte* start = buffer)
        {
            Memory<byte> content = buffer.AsMemory((int)(-((long)start + elements) & (Alignment - 1)), length);
            using Stream stream = Open(0);
            stream.ReadExactly(content.Span);
            return content;
        }
    }

    /// <summary>The length of a file that must fit in one array.</summary>
    public int MessageLength()
    {
        ReadOnlySpan<byte> pointer = "version https://git-lfs"u8;
        long length = IsFolder ? throw new OnnxTestDataException("Is a directory") : Length;
        if (length > Array.MaxLength)
        {
            throw new OnnxTestDataException("it is over 2 GiB, which no protobuf message can be");
        }

        return length >= pointer.Length && pointer.SequenceEqual(Read(0, pointer.Length))
            ? throw new OnnxTestDataException("it is a Git LFS pointer, not the file itself: run `git lfs pull`")
            : (int)length;
    }

    /// <summary>A new stream that stands at <paramref name="offset"/>.</summary>
    public abstract Stream Open(long offset);

    protected abstract IEnumerable<Entry> Children();

    /// <summary>The entry at a relative path, which need not exist; null if the path leads out of the folder.</summary>
    protected abstract Entry? Inside(string location);
}

internal sealed class DiskEntry(string path, DiskEntry? model = null) : Entry
{
    private const int MaxLinks = 40;

    public override string Name => Path.GetFileName(Path.TrimEndingDirectorySeparator(Path.GetFullPath(path)));

    public override string Place => path;

    // File.Exists alone is true for a dangling link.
    public override bool IsFile => File.Exists(path) && (new FileInfo(path).LinkTarget is null || File.Exists(RealPath()));

    public override bool IsFolder => Directory.Exists(path);

    /// <summary>0 for a pipe or a device, which is then never opened: that could block for ever.</summary>
    public override long Length => new FileInfo(new FileInfo(path).LinkTarget is null ? path : RealPath()).Length;

    public DiskEntry Parent => new(Path.GetDirectoryName(path) is { Length: > 0 } folder ? folder : ".");

    /// <summary>The entry for a path that a user gave.</summary>
    public static DiskEntry Of(string path)
    {
        ArgumentNullException.ThrowIfNull(path);
        return (WindowsFiles.IsThisSystem ? path.Trim(' ') : path).Length == 0 || path.Contains('\0')
            ? throw new OnnxTestDataException($"{Faults.Quoted(path)} is not a path")
            : new(Path.TrimEndingDirectorySeparator(path));
    }

    /// <summary>Whether one full path lies below another.</summary>
    public static bool Contains(string folder, string file) => file.StartsWith(
        Path.EndsInDirectorySeparator(folder) ? folder : folder + Path.DirectorySeparatorChar,
        WindowsFiles.IsThisSystem ? StringComparison.OrdinalIgnoreCase : StringComparison.Ordinal);

    /// <summary>
    /// This folder as the home of a model's external data. If the model is a link, the data may also lie in the folder of its target:
    /// a Hugging Face cache links both into `blobs`.
    /// </summary>
    public DiskEntry Holding(DiskEntry file) => new(path, file);

    /// <summary>The absolute path with all links followed, or "" if they form a loop.</summary>
    public string RealPath()
    {
        int links = 0;
        string real = Follow(Path.GetFullPath(path));
        return links > MaxLinks ? "" : real;

        string Follow(string given)
        {
            if (Path.GetDirectoryName(given) is not { } parent)
            {
                return given;
            }

            string folder = Follow(parent), here = Path.GetFullPath(Path.Join(folder, Path.GetFileName(given)));
            return Path.Exists(here) && new FileInfo(here).LinkTarget is { } target && ++links <= MaxLinks
                ? Follow(Path.Combine(folder, target))
                : Path.TrimEndingDirectorySeparator(here);
        }
    }

    public override Stream Open(long offset) => new FileStream(path, FileMode.Open, FileAccess.Read, FileShare.Read, bufferSize: 0) { Position = offset };

    protected override IEnumerable<Entry> Children() => File.Exists(path) && IsFile
        ? throw new OnnxTestDataException("Not a directory")
        : Directory.EnumerateFileSystemEntries(path).Select(child => new DiskEntry(child));

    protected override Entry? Inside(string location)
    {
        string file = new DiskEntry(Path.Join(path, location)).RealPath();
        bool inside = Contains(RealPath(), file) || (Path.GetDirectoryName(model?.RealPath()) is { } blobs && Contains(blobs, file));
        return inside ? new DiskEntry(file) : null;
    }
}
