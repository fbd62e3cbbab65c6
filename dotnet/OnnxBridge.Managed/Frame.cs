using System;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Managed;

/// <summary>The place of a value in a bank: some neighbouring cells or, if the length is negative, the list of that number.</summary>
internal readonly struct Cells(int start, int length)
{
    public int Start { get; } = start;

    public int Length { get; } = length;

    public bool IsList => Length < 0;
}

/// <summary>One thread's memory for a run on <see cref="Rows"/> rows. A program with lists runs on one row at a time.</summary>
/// <remarks>Floats and flags are held as doubles, and all integers as longs.</remarks>
internal sealed class Frame(int rows, Layout<double> doubles, Layout<long> longs, Layout<ReadOnlyMemory<char>> texts, int kernels)
{
    private readonly object?[] _scratch = new object?[kernels];
    private char[] _letters = [];
    private int _used;

    public int Rows { get; } = rows;

    public Bank<double> Doubles { get; } = new(doubles, rows);

    public Bank<long> Longs { get; } = new(longs, rows);

    public Bank<ReadOnlyMemory<char>> Texts { get; } = new(texts, rows);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public Bank<T> Of<T>() => (Bank<T>)(typeof(T) == typeof(double) ? Doubles : typeof(T) == typeof(long) ? Longs : (object)Texts);

    /// <summary>What a kernel keeps from run to run, so that it need not allocate.</summary>
    public ref object? ScratchOf(Kernel kernel) => ref _scratch[kernel.Number];

    /// <summary>Room for a new text, of which <see cref="Keep"/> then takes the beginning.</summary>
    public Span<char> Room(int length)
    {
        if (_letters.Length - _used < length)
        {
            // The texts so far keep the old array.
            _letters = new char[Math.Max(length, (int)Math.Min(2L * ((long)_used + length), 1 << 30))];
            _used = 0;
        }

        return _letters.AsSpan(_used, length);
    }

    /// <summary>The text that was written into the last room. It lasts until the next run.</summary>
    public ReadOnlyMemory<char> Keep(int length) => new(_letters, (_used += length) - length, length);

    public void Begin() => _used = 0;
}

/// <summary>How many cells and lists of one type a program has, and the cells of its constants.</summary>
internal sealed class Layout<T>(Reader reader)
{
    public int Cells { get; } = reader.Int();

    public int Lists { get; } = reader.Int();

    public int[] Places { get; } = reader.Ints();

    public T[] Constants { get; } = reader.Table<T>();
}

/// <summary>The values of one type. Cell c of row r is item c * rows + r.</summary>
internal sealed class Bank<T>
{
    private readonly int _rows;
    private readonly Growing<T>[] _lists;

    public Bank(Layout<T> layout, int rows)
    {
        (_rows, Items, _lists) = (rows, new T[layout.Cells * rows], new Growing<T>[layout.Lists]);
        for (int i = 0; i < _lists.Length; i++)
        {
            _lists[i] = new();
        }

        for (int i = 0; i < layout.Places.Length; i++)
        {
            for (int row = 0; row < rows; row++)
            {
                Items[(layout.Places[i] * rows) + row] = layout.Constants[i];
            }
        }
    }

    public T[] Items { get; }

    public Span<T> this[Cells cells]
    {
        [MethodImpl(MethodImplOptions.AggressiveInlining)]
        get => cells.IsList ? _lists[cells.Start].Span : new(Items, cells.Start * _rows, cells.Length * _rows);
    }

    /// <summary>The items of a result. A list gets this length first, which other cells have already.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public Span<T> Sized(Cells cells, int length) => cells.IsList ? _lists[cells.Start].Resized(length) : new(Items, cells.Start * _rows, length);

    /// <summary>A list, emptied so that a result can be added to it.</summary>
    public Growing<T> Emptied(Cells list)
    {
        _lists[list.Start].Resized(0);
        return _lists[list.Start];
    }
}

/// <summary>A list that keeps its memory.</summary>
internal sealed class Growing<T>
{
    private T[] _items = [];

    public int Count { get; private set; }

    public Span<T> Span => new(_items, 0, Count);

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public void Add(T item)
    {
        if (Count == _items.Length)
        {
            Grow(Count + 1);
        }

        _items[Count++] = item;
    }

    /// <summary>The first items stay, and new ones may be anything.</summary>
    public Span<T> Resized(int count)
    {
        if (count > _items.Length)
        {
            Grow(count);
        }

        Count = count;
        return Span;
    }

    private void Grow(int count) => Array.Resize(ref _items, Math.Max(count, Math.Max(16, 2 * _items.Length)));
}
