using System;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Managed;

/// <summary>The long for each text. The last of the values is for any other text.</summary>
internal sealed class FindText(Reader reader) : Kernel
{
    private readonly TextTable _keys = new(reader);
    private readonly long[] _values = reader.Longs();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<ReadOnlyMemory<char>> given = frame.Texts[_given];
        Span<long> result = frame.Longs.Sized(_result, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            result[i] = _values[_keys.Find(given[i].Span)];
        }
    }
}

/// <summary>The long for each number. The last of the values is for any other number.</summary>
internal sealed class FindNumber<T>(Reader reader, Func<T, long> keyOf) : Kernel
{
    private readonly NumberTable _keys = new(Array.ConvertAll(reader.Table<T>(), keyOf.Invoke));
    private readonly long[] _values = reader.Longs();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<T> given = frame.Of<T>()[_given];
        Span<long> result = frame.Longs.Sized(_result, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            result[i] = _values[_keys.Find(keyOf(given[i]))];
        }
    }
}

/// <summary>For each number, how many of its cell's bounds are less than it. One list of bounds may serve all cells.</summary>
internal sealed class Bins(Reader reader) : Kernel
{
    private readonly double[] _bounds = reader.Doubles();
    private readonly int[] _starts = reader.Ints();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    /// <summary>A binary search with no branch but its loop's. For NaN it gives 0.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public static int CountBelow(ReadOnlySpan<double> bounds, double number)
    {
        int first = 0, left = bounds.Length;
        for (; left > 1; left -= left >> 1)
        {
            first += (left >> 1) & -(number > bounds[first + (left >> 1) - 1] ? 1 : 0);
        }

        return left == 0 ? 0 : first + (number > bounds[first] ? 1 : 0);
    }

    public override void Run(Frame frame)
    {
        Span<double> given = frame.Doubles[_given];
        Span<long> result = frame.Longs.Sized(_result, given.Length);
        for (int list = 0, i = 0, count = _starts.Length == 2 ? given.Length : frame.Rows; i < given.Length; list++)
        {
            ReadOnlySpan<double> bounds = _bounds.AsSpan(_starts[list], _starts[list + 1] - _starts[list]);
            for (int end = i + count; i < end; i++)
            {
                result[i] = CountBelow(bounds, given[i]);
            }
        }
    }
}
