using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>
/// The rule for "these two values agree", the same as in Python: kind, dtype and shape are equal, and so are
/// integers, bools and strings; floats lie within a tolerance, and NaN agrees with NaN.
/// </summary>
public static class OnnxComparer
{
    /// <summary>How many elements differ, where and by how much; null if the values agree.</summary>
    public static string? Difference(OrtValue actual, OrtValue expected, OnnxTolerance? tolerance = null)
    {
        ArgumentNullException.ThrowIfNull(actual);
        ArgumentNullException.ThrowIfNull(expected);

        // A present optional is just its value, so only the other side can tell that one is meant.
        ValueSpec? optional = actual.IsEmptyOptional() || expected.IsEmptyOptional() ? new(OnnxValueType.ONNX_TYPE_OPTIONAL) : null;
        return DataComparer.Difference(
            OrtData.FromOrtValue(actual, optional), OrtData.FromOrtValue(expected, optional), tolerance ?? OnnxTolerance.Default);
    }

    /// <summary>Throws <see cref="OnnxMismatchException"/> unless the values agree.</summary>
    public static void AssertAgree(OrtValue actual, OrtValue expected, OnnxTolerance? tolerance = null)
    {
        if (Difference(actual, expected, tolerance) is { } difference)
        {
            throw new OnnxMismatchException(difference);
        }
    }
}
