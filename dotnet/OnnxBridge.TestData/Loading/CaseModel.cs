using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>A case's model. One on disk stays there; one from an archive or from resources is held, with its external data.</summary>
internal sealed class CaseModel
{
    private readonly Entry file;
    private readonly byte[]? bytes;
    private readonly Dictionary<string, byte[]> external = [];

    public CaseModel(Entry file, Entry folder)
    {
        this.file = file;
        if (file is DiskEntry disk)
        {
            Signature = Signature.Read(disk, folder);
            string full = System.IO.Path.GetFullPath(disk.Place);

            // ONNX Runtime appends each location as it stands, and a prefixed path allows no forward slash.
            Path = Signature.ExternalFiles.Any(location => location.Contains('/')) ? full : WindowsFiles.ForNativeCode(full);
            return;
        }

        bytes = Faults.At(file.Place, () => file.Read(0, file.MessageLength()));
        Signature = Faults.At(file.Place, () => Signature.Read(bytes, folder));
        foreach (string location in Signature.ExternalFiles)
        {
            Entry data = folder.External(location);
            external[location] = Faults.At(data.Place, () => new ExternalData(location, data, 0, data.Length).Read());
        }
    }

    public string? Path { get; }

    public Signature Signature { get; }

    /// <summary>A new copy.</summary>
    public byte[] ReadBytes() => bytes is null ? Faults.At(file.Place, () => File.ReadAllBytes(Path!)) : [.. bytes];

    public InferenceSession Open(SessionOptions options) =>
        bytes is null ? Sessions.Open(Path!, options)
        : external.Count == 0 ? Sessions.Open(bytes, options)
        : Faults.At(file.Place, () => OpenUnpacked(bytes, options));

    /// <summary>ONNX Runtime finds external data only on disk, beside the model.</summary>
    private InferenceSession OpenUnpacked(byte[] model, SessionOptions options)
    {
        using var scratch = new UnpackedFolder();
        foreach (KeyValuePair<string, byte[]> data in external)
        {
            scratch.Write(data.Key, data.Value);
        }

        return Sessions.Open(scratch.Write(Layout.ModelName, model), options);
    }
}
