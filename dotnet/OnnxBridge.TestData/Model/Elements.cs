using System.Numerics;
using System.Runtime.InteropServices;

namespace OnnxBridge.TestData;

/// <summary>Single elements of a tensor, widened without loss.</summary>
internal static class Elements
{
    public static bool IsInteger(this ElementType type) => type.IsSigned() || type
        is ElementType.UInt8 or ElementType.UInt16 or ElementType.UInt32 or ElementType.UInt64 or ElementType.UInt4 or ElementType.UInt2;

    public static bool IsSigned(this ElementType type) => type
        is ElementType.Int8 or ElementType.Int16 or ElementType.Int32 or ElementType.Int64 or ElementType.Int4 or ElementType.Int2;

    /// <summary>The bits of an element of at most 64 bits.</summary>
    public static ulong BitsAt(this TensorData tensor, long index)
    {
        int width = tensor.Element.Bits();
        (long start, long shift) = Math.DivRem(index * width, 8);
        ReadOnlySpan<byte> bytes = tensor.Raw.Span.Slice((int)start, (int)(shift + width + 7) / 8);
        ulong bits = 0;
        for (int place = 0; place < bytes.Length; place++)
        {
            bits |= (ulong)bytes[place] << (8 * place);
        }

        return (bits >> (int)shift) & (ulong.MaxValue >> (64 - width));
    }

    /// <summary>An integer, or a bool as 0 or 1.</summary>
    public static Int128 IntegerAt(this TensorData tensor, long index)
    {
        ulong bits = tensor.BitsAt(index);
        int unused = 64 - tensor.Element.Bits();
        return tensor.Element.IsSigned() ? (Int128)((long)(bits << unused) >> unused)
            : tensor.Element == ElementType.Bool ? Math.Min(bits, 1) : bits;
    }

    /// <summary>A real or complex floating-point number.</summary>
    public static Complex NumberAt(this TensorData tensor, long index) => tensor.Element switch
    {
        ElementType.Complex128 => MemoryMarshal.Read<Complex>(tensor.Raw.Span[(int)(16 * index)..]),
        ElementType.Complex64 => new(
            Real(ElementType.Float32, (uint)tensor.BitsAt(index)), Real(ElementType.Float32, tensor.BitsAt(index) >> 32)),
        _ => Real(tensor.Element, tensor.BitsAt(index)),
    };

    /// <summary>A tensor [N] of the elements at <paramref name="places"/>; -1 stands for all bits zero.</summary>
    public static TensorData Take(this TensorData tensor, IReadOnlyList<int> places)
    {
        if (tensor.Strings is { } strings)
        {
            return new(tensor.Element, [places.Count], default, [.. places.Select(place => place < 0 ? [] : strings[place])]);
        }

        int width = tensor.Element.Bits(), size = width / 8;
        byte[] raw = new byte[tensor.Element.Bytes(places.Count)];
        for (int index = 0; index < places.Count; index++)
        {
            if (places[index] >= 0 && size > 0)
            {
                tensor.Raw.Span.Slice(places[index] * size, size).CopyTo(raw.AsSpan(index * size));
            }
            else if (places[index] >= 0)
            {
                (long start, long shift) = Math.DivRem((long)index * width, 8);
                ulong bits = tensor.BitsAt(places[index]) << (int)shift;
                raw[start] |= (byte)bits;
                raw[Math.Min(start + 1, raw.Length - 1)] |= (byte)(bits >> 8);
            }
        }

        return new(tensor.Element, [places.Count], raw);
    }

    /// <summary>One element as a tensor of rank 0.</summary>
    public static TensorData Scalar(this TensorData tensor, int place) => tensor.Take([place]) with { Shape = [] };

    private static double Real(ElementType type, ulong bits) => type switch
    {
        ElementType.Float64 => BitConverter.UInt64BitsToDouble(bits),
        ElementType.Float32 => BitConverter.UInt32BitsToSingle((uint)bits),
        ElementType.BFloat16 => BitConverter.UInt32BitsToSingle((uint)bits << 16),
        ElementType.Float16 => (double)BitConverter.UInt16BitsToHalf((ushort)bits),
        ElementType.Float8E5M2 => (double)BitConverter.UInt16BitsToHalf((ushort)(bits << 8)),
        ElementType.Float8E4M3FN => (bits & 0x7F) == 0x7F ? double.NaN : Small(bits, exponentBits: 4, mantissaBits: 3, bias: 7),
        ElementType.Float8E4M3FNUZ => bits == 0x80 ? double.NaN : Small(bits, exponentBits: 4, mantissaBits: 3, bias: 8),
        ElementType.Float8E5M2FNUZ => bits == 0x80 ? double.NaN : Small(bits, exponentBits: 5, mantissaBits: 2, bias: 16),
        ElementType.Float8E8M0 => bits == 0xFF ? double.NaN : Math.ScaleB(1, (int)bits - 127),
        ElementType.Float6E2M3 => Small(bits, exponentBits: 2, mantissaBits: 3, bias: 1),
        ElementType.Float6E3M2 => Small(bits, exponentBits: 3, mantissaBits: 2, bias: 3),
        ElementType.Float4E2M1 => Small(bits, exponentBits: 2, mantissaBits: 1, bias: 1),
        _ => throw new ArgumentException($"{type.Name()} is no floating-point type"),
    };

    private static double Small(ulong bits, int exponentBits, int mantissaBits, int bias)
    {
        int mantissa = (int)bits & ((1 << mantissaBits) - 1);
        int exponent = ((int)bits >> mantissaBits) & ((1 << exponentBits) - 1);
        double size = Math.ScaleB(exponent == 0 ? mantissa : mantissa | (1 << mantissaBits), Math.Max(exponent, 1) - bias - mantissaBits);
        return bits >> (exponentBits + mantissaBits) == 0 ? size : -size;
    }
}
