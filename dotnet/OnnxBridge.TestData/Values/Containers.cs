using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>
/// Makes sequences, maps and empty optionals. What ONNX Runtime cannot hold is a NotSupportedException. The caller
/// owns each result.
/// </summary>
internal static class Containers
{
    public static bool IsEmptyOptional(this OrtValue value) => value.OnnxType == OnnxValueType.ONNX_TYPE_OPTIONAL;

    /// <summary>
    /// An empty optional of no type. The stock Run crashes when it is fed one that has a type, and refuses this one
    /// with an error; <see cref="Sessions.Run"/> leaves it out, which is how ONNX Runtime is told "empty".
    /// </summary>
    public static OrtValue EmptyOptional() => TinyModels.EmptyOptional();

    /// <summary>A sequence of <paramref name="count"/> new values of one type, which it then owns.</summary>
    public static OrtValue Sequence(ValueSpec elementType, int count, Func<int, OrtValue> make)
    {
        CheckElement(elementType);
        if (count == 0)
        {
            return TinyModels.EmptySequence(elementType);
        }

        var elements = new List<OrtValue>(count);
        try
        {
            for (int index = 0; index < count; index++)
            {
                elements.Add(make(index));
            }

            return OrtValue.CreateSequence(elements);
        }
        finally
        {
            // CreateSequence empties the list when it takes the elements over.
            elements.ForEach(element => element.Dispose());
        }
    }

    /// <summary>A map from two new tensors [N], which it then owns.</summary>
    public static OrtValue Map(Func<OrtValue> makeKeys, Func<OrtValue> makeValues)
    {
        OrtValue? keys = null, values = null;
        try
        {
            keys = makeKeys();
            values = makeValues();
            ElementType key = TensorView.Of(keys).Type, value = TensorView.Of(values).Type;
            if (key is not (ElementType.Int64 or ElementType.String)
                || value is not (ElementType.Int64 or ElementType.String or ElementType.Float32 or ElementType.Float64))
            {
                throw new NotSupportedException(
                    $"ONNX Runtime cannot hold a map<{key.Name()},{value.Name()}>: "
                    + "keys are int64 or string, and values int64, string, float32 or float64");
            }

            return OrtValue.CreateMap(ref keys, ref values);
        }
        finally
        {
            // CreateMap sets both to null when it takes them over.
            keys?.Dispose();
            values?.Dispose();
        }
    }

    /// <summary>The element type of a sequence whose elements can be read.</summary>
    public static ValueSpec ElementOf(OrtValue sequence) => CheckElement(Spec(sequence.GetTypeInfo()).Inner!);

    /// <summary>A new copy of a sequence's element, or of a map's keys (0) or values (1).</summary>
    public static OrtValue Part(this OrtValue container, int index) => container.GetValue(index, OrtAllocator.DefaultInstance);

    /// <summary>A copy in ONNX Runtime's memory that shares nothing with <paramref name="value"/>.</summary>
    public static OrtValue Copy(OrtValue value)
    {
        OrtValue copy = value.OnnxType switch
        {
            OnnxValueType.ONNX_TYPE_TENSOR => CopyTensor(value),
            OnnxValueType.ONNX_TYPE_SEQUENCE => Sequence(ElementOf(value), value.GetValueCount(), index => value.Part(index)),
            OnnxValueType.ONNX_TYPE_MAP => Map(() => value.Part(0), () => value.Part(1)),
            OnnxValueType.ONNX_TYPE_SPARSETENSOR => CopySparse(value),
            OnnxValueType.ONNX_TYPE_OPTIONAL => EmptyOptional(),
            _ => throw new NotSupportedException($"a value of the kind {value.OnnxType} cannot be copied"),
        };
        GC.KeepAlive(value);
        return copy;
    }

    // By the public API, so that ordinary sequences work on every release. An element's type has no shape.
    private static ValueSpec Spec(OrtTypeInfo info) => info.OnnxType switch
    {
        OnnxValueType.ONNX_TYPE_TENSOR => ValueSpec.Tensor(OrtNumbering.FromOrt((int)info.TensorTypeAndShapeInfo.ElementDataType)),
        OnnxValueType.ONNX_TYPE_SEQUENCE => new(info.OnnxType, Inner: Spec(info.SequenceTypeInfo.ElementType)),
        OnnxValueType.ONNX_TYPE_MAP => new(info.OnnxType, (ElementType)info.MapTypeInfo.KeyType, Spec(info.MapTypeInfo.ValueType)),
        _ => new(info.OnnxType),
    };

    private static OrtValue CopyTensor(OrtValue tensor)
    {
        TensorView view = TensorView.Of(tensor);
        return view.Type == ElementType.String
            ? Tensors.Strings(view.Shape, tensor.GetStringElementAsSpan)
            : Tensors.CopyOf(view.Type, view.Shape, view.Data);
    }

    private static OrtValue CopySparse(OrtValue sparse)
    {
        (OrtValue values, long[] indices) = NativeTensors.ReadSparse(sparse);
        using (values)
        {
            return NativeTensors.Sparse(NativeTypes.Of(sparse).Shape, values, indices);
        }
    }

    private static ValueSpec CheckElement(ValueSpec element) => element switch
    {
        // Some releases read past the end of a packed tensor when they copy it out of a sequence.
        { Kind: OnnxValueType.ONNX_TYPE_TENSOR } when element.Element.Bits() is 0 or >= 8 => element,
        { Kind: OnnxValueType.ONNX_TYPE_MAP, Element: ElementType.Int64 or ElementType.String, Inner.Element: ElementType.Float32 } => element,
        _ => throw new NotSupportedException(
            $"ONNX Runtime cannot hold a sequence<{element}>: its sequences hold tensors of whole-byte types, "
            + "or maps from int64 or string to float32"),
    };
}
