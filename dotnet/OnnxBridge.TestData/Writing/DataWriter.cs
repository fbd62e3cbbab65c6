using System.Runtime.InteropServices;
using Google.Protobuf;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Protos;

namespace OnnxBridge.TestData;

/// <summary>Data as the message of its kind, field for field as Python writes it.</summary>
internal static class DataWriter
{
    /// <summary>The message shares the data's memory.</summary>
    public static IMessage ToProto(Data data) => data switch
    {
        TensorData tensor => Tensor(tensor),
        SparseData sparse => Sparse(sparse),
        SequenceData sequence => Sequence(sequence),
        MapData map => Map(map),
        _ => Optional((OptionalData)data),
    };

    private static TensorProto Tensor(TensorData tensor)
    {
        var proto = new TensorProto { DataType = (int)tensor.Element, Dims = { tensor.Shape } };
        if (tensor.Strings is { } strings)
        {
            proto.StringData.AddRange(strings.Select(text => UnsafeByteOperations.UnsafeWrap(text)));
        }
        else if (tensor.Element == ElementType.Bool)
        {
            proto.RawData = UnsafeByteOperations.UnsafeWrap(Array.ConvertAll(tensor.Raw.ToArray(), bits => Math.Min(bits, (byte)1)));
        }
        else
        {
            proto.RawData = UnsafeByteOperations.UnsafeWrap(tensor.Raw);
        }

        Name(tensor, name => proto.Name = name);
        return proto;
    }

    private static SparseTensorProto Sparse(SparseData sparse)
    {
        long count = sparse.Values.Count;
        long[] shape = sparse.Indices.Length == count ? [count] : [count, sparse.Shape.Length];
        return new()
        {
            Values = Tensor(sparse.Values with { Name = sparse.Name }),
            Indices = Tensor(new(ElementType.Int64, shape, MemoryMarshal.AsBytes(sparse.Indices.AsSpan()).ToArray())),
            Dims = { sparse.Shape },
        };
    }

    private static SequenceProto Sequence(SequenceData sequence)
    {
        IMessage[] elements = [.. sequence.Elements.Select(ToProto)];
        var proto = new SequenceProto
        {
            ElemType = (int)KindOf(sequence.Type.Inner),
            TensorValues = { elements.OfType<TensorProto>() },
            SparseTensorValues = { elements.OfType<SparseTensorProto>() },
            SequenceValues = { elements.OfType<SequenceProto>() },
            MapValues = { elements.OfType<MapProto>() },
            OptionalValues = { elements.OfType<OptionalProto>() },
        };
        Name(sequence, name => proto.Name = name);
        return proto;
    }

    private static MapProto Map(MapData map)
    {
        IEnumerable<int> places = Enumerable.Range(0, (int)map.Keys.Count);
        var proto = new MapProto
        {
            KeyType = (int)map.Keys.Element,
            Values = Sequence(map.Values as SequenceData ?? new([.. places.Select(((TensorData)map.Values).Scalar)])),
        };
        if (map.Keys.Strings is { } strings)
        {
            proto.StringKeys.AddRange(strings.Select(key => UnsafeByteOperations.UnsafeWrap(key)));
        }
        else
        {
            proto.Keys.AddRange(places.Select(place => Packing.LowBits(map.Keys.IntegerAt(place))));
        }

        Name(map, name => proto.Name = name);
        return proto;
    }

    private static OptionalProto Optional(OptionalData optional)
    {
        IMessage? held = optional.Value is null ? null : ToProto(optional.Value);
        var proto = new OptionalProto
        {
            ElemType = optional.Type.Inner is { } inner ? (int)KindOf(inner) : 0,
            TensorValue = held as TensorProto,
            SparseTensorValue = held as SparseTensorProto,
            SequenceValue = held as SequenceProto,
            MapValue = held as MapProto,
            OptionalValue = held as OptionalProto,
        };
        Name(optional, name => proto.Name = name);
        return proto;
    }

    private static void Name(Data data, Action<string> set)
    {
        if (data.Name is not null)
        {
            set(data.Name);
        }
    }

    private static SequenceProto.Types.DataType KindOf(ValueSpec? type) => type?.Kind switch
    {
        OnnxValueType.ONNX_TYPE_SPARSETENSOR => SequenceProto.Types.DataType.SparseTensor,
        OnnxValueType.ONNX_TYPE_SEQUENCE => SequenceProto.Types.DataType.Sequence,
        OnnxValueType.ONNX_TYPE_MAP => SequenceProto.Types.DataType.Map,
        OnnxValueType.ONNX_TYPE_OPTIONAL => SequenceProto.Types.DataType.Optional,
        _ => SequenceProto.Types.DataType.Tensor,
    };
}
