using Google.Protobuf;
using OnnxBridge.Protos;

namespace TinyRuntime;

internal sealed record Node(string Operator, string[] Inputs, string[] Outputs);

/// <summary>As much of a model as this runtime needs. A real runtime has a full reader of its own.</summary>
internal sealed record Graph(Node[] Nodes, TensorProto[] Initializers)
{
    // The numbers are those of the fields in onnx.proto.
    public static Graph Read(string path)
    {
        var graph = Fields(ByteString.CopyFrom(File.ReadAllBytes(path)))[7].Single();
        var fields = Fields(graph);
        return new Graph([.. fields[1].Select(ReadNode)], [.. fields[5].Select(TensorProto.Parser.ParseFrom)]);
    }

    private static Node ReadNode(ByteString message)
    {
        var fields = Fields(message);
        string[] Texts(int number) => [.. fields[number].Select(text => text.ToStringUtf8())];
        string[] domain = [.. Texts(7).Where(name => name is not ("" or "ai.onnx"))];
        return new Node(string.Join('.', domain.Concat(Texts(4))), Texts(1), Texts(2));
    }

    /// <summary>A message's strings and nested messages, by field number.</summary>
    private static ILookup<int, ByteString> Fields(ByteString message)
    {
        var found = new List<(int Number, ByteString Content)>();
        using var stream = message.CreateCodedInput();
        while (stream.ReadTag() is not 0 and var tag)
        {
            if (WireFormat.GetTagWireType(tag) == WireFormat.WireType.LengthDelimited)
            {
                found.Add((WireFormat.GetTagFieldNumber(tag), stream.ReadBytes()));
            }
            else
            {
                stream.SkipLastField();
            }
        }

        return found.ToLookup(field => field.Number, field => field.Content);
    }
}
