using Microsoft.ML.OnnxRuntime;

namespace Spans;

public static class Code
{
    public static float Second(OrtValue value) => value.GetTensorDataAsTensorSpan<float>()[1];
}
