using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>The elements of one or more tensors, end to end.</summary>
internal sealed unsafe class Elements(ElementType type) : IDisposable
{
    private readonly Block content = new();
    private readonly Block ends = new();
    private bool hasNuls;

    public long Count { get; private set; }

    public void Add(nint tensor, long count)
    {
        Count += count;
        if (type != ElementType.String || count == 0)
        {
            content.Add(count == 0 ? null : (void*)NativeTensors.Data(tensor), type.Bytes(count));
            return;
        }

        // The strings come end to end. Each is then moved up, the last first, to make room for the NUL after it.
        long before = content.Length, end = NativeTensors.StringBytes(tensor);
        byte* text = content.Extend(end + count);
        long* places = (long*)ends.Extend(count * sizeof(long));
        NativeTensors.CopyStrings(tensor, text, end, places, count);
        hasNuls |= end > int.MaxValue || new ReadOnlySpan<byte>(text, (int)end).Contains((byte)0);
        for (long index = count - 1; index >= 0; index--)
        {
            long start = places[index];
            Buffer.MemoryCopy(text + start, text + start + index, end - start, end - start);
            text[end + index] = 0;
            (places[index], end) = (before + end + index, start);
        }
    }

    public void Write(long[] shape, Reply reply)
    {
        ValueWriter.Start(type == ElementType.String ? Tag.Strings : Tag.Copied, type, shape, reply);
        if (type != ElementType.String)
        {
            reply.Bytes(content.Start, content.Length);
            return;
        }

        reply.Word(hasNuls ? 1 : 0);
        if (hasNuls)
        {
            reply.Bytes(content.Start, content.Length);
            reply.Bytes(ends.Start, ends.Length);
        }
        else
        {
            reply.Strings(content);
        }
    }

    public void Dispose()
    {
        content.Dispose();
        ends.Dispose();
    }
}
