using System.Text;

namespace OnnxBridge.Interop.Wire;

/// <summary>Reads, in order, the words and buffers of one call. Python keeps them alive until it returns.</summary>
internal sealed unsafe class Request(long* words, nint* buffers)
{
    private nint* buffers = buffers;

    /// <summary>The next word, for a reader that looks ahead.</summary>
    public long* Next { get; set; } = words;

    public long Word() => *Next++;

    public int Int() => checked((int)Word());

    public nint Buffer() => *buffers++;

    public T Handle<T>()
        where T : IDisposable => Handles.Get<T>(Word());

    /// <summary>Null for the handle 0.</summary>
    public T? Optional<T>()
        where T : class, IDisposable => Word() is not 0 and long handle ? Handles.Get<T>(handle) : null;

    public long[] Shape()
    {
        int rank = Int();
        long[] shape = new ReadOnlySpan<long>(Next, rank).ToArray();
        Next += rank;
        return shape;
    }

    public ReadOnlySpan<byte> Bytes() => new((void*)Buffer(), Int());

    public string Text() => Encoding.UTF8.GetString(Bytes());

    public Dictionary<string, string> Pairs()
    {
        var pairs = new Dictionary<string, string>();
        for (int left = Int(); left > 0; left--)
        {
            pairs[Text()] = Text();
        }

        return pairs;
    }
}
