using System;
using System.IO;
using System.Numerics;

namespace OnnxBridge.Managed;

/// <summary>The kernels that only move items, whatever their type.</summary>
internal static class Moves
{
    public static Kernel Read<T>(Reader r) => r.Text() switch
    {
        "Copy" => new Copy<T>(r),
        "Where" => new Where<T>(r),
        "Take" => new Take<T>(r),
        "Pick" => new Pick<T>(r),
        "Repeat" => new Repeat<T>(r),
        "Compress" => new Compress<T>(r),
        "Join" => new Join<T>(r),
        "Length" => new Length<T>(r),
        var name => throw new InvalidDataException($"It has a step {name}, which this class lacks. Generate the class again."),
    };

    /// <summary>A negative index counts from the end.</summary>
    public static int Place(long index, int count) => (ulong)index < (ulong)count ? (int)index
        : index < 0 && index >= -count ? (int)index + count
        : throw new ArgumentException("The model has no answer for this row: a value is none of those that it knows.");
}

/// <summary>Puts runs of cells side by side.</summary>
internal sealed class Copy<T>(Reader reader) : Kernel
{
    private readonly int[] _starts = reader.Ints(), _lengths = reader.Ints();
    private readonly Cells _result = reader.Cells();

    public override void Run(Frame frame)
    {
        T[] items = frame.Of<T>().Items;
        int[] starts = _starts, lengths = _lengths;
        int rows = frame.Rows, at = _result.Start * rows;
        for (int i = 0; i < starts.Length; i++)
        {
            int length = lengths[i] * rows;
            if (length == 1)
            {
                items[at] = items[starts[i]];
            }
            else
            {
                new Span<T>(items, starts[i] * rows, length).CopyTo(new(items, at, length));
            }

            at += length;
        }
    }
}

internal sealed class Where<T>(Reader reader) : Kernel
{
    private readonly Cells _flags = reader.Cells(), _chosen = reader.Cells(), _other = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<double> flags = frame.Doubles[_flags];
        Bank<T> bank = frame.Of<T>();
        Span<T> chosen = bank[_chosen], other = bank[_other], result = bank.Sized(_result, flags.Length);
        bool hasVectors = typeof(T) == typeof(double) && Vector.IsHardwareAccelerated && flags.Length >= Vector<double>.Count;
        for (int i = hasVectors ? ByVectors(frame.Doubles) : 0; i < flags.Length; i++)
        {
            result[i] = flags[i] != 0 ? chosen[i] : other[i];
        }
    }

    private int ByVectors(Bank<double> bank)
    {
        Span<Vector<double>> flags = Vectors.Of(bank[_flags]), result = Vectors.Of(bank[_result]);
        Span<Vector<double>> chosen = Vectors.Of(bank[_chosen]), other = Vectors.Of(bank[_other]);
        for (int i = 0; i < flags.Length; i++)
        {
            result[i] = Vector.ConditionalSelect(Vector.Equals(flags[i], Vector<double>.Zero), other[i], chosen[i]);
        }

        return flags.Length * Vector<double>.Count;
    }
}

/// <summary>For each index, that row of a constant table.</summary>
internal sealed class Take<T>(Reader reader) : Kernel
{
    private readonly T[] _table = reader.Table<T>();
    private readonly int _width = reader.Int();
    private readonly Cells _indices = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<long> indices = frame.Longs[_indices];
        Span<T> result = frame.Of<T>().Sized(_result, indices.Length * _width);
        T[] table = _table;
        if (_width == 1)
        {
            for (int i = 0; i < indices.Length; i++)
            {
                result[i] = table[Moves.Place(indices[i], table.Length)];
            }

            return;
        }

        for (int i = 0, rows = frame.Rows, count = table.Length / _width; i < indices.Length; i++)
        {
            int from = Moves.Place(indices[i], count) * _width, to = ((i - (i % rows)) * _width) + (i % rows);
            for (int slot = 0; slot < _width; slot++)
            {
                result[to + (slot * rows)] = table[from + slot];
            }
        }
    }
}

/// <summary>For each index, that item of a group of <c>count</c> cells. Each index has its group, or all have the first.</summary>
internal sealed class Pick<T>(Reader reader) : Kernel
{
    private readonly int _count = reader.Int();
    private readonly int[] _groups = reader.Ints();
    private readonly Cells _given = reader.Cells(), _indices = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<long> indices = frame.Longs[_indices];
        Span<T> given = frame.Of<T>()[_given], result = frame.Of<T>().Sized(_result, indices.Length);
        for (int i = 0, cell = 0, rows = frame.Rows; i < indices.Length; cell++)
        {
            int first = _groups.Length == 0 ? 0 : _groups[cell] * _count;
            for (int row = 0; row < rows; row++, i++)
            {
                result[i] = given[((first + Moves.Place(indices[i], _count)) * rows) + row];
            }
        }
    }
}

/// <summary>A list that holds one item so many times.</summary>
internal sealed class Repeat<T>(Reader reader) : Kernel
{
    private readonly Cells _item = reader.Cells(), _count = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame) => frame.Of<T>().Sized(_result, (int)frame.Longs[_count][0]).Fill(frame.Of<T>()[_item][0]);
}

/// <summary>A list of the items whose flags are set.</summary>
internal sealed class Compress<T>(Reader reader) : Kernel
{
    private readonly Cells _given = reader.Cells(), _flags = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<double> flags = frame.Doubles[_flags];
        Span<T> given = frame.Of<T>()[_given], result = frame.Of<T>().Sized(_result, flags.Length);
        int count = 0;
        for (int i = 0; i < flags.Length; i++)
        {
            result[count] = given[i];
            count += flags[i] != 0 ? 1 : 0;
        }

        frame.Of<T>().Sized(_result, count);
    }
}

/// <summary>A list of the items of one value, and then those of another.</summary>
internal sealed class Join<T>(Reader reader) : Kernel
{
    private readonly Cells _first = reader.Cells(), _second = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Bank<T> bank = frame.Of<T>();
        Span<T> first = bank[_first], second = bank[_second], result = bank.Sized(_result, first.Length + second.Length);
        first.CopyTo(result);
        second.CopyTo(result.Slice(first.Length));
    }
}

internal sealed class Length<T>(Reader reader) : Kernel
{
    private readonly Cells _list = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame) => frame.Longs[_result][0] = frame.Of<T>()[_list].Length;
}
