using System;
using System.IO;

namespace OnnxBridge.Managed;

/// <summary>What surrounds a program in its file: a mark, the format's version, and at the end a CRC-32 of all before it.</summary>
internal static class Envelope
{
    private const uint Version = 1;

    private static ReadOnlySpan<byte> Mark => "ONNXBROW"u8;

    /// <summary>Checks the whole file, and gives a reader that stands at the program.</summary>
    public static Reader Open(Stream stream)
    {
        var reader = new Reader(stream);
        if (stream.Length < 16 || !reader.Next(Mark.Length).SequenceEqual(Mark) || !BitConverter.IsLittleEndian)
        {
            throw new InvalidDataException("It is not a model for the managed runtime.");
        }

        uint version = Number(reader), crc = uint.MaxValue;
        uint[] table = Table();
        stream.Position = 0;
        for (long left = stream.Length - 4; left > 0; left -= 16384)
        {
            crc = Absorbed(crc, reader.Next((int)Math.Min(left, 16384)), table);
        }

        if (~crc != Number(reader))
        {
            throw new InvalidDataException("It is damaged: its checksum is wrong.");
        }

        stream.Position = Mark.Length + 4;
        return version == Version
            ? reader
            : throw new InvalidDataException($"It has the format {version}, and this class reads only {Version}. Generate the class again.");
    }

    private static uint Number(Reader reader) => System.Buffers.Binary.BinaryPrimitives.ReadUInt32LittleEndian(reader.Next(4));

    /// <summary>Takes eight bytes at a time. It is optimized at once, since a process loads its model only at the start.</summary>
#if NET
    [System.Runtime.CompilerServices.MethodImpl(System.Runtime.CompilerServices.MethodImplOptions.AggressiveOptimization)]
#endif
    private static uint Absorbed(uint crc, ReadOnlySpan<byte> bytes, uint[] table)
    {
        for (; bytes.Length >= 8; bytes = bytes.Slice(8))
        {
            crc = table[1792 + (byte)(bytes[0] ^ crc)] ^ table[1536 + (byte)(bytes[1] ^ (crc >> 8))]
                ^ table[1280 + (byte)(bytes[2] ^ (crc >> 16))] ^ table[1024 + (byte)(bytes[3] ^ (crc >> 24))]
                ^ (table[768 + bytes[4]] ^ table[512 + bytes[5]] ^ table[256 + bytes[6]] ^ table[bytes[7]]);
        }

        foreach (byte item in bytes)
        {
            crc = table[(byte)(crc ^ item)] ^ (crc >> 8);
        }

        return crc;
    }

    /// <summary>Item 256 * n + b is the effect of the byte b, followed by n zeros.</summary>
    private static uint[] Table()
    {
        var table = new uint[8 * 256];
        for (uint i = 0; i < 256; i++)
        {
            table[i] = i;
            for (int bit = 0; bit < 8; bit++)
            {
                table[i] = (table[i] >> 1) ^ ((table[i] & 1) * 0xEDB88320);
            }
        }

        for (int i = 256; i < table.Length; i++)
        {
            table[i] = (table[i - 256] >> 8) ^ table[(byte)table[i - 256]];
        }

        return table;
    }
}
