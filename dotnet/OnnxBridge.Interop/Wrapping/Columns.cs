using System.Text;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>Writes a collection of records as the columns of an Arrow table.</summary>
internal static class Columns
{
    private static readonly Type[] Texts = [typeof(string), typeof(Guid), typeof(char)];

    /// <summary>In the order of _TIMES in bridge/dotnet/wrapping/tables.py.</summary>
    private static readonly Type[] Times = [typeof(DateTime), typeof(DateTimeOffset), typeof(DateOnly), typeof(TimeSpan), typeof(TimeOnly)];

    /// <summary>Records are a table if none is null or of a subclass, and Arrow holds each of their properties.</summary>
    public static bool TryWriteTable(Array rows, Target row, Reply reply)
    {
        if (Records.Of(row.Type) is not { Columns.Length: > 0 } record || !record.Columns.All(column => Fits(column.Type)) || row.Type.IsAssignableTo(typeof(IDisposable))
            || (rows is object?[] objects && !row.Type.IsInterface && objects.Any(each => each?.GetType() != row.Type)) || (rows is object?[] all && all.Contains(null)))
        {
            return false;
        }

        Results.Words(reply, Kind.Table, record.Columns.Length);
        foreach ((var column, Array items) in record.Columns.Zip(record.Read(rows)))
        {
            reply.Text(column.Member.Name);
            Write(items, Target.Of(column.Type), reply);
        }

        return true;
    }

    private static bool Fits(Type type) => !type.IsByRefLike && !type.IsByRef && (Target.Of(type) is { Form: Form.Nullable or Form.Collection or Form.Memory } or { Type.IsSZArray: true }
        ? Fits(Target.Of(type).Item.Type)
        : IsNumber(type) || type.IsEnum || type == typeof(decimal) || Texts.Contains(type) || Times.Contains(type));

    private static bool IsNumber(Type type) => Elements.NumberOf(type) >= 0 && type != typeof(System.Numerics.Complex) && type.Name != "BFloat16";

    private static void Write(Array items, Target target, Reply reply)
    {
        if (IsNumber(target.Type))
        {
            target.Typed.WriteNumbers(items, reply);
            return;
        }

        object?[] cells = items as object?[] ?? [.. items.Cast<object?>()];
        if (Array.IndexOf(cells, null) >= 0)
        {
            Results.Words(reply, Kind.Masked);
            Target.Of(typeof(bool)).Typed.WriteNumbers(Array.ConvertAll(cells, cell => cell is null), reply);
        }

        target = target.Form == Form.Nullable ? target.Item : target;
        if (IsNumber(target.Type))
        {
            target.Typed.WriteNumbers(Joined(target, [cells]), reply);
        }
        else if (Times.Contains(target.Type))
        {
            bool isUtc = cells.Any(cell => cell is not null) && cells.All(cell => cell is null or DateTime { Kind: DateTimeKind.Utc });
            Results.Words(reply, Kind.Time, Array.IndexOf(Times, isUtc ? typeof(DateTimeOffset) : target.Type));
            Longs(Array.ConvertAll(cells, Microseconds), reply);
        }
        else if (Texts.Contains(target.Type) || target.Type.IsEnum)
        {
            WriteTexts(Array.ConvertAll(cells, cell => cell?.ToString() ?? ""), reply);
        }
        else if (target.Type == typeof(decimal))
        {
            Results.Listed(Kind.List, cells, target.Type, reply, 1);
        }
        else
        {
            Array[] lists = Array.ConvertAll(cells, cell => cell is null ? Array.Empty<object>() : target.Item.Typed.Items(cell));
            Results.Words(reply, Kind.Ragged);
            Longs(Offsets(lists.Select(list => list.Length)), reply);
            Write(Joined(target.Item, lists), target.Item, reply);
        }
    }

    private static long Microseconds(object? cell) => cell switch
    {
        DateTime time => Results.Microseconds(time),
        DateTimeOffset time => Results.Microseconds(time.UtcDateTime),
        DateOnly date => Results.Microseconds(date.ToDateTime(default)),
        TimeSpan span => span.Ticks / 10,
        TimeOnly clock => clock.Ticks / 10,
        _ => 0,
    };

    private static void WriteTexts(string[] texts, Reply reply)
    {
        long[] offsets = Offsets(texts.Select(Encoding.UTF8.GetByteCount));
        var bytes = new byte[offsets[^1]];
        for (int i = 0; i < texts.Length; i++)
        {
            Encoding.UTF8.GetBytes(texts[i], bytes.AsSpan((int)offsets[i]));
        }

        Results.Words(reply, Kind.Texts);
        Longs(offsets, reply);
        Target.Of(typeof(byte)).Typed.WriteNumbers(bytes, reply);
    }

    /// <summary>One typed array of the items of several. A null among boxed numbers becomes 0.</summary>
    private static Array Joined(Target item, Array[] parts)
    {
        (Array joined, int at) = (Array.CreateInstance(item.Type, parts.Sum(part => part.Length)), 0);
        foreach (Array part in parts)
        {
            if (part.GetType() == joined.GetType())
            {
                part.CopyTo(joined, (at += part.Length) - part.Length);
                continue;
            }

            foreach (object? cell in part)
            {
                joined.SetValue(cell, at++);
            }
        }

        return joined;
    }

    private static long[] Offsets(IEnumerable<int> lengths)
    {
        long end = 0;
        return [0, .. lengths.Select(length => end += length)];
    }

    private static void Longs(long[] numbers, Reply reply) => Target.Of(typeof(long)).Typed.WriteNumbers(numbers, reply);
}
