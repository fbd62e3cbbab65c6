using System.Globalization;
using System.Numerics;

namespace OnnxBridge.TestData;

/// <summary>The rule for two equally long runs of elements of one dtype.</summary>
internal static class ElementComparer
{
    private const int Shown = 3;

    /// <summary>Null if they agree. <paramref name="locate"/> words a position, such as "[1,2]".</summary>
    public static string? Difference(TensorData actual, TensorData expected, OnnxTolerance tolerance, Func<long, string> locate)
    {
        if (expected.Strings is null && actual.Raw.Span.SequenceEqual(expected.Raw.Span))
        {
            return null;
        }

        ElementType type = expected.Element;
        bool numeric = type is not (ElementType.String or ElementType.Bool), exact = !numeric || type.IsInteger();
        tolerance = tolerance.For(type);
        var parts = new List<string>();
        long count = expected.Count, mismatched = 0, worst = 0;
        double largest = -1, largestRelative = 0;
        for (long index = 0; index < count; index++)
        {
            if (Error(actual, expected, index, exact ? null : tolerance) is not (double error, double size))
            {
                continue;
            }

            if (mismatched++ < Shown)
            {
                int start = expected.Strings is null ? 0 : Wording.SharedStart(actual.Strings![index], expected.Strings[index]);
                parts.Add($"{locate(index)} got {Wording.Element(actual, index, start)}, expected {Wording.Element(expected, index, start)}".TrimStart());
            }

            (worst, largest) = NanAsInfinity(error) > largest ? (index, NanAsInfinity(error)) : (worst, largest);
            largestRelative = Math.Max(largestRelative, NanAsInfinity(error / size));
        }

        if (mismatched == 0)
        {
            return null;
        }

        if (mismatched > Shown)
        {
            parts.Add("...");
        }

        if (numeric)
        {
            string amount = exact
                ? Int128.Abs(actual.IntegerAt(worst) - expected.IntegerAt(worst)).ToString(CultureInfo.InvariantCulture)
                : Wording.Number(largest, "G3");
            string where = mismatched > 1 ? $" at {locate(worst)}" : "";
            parts.Add($"largest error {amount}{where}, largest relative error {Wording.Number(largestRelative, "G3")}");
        }

        string applied = exact ? "" : $" (rtol {Wording.Number(tolerance.Rtol, "G6")}, atol {Wording.Number(tolerance.Atol, "G6")})";
        return $"{mismatched} of {count} elements differ{applied}: {string.Join("; ", parts)}";
    }

    /// <summary>For an element that differs, its distance from the expected one and the size of that.</summary>
    private static (double Error, double Size)? Error(TensorData actual, TensorData expected, long index, OnnxTolerance? tolerance)
    {
        if (expected.Strings is { } strings)
        {
            return actual.Strings![index].AsSpan().SequenceEqual(strings[index]) ? null : (1, 1);
        }

        if (tolerance is null)
        {
            Int128 found = actual.IntegerAt(index), due = expected.IntegerAt(index);
            return found == due ? null : ((double)Int128.Abs(found - due), (double)Int128.Abs(due));
        }

        Complex got = actual.NumberAt(index), wanted = expected.NumberAt(index);
        return tolerance.Allows(got, wanted) ? null : (OnnxTolerance.Size(got - wanted), OnnxTolerance.Size(wanted));
    }

    private static double NanAsInfinity(double error) => double.IsNaN(error) ? double.PositiveInfinity : error;
}
