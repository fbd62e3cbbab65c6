using OnnxBridge.Protos;
using static Microsoft.ML.OnnxRuntime.OnnxValueType;

namespace OnnxBridge.TestData;

/// <summary>SequenceProto, MapProto and OptionalProto, and the choice of message for a type.</summary>
internal static class DataReader
{
    private const int NameField = 1, ElemTypeField = 2;

    /// <summary>By their number as an elem_type, which is also that of their field in a container less 2.</summary>
    private static readonly string[] Stems = ["undefined", "tensor", "sparse_tensor", "sequence", "map", "optional"];

    /// <summary>The type selects the message and completes empty containers: whether the data has it is for the caller to check.</summary>
    public static Data Parse(ReadOnlyMemory<byte> bytes, ShapedType? type, Entry folder)
    {
        Proto kind = type?.Kind switch
        {
            null or ONNX_TYPE_TENSOR => Proto.TensorProto,
            ONNX_TYPE_SPARSETENSOR => Proto.SparseTensorProto,
            ONNX_TYPE_SEQUENCE => Proto.SequenceProto,
            ONNX_TYPE_MAP => Proto.MapProto,
            ONNX_TYPE_OPTIONAL => Proto.OptionalProto,
            _ => throw new OnnxTestDataException($"ONNX has no message for a value of the type {type}"),
        };
        if (bytes.IsEmpty && kind != Proto.OptionalProto)
        {
            throw new OnnxTestDataException($"it is empty, and so no {kind}");
        }

        // A sequence has an optional's layout, and protobuf would merge its elements into one.
        Message message = Wire.Parse(kind, bytes);
        return kind == Proto.OptionalProto && message.Fields.Count(field => field.Number > ElemTypeField) > 1
            ? throw new OnnxTestDataException("not an OptionalProto: it is a tensor or a sequence, or is damaged")
            : Read(kind, message, type, folder, 0);
    }

    private static Data Read(Proto kind, Message message, ShapedType? type, Entry folder, int depth)
    {
        if (kind is Proto.TensorProto or Proto.SparseTensorProto)
        {
            return kind == Proto.TensorProto ? TensorReader.Dense(message, folder) : TensorReader.Sparse(message, folder);
        }

        Wire.CheckNesting(depth + 1, "containers");
        ShapedType? inner = (kind, type?.Kind) is (Proto.MapProto, ONNX_TYPE_MAP) or (Proto.SequenceProto, ONNX_TYPE_SEQUENCE)
            or (Proto.OptionalProto, ONNX_TYPE_OPTIONAL) ? type!.Inner : null;
        Data data = kind switch
        {
            Proto.MapProto => ReadMap(message, inner, folder, depth),
            Proto.SequenceProto => ReadSequence(message, inner, folder, depth),
            _ => ReadOptional(message, inner, folder, depth),
        };
        return data with { Name = message.Text(NameField) };
    }

    private static OptionalData ReadOptional(Message optional, ShapedType? inner, Entry folder, int depth)
    {
        int held = HeldField(Proto.OptionalProto, optional, "value");
        Data? value = held == 0 ? null : Read(Wire.Content(Proto.OptionalProto, held), optional.Child(held), inner, folder, depth + 1);
        return new(value, inner?.ToSpec());
    }

    private static SequenceData ReadSequence(Message sequence, ShapedType? inner, Entry folder, int depth)
    {
        int held = HeldField(Proto.SequenceProto, sequence, "values");
        Data[] items = [.. sequence.Children(held).Select(item => Read(Wire.Content(Proto.SequenceProto, held), item, inner, folder, depth + 1))];
        return new(items, (items.Length > 0 ? ShapedType.Common(items) : inner)?.ToSpec());
    }

    /// <summary>Any message parses as any other: a tensor would pass for an empty sequence, but for its strange fields.</summary>
    private static void RefuseStrangeFields(Proto kind, Message container)
    {
        bool isMap = kind == Proto.MapProto;
        foreach (WireField field in container.Fields)
        {
            bool known = field.Type == WireType.Varint
                ? field.Number == ElemTypeField || (isMap && field.Number == MapProto.KeysFieldNumber)
                : field.Type == WireType.Delimited && field.Number != ElemTypeField
                    && field.Number <= (isMap ? MapProto.ValuesFieldNumber : SequenceProto.OptionalValuesFieldNumber);
            if (!known)
            {
                throw new OnnxTestDataException($"not a {kind}: it is another kind of message, or is damaged");
            }
        }
    }

