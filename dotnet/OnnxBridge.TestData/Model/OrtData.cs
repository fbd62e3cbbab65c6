using System.Buffers;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>Data as OrtValues, and back. What ONNX Runtime cannot hold is a NotSupportedException.</summary>
internal static unsafe class OrtData
{
    /// <summary>
    /// A value that <paramref name="owner"/> disposes, before it unpins the memory under it. Aligned tensors are not
    /// copied. A present optional is its value.
    /// </summary>
    public static OrtValue ToOrtValue(Data data, Owned owner) => owner.Add(Make(data, owner));

    /// <summary>A copy of a value. With <paramref name="declared"/>, an optional comes as one.</summary>
    public static Data FromOrtValue(OrtValue value, ValueSpec? declared = null)
    {
        ObjectDisposedException.ThrowIf(Internals.IsDisposed(value), value); // A disposed value would crash the calls below.
        bool optional = declared?.Kind == OnnxValueType.ONNX_TYPE_OPTIONAL;
        Data? data = value.OnnxType switch
        {
            OnnxValueType.ONNX_TYPE_TENSOR => ReadTensor(value),
            OnnxValueType.ONNX_TYPE_SEQUENCE => ReadSequence(value),
            OnnxValueType.ONNX_TYPE_MAP => new MapData((TensorData)ReadPart(value, 0), ReadPart(value, 1)),
            OnnxValueType.ONNX_TYPE_SPARSETENSOR => ReadSparse(value),
            OnnxValueType.ONNX_TYPE_OPTIONAL => null,
            _ => throw new NotSupportedException($"a value of the kind {value.OnnxType} cannot be read"),
        };
        GC.KeepAlive(value);
        return optional || data is null ? new OptionalData(data, optional ? declared!.Inner : null) : data;
    }

    private static OrtValue Make(Data data, Owned owner) => data switch
    {
        TensorData { Strings: { } strings } tensor => Tensors.Strings(tensor.Shape, index => strings[index]),
        TensorData tensor => MakeTensor(tensor, owner),
        SparseData sparse => NativeTensors.Sparse(
            sparse.Shape, ToOrtValue(sparse.Values, owner), sparse.Shape.Length == 2 ? sparse.Indices : sparse.FlatIndices()),
        SequenceData sequence => Containers.Sequence(
            sequence.Type.Inner ?? throw new NotSupportedException("ONNX Runtime must know an empty sequence's element type"),
            sequence.Elements.Count,
            index => Make(sequence.Elements[index], owner)),
        MapData { Values: TensorData } map => Containers.Map(() => Make(map.Keys, owner), () => Make(map.Values, owner)),
        OptionalData optional => optional.Value is null ? Containers.EmptyOptional() : Make(optional.Value, owner),
        _ => throw new NotSupportedException($"ONNX Runtime cannot hold a {data.Type}: its maps hold scalars"),
    };

    private static OrtValue MakeTensor(TensorData tensor, Owned owner)
    {
        MemoryHandle pin = owner.Add(tensor.Raw.Pin());
        nint data = (nint)pin.Pointer;
        return data % Math.Clamp(tensor.Element.Bits() / 8, 1, 8) == 0
            ? Tensors.Over(tensor.Element, tensor.Shape, data)
            : Tensors.CopyOf(tensor.Element, tensor.Shape, data);
    }

    private static TensorData ReadTensor(OrtValue tensor)
    {
        TensorView view = TensorView.Of(tensor);
        if (view.Type == ElementType.String)
        {
            byte[][] strings = [.. Enumerable.Range(0, (int)view.Count).Select(index => tensor.GetStringElementAsSpan(index).ToArray())];
            return new(view.Type, view.Shape, default, strings);
        }

        return view.Bytes <= Array.MaxLength
            ? new(view.Type, view.Shape, new ReadOnlySpan<byte>((void*)view.Data, (int)view.Bytes).ToArray())
            : throw new NotSupportedException($"a tensor of test data holds under 2 GiB, and this one has {view.Bytes} bytes");
    }

    private static Data ReadPart(OrtValue container, int index)
    {
        using OrtValue part = container.Part(index);
        return FromOrtValue(part);
    }

    private static SequenceData ReadSequence(OrtValue sequence)
    {
        ValueSpec element = Containers.ElementOf(sequence);
        return new([.. Enumerable.Range(0, sequence.GetValueCount()).Select(index => ReadPart(sequence, index))], element);
    }

    private static SparseData ReadSparse(OrtValue sparse)
    {
        (OrtValue values, long[] indices) = NativeTensors.ReadSparse(sparse);
        using (values)
        {
            var found = new SparseData(ReadTensor(values), indices, NativeTypes.Of(sparse).Shape);
            long[] flat = found.FlatIndices();

            // ONNX wants the indices ascending, and ONNX Runtime does not insist.
            int[] order = [.. Enumerable.Range(0, flat.Length).OrderBy(place => flat[place])];
            int width = flat.Length == 0 ? 1 : indices.Length / flat.Length;
            return new(found.Values.Take(order), [.. order.SelectMany(place => indices[(place * width)..((place + 1) * width)])], found.Shape);
        }
    }
}
