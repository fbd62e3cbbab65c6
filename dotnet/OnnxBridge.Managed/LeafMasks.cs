using System;
using System.Numerics;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace OnnxBridge.Managed;

/// <summary>Scores up to 128 small trees without walking them, after QuickScorer (Lucchese and others, 2015).</summary>
/// <remarks>
/// Each bin of each feature has a row in a table, with a bit for each leaf that is closed to a value in this bin.
/// A tree's leaf is the first that no feature's row closes.
/// </remarks>
internal sealed class LeafMasks
{
    private const int MostBytes = 128 * sizeof(ulong), MostFeatures = 256;

    private readonly bool _isWide;
    private readonly int[] _cells, _starts, _outputs, _ends;
    private readonly double[] _bounds, _values;
    private readonly Vector<uint>[] _table;
    private readonly int _rowVectors;

    public LeafMasks(Reader reader)
    {
        (_isWide, _cells, _starts, _bounds) = (reader.Flag(), reader.Ints(), reader.Ints(), reader.Doubles());
        (_outputs, _ends, _values) = (reader.Ints(), reader.Ints(), reader.Doubles());
        int words = _ends[_ends.Length - 1] * (_isWide ? 2 : 1), unit = 4 * Vector<uint>.Count;
        _rowVectors = (words + unit - 1) / unit * 4;

        // A feature has a row for each bound, one for the values above them all, and one for NaN.
        _table = new Vector<uint>[(_bounds.Length + (2 * _cells.Length)) * _rowVectors];
        Close(MemoryMarshal.Cast<Vector<uint>, uint>(_table.AsSpan()), _rowVectors * Vector<uint>.Count, reader.Ints());
    }

    public void Add(double[] items, int rows, Span<double> sums)
    {
        Span<int> found = stackalloc int[MostFeatures];
        Span<ulong> closed = stackalloc ulong[MostBytes / sizeof(ulong)];
        found = found.Slice(0, _cells.Length);
        for (int row = 0; row < rows; row++)
        {
            FindRows(items.AsSpan(row), rows, found);
            Combine(found, MemoryMarshal.Cast<ulong, Vector<uint>>(closed).Slice(0, _rowVectors));
            for (int i = 0, first = 0; i < _ends.Length; first = _ends[i++])
            {
                sums[(_outputs[i] * rows) + row] += _isWide
                    ? Sum(closed.Slice(first, _ends[i] - first), _values.AsSpan(first * 64))
                    : Sum(MemoryMarshal.Cast<ulong, uint>(closed).Slice(first, _ends[i] - first), _values.AsSpan(first * 32));
            }
        }
    }

    /// <summary>Each four numbers are a word of the rows, the leaves that it closes, and the first and the end of those rows.</summary>
    private static void Close(Span<uint> table, int rowWords, int[] ranges)
    {
        for (int i = 0; i < ranges.Length; i += 4)
        {
            uint leaves = unchecked((uint)ranges[i + 1]);
            for (int at = (ranges[i + 2] * rowWords) + ranges[i], end = ranges[i + 3] * rowWords; at < end; at += rowWords)
            {
                table[at] |= leaves;
            }
        }
    }

    private static double Sum(Span<uint> closed, Span<double> values)
    {
        (double even, double odd, int tree) = (0, 0, 0);
        for (; tree + 1 < closed.Length; tree += 2)
        {
            even += values[(tree * 32) + Lowest(~closed[tree])];
            odd += values[(tree * 32) + 32 + Lowest(~closed[tree + 1])];
        }

        return even + odd + (tree < closed.Length ? values[(tree * 32) + Lowest(~closed[tree])] : 0);
    }

    private static double Sum(Span<ulong> closed, Span<double> values)
    {
        (double even, double odd, int tree) = (0, 0, 0);
        for (; tree + 1 < closed.Length; tree += 2)
        {
            even += values[(tree * 64) + Lowest(~closed[tree])];
            odd += values[(tree * 64) + 64 + Lowest(~closed[tree + 1])];
        }

        return even + odd + (tree < closed.Length ? values[(tree * 64) + Lowest(~closed[tree])] : 0);
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static int Lowest(ulong bits) =>
#if NETSTANDARD
        (int)(BitConverter.DoubleToInt64Bits(bits & unchecked(~bits + 1)) >> 52) - 1023; // The exponent of the lowest bit.
#else
        BitOperations.TrailingZeroCount(bits);
#endif

    private void FindRows(Span<double> items, int rows, Span<int> found)
    {
        (int[] cells, int[] starts) = (_cells, _starts);
        for (int feature = 0; feature < found.Length; feature++)
        {
            (double number, int start, int count) = (items[cells[feature] * rows], starts[feature], starts[feature + 1] - starts[feature]);
            int bin = double.IsNaN(number) ? count + 1 : Bins.CountBelow(new(_bounds, start, count), number);
            found[feature] = (start + (2 * feature) + bin) * _rowVectors;
        }
    }

    private void Combine(Span<int> found, Span<Vector<uint>> closed)
    {
        Vector<uint>[] table = _table;
        for (int at = 0; at < closed.Length; at += 4)
        {
            Vector<uint> a = default, b = default, c = default, d = default;
            foreach (int start in found)
            {
                var some = new ReadOnlySpan<Vector<uint>>(table, start + at, 4);
                (a, b, c, d) = (a | some[0], b | some[1], c | some[2], d | some[3]);
            }

            (closed[at], closed[at + 1], closed[at + 2], closed[at + 3]) = (a, b, c, d);
        }
    }
}
