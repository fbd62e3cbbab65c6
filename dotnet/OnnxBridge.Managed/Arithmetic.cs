using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace OnnxBridge.Managed;

/// <summary>An operator that gives the same for single doubles as for vectors of them. A flag is 0 or 1.</summary>
internal interface IOperator
{
    double Of(double a, double b);

    Vector<double> Of(Vector<double> a, Vector<double> b);
}

/// <summary>Applies an operator to two values of the same length.</summary>
internal sealed class Arithmetic<TOperator>(Reader reader) : Kernel
    where TOperator : struct, IOperator
{
    private readonly Cells _a = reader.Cells(), _b = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<double> a = frame.Doubles[_a];
        Apply(a, frame.Doubles[_b], frame.Doubles.Sized(_result, a.Length));
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static void Apply(Span<double> a, Span<double> b, Span<double> result)
    {
        int done = 0;
        if (Vector.IsHardwareAccelerated && result.Length >= Vector<double>.Count)
        {
            Span<Vector<double>> made = Vectors.Of(result), left = Vectors.Of(a), right = Vectors.Of(b);
            for (int i = 0; i < made.Length; i++)
            {
                made[i] = default(TOperator).Of(left[i], right[i]);
            }

            done = made.Length * Vector<double>.Count;
        }

        for (int i = done; i < result.Length; i++)
        {
            result[i] = default(TOperator).Of(a[i], b[i]);
        }
    }
}

/// <summary>Rounds doubles to floats.</summary>
internal sealed class ToSingle(Reader reader) : Kernel
{
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<double> given = frame.Doubles[_given], result = frame.Doubles.Sized(_result, given.Length);
        int done = 0;
        if (Vector.IsHardwareAccelerated && given.Length >= Vector<float>.Count)
        {
            Span<Vector<double>> wide = Vectors.Of(given), made = Vectors.Of(result);
            for (int i = 1; i < wide.Length; i += 2)
            {
                Vector.Widen(Vector.Narrow(wide[i - 1], wide[i]), out made[i - 1], out made[i]);
                done += Vector<float>.Count;
            }
        }

        for (int i = done; i < given.Length; i++)
        {
            result[i] = (float)given[i];
        }
    }
}

internal sealed class LongToDouble(Reader reader) : Kernel
{
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<long> given = frame.Longs[_given];
        Span<double> result = frame.Doubles.Sized(_result, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            result[i] = given[i];
        }
    }
}

internal static class Vectors
{
    /// <summary>As many whole vectors as the doubles fill.</summary>
    public static Span<Vector<double>> Of(Span<double> items) => MemoryMarshal.Cast<double, Vector<double>>(items);

    public static Vector<double> Flags(Vector<long> mask) => Vector.AsVectorDouble(mask) & Vector<double>.One;
}

internal readonly struct Add : IOperator
{
    public double Of(double a, double b) => a + b;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => a + b;
}

internal readonly struct Sub : IOperator
{
    public double Of(double a, double b) => a - b;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => a - b;
}

internal readonly struct Mul : IOperator
{
    public double Of(double a, double b) => a * b;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => a * b;
}

internal readonly struct Div : IOperator
{
    public double Of(double a, double b) => a / b;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => a / b;
}

/// <summary>NaN on either side wins.</summary>
internal readonly struct Max : IOperator
{
    public double Of(double a, double b) => a < b || double.IsNaN(b) ? b : a;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vector.ConditionalSelect(Vector.LessThan(a, b) | ~Vector.Equals(b, b), b, a);
}

/// <summary>NaN on either side wins.</summary>
internal readonly struct Min : IOperator
{
    public double Of(double a, double b) => a > b || double.IsNaN(b) ? b : a;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vector.ConditionalSelect(Vector.GreaterThan(a, b) | ~Vector.Equals(b, b), b, a);
}

internal readonly struct Equal : IOperator
{
    public double Of(double a, double b) => a == b ? 1 : 0;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vectors.Flags(Vector.Equals(a, b));
}

internal readonly struct NotEqual : IOperator
{
    public double Of(double a, double b) => a != b ? 1 : 0;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vectors.Flags(~Vector.Equals(a, b));
}

internal readonly struct Less : IOperator
{
    public double Of(double a, double b) => a < b ? 1 : 0;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vectors.Flags(Vector.LessThan(a, b));
}

internal readonly struct LessOrEqual : IOperator
{
    public double Of(double a, double b) => a <= b ? 1 : 0;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vectors.Flags(Vector.LessThanOrEqual(a, b));
}

/// <summary>The second in place of a first that is NaN.</summary>
internal readonly struct Fill : IOperator
{
    public double Of(double a, double b) => double.IsNaN(a) ? b : a;

    public Vector<double> Of(Vector<double> a, Vector<double> b) => Vector.ConditionalSelect(Vector.Equals(a, a), a, b);
}