    /// <summary>The number of the one field that holds the elements, or 0 if none does.</summary>
    private static int HeldField(Proto kind, Message container, string suffix)
    {
        RefuseStrangeFields(kind, container);
        int stated = container.Int32(ElemTypeField);
        if (stated < 0 || stated >= Stems.Length)
        {
            throw new OnnxTestDataException($"not a {kind}: its elem_type is {Faults.Number(stated)}");
        }

        int[] held = [.. Enumerable.Range(1, Stems.Length - 1).Where(number => container.Has(ElemTypeField + number))];
        return held switch
        {
            [] => 0,
            [var only] when stated == 0 || stated == only => ElemTypeField + only,
            [var only] => throw new OnnxTestDataException($"the elem_type is {Stems[stated].ToUpperInvariant()}, but {Stems[only]}_{suffix} is set"),
            _ => throw new OnnxTestDataException($"the {kind} has both {Stems[held[0]]}_{suffix} and {Stems[held[1]]}_{suffix}"),
        };
    }

    private static MapData ReadMap(Message map, ShapedType? inner, Entry folder, int depth)
    {
        RefuseStrangeFields(Proto.MapProto, map);
        ElementType type = ShapedType.ElementOf(map.Int32(MapProto.KeyTypeFieldNumber));
        bool isText = type == ElementType.String;
        if (!isText && !type.IsInteger())
        {
            throw new OnnxTestDataException($"a map's keys are integers or strings, but key_type is {type.Name()}");
        }

        long[] numbers = map.Int64s(MapProto.KeysFieldNumber);
        byte[][] texts = [.. map.Repeated(MapProto.StringKeysFieldNumber).Select(key => key.ToArray())];
        if ((isText ? numbers.Length : texts.Length) > 0)
        {
            throw new OnnxTestDataException($"the map's key_type is {type.Name()}, but it has keys of the other kind");
        }

        SequenceData values = ReadSequence(map.Child(MapProto.ValuesFieldNumber), inner, folder, depth);
        if (type.Bits() < 64 && Array.FindIndex(numbers, key => !Packing.Fits(type, key)) is >= 0 and var misfit)
        {
            throw new OnnxTestDataException($"the map's key {Faults.Number(numbers[misfit])} does not fit {type.Name()}");
        }

        int count = numbers.Length + texts.Length;
        if (count != values.Elements.Count)
        {
            throw new OnnxTestDataException($"a map takes keys [N] and values [N], got [{count}] and [{values.Elements.Count}]");
        }

        if (numbers.Distinct().Count() + texts.Select(key => Convert.ToBase64String(key)).Distinct().Count() != count)
        {
            throw new OnnxTestDataException("a map's keys must be distinct");
        }

        TensorData keys = isText ? new(type, [count], default, texts) : new(type, [count], Packing.Pack(numbers, type.Bits()), null);
        return new(keys, (Data?)Column(values.Elements, inner) ?? values);
    }

    /// <summary>A map's values as one tensor [N], or null if they are not single numbers or strings.</summary>
    private static TensorData? Column(IReadOnlyList<Data> values, ShapedType? declared)
    {
        // ONNX does not say how a number stands in a SequenceProto: writers use rank 0, or the shape [1].
        bool declaresRank = declared is { Kind: ONNX_TYPE_TENSOR, Shape.Length: > 0 };
        ShapedType? found = values.Count > 0 ? ShapedType.Common(values) : declared;
        bool scalars = values.Count == 0 ? !declaresRank : found!.Shape is [] || (found.Shape is [{ Size: 1 }] && !declaresRank);
        if (found is not { Kind: ONNX_TYPE_TENSOR, Element: not ElementType.Undefined and var type } || !scalars)
        {
            return null;
        }

        IEnumerable<TensorData> tensors = values.Cast<TensorData>();
        return type == ElementType.String ? new(type, [values.Count], default, [.. tensors.Select(tensor => tensor.Strings![0])])
            : type.Bits() < 8 ? new(type, [values.Count], Packing.Pack([.. tensors.Select(tensor => (long)tensor.BitsAt(0))], type.Bits()), null)
            : new(type, [values.Count], tensors.SelectMany(tensor => tensor.Raw.ToArray()).ToArray(), null);
    }
}
