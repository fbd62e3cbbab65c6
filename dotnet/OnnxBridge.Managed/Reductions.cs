using System;

namespace OnnxBridge.Managed;

/// <summary>A kernel that takes groups of neighbouring cells, one by one. A list is one group.</summary>
/// <remarks>C# initializes a subclass first, so a subclass's own fields come first in the file.</remarks>
internal abstract class ByGroup(Reader reader) : Kernel
{
    private readonly int _groups = reader.Int();
    private readonly Cells _given = reader.Cells();

    protected Cells Result { get; } = reader.Cells();

    public sealed override void Run(Frame frame)
    {
        Span<double> given = frame.Doubles[_given];
        for (int group = 0, size = _groups == 1 ? given.Length : given.Length / _groups; group < _groups; group++)
        {
            Run(frame, given.Slice(group * size, size), group);
        }
    }

    protected abstract void Run(Frame frame, Span<double> given, int group);
}

/// <summary>Combines a first number with the items of each group, from left to right.</summary>
internal sealed class Reduction<TOperator>(Reader reader) : ByGroup(reader)
    where TOperator : struct, IOperator
{
    private readonly double _first = reader.Doubles()[0];

    /// <summary>The result has an item for each row.</summary>
    public static void Apply(double first, Span<double> given, Span<double> result)
    {
        if (result.Length == 1)
        {
            foreach (double item in given)
            {
                first = default(TOperator).Of(first, item);
            }

            result[0] = first;
            return;
        }

        result.Fill(first);
        for (int at = 0; at < given.Length; at += result.Length)
        {
            Arithmetic<TOperator>.Apply(result, given.Slice(at, result.Length), result);
        }
    }

    protected override void Run(Frame frame, Span<double> given, int group) =>
        Apply(_first, given, frame.Doubles[Result].Slice(group * frame.Rows, frame.Rows));
}

/// <summary>The place of each group's first highest item.</summary>
internal sealed class ArgMax(Reader reader) : ByGroup(reader)
{
    protected override void Run(Frame frame, Span<double> given, int group)
    {
        int rows = frame.Rows;
        Span<long> result = frame.Longs[Result].Slice(group * rows, rows);
        for (int row = 0; row < result.Length; row++)
        {
            (int best, double highest) = (0, given[row]);
            if (given.Length == 2 * rows)
            {
                best = given[rows + row] > highest ? 1 : 0; // It has no branch, which a processor could not predict.
            }
            else
            {
                for (int at = row + rows, place = 1; at < given.Length; at += rows, place++)
                {
                    if (given[at] > highest)
                    {
                        (best, highest) = (place, given[at]);
                    }
                }
            }

            result[row] = best;
        }
    }
}

/// <summary>The places of each group's highest items, from the highest down. Of equal ones, the earlier comes first.</summary>
internal sealed class TopK(Reader reader) : ByGroup(reader)
{
    private readonly int _count = reader.Int();

    protected override void Run(Frame frame, Span<double> given, int group)
    {
        int rows = frame.Rows, size = given.Length / rows;
        Span<long> result = frame.Longs[Result].Slice(group * _count * rows, _count * rows);
        var best = (double[])(frame.ScratchOf(this) ??= new double[_count]);
        for (int row = 0; row < rows; row++)
        {
            for (int place = 0; place < size; place++)
            {
                double item = given[(place * rows) + row];
                if (place < best.Length || item > best[best.Length - 1])
                {
                    int at = Math.Min(place, best.Length - 1);
                    for (; at > 0 && item > best[at - 1]; at--)
                    {
                        (best[at], result[(at * rows) + row]) = (best[at - 1], result[((at - 1) * rows) + row]);
                    }

                    (best[at], result[(at * rows) + row]) = (item, place);
                }
            }
        }
    }
}

/// <summary>The running sums of each group, each rounded to a float if the items are floats.</summary>
internal sealed class CumSum(Reader reader) : ByGroup(reader)
{
    private readonly bool _isSingle = reader.Flag();

    protected override void Run(Frame frame, Span<double> given, int group)
    {
        Span<double> result = frame.Doubles[Result].Slice(group * given.Length, given.Length);
        for (int i = 0, rows = frame.Rows; i < given.Length; i++)
        {
            double sum = i < rows ? given[i] : result[i - rows] + given[i];
            result[i] = _isSingle ? (float)sum : sum;
        }
    }
}

internal sealed class Softmax(Reader reader) : ByGroup(reader)
{
    protected override void Run(Frame frame, Span<double> given, int group)
    {
        Span<double> result = frame.Doubles[Result].Slice(group * given.Length, given.Length);
        if (given.Length == 2 * frame.Rows)
        {
            OfTwo(given, result, frame.Rows);
            return;
        }

        Span<double> byRow = (double[])(frame.ScratchOf(this) ??= new double[frame.Rows]);
        Reduction<Max>.Apply(double.NegativeInfinity, given, byRow);
        WithRows<Sub>(given, byRow, result);
        Exponential.Apply(result, result);
        Reduction<Add>.Apply(0, result, byRow);
        WithRows<Div>(result, byRow, result);
    }

    private static void OfTwo(Span<double> given, Span<double> result, int rows)
    {
        for (int row = 0; row < rows; row++)
        {
            double gap = given[rows + row] - given[row], less = Math.Exp(-Math.Abs(gap)), more = 1 / (1 + less);
            int higher = rows & -(gap > 0 ? 1 : 0);
            (result[row + higher], result[row + rows - higher]) = (more, less * more);
        }
    }

    /// <summary>Combines each item with its row's number.</summary>
    private static void WithRows<TOperator>(Span<double> given, Span<double> byRow, Span<double> result)
        where TOperator : struct, IOperator
    {
        for (int at = 0; at < given.Length; at += byRow.Length)
        {
            if (byRow.Length == 1)
            {
                result[at] = default(TOperator).Of(given[at], byRow[0]);
            }
            else
            {
                Arithmetic<TOperator>.Apply(given.Slice(at, byRow.Length), byRow, result.Slice(at, byRow.Length));
            }
        }
    }
}
