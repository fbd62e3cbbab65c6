using System;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Managed;

/// <summary>Walks trees of any size, eight in step and with no branches, so that their waits for memory overlap.</summary>
internal sealed class TreeWalk(Reader reader)
{
    private const int InStep = 8;

    // The first feature is NaN. A leaf tests that one and has itself as its left child, so a walk stays there.
    private readonly Cells _features = reader.Cells();
    private readonly Node[] _nodes = reader.Items<Node>('s', 16);
    private readonly int[] _roots = reader.Ints();

    // With an output for each tree, a leaf's number is its value. Without, it is the place of the leaf's terms.
    private readonly int[] _outputs = reader.Ints();
    private readonly Term[] _terms = reader.Items<Term>('s', 16);

    public void Add(Frame frame, ref object? scratch, Span<double> sums)
    {
        (int rows, int width) = (frame.Rows, _features.Length);
        Span<double> features = frame.Doubles[_features];
        if (rows > 1)
        {
            features = ByRow(features, rows, (double[])(scratch ??= new double[features.Length]));
        }

        Span<double> leaves = stackalloc double[InStep];
        for (int first = 0; first < _roots.Length; first += InStep)
        {
            for (int row = 0; row < rows; row++)
            {
                Walk(_nodes, features.Slice(row * width, width), _roots.AsSpan(first, InStep), leaves);
                if (_outputs.Length > 0)
                {
                    for (int i = 0; i < leaves.Length; i++)
                    {
                        sums[(_outputs[first + i] * rows) + row] += leaves[i];
                    }
                }
                else
                {
                    AddTerms(leaves, sums.Slice(row), rows);
                }
            }
        }
    }

    private static double[] ByRow(Span<double> features, int rows, double[] turned)
    {
        for (int feature = 0, at = 0, width = features.Length / rows; feature < width; feature++)
        {
            for (int to = feature; to < turned.Length; to += width)
            {
                turned[to] = features[at++];
            }
        }

        return turned;
    }

    private static void Walk(Node[] nodes, Span<double> x, Span<int> roots, Span<double> leaves)
    {
        (int a, int b, int c, int d, int e, int f, int g, int h) = (roots[0], roots[1], roots[2], roots[3], roots[4], roots[5], roots[6], roots[7]);
        int before, after = 0;
        do
        {
            // A child lies after its parent, so the sum stays the same only when all have arrived.
            (a, b, c, d) = (Next(nodes, x, a), Next(nodes, x, b), Next(nodes, x, c), Next(nodes, x, d));
            (e, f, g, h) = (Next(nodes, x, e), Next(nodes, x, f), Next(nodes, x, g), Next(nodes, x, h));
            (before, after) = (after, unchecked(a + b + c + d + e + f + g + h));
        }
        while (before != after);

        (leaves[0], leaves[1], leaves[2], leaves[3]) = (nodes[a].Number, nodes[b].Number, nodes[c].Number, nodes[d].Number);
        (leaves[4], leaves[5], leaves[6], leaves[7]) = (nodes[e].Number, nodes[f].Number, nodes[g].Number, nodes[h].Number);
    }

    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    private static int Next(Node[] nodes, Span<double> x, int at)
    {
        ref Node node = ref nodes[at];
        return node.Left + (x[node.Feature] > node.Number ? 1 : 0);
    }

    private void AddTerms(Span<double> leaves, Span<double> sums, int rows)
    {
        Term[] terms = _terms;
        foreach (double leaf in leaves)
        {
            int at = (int)BitConverter.DoubleToInt64Bits(leaf);
            do
            {
                sums[terms[at].Output * rows] += terms[at].Value;
            }
            while (terms[at++].HasMore != 0);
        }
    }

    /// <summary>A feature above the number goes to the right child, which follows the left one.</summary>
    private readonly struct Node(double number, int feature, int left)
    {
        public double Number { get; } = number;

        public int Feature { get; } = feature;

        public int Left { get; } = left;
    }

    private readonly struct Term(double value, int output, int hasMore)
    {
        public double Value { get; } = value;

        public int Output { get; } = output;

        public int HasMore { get; } = hasMore;
    }
}
