using System.Buffers;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>Writes the elements of string tensors into a reply, each closed by a NUL.</summary>
internal static unsafe class StringTensors
{
    public static void Write(nint tensor, long count, Reply reply)
    {
        long start = reply.Strings.Length;
        long[] rented = ArrayPool<long>.Shared.Rent(checked((int)count));
        fixed (long* ends = rented)
        {
            bool holdsNuls = Gather(tensor, count, reply.Strings, start, ends);
            Finish(start, ends, holdsNuls ? count : 0, reply);
        }

        ArrayPool<long>.Shared.Return(rented);
    }

    /// <summary>
    /// Adds the strings to a block, and notes where each ends, counted from <paramref name="origin"/>.
    /// Returns whether any may hold a NUL of its own.
    /// </summary>
    public static bool Gather(nint tensor, long count, Block block, long origin, long* ends)
    {
        if (count == 0)
        {
            return false;
        }

        long before = block.Length - origin, end = NativeTensors.StringBytes(tensor);
        byte* text = block.Extend(end + count);
        NativeTensors.CopyStrings(tensor, text, end, ends, count);
        bool holdsNuls = end > int.MaxValue || new ReadOnlySpan<byte>(text, (int)end).Contains((byte)0);

        // The strings come end to end. Each is then moved up, the last first, to make room for the NUL after it.
        for (long index = count - 1; index >= 0; index--)
        {
            long start = ends[index];
            Buffer.MemoryCopy(text + start, text + start + index, end - start, end - start);
            text[end + index] = 0;
            (ends[index], end) = (before + end + index, start);
        }

        return holdsNuls;
    }

    /// <summary>Writes where a tensor lies among the reply's strings, and the ends that its NULs do not show.</summary>
    public static void Finish(long start, long* ends, long count, Reply reply)
    {
        long* bounds = stackalloc long[] { start, reply.Strings.Length };
        reply.Bytes(bounds, 2 * sizeof(long));
        reply.Bytes(ends, count * sizeof(long));
    }
}
