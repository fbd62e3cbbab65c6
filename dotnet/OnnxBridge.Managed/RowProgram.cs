using System;
using System.Collections.Generic;
using System.IO;
using System.Threading;

namespace OnnxBridge.Managed;

/// <summary>A model as a list of kernels for one row. It runs on one row, or on a block of rows in step.</summary>
internal sealed class RowProgram : IDisposable
{
    private const int LongText = 1 << 18;
    private readonly Layout<double> _doubles;
    private readonly Layout<long> _longs;
    private readonly Layout<ReadOnlyMemory<char>> _texts;
    private readonly Kernel[] _kernels;
    private readonly ThreadLocal<Frame?> _single = new(), _block = new();

    // The inputs with whose length a frame's memory grows.
    private readonly Port[] _growingInputs;

    /// <param name="stream">The whole of a file. It must be able to seek.</param>
    /// <exception cref="InvalidDataException">The file is damaged, or of another kind or format.</exception>
    public RowProgram(Stream stream)
    {
        Reader reader = Envelope.Open(stream);
        (Inputs, Outputs, BlockRows) = (Port.ReadAll(reader), Port.ReadAll(reader), reader.Int());
        (_doubles, _longs, _texts) = (new(reader), new(reader), new(reader));
        _kernels = new Kernel[reader.Int()];
        for (int i = 0; i < _kernels.Length; i++)
        {
            _kernels[i] = Kernels.Read(reader);
            _kernels[i].Number = i;
        }

        bool grows = Array.Exists(_kernels, kernel => kernel is TextEdit or ConcatTexts or Terms or TokenizeWords or TokenizeCharacters);
        _growingInputs = grows ? Array.FindAll(Inputs, port => port.Type == "string") : [];
        (string[] keys, string[] values) = (reader.Texts(), reader.Texts());
        for (int i = 0; i < keys.Length; i++)
        {
            Metadata[keys[i]] = values[i];
        }
    }

    public Port[] Inputs { get; }

    public Port[] Outputs { get; }

    /// <summary>The metadata of the ONNX file that was proven with this program.</summary>
    public Dictionary<string, string> Metadata { get; } = [];

    /// <summary>The number of rows in <see cref="Block"/>.</summary>
    public int BlockRows { get; }

    /// <summary>This thread's frame for one row.</summary>
    public Frame Single => _single.Value ??= NewFrame(1);

    /// <summary>This thread's frame for a block. Every row of it must be filled before a run.</summary>
    public Frame Block => BlockRows == 1 ? Single : _block.Value ??= NewFrame(BlockRows);

    /// <exception cref="ArgumentException">The model has no answer for a row, as ONNX Runtime has none.</exception>
    public void Run(Frame frame)
    {
        if (_growingInputs.Length > 0)
        {
            ForgetIfLong(frame);
        }

        frame.Begin();
        foreach (Kernel kernel in _kernels)
        {
            kernel.Run(frame);
        }
    }

    /// <summary>Runs that are under way end as usual.</summary>
    public void Dispose()
    {
        _single.Dispose();
        _block.Dispose();
    }

    /// <summary>A frame grows to many times the size of a text. After a very long one, the thread gets a new frame.</summary>
    private void ForgetIfLong(Frame frame)
    {
        foreach (Port port in _growingInputs)
        {
            foreach (ReadOnlyMemory<char> text in frame.Texts[port.Cells])
            {
                if (text.Length > LongText)
                {
                    (frame.Rows == 1 ? _single : _block).Value = null;
                }
            }
        }
    }

    private Frame NewFrame(int rows) => new(rows, _doubles, _longs, _texts, _kernels.Length);
}

/// <summary>An input or an output, and where its items for one row lie.</summary>
internal sealed class Port(Reader reader)
{
    public string Name { get; } = reader.Text();

    /// <summary>ONNX's name for the type of its items, in lower case, such as "float", "int64" or "string".</summary>
    public string Type { get; } = reader.Text();

    /// <summary>The dimensions of one row. That of a list is -1.</summary>
    public int[] Shape { get; } = reader.Ints();

    /// <summary>If the ONNX file gives the items as a map, the key of each.</summary>
    public string[] Keys { get; } = reader.Texts();

    public Cells Cells { get; } = reader.Cells();

    public static Port[] ReadAll(Reader reader)
    {
        var ports = new Port[reader.Int()];
        for (int i = 0; i < ports.Length; i++)
        {
            ports[i] = new(reader);
        }

        return ports;
    }
}
