using System.Runtime.InteropServices;
using System.Text;
using System.Text.Unicode;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;

namespace OnnxBridge.TestData;

/// <summary>Data as the managed values of the older API. What that cannot hold is a NotSupportedException.</summary>
internal static class NamedValues
{
    /// <summary>Copies, without the empty optionals.</summary>
    public static List<NamedOnnxValue> Of(Dictionary<string, Data> values) =>
        [.. values.Where(value => value.Value is not OptionalData { Value: null }).Select(value => Of(value.Key, value.Value))];

    private static NamedOnnxValue Of(string name, Data data) => data switch
    {
        OptionalData { Value: { } value } => Of(name, value),
        SequenceData sequence => NamedOnnxValue.CreateFromSequence(name, sequence.Elements.Select(element => Of(name, element)).ToList()),
        MapData { Keys.Element: ElementType.Int64, Values: TensorData values } map => Map(name, Numbers<long>(map.Keys), values),
        MapData { Keys.Element: ElementType.String, Values: TensorData values } map => Map(name, Texts(name, map.Keys), values),
        TensorData tensor => tensor.Element switch
        {
            ElementType.Float32 => Tensor(name, tensor, Numbers<float>(tensor)),
            ElementType.Float64 => Tensor(name, tensor, Numbers<double>(tensor)),
            ElementType.Float16 => Tensor(name, tensor, Numbers<Float16>(tensor)),
            ElementType.BFloat16 => Tensor(name, tensor, Numbers<BFloat16>(tensor)),
            ElementType.Int8 => Tensor(name, tensor, Numbers<sbyte>(tensor)),
            ElementType.Int16 => Tensor(name, tensor, Numbers<short>(tensor)),
            ElementType.Int32 => Tensor(name, tensor, Numbers<int>(tensor)),
            ElementType.Int64 => Tensor(name, tensor, Numbers<long>(tensor)),
            ElementType.UInt8 => Tensor(name, tensor, Numbers<byte>(tensor)),
            ElementType.UInt16 => Tensor(name, tensor, Numbers<ushort>(tensor)),
            ElementType.UInt32 => Tensor(name, tensor, Numbers<uint>(tensor)),
            ElementType.UInt64 => Tensor(name, tensor, Numbers<ulong>(tensor)),
            ElementType.Bool => Tensor(name, tensor, Numbers<bool>(tensor)),
            ElementType.String => Tensor(name, tensor, Texts(name, tensor)),
            _ => throw Refusal(name, $"a {ShapedType.Of(data)}"),
        },
        _ => throw Refusal(name, $"a {ShapedType.Of(data)}"),
    };

    private static NamedOnnxValue Tensor<T>(string name, TensorData tensor, T[] elements) => Array.Exists(tensor.Shape, dim => dim > int.MaxValue)
        ? throw Refusal(name, $"a {ShapedType.Of(tensor)}")
        : NamedOnnxValue.CreateFromTensor(name, new DenseTensor<T>(elements, Array.ConvertAll(tensor.Shape, dim => (int)dim)));

    private static NamedOnnxValue Map<TKey>(string name, TKey[] keys, TensorData values)
        where TKey : notnull => values.Element switch
        {
            ElementType.Float32 => NamedOnnxValue.CreateFromMap(name, keys.Zip(Numbers<float>(values)).ToDictionary()),
            ElementType.Float64 => NamedOnnxValue.CreateFromMap(name, keys.Zip(Numbers<double>(values)).ToDictionary()),
            ElementType.Int64 => NamedOnnxValue.CreateFromMap(name, keys.Zip(Numbers<long>(values)).ToDictionary()),
            ElementType.String => NamedOnnxValue.CreateFromMap(name, keys.Zip(Texts(name, values)).ToDictionary()),
            _ => throw Refusal(name, $"a map to {values.Element.Name()}"),
        };

    private static T[] Numbers<T>(TensorData tensor)
        where T : struct => MemoryMarshal.Cast<byte, T>(tensor.Raw.Span).ToArray();

    private static string[] Texts(string name, TensorData tensor) =>
        Array.ConvertAll(tensor.Strings!, text => Utf8.IsValid(text) ? Encoding.UTF8.GetString(text) : throw Refusal(name, "a string that is not UTF-8"));

    private static NotSupportedException Refusal(string name, string what) =>
        new($"{Faults.Quoted(name)}: a NamedOnnxValue cannot hold {what}: use the OrtValues");
}
