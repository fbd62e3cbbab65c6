using System.Buffers;
using System.IO.MemoryMappedFiles;

namespace OnnxBridge.TestData;

/// <summary>A file as read-only memory, of which only the pages that are looked at are read. No view may outlive it.</summary>
internal sealed unsafe class MappedFile : MemoryManager<byte>
{
    private readonly MemoryMappedViewAccessor view;
    private readonly int length;

    public MappedFile(Entry file, int length)
    {
        using var stream = (FileStream)file.Open(0);
        using var mapping = MemoryMappedFile.CreateFromFile(stream, null, 0, MemoryMappedFileAccess.Read, HandleInheritability.None, leaveOpen: true);
        view = mapping.CreateViewAccessor(0, length, MemoryMappedFileAccess.Read);
        this.length = length;
    }

    private byte* Start => (byte*)view.SafeMemoryMappedViewHandle.DangerousGetHandle();

    public override Span<byte> GetSpan() => new(Start, length);

    public override MemoryHandle Pin(int elementIndex = 0) => new(Start + elementIndex);

    public override void Unpin()
    {
    }

    protected override void Dispose(bool disposing) => view.Dispose();
}
