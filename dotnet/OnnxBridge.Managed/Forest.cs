using System;

namespace OnnxBridge.Managed;

/// <summary>Some numbers plus what decision trees add to them, rounded to floats. Python has chosen a way for each tree.</summary>
internal sealed class Forest : Kernel
{
    private readonly double[] _base;
    private readonly LeafMasks[] _masks;
    private readonly TreeWalk? _walk;
    private readonly Cells _result;

    public Forest(Reader reader)
    {
        (_base, _masks) = (reader.Doubles(), new LeafMasks[reader.Int()]);
        for (int i = 0; i < _masks.Length; i++)
        {
            _masks[i] = new(reader);
        }

        (_walk, _result) = (reader.Flag() ? new(reader) : null, reader.Cells());
    }

    public override void Run(Frame frame)
    {
        Span<double> sums = frame.Doubles[_result];
        for (int output = 0, at = 0; output < _base.Length; output++)
        {
            for (int end = at + frame.Rows; at < end; at++)
            {
                sums[at] = _base[output];
            }
        }

        foreach (LeafMasks masks in _masks)
        {
            masks.Add(frame.Doubles.Items, frame.Rows, sums);
        }

        _walk?.Add(frame, ref frame.ScratchOf(this), sums);
        foreach (ref double sum in sums)
        {
            sum = (float)sum;
        }
    }
}
