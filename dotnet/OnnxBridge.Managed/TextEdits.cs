using System;
using Text = System.ReadOnlyMemory<char>;

namespace OnnxBridge.Managed;

/// <summary>Gives a text and a number for each text. Its own fields follow those of the derived class.</summary>
internal abstract class TextEdit(Reader reader) : Kernel
{
    private readonly Cells _given = reader.Cells(), _texts = reader.Cells(), _numbers = reader.Cells();

    public static Kernel? Read(string name, Reader r) => name switch
    {
        "Terms" => new Terms(r),
        "MatchesFully" => Matching(new FullMatcher(r), r),
        "ConcatTexts" => new ConcatTexts(r),
        "WriteInteger" => new WriteInteger(r),
        "TextLength" => new Map<Text, long>(r, text => SliceText.Length(text.Span)),
        "SliceText" => new SliceText(r),
        "ChangeLetters" => new ChangeLetters(r),
        "PickPart" => new PickPart(r),
        "ReplaceParts" => new ReplaceParts(r),
        "JoinParts" => new JoinParts(r),
        "ExtractMatch" => new ExtractMatch(r),
        "ParseDouble" => new Map<Text, double>(r, text => Numerals.ToDouble(text.Span)),
        "ParseInteger" => new Map<Text, long>(r, text => Numerals.ToInteger(text.Span) ?? 0),
        "IsInteger" => new Map<Text, double>(r, text => Numerals.ToInteger(text.Span) is null ? 0 : 1),
        "ParseTime" => new ParseTime(r),
        _ => null,
    };

    public override void Run(Frame frame)
    {
        var parts = (TextParts)(frame.ScratchOf(this) ??= new TextParts());
        Span<Text> given = frame.Texts[_given], texts = frame.Texts.Sized(_texts, given.Length);
        Span<long> numbers = frame.Longs.Sized(_numbers, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            (texts[i], numbers[i]) = Edited(frame, given[i], parts);
        }
    }

    protected abstract (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts);

    private static Map<Text, double> Matching(FullMatcher matcher, Reader r) => new(r, text => matcher.Matches(text.Span) ? 1 : 0);
}

/// <summary>Finds the first matches of a pattern or of a fixed text. A negative limit means all.</summary>
internal sealed class PartFinder(Reader reader)
{
    private readonly Finder? _finder = reader.Flag() ? new(reader) : null;
    private readonly string _literal = reader.Text();
    private readonly long _limit = reader.Long();

    public Span<int> Bounds(ReadOnlySpan<char> text, TextParts parts)
    {
        parts.Bounds.Resized(0);
        for (int at = 0, found; _finder is null && (found = text.Slice(at).IndexOf(_literal.AsSpan())) >= 0;)
        {
            parts.Bounds.Add(at + found);
            parts.Bounds.Add(at += found + _literal.Length);
        }

        Span<int> bounds = _finder is null ? parts.Bounds.Span : _finder.Matches(text, parts);
        return _limit < 0 ? bounds : bounds.Slice(0, 2 * (int)Math.Min(bounds.Length / 2, _limit));
    }
}

/// <summary>One of the matches, or of the parts between them, and how many there are.</summary>
internal sealed class PickPart(Reader reader) : TextEdit(reader)
{
    private readonly PartFinder _finder = new(reader);
    private readonly long _index = reader.Long();
    private readonly bool _isBetween = reader.Flag(), _takesRest = reader.Flag();

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts)
    {
        Span<int> bounds = _finder.Bounds(text.Span, parts);
        long count = (bounds.Length / 2) + (_isBetween ? 1 : 0), index = _index < 0 ? count + _index : _index;
        if (index < 0 || index >= count)
        {
            return (index < 0 && _takesRest ? text : default, count);
        }

        int at = (2 * (int)index) - (_isBetween ? 1 : 0), start = at < 0 ? 0 : bounds[at];
        return (text.Slice(start, (_takesRest || at + 1 == bounds.Length ? text.Length : bounds[at + 1]) - start), count);
    }
}

/// <summary>Puts a text in place of each match.</summary>
internal sealed class ReplaceParts(Reader reader) : TextEdit(reader)
{
    private readonly PartFinder _finder = new(reader);
    private readonly string _new = reader.Text();

