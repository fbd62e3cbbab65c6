using System.Text;

namespace OnnxBridge.Interop.Wire;

/// <summary>Gathers the answer to one call: words, the bytes that they point into, strings, and objects for Python to own.</summary>
internal sealed unsafe class Reply
{
    /// <summary>The size of the buffer that Python passes.</summary>
    private const int Capacity = 8192;

    private const int HeaderWords = 6;

    [ThreadStatic]
    private static Reply? current;

    private readonly List<IDisposable> handed = [];
    private Block words = new();
    private Block bytes = new();

    /// <summary>
    /// The elements of string tensors, each closed by a NUL. No word gives their lengths, so the words of a reply depend
    /// only on its types and shapes.
    /// </summary>
    public Block Strings { get; private set; } = new();

    /// <summary>This thread's reply. A call that Python makes inside another gets one of its own.</summary>
    public static Reply Borrow()
    {
        (Reply reply, current) = (current ?? new(), null);
        return reply;
    }

    public void GiveBack() => current = this;

    public void Word(long word) => words.Add(word);

    public void Shape(long[] shape)
    {
        Word(shape.Length);
        foreach (long dim in shape)
        {
            Word(dim);
        }
    }

    /// <summary>Copies the data, and writes where it starts and how long it is.</summary>
    public void Bytes(void* data, long length)
    {
        Word(bytes.Length);
        Word(length);
        bytes.Add(data, length);
    }

    public void Bytes(ReadOnlySpan<byte> content)
    {
        fixed (byte* data = content)
        {
            Bytes(data, content.Length);
        }
    }

    public void Text(string text) => Bytes(Encoding.UTF8.GetBytes(text));

    /// <summary>Takes an object over for Python, and writes its place among this reply's handles.</summary>
    public void Hand(IDisposable owned)
    {
        handed.Add(owned);
        Word(handed.Count - 1);
    }

    /// <summary>Forgets what was gathered, and frees what it had taken over.</summary>
    public void Discard()
    {
        handed.ForEach(owned => owned.Dispose());
        Clear();
    }

    /// <summary>
    /// Writes the header (the strings' length, the outcome, counts of words, handles and bytes, and whether they follow
    /// it), then words, handles, bytes and strings. When they do not fit, the header is followed by a handle and an
    /// address for the words and handles, and the same for the bytes and for the strings.
    /// </summary>
    public void Send(long outcome, long* destination)
    {
        destination[0] = Strings.Length;
        destination[1] = outcome;
        destination[2] = words.Length / sizeof(long);
        destination[3] = handed.Count;
        destination[4] = bytes.Length;
        foreach (IDisposable owned in handed)
        {
            words.Add(Handles.Add(owned));
        }

        long* body = destination + HeaderWords;
        bool fits = (HeaderWords * sizeof(long)) + words.Length + bytes.Length + Strings.Length <= Capacity;
        destination[5] = fits ? 1 : 0;
        if (fits)
        {
            Strings.CopyTo(bytes.CopyTo(words.CopyTo((byte*)body)));
        }
        else
        {
            (body[0], body[1], body[2], body[3]) = (Handles.Add(words), (long)words.Start, Handles.Add(bytes), (long)bytes.Start);
            (body[4], body[5]) = (Handles.Add(Strings), (long)Strings.Start);
            (words, bytes, Strings) = (new(), new(), new());
        }

        Clear();
    }

    private void Clear()
    {
        handed.Clear();
        words.Length = bytes.Length = Strings.Length = 0;
    }
}
