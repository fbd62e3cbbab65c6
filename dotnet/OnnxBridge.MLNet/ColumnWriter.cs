using System.Text;
using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Transforms.Image;
using OnnxBridge.Interop;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.MLNet;

/// <summary>Gathers a column row by row, in the layout of <see cref="ColumnsView"/>. Sparse vectors become dense.</summary>
internal sealed unsafe class ColumnWriter
{
    private readonly Block starts = new(), offsets = new(), items = new();

    private ColumnWriter()
    {
        starts.Add(0);
        offsets.Add(0);
    }

    public Action AddRow { get; private set; } = () => { };

    /// <summary><paramref name="source"/> is a cursor, or a column's annotations.</summary>
    public static ColumnWriter For(object source, DataViewSchema.Column column)
    {
        var writer = new ColumnWriter();
        writer.AddRow = column.Type.Item() switch
        {
            TextDataViewType => writer.Text(source, column),
            DateTimeDataViewType => writer.Times(source, column),
            ImageDataViewType => writer.Pixels(source, column),
            var item => Generic.Call<Action>(typeof(ColumnWriter), nameof(Numbers), item.RawType, writer, source, column),
        };
        return writer;
    }

    /// <summary>Gives Python the three blocks, with no copy.</summary>
    public void Hand(Reply reply)
    {
        foreach (Block block in (Block[])[starts, offsets, items])
        {
            reply.Hand(block);
            reply.Word((long)block.Start);
            reply.Word(block.Length);
        }
    }

    private static ValueGetter<T> Getter<T>(object source, DataViewSchema.Column column) =>
        source is DataViewRow row ? row.GetGetter<T>(column) : ((DataViewSchema.Annotations)source).GetGetter<T>(column);

    private static Action Numbers<T>(ColumnWriter writer, object source, DataViewSchema.Column column)
        where T : unmanaged
    {
        Block items = writer.items;
        if (column.Type is not VectorDataViewType)
        {
            ValueGetter<T> get = Getter<T>(source, column);
            return () => get(ref *(T*)items.Extend(sizeof(T)));
        }

        ValueGetter<VBuffer<T>> getVector = Getter<VBuffer<T>>(source, column);
        VBuffer<T> vector = default;
        return () =>
        {
            getVector(ref vector);
            vector.CopyTo(new Span<T>(items.Extend((long)vector.Length * sizeof(T)), vector.Length));
            writer.starts.Add(items.Length / sizeof(T));
        };
    }

    private Action Times(object source, DataViewSchema.Column column)
    {
        ValueGetter<DateTime> get = Getter<DateTime>(source, column);
        DateTime time = default;
        return () =>
        {
            get(ref time);
            items.Add(Timestamps.ToMicroseconds(time));
        };
    }

    /// <summary>A picture is a vector of bytes: red, green, blue and alpha for each pixel, row by row.</summary>
    private Action Pixels(object source, DataViewSchema.Column column)
    {
        ValueGetter<MLImage> get = Getter<MLImage>(source, column);
        MLImage picture = null!;
        return () =>
        {
            get(ref picture);
            var bytes = new Span<byte>(items.Extend(picture.Pixels.Length), picture.Pixels.Length);
            picture.Pixels.CopyTo(bytes);
            if (picture.PixelFormat == MLPixelFormat.Bgra32)
            {
                for (int at = 0; at < bytes.Length; at += 4)
                {
                    (bytes[at], bytes[at + 2]) = (bytes[at + 2], bytes[at]);
                }
            }

            starts.Add(items.Length);
        };
    }

    private Action Text(object source, DataViewSchema.Column column)
    {
        if (column.Type is not VectorDataViewType)
        {
            ValueGetter<ReadOnlyMemory<char>> get = Getter<ReadOnlyMemory<char>>(source, column);
            ReadOnlyMemory<char> text = default;
            return () =>
            {
                get(ref text);
                Add(text.Span);
            };
        }

        var getVector = Getter<VBuffer<ReadOnlyMemory<char>>>(source, column);
        VBuffer<ReadOnlyMemory<char>> vector = default;
        return () =>
        {
            getVector(ref vector);
            foreach (ReadOnlyMemory<char> text in vector.DenseValues())
            {
                Add(text.Span);
            }

            starts.Add((offsets.Length / sizeof(long)) - 1);
        };
    }

    private void Add(ReadOnlySpan<char> text)
    {
        int room = Encoding.UTF8.GetMaxByteCount(text.Length);
        int unused = room - Encoding.UTF8.GetBytes(text, new Span<byte>(items.Extend(room), room));
        items.Length -= unused;
        offsets.Add(items.Length);
    }
}
