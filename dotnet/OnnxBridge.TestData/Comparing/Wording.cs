using System.Globalization;
using System.Numerics;
using System.Text;
using System.Text.Unicode;

namespace OnnxBridge.TestData;

/// <summary>Numbers, strings and shapes in messages: the same in every culture, and safe on a terminal.</summary>
internal static class Wording
{
    private const int ShownBytes = 40;

    public static string Shape(IEnumerable<long> dims) => $"[{string.Join(',', dims.Select(dim => dim.ToString(CultureInfo.InvariantCulture)))}]";

    /// <summary>A type with the shapes of its tensors.</summary>
    public static string Type(Data data) => data switch
    {
        TensorData tensor => tensor.Element.Name() + Shape(tensor.Shape),
        SparseData sparse => $"sparse<{sparse.Values.Element.Name()}{Shape(sparse.Shape)}>",
        OptionalData { Value: { } value } => $"optional<{Type(value)}>",
        _ => data.Type.ToString(),
    };

    public static string Number(double value, string format = "R") =>
        double.IsNaN(value) ? "nan"
        : double.IsInfinity(value) ? (value > 0 ? "inf" : "-inf")
        : value.ToString(format, CultureInfo.InvariantCulture).ToLowerInvariant();

    public static string Tolerance(OnnxTolerance tolerance) => $"(rtol {Number(tolerance.Rtol, "G6")}, atol {Number(tolerance.Atol, "G6")})";

    /// <summary>An element. A string is shown from byte <paramref name="start"/> on.</summary>
    public static string Element(TensorData tensor, long index, int start = 0)
    {
        ElementType type = tensor.Element;
        if (tensor.Strings is { } strings)
        {
            byte[] text = strings[index];
            int end = Math.Min(text.Length, start + ShownBytes);
            return $"{(start > 0 ? "..." : "")}{Quoted(text.AsSpan(start..end))}{(end < text.Length ? "..." : "")}";
        }

        if (type == ElementType.Bool || type.IsInteger())
        {
            Int128 integer = tensor.IntegerAt(index);
            return type == ElementType.Bool ? (integer != 0).ToString() : integer.ToString(CultureInfo.InvariantCulture);
        }

        Complex number = tensor.NumberAt(index);
        if (type is ElementType.Complex64 or ElementType.Complex128)
        {
            return $"({Number(number.Real)}{(number.Imaginary < 0 ? '-' : '+')}{Number(Math.Abs(number.Imaginary))}j)";
        }

        // The shortest digits that name a float32: 0.1, not 0.10000000149011612.
        string digits = type == ElementType.Float32 && double.IsFinite(number.Real)
            ? ((float)number.Real).ToString("R", CultureInfo.InvariantCulture).ToLowerInvariant()
            : Number(number.Real);
        return digits.AsSpan().ContainsAny(".en") ? digits : digits + ".0";
    }

    /// <summary>Where to start showing two strings, so that their first difference is in sight.</summary>
    public static int SharedStart(byte[] a, byte[] b)
    {
        int shared = a.AsSpan().CommonPrefixLength(b);
        return shared < ShownBytes ? 0 : shared - (ShownBytes / 4);
    }

    private static string Quoted(ReadOnlySpan<byte> bytes) => Utf8.IsValid(bytes)
        ? Faults.Quoted(Encoding.UTF8.GetString(bytes))
        : "b" + string.Concat(Faults.Quoted(Encoding.Latin1.GetString(bytes)).Select(c => c > 127 ? $"\\x{(int)c:x2}" : $"{c}"));
}
