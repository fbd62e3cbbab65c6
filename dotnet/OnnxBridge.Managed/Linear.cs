using System;
using System.Numerics;

namespace OnnxBridge.Managed;

/// <summary>A bias, plus dense cells times their weights, plus the rows that codes and sparse entries pick.</summary>
/// <remarks>Each sum is added up in one order, so a row's answer is the same in a block, and on every processor.</remarks>
internal sealed class Linear : Kernel
{
    private readonly double[] _bias, _weights;
    private readonly int[] _cells;
    private readonly (double[] Rows, Cells Codes)[] _tables;
    private readonly (double[] Rows, Cells Slots, Cells Items)[] _sparse;
    private readonly Cells _result;

    public Linear(Reader reader)
    {
        (_bias, _weights, _cells) = (reader.Doubles(), reader.Doubles(), reader.Ints());
        _tables = new (double[], Cells)[reader.Int()];
        for (int i = 0; i < _tables.Length; i++)
        {
            _tables[i] = (reader.Doubles(), reader.Cells());
        }

        _sparse = new (double[], Cells, Cells)[reader.Int()];
        for (int i = 0; i < _sparse.Length; i++)
        {
            _sparse[i] = (reader.Doubles(), reader.Cells(), reader.Cells());
        }

        _result = reader.Cells();
    }

    public override void Run(Frame frame)
    {
        Span<double> result = frame.Doubles[_result];
        if (frame.Rows > 1)
        {
            OfBlock(Vectors.Of(frame.Doubles.Items), Vectors.Of(result), frame.Rows / Vector<double>.Count);
        }
        else if (result.Length == 1)
        {
            result[0] = OfOne(frame.Doubles.Items);
        }
        else
        {
            OfRow(frame.Doubles.Items, result);
        }

        foreach ((double[] table, Cells codes) in _tables)
        {
            AddPicked(table, frame.Longs[codes], result);
        }

        foreach ((double[] weights, Cells slots, Cells items) in _sparse)
        {
            AddEntries(weights, frame.Longs[slots], frame.Doubles[items], result);
        }
    }

    private static void AddScaled(Span<double> weights, double factor, Span<double> sums)
    {
        Span<Vector<double>> some = Vectors.Of(weights), totals = Vectors.Of(sums);
        for (int i = 0; i < totals.Length; i++)
        {
            totals[i] += some[i] * factor;
        }

        for (int i = totals.Length * Vector<double>.Count; i < sums.Length; i++)
        {
            sums[i] += weights[i] * factor;
        }
    }

    private static void AddEntries(double[] weights, Span<long> slots, Span<double> items, Span<double> sums)
    {
        if (sums.Length == 1)
        {
            double sum = sums[0];
            for (int i = 0; i < slots.Length; i++)
            {
                sum += weights[slots[i]] * items[i];
            }

            sums[0] = sum;
            return;
        }

        for (int i = 0; i < slots.Length; i++)
        {
            AddScaled(weights.AsSpan((int)slots[i] * sums.Length, sums.Length), items[i], sums);
        }
    }

    private void AddPicked(double[] table, Span<long> codes, Span<double> sums)
    {
        int width = _bias.Length, count = width == 1 ? table.Length : table.Length / width;
        for (int row = 0; row < codes.Length; row++)
        {
            for (int from = Moves.Place(codes[row], count) * width, at = row; at < sums.Length; at += codes.Length)
            {
                sums[at] += table[from++];
            }
        }
    }

    private double OfOne(double[] items)
    {
        (double sum, double[] weights, int[] cells) = (_bias[0], _weights, _cells);
        for (int i = 0; i < cells.Length; i++)
        {
            sum += weights[i] * items[cells[i]];
        }

        return sum;
    }

    private void OfRow(double[] items, Span<double> sums)
    {
        (int width, int[] cells, int done) = (sums.Length, _cells, 0);
        _bias.CopyTo(sums);
        Span<Vector<double>> totals = Vectors.Of(sums);
        for (; done + 4 <= cells.Length; done += 4)
        {
            (double a, double b, double c, double d) = (items[cells[done]], items[cells[done + 1]], items[cells[done + 2]], items[cells[done + 3]]);
            Span<double> weights = _weights.AsSpan(done * width, 4 * width);
            Span<Vector<double>> ofA = Vectors.Of(weights), ofB = Vectors.Of(weights.Slice(width));
            Span<Vector<double>> ofC = Vectors.Of(weights.Slice(2 * width)), ofD = Vectors.Of(weights.Slice(3 * width));
            for (int i = 0; i < totals.Length; i++)
            {
                totals[i] = totals[i] + (ofA[i] * a) + (ofB[i] * b) + (ofC[i] * c) + (ofD[i] * d);
            }

            for (int i = totals.Length * Vector<double>.Count; i < width; i++)
            {
                sums[i] = sums[i] + (weights[i] * a) + (weights[width + i] * b) + (weights[(2 * width) + i] * c) + (weights[(3 * width) + i] * d);
            }
        }

        for (; done < cells.Length; done++)
        {
            AddScaled(_weights.AsSpan(done * width, width), items[cells[done]], sums);
        }
    }

    /// <summary>Each cell has <paramref name="vectors"/> vectors of rows. Eight outputs at a time share each load.</summary>
    private void OfBlock(Span<Vector<double>> items, Span<Vector<double>> sums, int vectors)
    {
        (double[] bias, double[] weights, int[] cells) = (_bias, _weights, _cells);
        int output = 0;
        for (; output + 8 <= bias.Length; output += 8)
        {
            for (int lane = 0; lane < vectors; lane++)
            {
                Vector<double> a = new(bias[output]), b = new(bias[output + 1]), c = new(bias[output + 2]), d = new(bias[output + 3]);
                Vector<double> e = new(bias[output + 4]), f = new(bias[output + 5]), g = new(bias[output + 6]), h = new(bias[output + 7]);
                for (int i = 0; i < cells.Length; i++)
                {
                    Vector<double> x = items[(cells[i] * vectors) + lane];
                    var w = new ReadOnlySpan<double>(weights, (i * bias.Length) + output, 8);
                    (a, b, c, d) = (a + (x * w[0]), b + (x * w[1]), c + (x * w[2]), d + (x * w[3]));
                    (e, f, g, h) = (e + (x * w[4]), f + (x * w[5]), g + (x * w[6]), h + (x * w[7]));
                }

                Span<Vector<double>> made = sums.Slice((output * vectors) + lane);
                (made[0], made[vectors], made[2 * vectors], made[3 * vectors]) = (a, b, c, d);
                (made[4 * vectors], made[5 * vectors], made[6 * vectors], made[7 * vectors]) = (e, f, g, h);
            }
        }

        for (; output < bias.Length; output++)
        {
            Span<Vector<double>> made = sums.Slice(output * vectors, vectors);
            made.Fill(new(bias[output]));
            for (int i = 0; i < cells.Length; i++)
            {
                Span<Vector<double>> x = items.Slice(cells[i] * vectors, made.Length);
                var weight = new Vector<double>(weights[(i * bias.Length) + output]);
                for (int lane = 0; lane < made.Length; lane++)
                {
                    made[lane] += x[lane] * weight;
                }
            }
        }
    }
}
