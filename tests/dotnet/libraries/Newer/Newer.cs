using System.Numerics.Tensors;
using Microsoft.ML.OnnxRuntime;

namespace Newer;

public static class Code
{
    public static float Sum(OrtValue value) => TensorPrimitives.Sum(value.GetTensorDataAsSpan<float>());

    public static Tensor<float> Doubled(Tensor<float> given) => Tensor.Add<float>(given, given);

    public static int Tensors() => typeof(TensorPrimitives).Assembly.GetName().Version.Major;

    public static int Protobuf() => typeof(Google.Protobuf.ByteString).Assembly.GetName().Version.Minor;
}
