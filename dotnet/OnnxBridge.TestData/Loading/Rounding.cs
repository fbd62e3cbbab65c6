using System.Collections.Concurrent;
using System.Globalization;

namespace OnnxBridge.TestData;

/// <summary>A double as the nearest number of a floating-point type, with ties to the even one.</summary>
internal static class Rounding
{
    private static readonly ConcurrentDictionary<ElementType, double[]> Tables = [];

    /// <summary>A well-formed decimal. .NET Framework's parser fails where the others give infinity, and drops the sign of zero.</summary>
    public static double Parse(string text) => double.CopySign(
        double.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out double number) ? number : double.PositiveInfinity, text[0] == '-' ? -1 : 1);

    /// <summary>Null if the number is past the type's range, or is a NaN, an infinity or a sign that the type lacks.</summary>
    public static long? Bits(ElementType type, double number) => type switch
    {
        ElementType.Float64 => BitConverter.DoubleToInt64Bits(number),
        ElementType.Float32 => float.IsFinite((float)number) == double.IsFinite(number) ? BitConverter.SingleToUInt32Bits((float)number) : null,
        ElementType.Float16 => Half.IsFinite((Half)number) == double.IsFinite(number) ? BitConverter.HalfToUInt16Bits((Half)number) : null,
        _ => Nearest(Tables.GetOrAdd(type, AllValues), type == ElementType.Float8E8M0, number),
    };

    private static double[] AllValues(ElementType type)
    {
        long[] patterns = [.. Enumerable.Range(0, 1 << type.Bits()).Select(bits => (long)bits)];
        var all = new TensorData(type, [patterns.Length], Packing.Pack(patterns, type.Bits()));
        return Array.ConvertAll(patterns, bits => all.NumberAt(bits).Real);
    }

    /// <summary>In every such type the magnitudes ascend with the bits, and any infinity and NaN follow them.</summary>
    private static long? Nearest(double[] values, bool unsigned, double number)
    {
        int sign = unsigned ? 0 : values.Length / 2, finite = unsigned ? values.Length : sign;
        while (!double.IsFinite(values[finite - 1]))
        {
            finite--;
        }

        double size = Math.Abs(number);
        int bits = double.IsFinite(size) ? Array.BinarySearch(values, 0, finite, size) : Array.IndexOf(values, size, finite);
        if (double.IsFinite(size) && bits < 0)
        {
            // Past the largest number, the step before it tells where the next would stand.
            int above = ~bits, below = Math.Max(above - 1, 0);
            double middle = (values[below] + (above < finite ? values[above] : (2 * values[below]) - values[below - 1])) / 2;
            bits = size < middle || (size == middle && below % 2 == 0) ? below : above < finite ? above : -1;
        }

        if (bits < 0 || (unsigned && number <= 0))
        {
            return null;
        }

        // Where the bits of a negative zero mean NaN, zero has no sign.
        return double.IsNegative(number) && !(bits == 0 && double.IsNaN(values[sign])) ? bits | sign : bits;
    }
}
