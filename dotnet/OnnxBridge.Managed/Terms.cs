using System;

namespace OnnxBridge.Managed;

/// <summary>Counts the words, characters and n-grams of a text, as scikit-learn's vectorizers do. The slots ascend.</summary>
internal sealed class Terms(Reader reader) : Kernel
{
    private readonly LetterChanges _changes = new(reader);
    private readonly bool _ofWords = reader.Flag(), _isPadded = reader.Flag();
    private readonly int _least = reader.Int(), _most = reader.Int();

    // It finds the words or, for the characters of a whole text, the runs of white space.
    private readonly Finder _finder = new(reader);
    private readonly FullMatcher? _condition = reader.Flag() ? new(reader) : null;
    private readonly TextTable _stops = new(reader);
    private readonly TextTable? _vocabulary = reader.Flag() ? new(reader) : null;
    private readonly int[] _slotOfTerm = reader.Ints();
    private readonly long _width = reader.Long();
    private readonly bool _isSigned = reader.Flag(), _isBinary = reader.Flag();
    private readonly Cells _given = reader.Cells(), _slots = reader.Cells(), _items = reader.Cells();

    public override void Run(Frame frame)
    {
        var work = (Work)(frame.ScratchOf(this) ??= new Work(_width));
        ReadOnlySpan<char> text = _changes.Changed(frame, frame.Texts[_given][0].Span).Span;
        Span<int> bounds = _finder.Matches(text, work.Parts);
        Span<char> room = frame.Room(text.Length + (bounds.Length / 2) + 2);
        if (_ofWords)
        {
            CountWords(text, bounds, room, work);
        }
        else if (_isPadded)
        {
            for (int i = 0; i < bounds.Length; i += 2)
            {
                int length = bounds[i + 1] - bounds[i];
                text.Slice(bounds[i], length).CopyTo(room.Slice(1));
                room[0] = room[length + 1] = ' ';
                CountLetters(room.Slice(0, length + 2), work);
            }
        }
        else
        {
            CountLetters(room.Slice(0, ReplaceParts.Write(text, bounds, " ".AsSpan(), room)), work);
        }

        Growing<double> items = frame.Doubles.Emptied(_items);
        work.Counts.MoveTo(frame.Longs.Emptied(_slots), items);
        if (_isBinary)
        {
            items.Span.Fill(1);
        }
    }

    private void CountWords(ReadOnlySpan<char> text, Span<int> bounds, Span<char> room, Work work)
    {
        Span<int> starts = work.Starts.Resized((bounds.Length / 2) + 1);
        int count = 0, used = 0;
        for (int i = 0; i < bounds.Length; i += 2)
        {
            ReadOnlySpan<char> word = text.Slice(bounds[i], bounds[i + 1] - bounds[i]);
            if ((_stops.Count > 0 && _stops.Find(word) < _stops.Count) || _condition?.Matches(word) == false)
            {
                continue;
            }

            if (_most == 1)
            {
                Count(word, work);
                continue;
            }

            word.CopyTo(room.Slice(starts[count++] = used));
            room[used + word.Length] = ' ';
            used += word.Length + 1;
        }

        starts[count] = used;
        CountGrams(room, starts.Slice(0, count + 1), 1, work);
    }

    private void CountLetters(ReadOnlySpan<char> text, Work work)
    {
        Span<int> starts = work.Starts.Resized(text.Length + 1);
        int count = 0;
        for (int at = 0; at < text.Length; at += CodeClasses.Width(text, at))
        {
            starts[count++] = at;
        }

        starts[count] = text.Length;
        CountGrams(text, starts.Slice(0, count + 1), 0, work);
        if (_isPadded && count < _least)
        {
            // A word that is too short for any n-gram counts as a whole.
            Count(text, work);
        }
    }

    private void CountGrams(ReadOnlySpan<char> text, Span<int> starts, int gap, Work work)
    {
        for (int length = _least; length <= _most && length < starts.Length; length++)
        {
            for (int i = 0; i + length < starts.Length; i++)
            {
                Count(text.Slice(starts[i], starts[i + length] - starts[i] - gap), work);
            }
        }
    }

    private void Count(ReadOnlySpan<char> term, Work work)
    {
        if (_vocabulary is null)
        {
            long hash = HashOf(term, work.Bytes);
            work.Counts.Add((int)(Math.Abs(hash) % _width), _isSigned && hash < 0 ? -1 : 1);
        }
        else if (_vocabulary.Find(term) is var place && place < _slotOfTerm.Length)
        {
            work.Counts.Add(_slotOfTerm[place], 1);
        }
    }

    /// <summary>Murmur3 of the term's UTF-8, with the seed 0.</summary>
    private static int HashOf(ReadOnlySpan<char> term, Growing<byte> buffer)
    {
        Span<byte> bytes = buffer.Resized(3 * term.Length);
        int used = 0;
        for (int at = 0; at < term.Length; at += CodeClasses.Width(term, at))
        {
            int code = CodeClasses.CodeAt(term, at), more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
            bytes[used++] = (byte)(more == 0 ? code : ((0xFF80 >> more) & 0xFF) | (code >> (6 * more)));
            while (more-- > 0)
            {
                bytes[used++] = (byte)(0x80 | ((code >> (6 * more)) & 63));
            }
        }

        uint hash = 0, block = 0;
        for (int at = 0; at < used; at++)
        {
            block |= (uint)bytes[at] << (8 * (at & 3));
            if ((at & 3) == 3)
            {
                (hash, block) = (Murmur.Round(hash, block), 0);
            }
        }

        return unchecked((int)Murmur.Ended(hash, block, used));
    }

    private sealed class Work(long width)
    {
        public TextParts Parts { get; } = new();

        public Growing<int> Starts { get; } = new();

        public Growing<byte> Bytes { get; } = new();

        public SlotCounts Counts { get; } = new(width);
    }
}
