using System;
using System.IO;

namespace OnnxBridge.Managed;

/// <summary>Applies a function to each item.</summary>
internal sealed class Map<T, TResult>(Reader reader, Func<T, TResult> function) : Kernel
{
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<T> given = frame.Of<T>()[_given];
        Span<TResult> result = frame.Of<TResult>().Sized(_result, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            result[i] = function(given[i]);
        }
    }
}

/// <summary>Applies a function to the items of two values of the same length.</summary>
internal sealed class Map<TA, TB, TResult>(Reader reader, Func<TA, TB, TResult> function) : Kernel
{
    private readonly Cells _a = reader.Cells(), _b = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<TA> a = frame.Of<TA>()[_a];
        Span<TB> b = frame.Of<TB>()[_b];
        Span<TResult> result = frame.Of<TResult>().Sized(_result, a.Length);
        for (int i = 0; i < a.Length; i++)
        {
            result[i] = function(a[i], b[i]);
        }
    }
}

/// <summary>The functions that have no form for vectors.</summary>
internal static class Functions
{
    public static Func<double, double> OfOne(string name) => name switch
    {
        "Abs" => x => Math.Abs(x),
        "Acos" => x => Math.Acos(x),
        "Asin" => x => Math.Asin(x),
        "Atan" => x => Math.Atan(x),
        "Ceil" => x => Math.Ceiling(x),
        "Cos" => x => Math.Cos(x),
        "Floor" => x => Math.Floor(x),
        "Log" => x => Math.Log(x),
        "Round" => x => Math.Round(x),
        "Sigmoid" => x => 1 / (1 + Math.Exp(-x)),
        "Sign" => x => x > 0 ? 1 : x < 0 ? -1 : x == 0 ? 0 : x,
        "Sin" => x => Math.Sin(x),
        "Softplus" => x => Math.Max(x, 0) + LogOfOnePlus(Math.Exp(-Math.Abs(x))),
        "Sqrt" => x => Math.Sqrt(x),
        "Tan" => x => Math.Tan(x),
        "Tanh" => x => Math.Tanh(x),
        _ => throw new InvalidDataException($"It has a function {name}, which this class lacks. Generate the class again."),
    };

    /// <summary>They wrap around. A division by 0 gives 0, since it may lie on a branch that no row takes.</summary>
    public static Func<long, long, long> OfIntegers(string name) => name switch
    {
        "Add" => (a, b) => unchecked(a + b),
        "Sub" => (a, b) => unchecked(a - b),
        "Mul" => (a, b) => unchecked(a * b),
        "Div" => (a, b) => b is 0 or -1 ? unchecked(a * b) : a / b,
        "Mod" => (a, b) => b is 0 or -1 ? 0 : a % b is var rest && rest != 0 && (rest ^ b) < 0 ? rest + b : rest,
        "Rest" => (a, b) => b is 0 or -1 ? 0 : a % b,
        "Max" => (a, b) => Math.Max(a, b),
        "Min" => (a, b) => Math.Min(a, b),
        "BitwiseAnd" => (a, b) => a & b,
        "BitwiseOr" => (a, b) => a | b,
        "BitwiseXor" => (a, b) => a ^ b,
        _ => throw new InvalidDataException($"It has a function {name}, which this class lacks. Generate the class again."),
    };

    /// <summary>What a long cannot hold becomes the lowest long, on every processor and version of .NET.</summary>
    public static long Truncated(double x) => Math.Abs(x) < 9223372036854775808.0 ? (long)x : long.MinValue;

    private static double LogOfOnePlus(double x) => 1 + x == 1 ? x : Math.Log(1 + x) * x / (1 + x - 1);
}
