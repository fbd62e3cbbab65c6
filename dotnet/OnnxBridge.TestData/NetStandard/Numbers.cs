using System.Numerics;
using System.Runtime.CompilerServices;

namespace OnnxBridge.TestData.NetStandard;

/// <summary>Arithmetic, and the bits of floating-point numbers.</summary>
internal static class Numbers
{
    extension(double)
    {
        public static bool IsFinite(double number) => Math.Abs(number) <= double.MaxValue;

        public static bool IsInteger(double number) => double.IsFinite(number) && number == Math.Floor(number);

        public static bool IsNegative(double number) => BitConverter.DoubleToInt64Bits(number) < 0;

        public static double CopySign(double size, double sign) => BitConverter.Int64BitsToDouble(
            (BitConverter.DoubleToInt64Bits(size) & long.MaxValue) | (BitConverter.DoubleToInt64Bits(sign) & long.MinValue));

        public static double Hypot(double a, double b) => Complex.Abs(new(a, b));
    }

    extension(float)
    {
        public static bool IsFinite(float number) => Math.Abs(number) <= float.MaxValue;
    }

    extension(Complex)
    {
        public static bool IsFinite(Complex number) => double.IsFinite(number.Real) && double.IsFinite(number.Imaginary);
    }

    extension(Math)
    {
        public static int Clamp(int number, int least, int most) => Math.Min(Math.Max(number, least), most);

        public static (int Quotient, int Remainder) DivRem(int a, int b) => (a / b, a % b);

        public static (long Quotient, long Remainder) DivRem(long a, long b) => (a / b, a % b);

        /// <summary>For a power from -1022 to 1023.</summary>
        public static double ScaleB(double number, int power) => number * BitConverter.Int64BitsToDouble((power + 1023L) << 52);
    }

    extension(BitConverter)
    {
        public static uint SingleToUInt32Bits(float number) => Unsafe.As<float, uint>(ref number);

        public static float UInt32BitsToSingle(uint bits) => Unsafe.As<uint, float>(ref bits);

        public static double UInt64BitsToDouble(ulong bits) => BitConverter.Int64BitsToDouble((long)bits);

        public static ushort HalfToUInt16Bits(Half number) => number.Bits;

        public static Half UInt16BitsToHalf(ushort bits) => new(bits);
    }
}

/// <summary>IEEE 754's binary16.</summary>
internal readonly record struct Half(ushort Bits)
{
    private const int Sign = 0x8000, Infinity = 0x7C00, NaN = 0x7E00, Unit = 0x400;

    public static bool IsFinite(Half number) => (number.Bits & Infinity) != Infinity;

    public static explicit operator Half(double number)
    {
        double size = Math.Abs(number);
        int power = Math.Max((int)(BitConverter.DoubleToInt64Bits(size) >> 52) - 1023, -14);

        // A mantissa that rounds up to the next power of two carries into the exponent, and from the last one into infinity.
        int bits = double.IsNaN(number) ? NaN
            : power > 15 ? Infinity
            : ((power + 14) * Unit) + (int)Math.Round(Math.ScaleB(size, 10 - power), MidpointRounding.ToEven);
        return new((ushort)(double.IsNegative(number) ? bits | Sign : bits));
    }

    public static explicit operator double(Half number)
    {
        (int exponent, int mantissa) = Math.DivRem(number.Bits & ~Sign, Unit);
        double size = !IsFinite(number) ? (mantissa == 0 ? double.PositiveInfinity : double.NaN)
            : Math.ScaleB(exponent == 0 ? mantissa : mantissa + Unit, Math.Max(exponent, 1) - 25);
        return double.CopySign(size, number.Bits < Sign ? 1 : -1);
    }
}
