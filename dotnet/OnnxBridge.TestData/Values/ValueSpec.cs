using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>The type of a value.</summary>
/// <param name="Kind">Tensor, sparse tensor, sequence, map, optional or opaque.</param>
/// <param name="Element">A tensor's element type, or a map's key type.</param>
/// <param name="Inner">What a sequence or an optional holds, or a map's value type.</param>
internal sealed record ValueSpec(OnnxValueType Kind, ElementType Element = ElementType.Undefined, ValueSpec? Inner = null)
{
    /// <summary>Dynamic dimensions are -1. ONNX Runtime gives no dimensions for an unknown rank, as for a scalar.</summary>
    public long[] Shape { get; init; } = [];

    /// <summary>For each dimension its name, or "".</summary>
    public string[] Symbols { get; init; } = [];

    public static ValueSpec Tensor(ElementType element) => new(OnnxValueType.ONNX_TYPE_TENSOR, element);

    /// <summary>The type without its shapes.</summary>
    public override string ToString() => Kind switch
    {
        OnnxValueType.ONNX_TYPE_TENSOR => Element.Name(),
        OnnxValueType.ONNX_TYPE_SPARSETENSOR => $"sparse<{Element.Name()}>",
        OnnxValueType.ONNX_TYPE_SEQUENCE => $"sequence<{Inner}>",
        OnnxValueType.ONNX_TYPE_OPTIONAL => $"optional<{Inner}>",
        OnnxValueType.ONNX_TYPE_MAP => $"map<{Element.Name()},{Inner}>",
        _ => "opaque",
    };
}
