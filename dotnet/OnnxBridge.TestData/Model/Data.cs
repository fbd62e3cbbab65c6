using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>A value in managed memory. Files and OrtValues each convert to and from it.</summary>
internal abstract record Data
{
    public string? Name { get; init; }

    public abstract ValueSpec Type { get; }
}

/// <param name="Element">The element type.</param>
/// <param name="Shape">The dimensions.</param>
/// <param name="Raw">The elements in raw_data's layout; empty for strings.</param>
/// <param name="Strings">Each string's exact bytes; null for other types.</param>
internal sealed record TensorData(ElementType Element, long[] Shape, ReadOnlyMemory<byte> Raw, byte[][]? Strings = null) : Data
{
    public long Count => Tensors.Count(Shape);

    public override ValueSpec Type => new(OnnxValueType.ONNX_TYPE_TENSOR, Element) { Shape = Shape };
}

/// <param name="Values">A tensor [N].</param>
/// <param name="Indices">N flat positions, or N times rank coordinates. They ascend.</param>
/// <param name="Shape">The dimensions of the dense tensor.</param>
internal sealed record SparseData(TensorData Values, long[] Indices, long[] Shape) : Data
{
    public override ValueSpec Type => new(OnnxValueType.ONNX_TYPE_SPARSETENSOR, Values.Element) { Shape = Shape };

    /// <summary>The position of each value in the dense tensor.</summary>
    public long[] FlatIndices()
    {
        if (Indices.Length == Values.Count)
        {
            return Indices;
        }

        long[] flat = new long[Values.Count];
        for (int index = 0; index < Indices.Length; index++)
        {
            (int value, int axis) = Math.DivRem(index, Shape.Length);
            flat[value] = (flat[value] * Shape[axis]) + Indices[index];
        }

        return flat;
    }
}

/// <param name="Elements">Values of one type.</param>
/// <param name="EmptyType">The element type of an empty sequence, if it is known.</param>
internal sealed record SequenceData(IReadOnlyList<Data> Elements, ValueSpec? EmptyType = null) : Data
{
    public override ValueSpec Type => new(OnnxValueType.ONNX_TYPE_SEQUENCE, Inner: Elements.Count > 0 ? Elements[0].Type : EmptyType);
}

/// <param name="Keys">Distinct integers or strings, as a tensor [N].</param>
/// <param name="Values">Scalars as one TensorData [N], or anything else as a SequenceData.</param>
internal sealed record MapData(TensorData Keys, Data Values) : Data
{
    public override ValueSpec Type => new(
        OnnxValueType.ONNX_TYPE_MAP, Keys.Element, Values is TensorData scalars ? ValueSpec.Tensor(scalars.Element) : Values.Type.Inner);
}

/// <param name="Value">Null if it is empty.</param>
/// <param name="EmptyType">What an empty optional would hold, if it is known.</param>
internal sealed record OptionalData(Data? Value, ValueSpec? EmptyType = null) : Data
{
    public override ValueSpec Type => new(OnnxValueType.ONNX_TYPE_OPTIONAL, Inner: Value?.Type ?? EmptyType);
}