    /// <summary>Gives the length that it wrote.</summary>
    public static int Write(ReadOnlySpan<char> text, Span<int> bounds, ReadOnlySpan<char> replacement, Span<char> room)
    {
        int used = 0, done = 0;
        for (int i = 0; i < bounds.Length; i += 2)
        {
            text.Slice(done, bounds[i] - done).CopyTo(room.Slice(used));
            replacement.CopyTo(room.Slice(used += bounds[i] - done));
            (used, done) = (used + replacement.Length, bounds[i + 1]);
        }

        text.Slice(done).CopyTo(room.Slice(used));
        return used + text.Length - done;
    }

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts)
    {
        Span<int> bounds = _finder.Bounds(text.Span, parts);
        int size = checked(text.Length + (bounds.Length / 2 * _new.Length));
        return (bounds.IsEmpty ? text : frame.Keep(Write(text.Span, bounds, _new.AsSpan(), frame.Room(size))), 0);
    }
}

/// <summary>Joins the matches, but for those that are listed.</summary>
internal sealed class JoinParts(Reader reader) : TextEdit(reader)
{
    private readonly PartFinder _finder = new(reader);
    private readonly string _separator = reader.Text();
    private readonly TextTable _dropped = new(reader);

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts)
    {
        Span<int> bounds = _finder.Bounds(text.Span, parts);
        Span<char> room = frame.Room(checked(text.Length + (bounds.Length / 2 * _separator.Length)));
        int used = 0;
        for (int i = 0; i < bounds.Length; i += 2)
        {
            ReadOnlySpan<char> part = text.Span.Slice(bounds[i], bounds[i + 1] - bounds[i]), before = used > 0 ? _separator.AsSpan() : default;
            if (_dropped.Count == 0 || _dropped.Find(part) == _dropped.Count)
            {
                before.CopyTo(room.Slice(used));
                part.CopyTo(room.Slice(used + before.Length));
                used += before.Length + part.Length;
            }
        }

        return (frame.Keep(used), 0);
    }
}

/// <summary>A group of the first match, and whether it takes part in one.</summary>
internal sealed class ExtractMatch(Reader reader) : TextEdit(reader)
{
    private readonly Finder _finder = new(reader);

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts)
    {
        bool isFound = _finder.Group(text.Span, parts, out int start, out int length);
        return (text.Slice(start, length), isFound ? 1 : 0);
    }
}

/// <summary>Python's slice of a text, which counts code points.</summary>
internal sealed class SliceText(Reader reader) : TextEdit(reader)
{
    private readonly long _start = reader.Long(), _stop = reader.Long();

    public static int Length(ReadOnlySpan<char> text)
    {
        int count = 0;
        for (int at = 0; at < text.Length; at += CodeClasses.Width(text, at))
        {
            count++;
        }

        return count;
    }

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts)
    {
        int start = PlaceOf(text.Span, _start);
        return (text.Slice(start, Math.Max(PlaceOf(text.Span, _stop) - start, 0)), 0);
    }

    private static int PlaceOf(ReadOnlySpan<char> text, long index)
    {
        int at = index < 0 || index >= text.Length ? text.Length : 0;
        for (; index > 0 && at < text.Length; index--)
        {
            at += CodeClasses.Width(text, at);
        }

        for (; index < 0 && at > 0; index++)
        {
            at = CodeClasses.Before(text, at);
        }

        return at;
    }
}

internal sealed class ChangeLetters(Reader reader) : TextEdit(reader)
{
    private readonly LetterChanges _changes = new(reader);

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts) => (_changes.Changed(frame, text.Span), 0);
}

internal sealed class ConcatTexts(Reader reader) : Kernel
{
    private readonly Cells _a = reader.Cells(), _b = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<Text> a = frame.Texts[_a], b = frame.Texts[_b], result = frame.Texts.Sized(_result, a.Length);
        for (int i = 0; i < a.Length; i++)
        {
            Span<char> room = frame.Room(a[i].Length + b[i].Length);
            a[i].Span.CopyTo(room);
            b[i].Span.CopyTo(room.Slice(a[i].Length));
            result[i] = frame.Keep(room.Length);
        }
    }
}
