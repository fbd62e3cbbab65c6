using System;

namespace OnnxBridge.Managed;

/// <summary>The probabilities of classes from those of their pairs, by libsvm's iteration, which stops where that does.</summary>
internal sealed class Coupling(Reader reader) : Kernel
{
    private readonly int _count = reader.Int();
    private readonly Cells _wins = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        int count = _count, rows = frame.Rows;
        Span<double> wins = frame.Doubles[_wins], result = frame.Doubles[_result];
        Span<double> scratch = (double[])(frame.ScratchOf(this) ??= new double[count * (count + 2)]);
        Span<double> shares = scratch.Slice(0, count), products = scratch.Slice(count, count), matrix = scratch.Slice(2 * count);
        for (int row = 0; row < rows; row++)
        {
            matrix.Clear();
            for (int i = 0, at = row; i < count; i++)
            {
                for (int j = i + 1; j < count; j++, at += rows)
                {
                    matrix[i * (count + 1)] += (1 - wins[at]) * (1 - wins[at]);
                    matrix[j * (count + 1)] += wins[at] * wins[at];
                    matrix[(i * count) + j] = matrix[(j * count) + i] = -wins[at] * (1 - wins[at]);
                }
            }

            shares.Fill(1.0 / count);
            for (int round = 0; round < Math.Max(100, count) && Improved(matrix, shares, products); round++)
            {
            }

            for (int i = 0; i < count; i++)
            {
                result[(i * rows) + row] = shares[i];
            }
        }
    }

    /// <summary>One round, unless the shares are near enough.</summary>
    private static bool Improved(Span<double> matrix, Span<double> shares, Span<double> products)
    {
        (int count, double total, double error) = (shares.Length, 0, 0);
        for (int i = 0; i < count; i++)
        {
            products[i] = 0;
            for (int j = 0; j < count; j++)
            {
                products[i] += matrix[(i * count) + j] * shares[j];
            }

            total += shares[i] * products[i];
        }

        foreach (double product in products)
        {
            error = Math.Max(error, Math.Abs(product - total));
        }

        for (int i = 0; i < count && error > 0.005 / count; i++)
        {
            double own = matrix[i * (count + 1)], step = (total - products[i]) / own;
            shares[i] += step;
            total = (total + (step * ((step * own) + (2 * products[i])))) / (1 + step) / (1 + step);
            for (int j = 0; j < count; j++)
            {
                products[j] = (products[j] + (step * matrix[(i * count) + j])) / (1 + step);
                shares[j] /= 1 + step;
            }
        }

        return error > 0.005 / count;
    }
}
