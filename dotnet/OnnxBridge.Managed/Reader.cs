using System;
using System.IO;
using System.Runtime.InteropServices;

namespace OnnxBridge.Managed;

/// <summary>Reads the fields of a program's file, each of which begins with a letter for its type.</summary>
internal sealed class Reader(Stream stream)
{
    private readonly byte[] _buffer = new byte[16384];

    public long Long() => One('n');

    public int Int() => checked((int)Long());

    public bool Flag() => Long() != 0;

    public Cells Cells() => new(Int(), Int());

    public int[] Ints() => Items<int>('i', sizeof(int));

    public long[] Longs() => Items<long>('l', sizeof(long));

    /// <summary>Numbers that float holds exactly are stored so.</summary>
    public double[] Doubles()
    {
        if (!Flag())
        {
            return Items<double>('d', sizeof(double));
        }

        var items = new double[One('f')];
        for (int done = 0; done < items.Length;)
        {
            foreach (float item in MemoryMarshal.Cast<byte, float>(Next(Math.Min(items.Length - done, _buffer.Length / 4) * 4)))
            {
                items[done++] = item;
            }
        }

        return items;
    }

    public string Text() => Items<char>('c', sizeof(char)).AsSpan().ToString();

    public string[] Texts()
    {
        (string joined, int[] starts) = (Text(), Ints());
        var texts = new string[starts.Length - 1];
        for (int i = 0; i < texts.Length; i++)
        {
            texts[i] = joined.AsSpan(starts[i], starts[i + 1] - starts[i]).ToString();
        }

        return texts;
    }

    /// <summary>Items of one of the three types that a frame holds.</summary>
    public T[] Table<T>() => (T[])(typeof(T) == typeof(double) ? Doubles() : typeof(T) == typeof(long) ? Longs() : (object)Memories());

    /// <summary>Structures of <paramref name="size"/> bytes, as they lie in memory.</summary>
    public T[] Items<T>(char type, int size)
        where T : struct
    {
        var items = new T[One(type)];
        for (int done = 0, count; done < items.Length; done += count)
        {
            count = Math.Min(items.Length - done, _buffer.Length / size);
            Next(count * size).CopyTo(MemoryMarshal.AsBytes(items.AsSpan(done, count)));
        }

        return items;
    }

    /// <summary>At most 16,384 bytes, which the next call overwrites.</summary>
    public ReadOnlySpan<byte> Next(int count)
    {
        for (int done = 0, read; done < count; done += read)
        {
            if ((read = stream.Read(_buffer, done, count - done)) == 0)
            {
                throw new InvalidDataException("It is cut short.");
            }
        }

        return _buffer.AsSpan(0, count);
    }

    private ReadOnlyMemory<char>[] Memories()
    {
        string[] texts = Texts();
        var items = new ReadOnlyMemory<char>[texts.Length];
        for (int i = 0; i < items.Length; i++)
        {
            items[i] = texts[i].AsMemory();
        }

        return items;
    }

    private long One(char type) => Next(1 + sizeof(long))[0] == type
        ? BitConverter.ToInt64(_buffer, 1)
        : throw new InvalidDataException($"It has a field of the type '{(char)_buffer[0]}' where one of '{type}' belongs.");
}
