using System.Runtime.InteropServices;
using OnnxBridge.Managed;

namespace OnnxBridge.Interop;

/// <summary>Runs a row program on columns from Python, in blocks and single rows as a generated class does.</summary>
public sealed unsafe class ManagedRuns
{
    private readonly RowProgram _program;

    public ManagedRuns(long address, long length) => _program = new(new UnmanagedMemoryStream((byte*)address, length));

    /// <summary>Each input's or output's name, type and dimensions, as a JSON array.</summary>
    public string Ports(bool ofInputs) => System.Text.Json.JsonSerializer.Serialize(
        (ofInputs ? _program.Inputs : _program.Outputs).Select(port => new object[] { port.Name, port.Type, port.Shape, port.Keys }));

    /// <summary>Both buffers hold, for each port, the number of items in each row and then the items, all as 8 bytes each.</summary>
    /// <remarks>A text's item is its length. All the letters follow a port's items, filled up to a multiple of 8 bytes.</remarks>
    public byte[] Run(int rows, long address, int length)
    {
        var given = new ReadOnlySpan<long>((void*)address, length / sizeof(long));
        var inputs = new Column[_program.Inputs.Length];
        for (int i = 0; i < inputs.Length; i++)
        {
            inputs[i] = new(_program.Inputs[i], rows, ref given);
        }

        Column[] outputs = Array.ConvertAll(_program.Outputs, port => new Column(port));
        for (int done = 0; done < rows;)
        {
            Frame frame = rows - done >= _program.BlockRows ? _program.Block : _program.Single;
            for (int row = 0; row < frame.Rows; row++)
            {
                Array.ForEach(inputs, input => input.Feed(frame, row, done + row));
            }

            _program.Run(frame);
            for (int row = 0; row < frame.Rows; row++, done++)
            {
                Array.ForEach(outputs, output => output.Collect(frame, row));
            }
        }

        return MemoryMarshal.AsBytes<long>(outputs.SelectMany(output => output.Words()).ToArray()).ToArray();
    }

    private sealed class Column(Port port)
    {
        private readonly List<long> _lengths = [], _items = [];
        private readonly List<string> _texts = [];
        private int _next;

        public Column(Port port, int rows, ref ReadOnlySpan<long> given)
            : this(port)
        {
            _lengths.AddRange(given[..rows]);
            _items.AddRange(given.Slice(rows, (int)_lengths.Sum()));
            given = given[(rows + _items.Count)..];
            if (IsText)
            {
                int at = 0;
                foreach (int length in _items)
                {
                    _texts.Add(MemoryMarshal.Cast<long, char>(given).Slice((at += length) - length, length).ToString());
                }

                given = given[((at + 3) / 4)..];
            }
        }

        private bool IsText => port.Type == "string";

        private bool IsDouble => port.Type is "double" or "float" or "bool";

        public void Feed(Frame frame, int row, int source)
        {
            int count = (int)_lengths[source], size = count * frame.Rows;
            if (!port.Cells.IsList && count != port.Cells.Length)
            {
                throw new ArgumentException($"The input {port.Name} takes {port.Cells.Length} values for a row, and got {count}.");
            }

            Span<ReadOnlyMemory<char>> texts = IsText ? frame.Texts.Sized(port.Cells, size) : default;
            Span<long> numbers = IsText ? default
                : IsDouble ? MemoryMarshal.Cast<double, long>(frame.Doubles.Sized(port.Cells, size))
                : frame.Longs.Sized(port.Cells, size);
            for (int at = row; at < size; at += frame.Rows, _next++)
            {
                if (IsText)
                {
                    texts[at] = _texts[_next].AsMemory();
                }
                else
                {
                    numbers[at] = _items[_next];
                }
            }
        }

        public void Collect(Frame frame, int row)
        {
            Span<ReadOnlyMemory<char>> texts = IsText ? frame.Texts[port.Cells] : default;
            Span<long> numbers = IsText ? default : IsDouble ? MemoryMarshal.Cast<double, long>(frame.Doubles[port.Cells]) : frame.Longs[port.Cells];
            _lengths.Add((texts.Length + numbers.Length) / frame.Rows);
            for (int at = row; at < texts.Length + numbers.Length; at += frame.Rows)
            {
                _items.Add(IsText ? texts[at].Length : numbers[at]);
                if (IsText)
                {
                    _texts.Add(texts[at].ToString());
                }
            }
        }

        public IEnumerable<long> Words() =>
            _lengths.Concat(_items).Concat(MemoryMarshal.Cast<char, long>((string.Concat(_texts) + "\0\0\0").AsSpan()).ToArray());
    }
}
