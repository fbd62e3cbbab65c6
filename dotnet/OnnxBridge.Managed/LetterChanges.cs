using System;

namespace OnnxBridge.Managed;

/// <summary>Changes the case and the accents of a text by a table, as Python does.</summary>
internal sealed class LetterChanges(Reader reader)
{
    private const int Cased = 1, Skipped = 2;

    // The 26 letters of ASCII from the first on are moved by the shift.
    private readonly int _first = reader.Int(), _shift = reader.Int(), _growth = reader.Int();
    private readonly NumberTable _codes = new(reader.Longs());
    private readonly string _joined = reader.Text();
    private readonly int[] _starts = reader.Ints();
    private readonly CodeClasses _removed = new(reader);
    private readonly CodeClasses? _aroundSigma = reader.Flag() ? new(reader) : null;

    public ReadOnlyMemory<char> Changed(Frame frame, ReadOnlySpan<char> text)
    {
        Span<char> room = frame.Room(text.Length);
        (int at, int first, int shift) = (0, _first, _shift);
        for (; at < text.Length && text[at] < 128; at++)
        {
            room[at] = (char)(text[at] + (unchecked((uint)(text[at] - first)) < 26 ? shift : 0));
        }

        return frame.Keep(at == text.Length ? at : WriteAny(text, frame));
    }

    private int WriteAny(ReadOnlySpan<char> text, Frame frame)
    {
        int size = text.Length, used = 0;
        foreach (char unit in text)
        {
            size = checked(size + (unit < 128 ? 0 : _growth));
        }

        Span<char> room = frame.Room(size);
        for (int at = 0, width; at < text.Length; at += width)
        {
            (int code, width) = (CodeClasses.CodeAt(text, at), CodeClasses.Width(text, at));
            if (code < 128)
            {
                room[used++] = (char)(code + (unchecked((uint)(code - _first)) < 26 ? _shift : 0));
                continue;
            }

            ReadOnlySpan<char> letter = text.Slice(at, width);
            if (code == 0x3A3 && _aroundSigma is not null)
            {
                letter = (EndsWord(text, at, _aroundSigma) ? "\u03c2" : "\u03c3").AsSpan();
                code = letter[0];
            }

            if (_codes.Find(code) is var place && place < _codes.Count)
            {
                letter = _joined.AsSpan(_starts[place], _starts[place + 1] - _starts[place]);
            }
            else if (_removed.Of(code) != 0)
            {
                continue;
            }

            letter.CopyTo(room.Slice(used));
            used += letter.Length;
        }

        return used;
    }

    private static bool EndsWord(ReadOnlySpan<char> text, int sigma, CodeClasses classes)
    {
        int before = Skipped, after = Skipped;
        for (int at = sigma; at > 0 && before == Skipped;)
        {
            before = classes.Of(CodeClasses.CodeAt(text, at = CodeClasses.Before(text, at)));
        }

        for (int at = sigma + 1; at < text.Length && after == Skipped;)
        {
            after = classes.Next(text, ref at);
        }

        return before == Cased && after != Cased;
    }
}
