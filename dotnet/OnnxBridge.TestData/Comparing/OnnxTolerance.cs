using System.Numerics;

namespace OnnxBridge.TestData;

/// <summary>Floats agree if |actual - expected| is at most Atol + Rtol * |expected|. The defaults are ONNX's.</summary>
public sealed record OnnxTolerance
{
    private const double DefaultRtol = 1e-3, BFloat16Rtol = 1.0 / 64;

    /// <summary>Both must be finite and not negative.</summary>
    public OnnxTolerance(double rtol = DefaultRtol, double atol = 1e-7)
    {
        Rtol = Checked(rtol, nameof(rtol));
        Atol = Checked(atol, nameof(atol));
    }

    /// <summary>ONNX's tolerance: rtol 1e-3 and atol 1e-7.</summary>
    public static OnnxTolerance Default { get; } = new();

    /// <summary>The relative tolerance.</summary>
    public double Rtol { get; }

    /// <summary>The absolute tolerance.</summary>
    public double Atol { get; }

    /// <summary>One step of bfloat16 is wider than the default rtol, so it gets two, unless rtol was tightened.</summary>
    internal OnnxTolerance For(ElementType type) =>
        type == ElementType.BFloat16 && Rtol is >= DefaultRtol and < BFloat16Rtol ? new(BFloat16Rtol, Atol) : this;

    internal bool Allows(Complex actual, Complex expected)
    {
        if (!Complex.IsFinite(actual) || !Complex.IsFinite(expected))
        {
            return Same(actual.Real, expected.Real) && Same(actual.Imaginary, expected.Imaginary);
        }

        // Near the top of float64 both sides of the test could overflow, and inf <= inf would pass.
        double scale = double.IsInfinity(Size(actual - expected)) || double.IsInfinity(Size(expected)) ? 0.25 : 1;
        return Size((actual * scale) - (expected * scale)) <= (Atol * scale) + (Rtol * Size(expected * scale));
    }

    internal static double Size(Complex number) =>
        number.Imaginary == 0 ? Math.Abs(number.Real) : double.Hypot(number.Real, number.Imaginary);

    private static bool Same(double a, double b) => a == b || (double.IsNaN(a) && double.IsNaN(b));

    private static double Checked(double value, string name) => double.IsFinite(value) && value >= 0
        ? value
        : throw new ArgumentException($"{name} must be finite and not negative, got {Wording.Number(value)}");
}
