using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;

namespace OnnxBridge.TestData;

/// <summary>
/// ONNX Runtime's numbers for element types. From float8e8m0 on they differ from ONNX's, from one release to the
/// next, and in some releases between what is passed and what is read back. So the loaded library is asked.
/// </summary>
internal static class OrtNumbering
{
    private const ElementType FirstUnsettled = ElementType.Float8E8M0;

    /// <summary>The number to pass. Throws NotSupportedException for a type that this runtime cannot hold.</summary>
    public static int ToOrt(ElementType type)
    {
        if (type.IsStock())
        {
            return (int)type;
        }

        int readBack = type < FirstUnsettled ? (int)type : Probed.Reported.GetValueOrDefault(type, -1);
        return Probed.Passed.TryGetValue(readBack, out int number)
            ? number
            : throw new NotSupportedException(
                $"ONNX Runtime {OrtEnv.Instance().GetVersionString()} cannot hold a tensor of {type.Name()}");
    }

    /// <summary>The type for a number that was read back.</summary>
    public static ElementType FromOrt(int number) => number < (int)FirstUnsettled ? (ElementType)number : Unsettled(number);

    private static ElementType Unsettled(int number) =>
        Probed.Reported.FirstOrDefault(entry => entry.Value == number).Key is not ElementType.Undefined and var type
            ? type
            : throw new NotSupportedException($"ONNX Runtime's element type {number} is newer than this package");

    private static class Probed
    {
        /// <summary>What a session reports for an input of each type.</summary>
        public static readonly Dictionary<ElementType, int> Reported = [];

        /// <summary>By the number that a tensor reports, the number that made it.</summary>
        public static readonly Dictionary<int, int> Passed = [];

        static Probed()
        {
            for (var type = ElementType.Complex64; type <= ElementType.Float6E3M2; type++)
            {
                try
                {
                    using var tensor = OrtValue.CreateAllocatedTensorValue(
                        OrtAllocator.DefaultInstance, (TensorElementType)type, [1]);
                    Passed[(int)tensor.GetTensorTypeAndShape().ElementDataType] = (int)type;
                }
                catch (OnnxRuntimeException)
                {
                    // This runtime has no type of that number.
                }
            }

            for (var type = FirstUnsettled; type <= ElementType.Float6E3M2; type++)
            {
                try
                {
                    using InferenceSession session = TinyModels.PassThrough(ValueSpec.Tensor(type));
                    Reported[type] = (int)session.InputMetadata.Values.Single().ElementDataType;
                }
                catch (OnnxRuntimeException)
                {
                    // This runtime has no such type.
                }
            }
        }
    }
}
