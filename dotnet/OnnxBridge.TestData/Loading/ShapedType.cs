using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Protos;
using static Microsoft.ML.OnnxRuntime.OnnxValueType;

namespace OnnxBridge.TestData;

/// <summary>A type as ONNX states it, which unlike ONNX Runtime's can leave the rank or the inner type unknown (null).</summary>
/// <param name="Element">A tensor's element type, or a map's key type.</param>
internal sealed record ShapedType(OnnxValueType Kind, ElementType Element = ElementType.Undefined, ShapedType? Inner = null, ShapedType.Dim[]? Shape = null)
{
    /// <summary>A size, or a negative number and perhaps a name for a dimension that matches any size.</summary>
    public readonly record struct Dim(long Size, string? Symbol = null)
    {
        public override string ToString() => Symbol is null ? Faults.Number(Size) : Faults.Quoted(Symbol)[1..^1];
    }

    private static Dim Unknown => new(-1, "?");

    public bool HasNarrowType => (Element != ElementType.Undefined && !Element.IsStock()) || Inner is { HasNarrowType: true };

    public static ShapedType Tensor(ElementType element, IEnumerable<long>? shape) => new(ONNX_TYPE_TENSOR, element, null, shape?.Select(size => new Dim(size)).ToArray());

    /// <summary>Null for a TypeProto that states no type, or one that is newer than this code.</summary>
    public static ShapedType? Read(Message type, int depth = 0)
    {
        Wire.CheckNesting(depth, "types");
        const int Opaque = 7;
        int stated = type.Fields.LastOrDefault(field => field is { Type: WireType.Delimited, Number: 1 or 4 or 5 or Opaque or 8 or 9 }).Number;
        Message content = type.Child(stated);
        return stated switch
        {
            TypeProto.SequenceTypeFieldNumber => new(ONNX_TYPE_SEQUENCE, Inner: Read(content.Child(1), depth + 1)),
            TypeProto.OptionalTypeFieldNumber => new(ONNX_TYPE_OPTIONAL, Inner: Read(content.Child(1), depth + 1)),
            Opaque => new(ONNX_TYPE_OPAQUE),
            _ when stated == 0 || content.Int32(1) > (int)Enum.GetValues<ElementType>()[^1] => null,
            TypeProto.MapTypeFieldNumber => new(ONNX_TYPE_MAP, ElementOf(content.Int32(1)), Read(content.Child(2), depth + 1)),
            _ => new(
                stated == TypeProto.TensorTypeFieldNumber ? ONNX_TYPE_TENSOR : ONNX_TYPE_SPARSETENSOR,
                ElementOf(content.Int32(1)),
                Shape: content.Has(2) ? [.. content.Child(2).Children(TensorShapeProto.DimFieldNumber).Select(ReadDim)] : null),
        };
    }

    public static ElementType ElementOf(int number) => Enum.IsDefined((ElementType)number)
        ? (ElementType)number
        : throw new OnnxTestDataException($"ONNX has no element type with the number {Faults.Number(number)}");

    public static ShapedType Of(Data data) => data switch
    {
        TensorData tensor => Tensor(tensor.Element, tensor.Shape),
        SparseData sparse => Tensor(sparse.Values.Element, sparse.Shape) with { Kind = ONNX_TYPE_SPARSETENSOR },
        SequenceData { Elements.Count: > 0 } sequence => new(ONNX_TYPE_SEQUENCE, Inner: Common(sequence.Elements)),
        OptionalData { Value: { } value } => new(ONNX_TYPE_OPTIONAL, Inner: Of(value)),
        MapData { Values: SequenceData values } map => new(ONNX_TYPE_MAP, map.Keys.Element, Of(values).Inner),
        MapData { Values: TensorData values } map => new(ONNX_TYPE_MAP, map.Keys.Element, Tensor(values.Element, null)),
        _ => Of(data.Type)!,
    };

    /// <summary>The narrowest type of all the elements of a sequence, which may differ only in shapes and unknown parts.</summary>
    public static ShapedType Common(IReadOnlyList<Data> elements)
    {
        ShapedType common = Of(elements[0]);
        for (int index = 1; index < elements.Count; index++)
        {
            ShapedType found = Of(elements[index]);
            common = Conforms(found, common, dims: false)
                ? Common(found, common)!
                : throw new OnnxTestDataException($"a sequence holds one type, but element {index} is {found} after {common}");
        }

        return common;
    }

    /// <summary>Whether nothing that is known of one type contradicts the other.</summary>
    public static bool Conforms(ShapedType? actual, ShapedType? declared, bool dims) =>
        actual is null || declared is null || (actual.Kind == declared.Kind
            && (actual.Element == declared.Element || (actual.Kind != ONNX_TYPE_MAP && (actual.Element == 0 || declared.Element == 0)))
            && Conforms(actual.Inner, declared.Inner, dims)
            && (!dims || Fits(actual.Shape, declared.Shape)));

    public ValueSpec ToSpec() => new(Kind, Element, Inner?.ToSpec());

    public override string ToString()
    {
        string tensor = Shape is null ? Element.Name() : $"{Element.Name()}[{string.Join(',', Shape)}]", inner = Inner?.ToString() ?? "?";
        return Kind switch
        {
            ONNX_TYPE_TENSOR => tensor,
            ONNX_TYPE_SPARSETENSOR => $"sparse<{tensor}>",
            ONNX_TYPE_SEQUENCE => $"sequence<{inner}>",
            ONNX_TYPE_OPTIONAL => $"optional<{inner}>",
            ONNX_TYPE_MAP => $"map<{Element.Name()},{inner}>",
            _ => "opaque",
        };
    }

    private static ShapedType? Of(ValueSpec? type) => type is null ? null : new(type.Kind, type.Element, Of(type.Inner));

    private static Dim ReadDim(Message dim) =>
        dim.Fields.LastOrDefault(field => field is { Number: 1, Type: WireType.Varint } or { Number: 2, Type: WireType.Delimited }) is { Number: 1 } size
            ? new(size.Varint)
            : dim.Word(2) is { Length: > 0 } symbol ? new(-1, symbol) : Unknown;

    private static bool Fits(Dim[]? actual, Dim[]? declared) => actual is null || declared is null
        || (actual.Length == declared.Length && actual.Zip(declared).All(pair => pair.First.Size == pair.Second.Size || pair.First.Size < 0 || pair.Second.Size < 0));

    private static ShapedType? Common(ShapedType? one, ShapedType? other) => one is null || other is null ? one ?? other : one with
    {
        Inner = Common(one.Inner, other.Inner),
        Shape = one.Shape is { } ours && other.Shape is { } theirs && ours.Length == theirs.Length
            ? [.. ours.Zip(theirs, (a, b) => a == b ? a : Unknown)]
            : null,
    };
}
