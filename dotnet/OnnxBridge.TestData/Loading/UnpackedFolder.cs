namespace OnnxBridge.TestData;

/// <summary>
/// A temporary folder for a model's files. Windows cannot delete weights that a session has mapped. The folder then gets
/// a mark beside it, and goes with a later one. The Python package uses the same mark.
/// </summary>
internal sealed class UnpackedFolder : IDisposable
{
    private const string Prefix = "onnx-bridge-", Spent = ".spent";
    private readonly DirectoryInfo folder = Directory.CreateTempSubdirectory(Prefix);

    /// <summary>Returns the file's path.</summary>
    public string Write(string location, byte[] content)
    {
        if (WindowsFiles.IsThisSystem
            && location.Split('/', '\\').Where(part => part != ".").Select(WindowsFiles.NameFault).OfType<string>().FirstOrDefault() is { } fault)
        {
            throw new OnnxTestDataException($"cannot unpack {Faults.Quoted(location)}, since {fault}");
        }

        var target = new FileInfo(Path.Join(folder.FullName, location));
        if (target.Exists && !File.ReadAllBytes(target.FullName).AsSpan().SequenceEqual(content))
        {
            throw new OnnxTestDataException($"cannot unpack {Faults.Quoted(location)}: on this system, another of the model's files has the same name");
        }

        target.Directory!.Create();
        File.WriteAllBytes(target.FullName, content);
        return target.FullName;
    }

    public void Dispose()
    {
        if (!Succeeds(() => folder.Delete(recursive: true)))
        {
            Succeeds(() => File.WriteAllBytes(folder.FullName + Spent, []));
        }

        if (WindowsFiles.IsThisSystem)
        {
            Succeeds(() => Array.ForEach(folder.Parent!.GetFiles($"{Prefix}*{Spent}"), Remove));
        }
    }

    private static void Remove(FileInfo mark)
    {
        string spent = mark.FullName[..^Spent.Length];
        if (!Directory.Exists(spent) || Succeeds(() => Directory.Delete(spent, recursive: true)))
        {
            Succeeds(mark.Delete);
        }
    }

    private static bool Succeeds(Action change)
    {
        try
        {
            change();
            return true;
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException)
        {
            return false;
        }
    }
}
