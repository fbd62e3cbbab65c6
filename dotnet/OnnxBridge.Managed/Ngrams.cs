using System;

namespace OnnxBridge.Managed;

/// <summary>Counts the n-grams of rows of keys. So many keys in all may be skipped within one. The slots ascend.</summary>
/// <remarks>Its own fields follow those of the derived class.</remarks>
internal abstract class Ngrams(Reader reader) : Kernel
{
    private readonly long _width = reader.Long();

    protected int Longest { get; } = reader.Int();

    protected int Skips { get; } = reader.Int();

    private Cells Slots { get; } = reader.Cells();

    private Cells Items { get; } = reader.Cells();

    public override void Run(Frame frame)
    {
        var counts = (SlotCounts)(frame.ScratchOf(this) ??= new SlotCounts(_width));
        Count(frame.Longs, counts);
        counts.MoveTo(frame.Longs.Emptied(Slots), frame.Doubles.Emptied(Items));
    }

    /// <summary>A key above its column's count is the missing key.</summary>
    protected static long Known(long key, long count) => unchecked((ulong)key <= (ulong)count) ? key : 0;

    protected abstract void Count(Bank<long> bank, SlotCounts counts);
}

/// <summary>The known n-grams form a tree, whose root has the number 0. An edge is a node's number and a key, as one long.</summary>
internal sealed class CountNgrams(Reader reader) : Ngrams(reader)
{
    private readonly long _keyCount = reader.Long();
    private readonly NumberTable _edges = new(reader.Longs());

    // For each edge, the slot of the n-gram that ends with it, or -1.
    private readonly int[] _slotOfEdge = reader.Ints();
    private readonly Cells _given = reader.Cells();

    protected override void Count(Bank<long> bank, SlotCounts counts)
    {
        Span<long> keys = bank[_given];
        for (int at = 0; at < keys.Length; at++)
        {
            Follow(keys.Slice(at), 0, Longest, Skips, counts);
        }
    }

    /// <summary>Counts the n-grams that go on from the node with the first of the keys, and have at most <paramref name="left"/> more.</summary>
    private void Follow(ReadOnlySpan<long> keys, long node, int left, int skips, SlotCounts counts)
    {
        for (int at = 0; at < keys.Length && left-- > 0; at++)
        {
            int edge = _edges.Find((node * (_keyCount + 1)) + Known(keys[at], _keyCount));
            if (edge == _slotOfEdge.Length)
            {
                return;
            }

            if (_slotOfEdge[edge] >= 0)
            {
                counts.Add(_slotOfEdge[edge], 1);
            }

            node = edge + 1;
            for (int gap = 1; gap <= skips && at + gap + 1 < keys.Length; gap++)
            {
                Follow(keys.Slice(at + gap + 1), node, left, skips - gap, counts);
            }
        }
    }
}

/// <summary>Each n-gram of each column counts in the slot that ML.NET's hash gives it.</summary>
internal sealed class HashNgrams(Reader reader) : Ngrams(reader)
{
    private readonly int _shortest = reader.Int();
    private readonly uint _seed = (uint)reader.Long(), _mask = (uint)reader.Long();
    private readonly bool _rehashes = reader.Flag(), _isOrdered = reader.Flag();
    private readonly (long KeyCount, Cells Keys)[] _columns = Array.ConvertAll(reader.Longs(), count => (count, reader.Cells()));

    protected override void Count(Bank<long> bank, SlotCounts counts)
    {
        for (int column = 0; column < _columns.Length; column++)
        {
            Span<long> keys = bank[_columns[column].Keys];
            for (int at = 0; at < keys.Length; at++)
            {
                Follow(keys.Slice(at), column, _seed, 1, Skips, counts);
            }
        }
    }

    /// <summary>Counts the n-grams that go on from the state with the first of the keys, which gives them the length.</summary>
    private void Follow(ReadOnlySpan<long> keys, int column, uint state, int length, int skips, SlotCounts counts)
    {
        uint key = unchecked((uint)Known(keys[0], _columns[column].KeyCount));
        state = Murmur.Round(state, key);
        if (length >= _shortest)
        {
            uint hash = length > 1 || _rehashes ? Murmur.Mixed(Murmur.Round(state, (uint)length)) : key;
            hash = _isOrdered ? Murmur.Mixed(column == 0 ? hash : Murmur.Round(hash, (uint)column)) : hash;
            counts.Add((int)(hash & _mask), 1);
        }

        for (int gap = 0; length < Longest && gap <= skips && gap + 1 < keys.Length; gap++)
        {
            Follow(keys.Slice(gap + 1), column, state, length + 1, skips - gap, counts);
        }
    }
}
