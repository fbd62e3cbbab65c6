using System.Collections;
using System.Globalization;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>A result, with the type that its member declares. One that is to stay a .NET object has none.</summary>
internal sealed record Declared(object? Value, Type? Type);

/// <summary>Writes .NET values for Python. Collections are copied, and other objects get a handle.</summary>
internal static unsafe class Results
{
    private const int MaxDepth = 64, InlineBytes = 2048;

    public static long[] ShapeOf(Array array) => [.. Enumerable.Range(0, array.Rank).Select(array.GetLongLength)];

    /// <summary>A copy of the items: in the reply if they are few, and else in memory that Python then owns.</summary>
    public static void Block<T>(ReadOnlySpan<T> items, Reply reply)
    {
        long size = (long)items.Length * Unsafe.SizeOf<T>();
        fixed (byte* data = &Unsafe.As<T, byte>(ref MemoryMarshal.GetReference(items)))
        {
            reply.Word(size <= InlineBytes ? 0 : size);
            if (size <= InlineBytes)
            {
                reply.Bytes(data, size);
                return;
            }

            var block = new Block();
            reply.Hand(block);
            block.Add(data, size);
            reply.Word((long)block.Start);
        }
    }

    public static void Write(object? value, Type? declared, Reply reply, int depth = 0)
    {
        if (depth > MaxDepth)
        {
            throw new ArgumentException($"The result is nested more than {MaxDepth} deep, or holds itself.");
        }

        if (value is Declared own)
        {
            Write(own.Value, own.Type, reply, depth);
        }
        else if (value is Together several)
        {
            Listed(Kind.Tuple, several.Parts, typeof(object), reply, depth);
        }
        else if (value is null || declared is null || !(Single(value, reply) || Several(value, Target.Of(value.GetType()), declared, reply, depth + 1)))
        {
            Handle(value is null ? Kind.None : Kind.Object, value, reply);
        }
    }

    public static long Microseconds(DateTime time) => (time.Ticks / 10) - (DateTime.UnixEpoch.Ticks / 10);

    public static void Listed(Kind kind, Array items, Type declared, Reply reply, int depth)
    {
        Words(reply, kind, items.Length);
        foreach (object? item in items)
        {
            Write(item, declared, reply, depth);
        }
    }

    public static bool Words(Reply reply, Kind kind, params long[] words)
    {
        reply.Word((long)kind);
        Array.ForEach(words, reply.Word);
        return true;
    }

    private static bool Handle(Kind kind, object? value, Reply reply)
    {
        Words(reply, kind);
        if (value is not null)
        {
            reply.Word(Members.NumberOf(value.GetType()));
            reply.Hand(new Handles.Reference(value));
        }

        return true;
    }

    private static bool Text(Reply reply, Kind kind, string text)
    {
        Words(reply, kind);
        reply.Bytes(MemoryMarshal.AsBytes(text.AsSpan()));
        return true;
    }

