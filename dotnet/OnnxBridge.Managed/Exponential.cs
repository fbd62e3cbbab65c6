using System;
using System.Numerics;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Managed;

/// <summary>e to the power of each item, several at a time. It is within two units of the last place, and the same everywhere.</summary>
internal sealed class Exponential(Reader reader) : Kernel
{
    // Adding this rounds a number to an integer, which then stands in the lowest bits.
    private const double Rounder = 6755399441055744;

    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public static void Apply(Span<double> given, Span<double> result)
    {
        Span<Vector<double>> whole = Vectors.Of(given), made = Vectors.Of(result);
        for (int i = 0; i < whole.Length; i++)
        {
            made[i] = Of(whole[i]);
        }

        for (int i = whole.Length * Vector<double>.Count; i < given.Length; i++)
        {
            result[i] = Of(new(given[i]))[0];
        }
    }

    public override void Run(Frame frame)
    {
        Span<double> given = frame.Doubles[_given];
        Apply(given, frame.Doubles.Sized(_result, given.Length));
    }

    /// <summary>With x = n ln 2 + r, it is 2 to the n times Taylor's series at the small r.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static Vector<double> Of(Vector<double> x)
    {
        x = Vector.ConditionalSelect(Vector.GreaterThan(x, new(750.0)), new Vector<double>(750.0), x);
        x = Vector.ConditionalSelect(Vector.LessThan(x, new(-750.0)), new Vector<double>(-750.0), x);
        Vector<double> rounder = new(Rounder), n = (x * 1.4426950408889634) + rounder - rounder;
        Vector<double> r = x - (n * 0.693147180369123816490) - (n * 1.90821492927058770002e-10), r2 = r * r, r4 = r2 * r2;
        Vector<double> low = Pair(r, 1.0 / 2, 1.0 / 6) + (r2 * Pair(r, 1.0 / 24, 1.0 / 120));
        Vector<double> middle = Pair(r, 1.0 / 720, 1.0 / 5040) + (r2 * Pair(r, 1.0 / 40320, 1.0 / 362880));
        Vector<double> high = Pair(r, 1.0 / 3628800, 1.0 / 39916800) + (r2 * Pair(r, 1.0 / 479001600, 1.0 / 6227020800));
        Vector<double> series = Vector<double>.One + (r + (r2 * (low + (r4 * (middle + (r4 * high))))));

        // In two halves, since 2 to the n may itself be beyond the range of a double.
        Vector<double> half = (n * 0.5) + rounder - rounder;
        return series * PowerOfTwo(half) * PowerOfTwo(n - half);
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static Vector<double> Pair(Vector<double> r, double first, double second) => new Vector<double>(first) + (r * second);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static Vector<double> PowerOfTwo(Vector<double> n)
    {
        Vector<long> exponent = Vector.AsVectorInt64(n + new Vector<double>(Rounder + 1023));
#if NETSTANDARD
        return Vector.AsVectorDouble(exponent * (1L << 52));
#else
        return Vector.AsVectorDouble(exponent << 52);
#endif
    }
}
