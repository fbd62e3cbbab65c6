using System;
using System.Globalization;
using Text = System.ReadOnlyMemory<char>;

namespace OnnxBridge.Managed;

/// <summary>Reads numbers that are written in ASCII, with white space around them.</summary>
internal static class Numerals
{
    private const int MostDigits = 300;

    /// <summary>A decimal number or an infinity. All else gives NaN.</summary>
    public static double ToDouble(ReadOnlySpan<char> text)
    {
        text = Unsigned(text, out bool isNegative);
        bool isInfinite = Spells(text, "inf") || Spells(text, "infinity");
        if (!isInfinite && !IsDecimal(text))
        {
            return double.NaN;
        }

#if NET
        bool fits = double.TryParse(text, NumberStyles.Float, CultureInfo.InvariantCulture, out double size);
#else
        bool fits = double.TryParse(text.ToString(), NumberStyles.Float, CultureInfo.InvariantCulture, out double size);
#endif
        size = fits && !isInfinite ? size : double.PositiveInfinity;
        return isNegative ? -size : size;
    }

    public static long? ToInteger(ReadOnlySpan<char> text)
    {
        text = Unsigned(text, out bool isNegative);
        if (text.IsEmpty || Digits(text) < text.Length || text.TrimStart('0').Length > 19)
        {
            return null;
        }

        ulong size = ValueOf(text);
        return size > (ulong)long.MaxValue + (isNegative ? 1UL : 0) ? null : unchecked(isNegative ? -(long)size : (long)size);
    }

    /// <summary>How many digits the text starts with.</summary>
    public static int Digits(ReadOnlySpan<char> text)
    {
        int count = 0;
        while (count < text.Length && text[count] is >= '0' and <= '9')
        {
            count++;
        }

        return count;
    }

    public static ulong ValueOf(ReadOnlySpan<char> digits)
    {
        ulong value = 0;
        foreach (char digit in digits)
        {
            value = (value * 10) + digit - '0';
        }

        return value;
    }

    private static bool IsDecimal(ReadOnlySpan<char> text)
    {
        int whole = Digits(text), at = whole, fraction = 0;
        if (at < text.Length && text[at] == '.')
        {
            at += 1 + (fraction = Digits(text.Slice(at + 1)));
        }

        bool isNumber = whole + fraction > 0 && fraction <= MostDigits && text.Slice(0, whole).TrimStart('0').Length <= MostDigits;
        if (at + 1 >= text.Length || text[at] is not ('e' or 'E'))
        {
            return isNumber && at == text.Length;
        }

        text = text.Slice(at + (text[at + 1] is '+' or '-' ? 2 : 1));
        return isNumber && !text.IsEmpty && Digits(text) == text.Length && text.TrimStart('0').Length <= MostDigits;
    }

    private static bool Spells(ReadOnlySpan<char> text, string word)
    {
        bool isSame = text.Length == word.Length;
        for (int i = 0; isSame && i < word.Length; i++)
        {
            isSame = (text[i] | 32) == word[i];
        }

        return isSame;
    }

    private static ReadOnlySpan<char> Unsigned(ReadOnlySpan<char> text, out bool isNegative)
    {
        text = text.Trim(" \t\n\v\f\r".AsSpan());
        isNegative = !text.IsEmpty && text[0] == '-';
        return !text.IsEmpty && text[0] is '+' or '-' ? text.Slice(1) : text;
    }
}

/// <summary>The digits of each integer.</summary>
internal sealed class WriteInteger(Reader reader) : Kernel
{
    private readonly bool _isSigned = reader.Flag();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<long> given = frame.Longs[_given];
        Span<Text> result = frame.Texts.Sized(_result, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            Span<char> room = frame.Room(21);
            (bool isNegative, int at) = (_isSigned && given[i] < 0, room.Length);
            for (ulong rest = unchecked((ulong)(isNegative ? -given[i] : given[i])); rest != 0 || at == room.Length; rest /= 10)
            {
                room[--at] = (char)('0' + (rest % 10));
            }

            room[at - 1] = '-';
            result[i] = frame.Keep(room.Length).Slice(isNegative ? at - 1 : at);
        }
    }
}

/// <summary>Microseconds since 1970, or the lowest long for a missing time.</summary>
internal sealed class ParseTime(Reader reader) : Kernel
{
    private const long Second = 1_000_000, Epoch = 62_135_596_800 * Second;
    private readonly FullMatcher _pattern = new(reader), _missing = new(reader);

    // The letters of strptime's fields, for each run of digits.
    private readonly string[] _runs = reader.Texts();
    private readonly bool _coerces = reader.Flag();
    private readonly long _limit = reader.Long();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<Text> given = frame.Texts[_given];
        Span<long> result = frame.Longs.Sized(_result, given.Length);
        for (int i = 0; i < given.Length; i++)
        {
            ReadOnlySpan<char> text = given[i].Span;
            result[i] = _pattern.Matches(text) && TimeOf(text) is long time && Math.Abs(time) < _limit ? time
                : _coerces || _missing.Matches(text) ? long.MinValue
                : throw Refusal($"\"{(text.Length > 60 ? text.Slice(0, 60).ToString() + "..." : text.ToString())}\" is not a time in the expected format");
        }
    }

    private static ReadOnlySpan<char> NextDigits(ReadOnlySpan<char> text, ref int at)
    {
        while (at < text.Length && text[at] is < '0' or > '9')
        {
            at++;
        }

        int count = Numerals.Digits(text.Slice(at));
        return text.Slice((at += count) - count, count);
    }

    /// <summary>What follows the seconds of an ISO time: their fraction, less the zone's offset.</summary>
    private static long AfterSeconds(ReadOnlySpan<char> rest)
    {
        (int at, long fraction) = (0, 0);
        ReadOnlySpan<char> digits = !rest.IsEmpty && rest[0] == '.' ? NextDigits(rest, ref at) : default;
        for (int i = 0; i < 6; i++)
        {
            fraction = (fraction * 10) + (i < digits.Length ? digits[i] - '0' : 0);
        }

        long minutes = (long)((Numerals.ValueOf(NextDigits(rest, ref at)) * 60) + Numerals.ValueOf(NextDigits(rest, ref at)));
        return fraction + ((rest.IndexOf('-') >= 0 ? minutes : -minutes) * 60 * Second);
    }

    private long? TimeOf(ReadOnlySpan<char> text)
    {
        Span<int> f = stackalloc int[] { 0, 1, 1, 0, 0, 0 };
        int at = 0;
        foreach (string run in _runs)
        {
            int rest = 0;
            ReadOnlySpan<char> digits = NextDigits(text, ref at);
            foreach (char field in run)
            {
                int width = Math.Min(field == 'Y' ? 4 : 2, digits.Length - rest), value = (int)Numerals.ValueOf(digits.Slice(rest, width));
                f[Math.Max("YmdHMS".AsSpan().IndexOf(field), 0)] = field == 'y' ? ((value + 31) % 100) + 1969 : value;
                rest += width;
            }
        }

        bool isTime = f[0] > 0 && f[1] is > 0 and < 13 && f[2] > 0 && f[2] <= DateTime.DaysInMonth(f[0], f[1]) && f[3] < 24 && f[4] < 60 && f[5] < 60;
        return isTime ? (new DateTime(f[0], f[1], f[2], f[3], f[4], f[5], DateTimeKind.Utc).Ticks / 10) - Epoch + AfterSeconds(text.Slice(at)) : null;
    }
}
