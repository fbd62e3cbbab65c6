using System.IO.Compression;

namespace OnnxBridge.TestData;

/// <summary>
/// A zip entry from an offset on. ZipArchive does not look at an entry's checksum, and so would hand out damaged
/// numbers as good ones; this does, when the last byte is read.
/// </summary>
internal sealed class CheckedZipStream : Stream
{
    private static readonly uint[] Table = [.. Enumerable.Range(0, 256).Select(index =>
        Enumerable.Range(0, 8).Aggregate((uint)index, (crc, _) => (crc >> 1) ^ ((crc & 1) * 0xEDB88320)))];

    private readonly ZipArchiveEntry entry;
    private readonly Stream content;
    private uint checksum = uint.MaxValue;
    private long position;

    public CheckedZipStream(ZipArchiveEntry entry, long offset)
    {
        this.entry = entry;
        content = entry.Open();
        var passed = new byte[Math.Min(offset, 1 << 16)];
        while (position < offset)
        {
            this.ReadExactly(passed.AsSpan(0, (int)Math.Min(passed.Length, offset - position)));
        }
    }

    public override bool CanRead => true;

    public override bool CanSeek => false;

    public override bool CanWrite => false;

    public override long Length => entry.Length;

    public override long Position { get => position; set => throw new NotSupportedException(); }

    public override int Read(byte[] buffer, int offset, int count) => Checked(buffer.AsSpan(offset, content.Read(buffer, offset, count)));

#if NET
    public override int Read(Span<byte> buffer) => Checked(buffer[..content.Read(buffer)]);
#endif

    public override void Flush()
    {
    }

    public override long Seek(long offset, SeekOrigin origin) => throw new NotSupportedException();

    public override void SetLength(long value) => throw new NotSupportedException();

    public override void Write(byte[] buffer, int offset, int count) => throw new NotSupportedException();

    protected override void Dispose(bool disposing)
    {
        if (disposing)
        {
            content.Dispose();
        }

        base.Dispose(disposing);
    }

    private int Checked(ReadOnlySpan<byte> read)
    {
        foreach (byte next in read)
        {
            checksum = Table[(byte)(checksum ^ next)] ^ (checksum >> 8);
        }

        position += read.Length;
        return position >= entry.Length && ~checksum != entry.Crc32 ? throw new InvalidDataException("it is damaged: its checksum is wrong") : read.Length;
    }
}