    private static bool Single(object value, Reply reply) => value switch
    {
        bool flag => Words(reply, Kind.Bool, flag ? 1 : 0),
        Enum member => Words(reply, Kind.Enum, Members.NumberOf(value.GetType()), Members.ValueOf(member)),
        sbyte or byte or short or ushort or int or uint or long => Words(reply, Kind.Integer, Convert.ToInt64(value, CultureInfo.InvariantCulture)),
        ulong or nint or nuint or Int128 or UInt128 or System.Numerics.BigInteger => Text(reply, Kind.Digits, FormattableString.Invariant($"{value}")),
        double or float => Words(reply, Kind.Real, BitConverter.DoubleToInt64Bits(Convert.ToDouble(value, CultureInfo.InvariantCulture))),
        Half half => Single((double)half, reply),
        Microsoft.ML.OnnxRuntime.Float16 half => Single((float)half, reply),
        Microsoft.ML.OnnxRuntime.BFloat16 half => Single((float)half, reply),
        string or char or ReadOnlyMemory<char> or Memory<char> => Text(reply, Kind.Text, value.ToString()!),
        char[] letters => Text(reply, Kind.Text, new(letters)),
        decimal exact => Text(reply, Kind.Decimal, exact.ToString(CultureInfo.InvariantCulture)),
        Guid => Text(reply, Kind.Guid, value.ToString()!),
        DateTime time => Words(reply, Kind.Time, Microseconds(time), time.Kind == DateTimeKind.Utc ? 1 : 0, 0),
        DateTimeOffset time => Words(reply, Kind.Time, Microseconds(time.DateTime), 1, (long)time.Offset.TotalSeconds),
        DateOnly date => Words(reply, Kind.Date, date.DayNumber + 1),
        TimeSpan span => Words(reply, Kind.Duration, span.Ticks / 10),
        TimeOnly clock => Words(reply, Kind.Clock, clock.Ticks / 10),
        System.Numerics.Complex pair => Words(reply, Kind.Complex, BitConverter.DoubleToInt64Bits(pair.Real), BitConverter.DoubleToInt64Bits(pair.Imaginary)),
        Running => Handle(Kind.Task, value, reply),
        Streaming => Handle(Kind.Stream, value, reply),
        _ => false,
    };

    private static bool Several(object value, Target target, Type declared, Reply reply, int depth)
    {
        switch (target.Form)
        {
            case Form.Onnx:
                return Handle(Kind.Onnx, Foreign.Guarded(value), reply);
            case Form.Arrow:
                Foreign.WriteRecordBatch(value, reply);
                return true;
            case Form.Tuple:
                object?[] parts = value is ITuple tuple
                    ? [.. Enumerable.Range(0, tuple.Length).Select(at => tuple[at])]
                    : [.. target.Type.GetProperties().Select(property => property.GetValue(value))];
                Type[] types = target.Type.GenericTypeArguments;
                Write(new Together([.. parts.Select((part, at) => new Declared(part, at < Math.Min(7, types.Length) ? types[at] : typeof(object)))]), null, reply, depth);
                return true;
            case Form.Tensor:
                (Array items, long[] shape, bool isReversed) = target.Item.Typed.OfTensor(value);
                Shaped(items, target.Item, shape, isReversed, reply, depth);
                return true;
            case Form.Array when value is Array { Rank: > 1 } array && Elements.NumberOf(target.Item.Type) < 0:
                Shaped(target.Item.Typed.Items(array), target.Item, ShapeOf(array), false, reply, depth);
                return true;
        }

        if (Running.Of(value, declared, null, null) is { } later)
        {
            return Single(later, reply);
        }

        // A user's own collection stays an object, unless it is declared only as a collection.
        Target known = target.Form is Form.Array or Form.Memory or Form.Collection or Form.Dictionary ? target : Target.Of(declared);
        if (known.Form == Form.Dictionary)
        {
            Listed(Kind.Dictionary, ((IEnumerable)value).Cast<object>().ToArray(), typeof(object), reply, depth);
            return true;
        }

        if (known.Form is not (Form.Array or Form.Memory or Form.Collection))
        {
            return false;
        }

        if (Elements.NumberOf(known.Item.Type) >= 0)
        {
            known.Item.Typed.WriteNumbers(value, reply);
        }
        else if (known.Item.Typed.Items(value) is var own && !Columns.TryWriteTable(own, known.Item, reply))
        {
            Listed(Kind.List, own, known.Item.Type, reply, depth);
        }

        return true;
    }

    /// <summary>A flat list or array, which Python then reshapes.</summary>
    private static void Shaped(Array items, Target item, long[] shape, bool isReversed, Reply reply, int depth)
    {
        Words(reply, Kind.Shaped, isReversed ? 1 : 0);
        reply.Shape(shape);
        if (Elements.NumberOf(item.Type) >= 0)
        {
            item.Typed.WriteNumbers(items, reply);
        }
        else
        {
            Listed(Kind.List, items, item.Type, reply, depth);
        }
    }
}
