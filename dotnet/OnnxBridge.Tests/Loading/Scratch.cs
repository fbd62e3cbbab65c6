using System.IO.Compression;
using Google.Protobuf;
using OnnxBridge.Protos;

namespace OnnxBridge.Tests.Loading;

/// <summary>A temporary folder, and the means to fill it with a case.</summary>
internal sealed class Scratch : IDisposable
{
    public static readonly string OwnCases = FindOwnCases(new(AppContext.BaseDirectory));

    public string Folder { get; } = Directory.CreateTempSubdirectory("loader-").FullName;

    public static TensorProto Floats(string name, params float[] values) => new() { Name = name, DataType = 1, Dims = { values.Length }, FloatData = { values } };

    /// <summary>A model without nodes, whose one input "x" is also its output.</summary>
    public static byte[] PassThrough(int dtype, params long[] dims)
    {
        var shape = new TensorShapeProto { Dim = { dims.Select(dim => dim < 0 ? new TensorShapeProto.Types.Dimension { DimParam = "N" } : new() { DimValue = dim }) } };
        var x = new ValueInfoProto { Name = "x", Type = new() { TensorType = new() { ElemType = dtype, Shape = shape } } };
        byte[] opset21 = [0x42, 2, 0x10, 21];
        return [.. new ModelProto { IrVersion = 10, Graph = new() { Name = "g", Input = { x }, Output = { x } } }.ToByteArray(), .. opset21];
    }

    /// <summary>A model whose output "x" is an initializer in an external file.</summary>
    public static byte[] WithWeights(string location)
    {
        var weights = new TensorProto { Name = "x", DataType = 1, Dims = { 1 }, DataLocation = TensorProto.Types.DataLocation.External };
        weights.ExternalData.Add(new StringStringEntryProto { Key = "location", Value = location });
        byte[] tensor = weights.ToByteArray(), initializerOfTheGraph = [0x3A, (byte)(tensor.Length + 2), 0x2A, (byte)tensor.Length, .. tensor];
        return [.. PassThrough(1, 1), .. initializerOfTheGraph];
    }

    public static MemoryStream Zip(string folder, bool withFolder = true)
    {
        var zip = new MemoryStream();
        ZipFile.CreateFromDirectory(folder, zip, CompressionLevel.NoCompression, withFolder);
        zip.Position = 0;
        return zip;
    }

    public string Write(string name, byte[] content)
    {
        var file = new FileInfo(Path.Join(Folder, name));
        file.Directory!.Create();
        File.WriteAllBytes(file.FullName, content);
        return file.FullName;
    }

    public string Write(string name, string text) => Write(name, System.Text.Encoding.UTF8.GetBytes(text));

    public string Case(byte[] model, TensorProto input, TensorProto? output = null)
    {
        Write("model.onnx", model);
        Write("test_data_set_0/input_0.pb", input.ToByteArray());
        Write("test_data_set_0/output_0.pb", (output ?? input).ToByteArray());
        return Folder;
    }

    public void Dispose() => Directory.Delete(Folder, recursive: true);

    private static string FindOwnCases(DirectoryInfo folder) =>
        Path.Join(folder.FullName, "testdata", "cases") is var cases && Directory.Exists(cases) ? cases : FindOwnCases(folder.Parent!);
}
