using System.Buffers;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>Writes the elements of string tensors into a reply, each closed by a NUL.</summary>
internal static unsafe class StringTensors
{
    public static void Write(nint tensor, long count, Reply reply)
    {
        long start = reply.Strings.Length;
        long[] ends = ArrayPool<long>.Shared.Rent(checked((int)count));
        fixed (long* first = ends)
        {
            Finish(start, Gather(tensor, count, reply.Strings, first), first, count, start, reply);
        }

        ArrayPool<long>.Shared.Return(ends);
    }

    /// <summary>Adds the strings to a block, and notes where in it each ends. Returns whether any may hold a NUL.</summary>
    public static bool Gather(nint tensor, long count, Block block, long* ends)
    {
        if (count == 0)
        {
            return false;
        }

        long before = block.Length, end = NativeTensors.StringBytes(tensor);
        byte* text = block.Extend(end + count);
        NativeTensors.CopyStrings(tensor, text, end, ends, count);
        bool hasNuls = end > int.MaxValue || new ReadOnlySpan<byte>(text, (int)end).Contains((byte)0);

        // The strings come end to end. Each is then moved up, the last first, to make room for the NUL after it.
        for (long index = count - 1; index >= 0; index--)
        {
            long start = ends[index];
            Buffer.MemoryCopy(text + start, text + start + index, end - start, end - start);
            text[end + index] = 0;
            (ends[index], end) = (before + end + index, start);
        }

        return hasNuls;
    }

    /// <summary>
    /// Ends a tensor whose elements are the reply's strings from <paramref name="start"/> on. If they hold NULs of their
    /// own, they move to its bytes, followed by their ends and the place from which those count.
    /// </summary>
    public static void Finish(long start, bool hasNuls, long* ends, long count, long origin, Reply reply)
    {
        reply.Word(hasNuls ? 1 : 0);
        if (hasNuls)
        {
            reply.Bytes(reply.Strings.Start + start, reply.Strings.Length - start);
            reply.Bytes(ends, count * sizeof(long));
            reply.Word(origin);
            reply.Strings.Length = start;
        }
    }
}
