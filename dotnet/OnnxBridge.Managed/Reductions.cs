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

    protected override void Run(Frame frame, Span<double> given, int group)
    {
        int rows = frame.Rows;
        Span<double> result = frame.Doubles[Result].Slice(group * rows, rows);
        if (rows == 1)
        {
            double total = _first;
            foreach (double item in given)
            {
                total = default(TOperator).Of(total, item);
            }

            result[0] = total;
            return;
        }

        result.Fill(_first);
        for (int at = 0; at < given.Length; at += rows)
        {
            Arithmetic<TOperator>.Apply(result, given.Slice(at, rows), result);
        }
    }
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
            // It has no branch, since a classifier's choice is what a processor cannot predict.
            int best = 0;
            for (int at = row + rows, place = 1; at < given.Length; at += rows, place++)
            {
                best += (place - best) & -(given[at] > given[row + (best * rows)] ? 1 : 0);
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
        for (int row = 0, rows = frame.Rows; row < rows; row++)
        {
            if (given.Length == 2 * rows)
            {
                double gap = given[rows + row] - given[row], less = Math.Exp(-Math.Abs(gap)), more = 1 / (1 + less);
                int higher = rows & -(gap > 0 ? 1 : 0);
                (result[row + higher], result[row + rows - higher]) = (more, less * more);
                continue;
            }

            double highest = given[row], total = 0;
            for (int at = row + rows; at < given.Length; at += rows)
            {
                highest = Math.Max(highest, given[at]);
            }

            for (int at = row; at < given.Length; at += rows)
            {
                total += result[at] = Math.Exp(given[at] - highest);
            }

            for (int at = row; at < given.Length; at += rows)
            {
                result[at] /= total;
            }
        }
    }
}
