using System.Runtime.InteropServices;
using System.Text;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>Copies the managed values of the older NamedOnnxValue API.</summary>
internal static class NamedData
{
    public static Data Read(NamedOnnxValue named, ValueSpec? declared)
    {
        ObjectDisposedException.ThrowIf(named is DisposableNamedOnnxValue result && Internals.IsDisposed(result), named);
        if (declared?.Kind == OnnxValueType.ONNX_TYPE_OPTIONAL)
        {
            return new OptionalData(named.Value is null ? null : Read(named, declared.Inner), declared.Inner);
        }

        return named.Value switch
        {
            IEnumerable<NamedOnnxValue> elements => new SequenceData([.. elements.Select(element => Read(element, declared?.Inner))], declared?.Inner),
            IDictionary<long, long> map => Map(map),
            IDictionary<long, float> map => Map(map),
            IDictionary<long, double> map => Map(map),
            IDictionary<long, string> map => Map(map),
            IDictionary<string, long> map => Map(map),
            IDictionary<string, float> map => Map(map),
            IDictionary<string, double> map => Map(map),
            IDictionary<string, string> map => Map(map),
            _ when named.ValueType == OnnxValueType.ONNX_TYPE_MAP && Internals.MapParts(named) is var (keys, values) => new MapData(Tensor(keys)!, Tensor(values)!),
            var value => Tensor(value) ?? throw new OnnxTestDataException(
                $"{Faults.Quoted(named.Name ?? "")} holds {value?.GetType().Name ?? "null"}, which is no tensor, sequence or map of ONNX Runtime"),
        };
    }

    private static MapData Map<TKey, TValue>(IDictionary<TKey, TValue> map) => new(
        Tensor(new DenseTensor<TKey>(map.Keys.ToArray(), [map.Count]))!, Tensor(new DenseTensor<TValue>(map.Values.ToArray(), [map.Count]))!);

    private static TensorData? Tensor(object? value) => value switch
    {
        Tensor<float> tensor => Numbers(tensor, ElementType.Float32),
        Tensor<double> tensor => Numbers(tensor, ElementType.Float64),
        Tensor<Float16> tensor => Numbers(tensor, ElementType.Float16),
        Tensor<BFloat16> tensor => Numbers(tensor, ElementType.BFloat16),
        Tensor<bool> tensor => Numbers(tensor, ElementType.Bool),
        Tensor<sbyte> tensor => Numbers(tensor, ElementType.Int8),
        Tensor<short> tensor => Numbers(tensor, ElementType.Int16),
        Tensor<int> tensor => Numbers(tensor, ElementType.Int32),
        Tensor<long> tensor => Numbers(tensor, ElementType.Int64),
        Tensor<byte> tensor => Numbers(tensor, ElementType.UInt8),
        Tensor<ushort> tensor => Numbers(tensor, ElementType.UInt16),
        Tensor<uint> tensor => Numbers(tensor, ElementType.UInt32),
        Tensor<ulong> tensor => Numbers(tensor, ElementType.UInt64),
        Tensor<string> tensor => new(ElementType.String, Shape(tensor), default, [.. Flat(tensor).ToArray().Select(text => Encoding.UTF8.GetBytes(text ?? ""))]),
        _ => null,
    };

    private static TensorData Numbers<T>(Tensor<T> tensor, ElementType type)
        where T : unmanaged => new(type, Shape(tensor), MemoryMarshal.AsBytes(Flat(tensor)).ToArray());

    private static long[] Shape<T>(Tensor<T> tensor) => Array.ConvertAll(tensor.Dimensions.ToArray(), dim => (long)dim);

    // The stock Run refuses a reversed stride too, so there is no true way to record one.
    private static Span<T> Flat<T>(Tensor<T> tensor) => tensor.IsReversedStride
        ? throw new OnnxTestDataException("ONNX Runtime takes no tensor with a reversed stride")
        : (tensor as DenseTensor<T> ?? tensor.ToDenseTensor()).Buffer.Span;
}
