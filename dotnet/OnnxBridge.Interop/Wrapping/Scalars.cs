using System.Globalization;
using System.Numerics;
using System.Runtime.CompilerServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>Converts single values. No number loses its whole part, and no flag becomes a number.</summary>
internal static class Scalars
{
    /// <summary>The value as this type, and how unwillingly. A null value means that it does not fit.</summary>
    public static (object? Value, int Cost) Converted(object given, Type type)
    {
        if (type.IsInstanceOfType(given))
        {
            return (given, given.GetType() == type ? 0 : type == typeof(object) ? 40 : type.IsInterface ? 2 : 1);
        }

        try
        {
            return type.IsEnum ? (Member(given, type), 8) : given switch
            {
                sbyte or byte or short or ushort or int or uint or long or ulong => OfWhole(Convert.ToDecimal(given, CultureInfo.InvariantCulture), type),
                decimal exact when exact.Scale == 0 && type != typeof(double) && type != typeof(float) => OfWhole(exact, type),
                BigInteger whole => type == typeof(Int128) ? ((Int128)whole, 4) : type == typeof(UInt128) ? ((UInt128)whole, 4) : OfWhole((decimal)whole, type),
                double real => OfReal(real, type),
                float real => OfReal(real, type),
                Half real => OfReal((double)real, type),
                BFloat16 real => OfReal((float)real, type),
                string { Length: 1 } text when type == typeof(char) => (text[0], 2),
                string text when type == typeof(Guid) => (Guid.Parse(text), 4),
                DateTimeOffset time when type == typeof(DateTime) => (time.UtcDateTime, 1),
                DateOnly date when type == typeof(DateTime) => (date.ToDateTime(default), 1),
                DateTime { TimeOfDay.Ticks: 0 } time when type == typeof(DateOnly) => (DateOnly.FromDateTime(time), 1),
                _ => (null, 0),
            };
        }
        catch (Exception error) when (error is OverflowException or FormatException)
        {
            return (null, 0);
        }
    }

    private static object? Member(object given, Type type)
    {
        if (given is string name)
        {
            // Only flags have several names. Letter case may differ, unless it tells two members apart.
            string[] names = Enum.GetNames(type), parts = type.IsDefined(typeof(FlagsAttribute)) ? name.Split(',', StringSplitOptions.TrimEntries) : [name];
            string?[] known = Array.ConvertAll(parts, part => names.Contains(part) ? part : Array.FindAll(names, own => own.Equals(part, StringComparison.OrdinalIgnoreCase)) is [var one] ? one : null);
            return known.Contains(null) ? null : Enum.Parse(type, string.Join(',', known));
        }

        object? number = given is Enum ? null : Converted(given, Enum.GetUnderlyingType(type)).Value;
        return number is not null && (Enum.IsDefined(type, number) || type.IsDefined(typeof(FlagsAttribute))) ? Enum.ToObject(type, number) : null;
    }

    private static (object?, int) OfWhole(decimal number, Type type) => Type.GetTypeCode(type) switch
    {
        >= TypeCode.SByte and <= TypeCode.UInt64 => (Convert.ChangeType(number, type, CultureInfo.InvariantCulture), type == typeof(long) ? 1 : 2),
        TypeCode.Decimal => (number, 6),
        _ when type == typeof(nint) => ((nint)(long)number, 3),
        _ when type == typeof(nuint) => ((nuint)(ulong)number, 3),
        _ when type == typeof(Int128) || type == typeof(UInt128) => Converted(new BigInteger(number), type),
        _ when type == typeof(BigInteger) => (new BigInteger(number), 6),
        _ => OfReal((double)number, type) is var (value, cost) ? (value, cost + 3) : default,
    };

    private static (object?, int) OfReal(double number, Type type)
    {
        (object? value, double held) = type == typeof(double) ? (number, number)
            : type == typeof(float) ? ((float)number, (float)number)
            : type == typeof(Half) ? ((Half)number, (double)(Half)number)
            : type == typeof(Float16) ? (Unsafe.BitCast<Half, Float16>((Half)number), (double)(Half)number)
            : type == typeof(BFloat16) ? ((BFloat16)(float)number, (float)number)
            : type == typeof(Complex) ? (new Complex(number, 0), number)
            : type == typeof(decimal) ? (Digits(number), number)
            : ((object?)null, 0.0);
        return (double.IsInfinity(held) && double.IsFinite(number) ? null : value, type == typeof(double) ? 1 : type == typeof(float) ? 2 : 4);
    }

    /// <summary>The decimal with the digits that Python prints, or null if it has no room for them.</summary>
    private static decimal? Digits(double number) =>
        decimal.Parse(number.ToString(CultureInfo.InvariantCulture), NumberStyles.Float, CultureInfo.InvariantCulture) is var exact
        && double.Parse(exact.ToString(CultureInfo.InvariantCulture), CultureInfo.InvariantCulture) == number ? exact : null;

    private static bool IsDefined(this Type type, Type attribute) => type.IsDefined(attribute, inherit: false);
}
