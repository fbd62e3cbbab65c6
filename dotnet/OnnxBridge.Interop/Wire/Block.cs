using System.Runtime.InteropServices;

namespace OnnxBridge.Interop.Wire;

/// <summary>Native memory that grows at its end.</summary>
internal sealed unsafe class Block : IDisposable
{
    private long capacity;

    ~Block() => NativeMemory.Free(Start);

    public byte* Start { get; private set; }

    public long Length { get; set; }

    /// <summary>Room for so many more bytes, valid until the block grows again.</summary>
    public byte* Extend(long bytes)
    {
        if (Length + bytes > capacity)
        {
            long larger = Math.Max(Length + bytes, Math.Max(1024, 2 * capacity));
            Start = (byte*)NativeMemory.Realloc(Start, (nuint)larger);
            capacity = larger;
        }

        Length += bytes;
        return Start + Length - bytes;
    }

    public void Add(long word) => *(long*)Extend(sizeof(long)) = word;

    public void Add(void* data, long bytes) => Buffer.MemoryCopy(data, Extend(bytes), bytes, bytes);

    /// <summary>Returns the address after the copy.</summary>
    public byte* CopyTo(byte* destination)
    {
        Buffer.MemoryCopy(Start, destination, Length, Length);
        return destination + Length;
    }

    public void Dispose()
    {
        NativeMemory.Free(Start);
        Start = null;
        Length = capacity = 0;
        GC.SuppressFinalize(this);
    }
}
