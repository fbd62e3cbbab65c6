using OnnxBridge.Protos;

namespace OnnxBridge.TestData;

/// <summary>What a model takes and gives, and the files that its weights are in. It holds none of the model's bytes.</summary>
internal sealed class Signature
{
    private Signature(ReadOnlyMemory<byte> bytes, Entry folder)
    {
        Message model = Wire.Parse(Proto.ModelProto, bytes);
        if (!model.Has(ModelProto.GraphFieldNumber))
        {
            throw new OnnxTestDataException("not an ONNX model: it has no graph");
        }

        Message graph = model.Child(ModelProto.GraphFieldNumber);
        HashSet<string> initializers = [.. graph.Children(GraphProto.InitializerFieldNumber)
            .Concat(graph.Children(GraphProto.SparseInitializerFieldNumber).Select(sparse => sparse.Child(SparseTensorProto.ValuesFieldNumber)))
            .Select(tensor => tensor.Word(TensorProto.NameFieldNumber))];
        Inputs = new("input", Values(graph, GraphProto.InputFieldNumber), initializers);
        Outputs = new("output", Values(graph, GraphProto.OutputFieldNumber), initializers);
        var files = new List<string>();
        FindExternal(Proto.ModelProto, model, folder, files);
        ExternalFiles = [.. files.Distinct()];
    }

    public Side Inputs { get; }

    public Side Outputs { get; }

    /// <summary>The locations of the model's external data, relative to its folder. Each is a file inside that folder.</summary>
    public IReadOnlyList<string> ExternalFiles { get; }

    public bool HasNarrowType => new[] { Inputs, Outputs }.Any(side => side.Names.Any(name => side.Declared(name) is { HasNarrowType: true }));

    public static Signature Read(string modelPath)
    {
        DiskEntry model = DiskEntry.Of(modelPath);
        return Read(model, model.Parent);
    }

    /// <summary>The file is mapped, so weights in raw_data are passed over without being read.</summary>
    public static Signature Read(DiskEntry model, Entry folder) => Faults.At(model.Place, () =>
    {
        int length = model.MessageLength();
        using MappedFile? file = length == 0 ? null : new(model, length);
        return new Signature(file?.Memory ?? default, folder is DiskEntry disk ? disk.Holding(model) : folder);
    });

    public static Signature Read(byte[] model, Entry folder) => new(model, folder);

    private static List<(string, ShapedType?)> Values(Message graph, int field) => [.. graph.Children(field).Select(value =>
        (value.Word(ValueInfoProto.NameFieldNumber), ShapedType.Read(value.Child(ValueInfoProto.TypeFieldNumber))))];

    private static void FindExternal(Proto kind, Message message, Entry folder, List<string> files)
    {
        if (kind == Proto.TensorProto && ExternalData.IsUsedBy(message))
        {
            files.Add(Faults.At(TensorReader.Place(message), () => ExternalData.Of(message, folder, TensorReader.PackedBytes(message))).Location);
        }

        foreach (WireField field in message.Fields)
        {
            if (field.Type == WireType.Delimited && Wire.Content(kind, field.Number) is >= Proto.TensorProto and <= Proto.AttributeProto and var inner)
            {
                FindExternal(inner, new(field.Bytes), folder, files);
            }
        }
    }
}
