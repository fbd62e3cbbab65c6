using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>The elements of several tensors, end to end.</summary>
internal sealed unsafe class Elements(ElementType type) : IDisposable
{
    private readonly Block content = new();
    private readonly Block ends = new();
    private bool hasNuls;

    public long Count { get; private set; }

    public void Add(nint tensor, long count)
    {
        Count += count;
        if (type == ElementType.String)
        {
            hasNuls |= StringTensors.Gather(tensor, count, content, 0, (long*)ends.Extend(count * sizeof(long)));
        }
        else
        {
            content.Add(count == 0 ? null : (void*)NativeTensors.Data(tensor), type.Bytes(count));
        }
    }

    /// <summary>Writes them as one tensor of rank 1.</summary>
    public void Write(Reply reply)
    {
        ValueWriter.Start(type == ElementType.String ? Tag.Strings : Tag.Copied, type, [Count], reply);
        if (type != ElementType.String)
        {
            reply.Bytes(content.Start, content.Length);
            return;
        }

        long start = reply.Strings.Length;
        reply.Strings.Add(content.Start, content.Length);
        StringTensors.Finish(start, (long*)ends.Start, hasNuls ? Count : 0, reply);
    }

    public void Dispose()
    {
        content.Dispose();
        ends.Dispose();
    }
}
