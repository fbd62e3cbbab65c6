using System.Globalization;
using System.Numerics;

namespace OnnxBridge.TestData;

/// <summary>The rule for runs of elements of one dtype, with counts and extremes over all the runs of one value.</summary>
internal sealed class ElementComparer(OnnxTolerance tolerance)
{
    private const int Shown = 3;
    private readonly List<string> first = [];
    private long total, mismatched;
    private double largest = -1, largestRelative;
    private Int128 largestExact;
    private Func<string>? worstPlace;
    private OnnxTolerance? applied;

    /// <summary>Compares two equally long runs, and tells whether they differ. <paramref name="locate"/> words a position, such as "[1,2]".</summary>
    public bool Add(TensorData actual, TensorData expected, Func<long, string> locate)
    {
        long count = expected.Count, before = mismatched, worst = -1;
        total += count;
        if (expected.Strings is null && actual.Raw.Span.SequenceEqual(expected.Raw.Span))
        {
            return false;
        }

        ElementType type = expected.Element;
        bool numeric = type is not (ElementType.String or ElementType.Bool), integer = type.IsInteger();
        applied = numeric && !integer ? tolerance.For(type) : null;
        for (long index = 0; index < count; index++)
        {
            if (Error(actual, expected, index, applied) is not (double error, double size))
            {
                continue;
            }

            if (mismatched++ < Shown)
            {
                int start = expected.Strings is null ? 0 : Wording.SharedStart(actual.Strings![index], expected.Strings[index]);
                first.Add($"{locate(index)} got {Wording.Element(actual, index, start)}, expected {Wording.Element(expected, index, start)}".TrimStart());
            }

            Int128 exact = integer ? Int128.Abs(actual.IntegerAt(index) - expected.IntegerAt(index)) : 0;
            if (numeric && (NanAsInfinity(error) > largest || exact > largestExact))
            {
                (worst, largest, largestExact) = (index, NanAsInfinity(error), exact);
            }

            largestRelative = Math.Max(largestRelative, NanAsInfinity(error / size));
        }

        worstPlace = worst < 0 ? worstPlace : () => locate(worst);
        return mismatched > before;
    }

    /// <summary>All that was added, in words; null if no element differs.</summary>
    public string? Describe()
    {
        if (mismatched == 0)
        {
            return null;
        }

        List<string> parts = mismatched > Shown ? [.. first, "..."] : [.. first];
        if (worstPlace is not null)
        {
            string amount = applied is null ? largestExact.ToString(CultureInfo.InvariantCulture) : Wording.Number(largest, "G3");
            string where = mismatched > 1 ? $" at {worstPlace()}" : "";
            parts.Add($"largest error {amount}{where}, largest relative error {Wording.Number(largestRelative, "G3")}");
        }

        return $"{mismatched} of {total} elements differ{(applied is null ? "" : $" {Wording.Tolerance(applied)}")}: {string.Join("; ", parts)}";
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
