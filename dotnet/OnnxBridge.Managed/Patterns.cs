using System;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Managed;

/// <summary>Gives each code point a number, which is that of the range in which it lies.</summary>
internal sealed class CodeClasses
{
    private readonly int[] _starts, _classes, _ascii = new int[128];

    public CodeClasses(Reader reader)
    {
        (_starts, _classes) = (reader.Ints(), reader.Ints());
        for (int code = 0; code < _ascii.Length; code++)
        {
            _ascii[code] = Of(code);
        }
    }

    /// <summary>How many UTF-16 units the code point at this place has.</summary>
    public static int Width(ReadOnlySpan<char> text, int at) =>
        char.IsHighSurrogate(text[at]) && at + 1 < text.Length && char.IsLowSurrogate(text[at + 1]) ? 2 : 1;

    /// <summary>The place of the code point that ends here.</summary>
    public static int Before(ReadOnlySpan<char> text, int at) => at - (at > 1 ? Width(text, at - 2) : 1);

    public static int CodeAt(ReadOnlySpan<char> text, int at) => Width(text, at) == 2 ? char.ConvertToUtf32(text[at], text[at + 1]) : text[at];

    public int Of(int code) => Array.BinarySearch(_starts, code) is var found && found < 0 ? _classes[~found - 1] : _classes[found];

    /// <summary>The class of the code point at this place, which then moves past it.</summary>
    [MethodImpl(MethodImplOptions.AggressiveInlining)]
    public int Next(ReadOnlySpan<char> text, ref int at)
    {
        int code = text[at++];
        if (code < 128)
        {
            return _ascii[code];
        }

        code = CodeAt(text, at - 1);
        at += code > 0xFFFF ? 1 : 0;
        return Of(code);
    }
}

/// <summary>A finite automaton that tells whether the whole of a text matches a pattern. In state 0, none can.</summary>
internal sealed class FullMatcher(Reader reader)
{
    private readonly CodeClasses _classes = new(reader);
    private readonly int _width = reader.Int();
    private readonly int[] _next = reader.Ints(), _accepts = reader.Ints();

    public bool Matches(ReadOnlySpan<char> text)
    {
        int state = 1;
        for (int at = 0; at < text.Length && state != 0;)
        {
            state = _next[(state * _width) + _classes.Next(text, ref at)];
        }

        return _accepts[state] != 0;
    }
}

/// <summary>One thread's memory for the parts of a text.</summary>
internal sealed class TextParts
{
    /// <summary>Where each part starts and ends, in turn.</summary>
    public Growing<int> Bounds { get; } = new();

    public Growing<int> States { get; } = new();
}

/// <summary>Finds a pattern's matches in linear time: by a pass backwards and one forwards, or as the runs of one set.</summary>
internal sealed class Finder(Reader reader)
{
    private const int Starts = 1, InMatch = 2, InGroup = 4, OpensGroup = 8;
    private readonly CodeClasses _classes = new(reader);
    private readonly int _shortestRun = reader.Int(), _backWidth = reader.Int(), _forthWidth = reader.Int();
    private readonly int[] _backward = reader.Ints(), _forward = reader.Ints(), _marks = reader.Ints();

    /// <summary>Where each match starts and ends, in turn.</summary>
    public Span<int> Matches(ReadOnlySpan<char> text, TextParts parts)
    {
        Growing<int> bounds = parts.Bounds;
        bounds.Resized(0);
        if (_shortestRun > 0)
        {
            return Runs(text, bounds);
        }

        Span<int> aheads = Aheads(text, parts);
        for (int at = 0, state = 0; at < text.Length;)
        {
            int mark = _marks[state = _forward[(state * _forthWidth) + aheads[at]]];
            if ((mark & Starts) != 0)
            {
                bounds.Add(at);
                bounds.Add(at);
            }

            at += CodeClasses.Width(text, at);
            if ((mark & InMatch) != 0)
            {
                bounds.Span[bounds.Count - 1] = at;
            }
        }

        return bounds.Span;
    }

    /// <summary>For a search that marks a group of the first match: whether it takes part in one, and where.</summary>
    public bool Group(ReadOnlySpan<char> text, TextParts parts, out int start, out int length)
    {
        Span<int> aheads = Aheads(text, parts);
        int seen = start = length = 0;
        for (int at = 0, state = 0, width; at <= text.Length; at += width)
        {
            int mark = _marks[state = _forward[(state * _forthWidth) + aheads[at]]];
            (seen, width) = (seen | mark, at < text.Length ? CodeClasses.Width(text, at) : 1);
            if ((mark & InGroup) != 0)
            {
                (start, length) = (length == 0 ? at : start, length + width);
            }
        }

        return (seen & OpensGroup) != 0;
    }

    private Span<int> Runs(ReadOnlySpan<char> text, Growing<int> bounds)
    {
        CodeClasses classes = _classes;
        for (int at = 0; at < text.Length;)
        {
            (int start, int end, int count) = (at, at, 0);
            while (at < text.Length && classes.Next(text, ref at) != 0)
            {
                (end, count) = (at, count + 1);
            }

            if (count >= _shortestRun)
            {
                bounds.Add(start);
                bounds.Add(end);
            }
        }

        return bounds.Span;
    }

    private Span<int> Aheads(ReadOnlySpan<char> text, TextParts parts)
    {
        Span<int> aheads = parts.States.Resized(text.Length + 1);
        for (int at = text.Length, state = aheads[at] = 0; at > 0;)
        {
            int place = at = CodeClasses.Before(text, at);
            aheads[at] = state = _backward[(state * _backWidth) + _classes.Next(text, ref place)];
        }

        return aheads;
    }
}
