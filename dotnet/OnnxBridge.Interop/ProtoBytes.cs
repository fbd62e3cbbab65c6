using Google.Protobuf;
using OnnxBridge.Protos;

namespace OnnxBridge.Interop;

/// <summary>Moves a data message across the boundary as its wire bytes, in one call.</summary>
public static unsafe class ProtoBytes
{
    // Protobuf's parsers read no deeper.
    private const int MaxNesting = 100;

    /// <summary>Parses memory that the caller owns. The message keeps no pointer into it.</summary>
    public static object Parse(string name, long address, int length)
    {
        MessageParser parser = name switch
        {
            nameof(TensorProto) => TensorProto.Parser,
            nameof(SparseTensorProto) => SparseTensorProto.Parser,
            nameof(SequenceProto) => SequenceProto.Parser,
            nameof(MapProto) => MapProto.Parser,
            nameof(OptionalProto) => OptionalProto.Parser,
            _ => throw new ArgumentException($"{name} is not a data message.", nameof(name)),
        };
        return parser.ParseFrom(new ReadOnlySpan<byte>((void*)address, length));
    }

    /// <summary>The wire bytes, which Python reads in place through the buffer protocol.</summary>
    public static byte[] Serialize(IMessage message)
    {
        // Protobuf writes by unchecked recursion, and a stack overflow would end the process.
        CheckNesting(message, MaxNesting);
        return message.ToByteArray();
    }

    private static void CheckNesting(IMessage? message, int allowed)
    {
        if (message is not null && allowed == 0)
        {
            throw new InvalidDataException($"it is nested more than {MaxNesting} deep, or holds itself");
        }

        IEnumerable<IMessage?> children = message switch
        {
            SequenceProto sequence => [.. sequence.SequenceValues, .. sequence.MapValues, .. sequence.OptionalValues],
            MapProto map => [map.Values],
            OptionalProto optional => [optional.SequenceValue, optional.MapValue, optional.OptionalValue],
            _ => [],
        };
        foreach (var child in children)
        {
            CheckNesting(child, allowed - 1);
        }
    }
}
