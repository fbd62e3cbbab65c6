using System.Runtime.InteropServices;
using Google.Protobuf;

namespace OnnxBridge.Fixtures;

/// <summary>Writes small ONNX networks. The numbers of the fields are those of onnx.proto.</summary>
internal static class Networks
{
    private const int Features = 5;

    /// <summary>From "data" to "features": a convolution for a picture, then a dense layer. A batch of -1 is of any size.</summary>
    public static string Write(string path, long opset, long batch, long[] shape)
    {
        var random = new Random(1);
        byte[] Weights(string name, params long[] dims)
        {
            float[] values = [.. Enumerable.Range(0, (int)dims.Aggregate((a, b) => a * b)).Select(_ => (random.NextSingle() - 0.5f) / 2)];
            return Message([.. dims.Select(dim => (1, (object)dim)), (2, 1L), (8, name), (9, MemoryMarshal.AsBytes<float>(values).ToArray())]);
        }

        bool picture = shape.Length == 3;
        long width = picture ? 2 * (shape[1] - 2) * (shape[2] - 2) : shape[0];
        byte[] graph = Message(
            (1, picture ? Node("Conv", "mapped", "data", "kernel") : Node("Mul", "mapped", "data", "kernel")),
            (1, Node("Tanh", "bounded", "mapped")),
            (1, Node("Reshape", "flat", "bounded", "shape")),
            (1, Node("MatMul", "dense", "flat", "weights")),
            (1, Node("Softmax", "features", "dense")),
            (2, "network"),
            (5, Weights("kernel", picture ? [2, 3, 3, 3] : shape)),
            (5, Weights("weights", width, Features)),
            (5, Message((1, 2L), (2, 7L), (7, batch), (7, width), (8, "shape"))),
            (11, Value("data", [batch, .. shape])),
            (12, Value("features", [batch, Features])));
        File.WriteAllBytes(path, Message((1, 8L), (7, graph), (8, Message((2, opset)))));
        return path;
    }

    private static byte[] Node(string type, string output, params string[] inputs) =>
        Message([.. inputs.Select(input => (1, (object)input)), (2, output), (4, type)]);

    private static byte[] Value(string name, long[] dims)
    {
        byte[] shape = Message([.. dims.Select(dim => (1, (object)(dim < 0 ? Message((2, "batch")) : Message((1, dim)))))]);
        return Message((1, name), (2, Message((1, Message((1, 1L), (2, shape))))));
    }

    private static byte[] Message(params (int Field, object Value)[] fields)
    {
        using var bytes = new MemoryStream();
        using var output = new CodedOutputStream(bytes);
        foreach ((int field, object value) in fields)
        {
            output.WriteTag(field, value is long ? WireFormat.WireType.Varint : WireFormat.WireType.LengthDelimited);
            if (value is long number)
            {
                output.WriteInt64(number);
            }
            else
            {
                output.WriteBytes(value is string text ? ByteString.CopyFromUtf8(text) : ByteString.CopyFrom((byte[])value));
            }
        }

        output.Flush();
        return bytes.ToArray();
    }
}
