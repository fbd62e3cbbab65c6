namespace OnnxBridge.TestData;

/// <summary>What a field of ONNX's schema holds: a message, or packed numbers, or something without structure.</summary>
internal enum Proto
{
    Other, Varints, Floats, Doubles, Flat,
    TensorProto, SparseTensorProto, SequenceProto, MapProto, OptionalProto,
    ModelProto, GraphProto, FunctionProto, NodeProto, AttributeProto, ValueInfoProto, TypeProto,
    TensorType, ContainerType, MapType, Shape,
}

/// <summary>Protobuf's encoding, checked by the rules of the parser that Python uses.</summary>
internal static class Wire
{
    /// <summary>The most containers inside one another.</summary>
    public const int MaxNesting = 30;

    private const int MaxMessageDepth = 100;

    /// <summary>The message, which views <paramref name="bytes"/> and copies none of them.</summary>
    public static Message Parse(Proto kind, ReadOnlyMemory<byte> bytes) => IsWellFormed(kind, bytes, 0)
        ? new(bytes)
        : throw new OnnxTestDataException(
            $"not a readable {kind}: it is truncated, damaged, of another kind, or nested more than {MaxNesting} deep");

    public static void CheckNesting(int depth, string what)
    {
        if (depth > MaxNesting)
        {
            throw new OnnxTestDataException($"{what} are nested more than {MaxNesting} deep");
        }
    }

    /// <summary>The schema, by the field numbers of onnx.proto and onnx-data.proto.</summary>
    public static Proto Content(Proto message, int field) => (message, field) switch
    {
        (Proto.TensorProto, 1 or 5 or 7 or 11) or (Proto.SparseTensorProto or Proto.MapProto, 3) => Proto.Varints,
        (Proto.TensorProto, 4) => Proto.Floats,
        (Proto.TensorProto, 10) => Proto.Doubles,
        (Proto.TensorProto, 3 or 13 or 16) or (Proto.ModelProto, 8 or 14) or (Proto.Shape, 1) or (Proto.TypeProto, 7) => Proto.Flat,
        (Proto.SparseTensorProto, 1 or 2) or (Proto.SequenceProto or Proto.OptionalProto, 3) => Proto.TensorProto,
        (Proto.SequenceProto or Proto.OptionalProto, 4) => Proto.SparseTensorProto,
        (Proto.SequenceProto or Proto.OptionalProto or Proto.MapProto, 5) => Proto.SequenceProto,
        (Proto.SequenceProto or Proto.OptionalProto, 6) => Proto.MapProto,
        (Proto.SequenceProto or Proto.OptionalProto, 7) => Proto.OptionalProto,
        (Proto.ModelProto, 7) or (Proto.AttributeProto, 6 or 11) => Proto.GraphProto,
        (Proto.ModelProto, 25) => Proto.FunctionProto,
        (Proto.GraphProto, 1) or (Proto.FunctionProto, 7) => Proto.NodeProto,
        (Proto.NodeProto, 5) or (Proto.FunctionProto, 11) => Proto.AttributeProto,
        (Proto.GraphProto, 5) or (Proto.AttributeProto, 5 or 10) => Proto.TensorProto,
        (Proto.GraphProto, 15) or (Proto.AttributeProto, 22 or 23) => Proto.SparseTensorProto,
        (Proto.GraphProto, 11 or 12 or 13) => Proto.ValueInfoProto,
        (Proto.ValueInfoProto or Proto.MapType, 2) or (Proto.ContainerType, 1) => Proto.TypeProto,
        (Proto.TypeProto, 1 or 8) => Proto.TensorType,
        (Proto.TypeProto, 4 or 9) => Proto.ContainerType,
        (Proto.TypeProto, 5) => Proto.MapType,
        (Proto.TensorType, 2) => Proto.Shape,
        _ => Proto.Other,
    };

    public static bool TryVarint(ReadOnlySpan<byte> bytes, ref int at, out ulong value)
    {
        value = 0;
        for (int shift = 0; shift < 64 && at < bytes.Length; shift += 7)
        {
            byte next = bytes[at++];
            value |= (ulong)(next & 0x7F) << shift;
            if (next < 0x80)
            {
                return true;
            }
        }

        return false;
    }

    /// <summary>How many varints there are, or -1 if one is malformed.</summary>
    public static int CountVarints(ReadOnlySpan<byte> packed)
    {
        int count = 0;
        for (int at = 0; at < packed.Length; count++)
        {
            if (!TryVarint(packed, ref at, out _))
            {
                return -1;
            }
        }

        return count;
    }

    public static bool TryField(ReadOnlyMemory<byte> message, ref int at, int depth, out WireField field)
    {
        field = default;
        ReadOnlySpan<byte> bytes = message.Span;
        int start = at;
        if (!TryVarint(bytes, ref at, out ulong tag) || tag is < 8 or > uint.MaxValue || at - start > 5)
        {
            return false;
        }

        (int number, var type) = ((int)(tag >> 3), (WireType)(tag & 7));
        start = at;
        ulong length = type switch { WireType.Fixed32 => 4u, WireType.Fixed64 => 8u, _ => 0u };
        bool read = type switch
        {
            WireType.Varint => TryVarint(bytes, ref at, out _),
            WireType.Delimited => TryVarint(bytes, ref at, out length),
            WireType.StartGroup => TrySkipGroup(message, ref at, number, depth + 1),
            WireType.EndGroup => depth > 0,
            _ => length > 0,
        };
        if (!read || length > (ulong)(bytes.Length - at))
        {
            return false;
        }

        start = type == WireType.Delimited ? at : start;
        at += (int)length;
        field = new(number, type, message[start..at]);
        return true;
    }

    /// <summary>Where the elements start in a TensorProto that begins with <paramref name="head"/>, or 0.</summary>
    public static int ElementsOffset(ReadOnlyMemory<byte> head)
    {
        for (int at = 0; at < head.Length;)
        {
            int start = at;
            if (!TryField(head, ref at, 0, out _))
            {
                // The first field that does not fit in the head is the large one: pass its tag and its length.
                return TryVarint(head.Span, ref start, out _) && TryVarint(head.Span, ref start, out _) ? start : 0;
            }
        }

        return 0;
    }

    private static bool TrySkipGroup(ReadOnlyMemory<byte> message, ref int at, int number, int depth)
    {
        while (depth <= MaxMessageDepth && TryField(message, ref at, depth, out WireField field))
        {
            if (field.Type == WireType.EndGroup)
            {
                return field.Number == number;
            }
        }

        return false;
    }

    private static bool IsWellFormed(Proto kind, ReadOnlyMemory<byte> bytes, int depth)
    {
        switch (kind)
        {
            case Proto.Other:
                return true;
            case Proto.Varints:
                return CountVarints(bytes.Span) >= 0;
            case Proto.Floats or Proto.Doubles:
                return bytes.Length % (kind == Proto.Floats ? 4 : 8) == 0;
        }

        for (int at = 0; at < bytes.Length;)
        {
            if (!TryField(bytes, ref at, 0, out WireField field)
                || (field.Type == WireType.Delimited && depth < MaxMessageDepth && !IsWellFormed(Content(kind, field.Number), field.Bytes, depth + 1)))
            {
                return false;
            }
        }

        return depth < MaxMessageDepth;
    }
}
