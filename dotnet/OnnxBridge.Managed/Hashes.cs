using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Text = System.ReadOnlyMemory<char>;

namespace OnnxBridge.Managed;

/// <summary>The parts of the hash Murmur3.</summary>
internal static class Murmur
{
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static uint Round(uint state, uint block) => unchecked((Rotated(state ^ Scrambled(block), 13) * 5) + 0xE6546B64);

    /// <summary>The hash of so many bytes, of which the tail holds those after the last whole block.</summary>
    public static uint Ended(uint state, uint tail, int bytes) => Mixed(state ^ Scrambled(tail) ^ (uint)bytes);

    public static uint Mixed(uint state)
    {
        state = unchecked((state ^ (state >> 16)) * 0x85EBCA6B);
        state = unchecked((state ^ (state >> 13)) * 0xC2B2AE35);
        return state ^ (state >> 16);
    }

    private static uint Scrambled(uint block) => unchecked(Rotated(block * 0xCC9E2D51, 15) * 0x1B873593);

    private static uint Rotated(uint bits, int by) => (bits << by) | (bits >> (32 - by));
}

/// <summary>ML.NET's key for each item, or for all of a row's together. A missing item gives the key 0.</summary>
/// <remarks>Its own fields follow those of the derived class.</remarks>
internal abstract class Hash<T>(Reader reader) : Kernel
{
    private readonly uint _seed = (uint)reader.Long(), _mask = (uint)reader.Long();
    private readonly bool _combines = reader.Flag(), _isOrdered = reader.Flag(), _isOld = reader.Flag();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<T> given = frame.Of<T>()[_given];
        Span<long> keys = frame.Longs.Sized(_result, _combines ? frame.Rows : given.Length);
        for (int row = 0, rows = frame.Rows; row < rows; row++)
        {
            (uint state, bool lacksOne, int slot) = (_seed, false, 0);
            for (int i = row; i < given.Length; i += rows, slot++)
            {
                if (_combines)
                {
                    (state, lacksOne) = (Absorbed(state, given[i]), lacksOne || IsMissing(given[i]));
                    continue;
                }

                uint seed = _isOrdered ? Murmur.Round(_seed, (uint)slot) : _seed;
                keys[i] = IsMissing(given[i]) ? 0 : ((_isOld ? OldHash(seed, given[i]) : Ended(Absorbed(seed, given[i]), 1)) & _mask) + 1L;
            }

            if (_combines)
            {
                keys[row] = lacksOne ? 0 : (Ended(state, slot) & _mask) + 1L;
            }
        }
    }

    protected abstract bool IsMissing(T item);

    protected abstract uint Absorbed(uint state, T item);

    /// <summary>The hash, once the state has absorbed so many items.</summary>
    protected abstract uint Ended(uint state, int count);

    /// <summary>The hash of one item before ML.NET 1.5.</summary>
    protected abstract uint OldHash(uint seed, T item);
}

/// <summary>Hashes four or eight bytes of each long.</summary>
internal sealed class HashLongs(Reader reader) : Hash<long>(reader)
{
    private readonly int _bytes = reader.Int();
    private readonly long? _missing = reader.Flag() ? reader.Long() : null;

    /// <summary>The bits of a float. Those of NaN are -1, and those of -0 are 0.</summary>
    public static long SingleBits(double number)
    {
        Span<float> single = stackalloc float[] { (float)number };
        return double.IsNaN(number) ? -1 : number == 0 ? 0 : MemoryMarshal.Cast<float, uint>(single)[0];
    }

    protected override bool IsMissing(long item) => item == _missing;

    protected override uint Absorbed(uint state, long item) => Rounds(state, item, _bytes == 8);

    protected override uint Ended(uint state, int count) => Murmur.Ended(state, 0, count * _bytes);

    protected override uint OldHash(uint seed, long item) => Murmur.Mixed(Rounds(seed, item, _bytes == 8 && item >> 32 != 0));

    private static uint Rounds(uint state, long item, bool withHighHalf)
    {
        state = Murmur.Round(state, unchecked((uint)item));
        return withHighHalf ? Murmur.Round(state, unchecked((uint)(item >> 32))) : state;
    }
}

/// <summary>Hashes texts without their outer spaces. Beyond ASCII, ML.NET's bytes are not in the order of UTF-8.</summary>
internal sealed class HashTexts(Reader reader) : Hash<Text>(reader)
{
    protected override bool IsMissing(Text item) => item.IsEmpty;

    protected override uint Absorbed(uint state, Text item) => Of(state, item, isOld: false);

    protected override uint Ended(uint state, int count) => state;

    protected override uint OldHash(uint seed, Text item) => Of(seed, item, isOld: true);

    private static uint Of(uint state, Text text, bool isOld)
    {
        (ulong gathered, int bytes) = (0, 0);
        foreach (ulong unit in text.Span.Trim(' '))
        {
            int size = unit < 0x80 ? 1 : unit < 0x800 ? 2 : 3, filled = bytes & 3;
            ulong code = size == 1 ? unit : (unit & 0x3F) | ((unit << 2) & 0x3F00) | ((unit << 4) & 0xF0000) | (size == 2 ? 0xC080u : 0xE08080u);
            gathered |= code << (8 * filled);
            if (size > 1 && !isOld)
            {
                int by = 8 * (size - 1);
                gathered = (gathered >> by) | ((gathered & 0xFF) << by) | (size == 3 ? gathered & 0xFF00 : 0);
            }

            bytes += size;
            if (filled + size >= 4)
            {
                (state, gathered) = (Murmur.Round(state, unchecked((uint)gathered)), gathered >> 32);
            }
        }

        return isOld
            ? Murmur.Mixed(Murmur.Round((bytes & 3) == 0 ? state : Murmur.Round(state, (uint)gathered), (uint)bytes))
            : Murmur.Ended(state, (uint)gathered, bytes);
    }
}
