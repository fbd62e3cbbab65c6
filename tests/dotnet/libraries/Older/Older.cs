using System.Numerics.Tensors;
using Microsoft.ML.OnnxRuntime;

namespace Older;

public static class Code
{
    public static OrtValue Value() => OrtValue.CreateTensorValueFromSystemNumericsTensorObject(Tensor.Create(new float[] { 1, 2 }, [2]));

    public static int Tensors() => typeof(TensorPrimitives).Assembly.GetName().Version.Major;

    public static int Bytes(OnnxBridge.Protos.TensorProto tensor) => tensor.RawData.Length;
}
