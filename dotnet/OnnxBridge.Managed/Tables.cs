using System;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace OnnxBridge.Managed;

/// <summary>Finds the place of a text among some, with no string made for it.</summary>
internal sealed class TextTable
{
    private readonly string _joined;
    private readonly int[] _starts;

    // Each slot has the low half of a hash, and below that its text's place plus 1. An empty slot is 0.
    private readonly long[] _slots;
    private readonly int _shift;

    public TextTable(Reader reader)
    {
        (_joined, _starts) = (reader.Text(), reader.Ints());
        (_slots, _shift) = (new long[1 << NumberTable.BitsFor(Count)], 64 - NumberTable.BitsFor(Count));
        for (int place = 0; place < Count; place++)
        {
            ulong hash = Hash(this[place]);
            int slot = (int)(hash >> _shift);
            while (_slots[slot] != 0)
            {
                slot = (slot + 1) & (_slots.Length - 1);
            }

            _slots[slot] = unchecked((long)(hash << 32)) | (uint)(place + 1);
        }
    }

    public int Count => _starts.Length - 1;

    private ReadOnlySpan<char> this[int place] => _joined.AsSpan(_starts[place], _starts[place + 1] - _starts[place]);

    /// <summary>The text's place, or <see cref="Count"/>.</summary>
    public int Find(ReadOnlySpan<char> text)
    {
        (ulong hash, long[] slots) = (Hash(text), _slots);
        for (int slot = (int)(hash >> _shift); slots[slot] is var found and not 0; slot = (slot + 1) & (slots.Length - 1))
        {
            if (unchecked((int)(found >> 32) == (int)hash) && text.SequenceEqual(this[unchecked((int)found) - 1]))
            {
                return unchecked((int)found) - 1;
            }
        }

        return Count;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static ulong Hash(ReadOnlySpan<char> text)
    {
        if (text.Length < 4)
        {
            ulong letters = text.IsEmpty ? 0 : text[0] | ((ulong)text[text.Length >> 1] << 16) | ((ulong)text[text.Length - 1] << 32);
            return NumberTable.Mixed(letters | ((ulong)text.Length << 48));
        }

        ReadOnlySpan<byte> bytes = MemoryMarshal.AsBytes(text);
        ulong hash = (ulong)text.Length;
        for (int at = 0; at == 0 || at < bytes.Length - 8; at += 8)
        {
            hash = NumberTable.Mixed(hash ^ MemoryMarshal.Read<ulong>(bytes.Slice(at)));
        }

        return NumberTable.Mixed(hash ^ MemoryMarshal.Read<ulong>(bytes.Slice(bytes.Length - 8)));
    }
}

/// <summary>Finds the place of a long among some.</summary>
internal sealed class NumberTable
{
    private readonly (long Key, int PlacePlusOne)[] _slots;
    private readonly int _shift;

    public NumberTable(long[] keys)
    {
        (Count, _slots, _shift) = (keys.Length, new (long, int)[1 << BitsFor(keys.Length)], 64 - BitsFor(keys.Length));
        for (int place = keys.Length - 1; place >= 0; place--)
        {
            _slots[SlotOf(keys[place])] = (keys[place], place + 1);
        }
    }

    public int Count { get; }

    /// <summary>All NaNs are one key, and so are both zeros.</summary>
    public static long KeyOf(double number) => double.IsNaN(number) ? -1 : number == 0 ? 0 : BitConverter.DoubleToInt64Bits(number);

    /// <summary>A small table is mostly empty, so that a search seldom takes a second step.</summary>
    public static int BitsFor(int count)
    {
        int bits = 4;
        while (1L << bits < (count < 1024 ? 8L : 2L) * count)
        {
            bits++;
        }

        return bits;
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static ulong Mixed(ulong bits) => unchecked((bits ^ (bits >> 29)) * 0x9E3779B97F4A7C15);

    /// <summary>The key's place, or <see cref="Count"/>.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public int Find(long key) => _slots[SlotOf(key)].PlacePlusOne is var found and not 0 ? found - 1 : Count;

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private int SlotOf(long key)
    {
        int slot = (int)(Mixed(unchecked((ulong)key)) >> _shift);
        while (_slots[slot].PlacePlusOne != 0 && _slots[slot].Key != key)
        {
            slot = (slot + 1) & (_slots.Length - 1);
        }

        return slot;
    }
}
