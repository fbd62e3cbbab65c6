namespace OnnxBridge.TestData;

/// <summary>The files in a data set's raw/ folder. A fault in them is reported only to those who ask for them.</summary>
internal static class RawFolder
{
    private const int MaxDepth = 16;

    /// <summary>A function that gives new copies of the files. Those on disk are read by each call, and others now.</summary>
    public static Func<IReadOnlyDictionary<string, byte[]>> Reader(Entry dataSet)
    {
        if (dataSet is DiskEntry)
        {
            var anchored = new DiskEntry(Path.GetFullPath(dataSet.Place));
            return () => Read(anchored);
        }

        try
        {
            SortedDictionary<string, byte[]> files = Read(dataSet);
            return () => new SortedDictionary<string, byte[]>(files.ToDictionary(file => file.Key, file => (byte[])file.Value.Clone()), files.Comparer);
        }
        catch (OnnxTestDataException error)
        {
            return () => throw error;
        }
    }

    /// <summary>Throws unless each file has content, and a name that both loaders read back on every system.</summary>
    public static IReadOnlyDictionary<string, byte[]> Checked(IReadOnlyDictionary<string, byte[]> rawFiles)
    {
        foreach (KeyValuePair<string, byte[]> file in rawFiles ?? throw new ArgumentNullException(nameof(rawFiles)))
        {
            string[] parts = file.Key.Split('/');
            bool isRelative = file.Key.IndexOfAny(['\\', '\0']) < 0 && file.Key.ElementAtOrDefault(1) != ':';
            if (!isRelative || parts.Length > MaxDepth + 1 || Array.Exists(parts, part => part.Length == 0 || part[0] == '.'))
            {
                throw new OnnxTestDataException(
                    $"{Faults.Quoted(file.Key)} cannot name a raw file: use a relative path with forward slashes, "
                    + $"at most {MaxDepth} folders deep, in which no part starts with a dot");
            }

            if (parts.Select(WindowsFiles.NameFault).OfType<string>().FirstOrDefault() is { } fault)
            {
                throw new OnnxTestDataException($"{Faults.Quoted(file.Key)} cannot name a raw file, since {fault}: rename it");
            }

            _ = file.Value ?? throw new OnnxTestDataException($"raw file {Faults.Quoted(file.Key)} is null");
        }

        return WindowsFiles.Clash(rawFiles.Keys) is { } clash ? throw new OnnxTestDataException($"among the raw files, {clash}: rename one") : rawFiles;
    }

    private static SortedDictionary<string, byte[]> Read(Entry dataSet)
    {
        var files = new SortedDictionary<string, byte[]>(StringComparer.Ordinal);
        List<Entry> folders = dataSet.Visible().FindAll(entry => entry.IsFolder && entry.Name.Equals(Strays.Raw, StringComparison.OrdinalIgnoreCase));
        if (folders.Count > 1)
        {
            throw Layout.Both(dataSet, folders[0], folders[1], "remove one");
        }

        folders.ForEach(folder => Add(folder, "", 0));
        return files;

        void Add(Entry folder, string prefix, int depth)
        {
            foreach (Entry entry in folder.Visible())
            {
                if (!entry.IsFolder)
                {
                    files[prefix + entry.Name] = Faults.At(entry.Place, () => Content(entry));
                }
                else if (depth < MaxDepth)
                {
                    Add(entry, $"{prefix}{entry.Name}/", depth + 1);
                }
                else
                {
                    throw new OnnxTestDataException($"{entry.Place}: folders are nested more than {MaxDepth} deep");
                }
            }
        }
    }

    private static byte[] Content(Entry file) => file.Length < int.MaxValue
        ? file.Read(0, file.MessageLength())
        : throw new OnnxTestDataException("a raw file must be under 2 GiB");
}
