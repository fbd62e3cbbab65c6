namespace OnnxBridge.TestData;

/// <summary>Numbers into raw_data's layout: little-endian, and low bits first within a byte.</summary>
internal static class Packing
{
    /// <summary>The bytes that so many elements take, for any count below 2^59.</summary>
    public static long Bytes(ElementType type, long count) => (long)((((Int128)count * type.Bits()) + 7) / 8);

    /// <summary>Whether an integer type can hold <paramref name="number"/>.</summary>
    public static bool Fits(ElementType type, Int128 number)
    {
        Int128 least = type.IsSigned() ? -(Int128.One << (type.Bits() - 1)) : 0;
        return number >= least && number < least + (Int128.One << type.Bits());
    }

    /// <summary>The bits of an int64 or a uint64.</summary>
    public static long LowBits(Int128 number) => (long)(ulong)(number & ulong.MaxValue);

    /// <summary>The low <paramref name="bits"/> of each entry.</summary>
    public static byte[] Pack(ReadOnlySpan<long> entries, int bits)
    {
        long length = (((long)entries.Length * bits) + 7) / 8;
        byte[] packed = length <= Array.MaxLength ? new byte[length] : throw new OnnxTestDataException("the elements take over 2 GiB");
        int at = 0, held = 0;

        // An entry is 64 bits wide, and then starts a byte, or at most 32.
        ulong pending = 0;
        foreach (long entry in entries)
        {
            pending |= ((ulong)entry & (ulong.MaxValue >> (64 - bits))) << held;
            for (held += bits; held >= 8; held -= 8, pending >>= 8)
            {
                packed[at++] = (byte)pending;
            }
        }

        if (held > 0)
        {
            packed[at] = (byte)pending;
        }

        return packed;
    }
}
