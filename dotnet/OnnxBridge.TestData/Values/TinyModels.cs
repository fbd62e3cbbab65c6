using System.Text;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>
/// Models of at most one node. They make the empty values that no API of ONNX Runtime makes. The numbers below
/// are field numbers of onnx.proto.
/// </summary>
internal static class TinyModels
{
    private const int IntAttribute = 2, IntsAttribute = 7, StringsAttribute = 8;

    public static InferenceSession PassThrough(ValueSpec type) => Open([.. Field(11, Value("y", type)), .. Field(12, Value("y", type))]);

    public static OrtValue EmptyOptional()
    {
        using InferenceSession session = PassThrough(new(OnnxValueType.ONNX_TYPE_OPTIONAL, Inner: ValueSpec.Tensor(ElementType.Float32)));
        return Sessions.Run(session, null, [], [], ["y"])[0];
    }

    public static OrtValue EmptySequence(ValueSpec element)
    {
        var type = new ValueSpec(OnnxValueType.ONNX_TYPE_SEQUENCE, Inner: element);
        if (element.Kind == OnnxValueType.ONNX_TYPE_TENSOR)
        {
            return Make(type, Node("SequenceEmpty", "", "dtype", IntAttribute, Field(3, (int)element.Element)));
        }

        // One class, and no rows of scores.
        byte[] zipMap = element.Element == ElementType.String
            ? Node("ZipMap", "ai.onnx.ml", "classlabels_strings", StringsAttribute, Field(9, "class"))
            : Node("ZipMap", "ai.onnx.ml", "classlabels_int64s", IntsAttribute, Field(8, 0));
        using OrtValue scores = Tensors.CopyOf(ElementType.Float32, [0, 1], 0);
        return Make(type, [.. Field(1, "x"), .. zipMap], scores);
    }

    private static OrtValue Make(ValueSpec type, byte[] node, OrtValue? scores = null)
    {
        byte[] input = scores is null ? [] : Field(11, Value("x", ValueSpec.Tensor(ElementType.Float32)));
        try
        {
            using InferenceSession session = Open([.. Field(1, node), .. input, .. Field(12, Value("y", type))]);
            return Sessions.Run(session, null, [.. session.InputNames], scores is null ? [] : [scores], ["y"])[0];
        }
        catch (OnnxRuntimeException error)
        {
            throw new NotSupportedException($"ONNX Runtime cannot make an empty {type}", error);
        }
    }

    private static InferenceSession Open(byte[] graph)
    {
        using var options = new SessionOptions
        {
            IntraOpNumThreads = 1,
            EnableCpuMemArena = false,
            GraphOptimizationLevel = GraphOptimizationLevel.ORT_DISABLE_ALL,
            LogSeverityLevel = OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL,
        };
        byte[] opsets = [.. Field(8, Field(2, 18)), .. Field(8, [.. Field(1, "ai.onnx.ml"), .. Field(2, 1)])];
        return Sessions.Open([.. Field(1, 8), .. opsets, .. Field(7, [.. Field(2, "tiny"), .. graph])], options);
    }

    private static byte[] Node(string op, string domain, string attribute, int attributeType, byte[] content) =>
    [
        .. Field(2, "y"), .. Field(4, op), .. Field(7, domain),
        .. Field(5, [.. Field(1, attribute), .. Field(20, attributeType), .. content]),
    ];

    private static byte[] Value(string name, ValueSpec type) => [.. Field(1, name), .. Field(2, Type(type))];

    private static byte[] Type(ValueSpec? type) => type?.Kind switch
    {
        OnnxValueType.ONNX_TYPE_TENSOR => Field(1, Field(1, (int)type.Element)),
        OnnxValueType.ONNX_TYPE_SEQUENCE => Field(4, Field(1, Type(type.Inner))),
        OnnxValueType.ONNX_TYPE_MAP => Field(5, [.. Field(1, (int)type.Element), .. Field(2, Type(type.Inner))]),
        OnnxValueType.ONNX_TYPE_OPTIONAL => Field(9, Field(1, Type(type.Inner))),
        _ => [],
    };

    private static byte[] Field(int number, int value) => [.. Varint(number << 3), .. Varint(value)];

    private static byte[] Field(int number, string text) => Field(number, Encoding.UTF8.GetBytes(text));

    private static byte[] Field(int number, byte[] content) => [.. Varint((number << 3) | 2), .. Varint(content.Length), .. content];

    private static byte[] Varint(int value) => value < 128 ? [(byte)value] : [(byte)(value | 128), .. Varint(value >> 7)];
}
