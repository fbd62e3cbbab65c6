using System;
using Text = System.ReadOnlyMemory<char>;

namespace OnnxBridge.Managed;

/// <summary>Replaces or removes single UTF-16 units by a table, and gives the new text's length too.</summary>
internal sealed class ChangeUnits(Reader reader) : TextEdit(reader)
{
    // For the first units, the new one, or -1 to remove it.
    private readonly int[] _table = Spread(reader.Ints(), reader.Ints());

    protected override (Text Text, long Number) Edited(Frame frame, Text text, TextParts parts)
    {
        Span<char> room = frame.Room(text.Length);
        (int[] table, int used) = (_table, 0);
        foreach (char unit in text.Span)
        {
            int changed = unit < table.Length ? table[unit] : unit;
            room[used] = unchecked((char)changed);
            used += changed < 0 ? 0 : 1;
        }

        return (frame.Keep(used), used);
    }

    /// <summary>The units ascend.</summary>
    private static int[] Spread(int[] units, int[] changed)
    {
        var table = new int[units.Length == 0 ? 0 : units[units.Length - 1] + 1];
        for (int unit = 0, next = 0; unit < table.Length; unit++)
        {
            table[unit] = unit == units[next] ? changed[next++] : unit;
        }

        return table;
    }
}

/// <summary>A list of the parts between separators, trimmed of spaces. Empty ones are left out.</summary>
internal sealed class TokenizeWords(Reader reader) : Kernel
{
    private readonly string _separators = reader.Text();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Growing<Text> words = frame.Texts.Emptied(_result);
        foreach (Text text in frame.Texts[_given])
        {
            ReadOnlySpan<char> units = text.Span;
            for (int start = 0, next; start < units.Length; start = next + 1)
            {
                int found = units.Slice(start).IndexOfAny(_separators.AsSpan()), end = next = found < 0 ? units.Length : start + found;
                while (start < end && units[start] == ' ')
                {
                    start++;
                }

                while (start < end && units[end - 1] == ' ')
                {
                    end--;
                }

                if (start < end)
                {
                    words.Add(text.Slice(start, end - start));
                }
            }
        }
    }
}

/// <summary>A list of the UTF-16 units of texts. Marks may enclose each text or, with separators between its texts, the row.</summary>
internal sealed class TokenizeCharacters(Reader reader) : Kernel
{
    private const long Start = 0x02, Stop = 0x03, Separator = 0x1F;
    private readonly bool _hasMarks = reader.Flag(), _isByRow = reader.Flag();
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Growing<long> keys = frame.Longs.Emptied(_result);
        Span<Text> given = frame.Texts[_given];
        AddIf(_hasMarks && _isByRow, keys, Start);
        for (int i = 0; i < given.Length; i++)
        {
            ReadOnlySpan<char> units = given[i].Span;
            if (units.IsEmpty)
            {
                continue;
            }

            AddIf(_isByRow ? i > 0 : _hasMarks, keys, _isByRow ? Separator : Start);
            int before = keys.Count;
            Span<long> room = keys.Resized(before + units.Length).Slice(before);
            for (int at = 0; at < room.Length; at++)
            {
                room[at] = units[at];
            }

            AddIf(_hasMarks && !_isByRow, keys, Stop);
        }

        AddIf(_hasMarks && _isByRow, keys, Stop);
    }

    private static void AddIf(bool isWanted, Growing<long> keys, long key)
    {
        if (isWanted)
        {
            keys.Add(key);
        }
    }
}

/// <summary>The least, the mean and the greatest of the vectors that keys pick, in floats. Keys count from 1.</summary>
internal sealed class WordVectors(Reader reader) : Kernel
{
    private readonly float[] _vectors = reader.Items<float>('s', sizeof(float));
    private readonly Cells _given = reader.Cells(), _result = reader.Cells();

    public override void Run(Frame frame)
    {
        Span<double> result = frame.Doubles[_result];
        int width = _result.Length / 3, count = 0;
        Span<double> least = result.Slice(0, width), sums = result.Slice(width, width), most = result.Slice(2 * width);
        least.Fill(float.MaxValue);
        sums.Clear();
        most.Fill(float.MinValue);
        foreach (long key in frame.Longs[_given])
        {
            if (key < 1 || key > _vectors.Length / width)
            {
                continue;
            }

            count++;
            for (int i = 0, first = ((int)key - 1) * width; i < width; i++)
            {
                float item = _vectors[first + i];
                (least[i], sums[i], most[i]) = (Math.Min(least[i], item), (float)(sums[i] + item), Math.Max(most[i], item));
            }
        }

        foreach (ref double sum in sums)
        {
            sum = (float)(sum / Math.Max(count, 1));
        }
    }
}
