using System;

namespace OnnxBridge.Managed;

/// <summary>Adds up a count for each slot, and lists them in order: through two levels of bits or, if it is very wide, by sorting.</summary>
internal sealed class SlotCounts(long width)
{
    private const int Widest = 1 << 18;
    private readonly int[] _counts = new int[width <= Widest ? width : 0];
    private readonly ulong[] _seen = new ulong[width <= Widest ? (width >> 6) + 1 : 0], _groups = new ulong[width <= Widest ? (width >> 12) + 1 : 0];
    private long[] _keys = new long[16];
    private int _used;

    /// <summary>The sign is 1 or -1.</summary>
    public void Add(int slot, int sign)
    {
        if (_counts.Length > 0)
        {
            _counts[slot] += sign;
            _seen[slot >> 6] |= 1UL << slot;
            _groups[slot >> 12] |= 1UL << (slot >> 6);
            return;
        }

        if (_used == _keys.Length)
        {
            Array.Resize(ref _keys, 2 * _used);
        }

        _keys[_used++] = (4L * slot) + sign + 1;
    }

    /// <summary>All counts are 0 afterwards.</summary>
    public void MoveTo(Growing<long> slots, Growing<double> items)
    {
        for (int group = 0; group < _groups.Length; group++)
        {
            for (; _groups[group] != 0; _groups[group] &= _groups[group] - 1)
            {
                int word = (group << 6) + Lowest(_groups[group]);
                for (ulong bits = _seen[word]; bits != 0; bits &= bits - 1)
                {
                    int slot = (word << 6) + Lowest(bits);
                    slots.Add(slot);
                    items.Add(_counts[slot]);
                    _counts[slot] = 0;
                }

                _seen[word] = 0;
            }
        }

        Array.Sort(_keys, 0, _used);
        for (int at = 0; at < _used;)
        {
            long slot = _keys[at] >> 2, count = 0;
            for (; at < _used && _keys[at] >> 2 == slot; at++)
            {
                count += (_keys[at] & 3) - 1;
            }

            slots.Add(slot);
            items.Add(count);
        }

        _used = 0;
    }

#if NET
    private static int Lowest(ulong bits) => System.Numerics.BitOperations.TrailingZeroCount(bits);
#else
    private static int Lowest(ulong bits) => (int)(BitConverter.DoubleToInt64Bits(bits & ~(bits - 1)) >> 52) - 1023;
#endif
}
