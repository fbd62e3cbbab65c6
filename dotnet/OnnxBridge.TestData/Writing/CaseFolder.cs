using System.Globalization;
using System.Security.Cryptography;
using System.Text;
using Google.Protobuf;

namespace OnnxBridge.TestData;

/// <summary>A case folder that grows by data sets. Each entry is written under a hidden name, and then renamed.</summary>
internal sealed class CaseFolder
{
    private const string Model = "model.onnx", Settings = "data.json", DataSet = "test_data_set_";

    // A program may make a writer for each request, so all writers take turns.
    private static readonly object Gate = new();
    private readonly string root;
    private readonly List<(string Source, string Target)> copies;
    private readonly OnnxTolerance? tolerance;
    private bool prepared;
    private int next;

    public CaseFolder(string folder, string modelPath, IEnumerable<string> externalFiles, OnnxTolerance? tolerance)
    {
        root = Path.GetFullPath(folder);
        this.tolerance = tolerance;
        string model = Path.GetFullPath(modelPath), beside = Path.GetDirectoryName(model)!;
        copies = [.. externalFiles.Select(file => (Inside(beside, file), Inside(root, file))), (model, Path.Combine(root, Model))];
        Accessing(CheckFolder);
    }

    public string AddDataSet(IEnumerable<(string Name, IMessage Message)> files, IReadOnlyDictionary<string, byte[]> rawFiles)
    {
        string target = "";
        Accessing(() =>
        {
            Prepare();
            Drafting(draft =>
            {
                Directory.CreateDirectory(draft);
                foreach ((string name, IMessage message) in files)
                {
                    using FileStream stream = File.Create(Path.Combine(draft, name));
                    message.WriteTo(stream);
                }

                foreach (KeyValuePair<string, byte[]> file in rawFiles)
                {
                    string path = Path.Combine(draft, Strays.Raw, file.Key);
                    Directory.CreateDirectory(Path.GetDirectoryName(path)!);

                    // On some systems, two names that differ in case are one file.
                    using var stream = new FileStream(path, FileMode.CreateNew);
                    stream.Write(file.Value, 0, file.Value.Length);
                }

                do
                {
                    target = Path.Combine(root, DataSet + next++.ToString(CultureInfo.InvariantCulture));
                }
                while (Path.Exists(target));
                WindowsFiles.Patiently(() => Directory.Move(draft, target));
            });
        });
        return target;
    }

    private static string Inside(string folder, string location)
    {
        string path = Path.GetFullPath(location, folder);
        return DiskEntry.Contains(folder, path)
            ? path
            : throw new OnnxTestDataException($"the external data location {Faults.Quoted(location)} is not a file inside {folder}");
    }

    private static byte[] Digest(string path)
    {
        using FileStream stream = File.OpenRead(path);
        return SHA256.HashData(stream);
    }

    // Data sets of one model beside another model would be checked against the wrong one.
    private void CheckFolder()
    {
        bool used = Directory.Exists(root) && Directory.EnumerateFileSystemEntries(root).Any(entry => !Path.GetFileName(entry).StartsWith('.'));
        if (used && !copies.All(copy => File.Exists(copy.Target) && (copy.Source == copy.Target || Digest(copy.Source).SequenceEqual(Digest(copy.Target)))))
        {
            throw new OnnxTestDataException($"{root}: is neither empty nor a case of this model: delete it, or record to another folder");
        }
    }

    private void Prepare()
    {
        if (prepared)
        {
            return;
        }

        Directory.CreateDirectory(root);
        foreach ((string source, string target) in copies.Where(copy => !File.Exists(copy.Target)))
        {
            Directory.CreateDirectory(Path.GetDirectoryName(target)!);
            Drafting(draft =>
            {
                File.Copy(source, draft);
                WindowsFiles.Patiently(() => File.Move(draft, target));
            });
        }

        if (tolerance is not null)
        {
            string json = $"{{\"atol\": {Wording.Number(tolerance.Atol)}, \"rtol\": {Wording.Number(tolerance.Rtol)}}}\n";
            Drafting(draft =>
            {
                File.WriteAllBytes(draft, Encoding.UTF8.GetBytes(json));
                WindowsFiles.Patiently(() => File.Move(draft, Path.Combine(root, Settings), overwrite: true));
            });
        }

        prepared = true;
    }

    private void Drafting(Action<string> write)
    {
        string draft = Path.Combine(root, $".{Guid.NewGuid():N}.tmp");
        try
        {
            write(draft);
        }
        finally
        {
            if (Directory.Exists(draft))
            {
                Directory.Delete(draft, recursive: true);
            }

            File.Delete(draft);
        }
    }

    private void Accessing(Action access)
    {
        // Keep the lock outside the try. Compiled by SDK 10.0.401, a lock inside it stays held when the filter is false.
        lock (Gate)
        {
            try
            {
                access();
            }
            catch (Exception error) when (error is IOException or UnauthorizedAccessException)
            {
                throw new OnnxTestDataException($"{root}: {error.Message}", error);
            }
        }
    }
}
