using System.Globalization;
using System.Text;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The word that starts a value, in either direction. bridge/dotnet/wrapping/kinds.py has the same list.</summary>
internal enum Kind
{
    None, Bool, Integer, Real, Text, Array, Texts, List, Tuple, Dictionary, Object, Enum, Time, Date, Duration, Decimal, Guid,
    Function, Table, Other, Kept, Masked, Ragged, Scalar, Task, Stream, Onnx, Arrow, Shaped, Digits, Failure, Clock, Complex,
}

/// <summary>A value from Python, before it has a .NET type. Memory that it points to lasts only for the call.</summary>
internal abstract unsafe class Given
{
    /// <summary>Python's own object, where a conversion may have to ask for it in another form.</summary>
    public PythonObject? Original { get; private set; }

    /// <summary>The type that it gets for a parameter of the type object.</summary>
    public abstract Type Natural { get; }

    public static Given Read(Request request)
    {
        var kind = (Kind)request.Word();
        switch (kind)
        {
            case Kind.Array:
                return new Numbers(Elements.TypeOf(request.Word()), request.Word() != 0, request.Shape(), request.Buffer());
            case Kind.Texts:
                return new Texts(request.Shape(), (long*)request.Buffer(), (byte*)request.Buffer());
            case Kind.List or Kind.Tuple:
                return new Listed(Several(request, request.Int()), kind == Kind.Tuple);
            case Kind.Dictionary:
                int count = request.Int();
                return new Pairs(Several(request, count), Several(request, count));
            case Kind.Masked:
                return new Masked((bool*)request.Buffer(), (Rows)Read(request));
            case Kind.Ragged:
                return new Ragged(request.Int(), (long*)request.Buffer(), (Rows)Read(request));
            case Kind.Scalar:
                return ((Numbers)Read(request))[0];
            case Kind.Function or Kind.Table or Kind.Other:
                return new Opaque(kind) { Original = new(request.Word(), isOwned: kind == Kind.Function) };
            case Kind.Kept:
                var original = new PythonObject(request.Word(), isOwned: false);
                Given kept = Read(request);
                kept.Original = original;
                return kept;
            default:
                return new Single(ReadSingle(kind, request), isExact: kind == Kind.Object);
        }
    }

    public static Given[] Several(Request request, int count)
    {
        var items = new Given[count];
        for (int i = 0; i < count; i++)
        {
            items[i] = Read(request);
        }

        return items;
    }

    private static object? ReadSingle(Kind kind, Request request) => kind switch
    {
        Kind.None => null,
        Kind.Bool => request.Word() != 0,
        Kind.Integer => request.Word() is var whole && whole == (int)whole ? (object)(int)whole : whole,
        Kind.Real => BitConverter.Int64BitsToDouble(request.Word()),
        Kind.Text => new string((char*)request.Buffer(), 0, request.Int() / 2),
        Kind.Object => request.Handle<Handles.Reference>().Value,
        Kind.Enum => System.Enum.ToObject(Members.TypeOf(request.Word()), request.Word()),
        Kind.Time => Time(DateTime.UnixEpoch.Ticks + (10 * request.Word()), request.Word() != 0, request.Word()),
        Kind.Date => DateOnly.FromDayNumber(request.Int() - 1),
        Kind.Duration => TimeSpan.FromTicks(checked(10 * request.Word())),
        Kind.Decimal => decimal.Parse(request.Text(), NumberStyles.Float, CultureInfo.InvariantCulture),
        Kind.Digits => System.Numerics.BigInteger.Parse(request.Text(), CultureInfo.InvariantCulture),
        Kind.Clock => new TimeOnly(10 * request.Word()),
        Kind.Guid => System.Guid.Parse(request.Text()),
        _ => throw new InvalidOperationException("the Python package and its .NET libraries are of different builds"),
    };

    private static object Time(long ticks, bool hasZone, long offset) =>
        hasZone ? new DateTimeOffset(ticks, TimeSpan.FromSeconds(offset)) : (object)new DateTime(ticks);

    /// <summary>One value. Unless it <paramref name="isExact"/>, it is one of Python's own, which has no width.</summary>
    public sealed class Single(object? value, bool isExact) : Given
    {
        public object? Value { get; } = value;

        public bool IsExact { get; } = isExact;

        public override Type Natural => Value?.GetType() ?? typeof(object);
    }

    /// <summary>A function, a table or an unknown object, which stays in Python.</summary>
    public sealed class Opaque(Kind kind) : Given
    {
        public Kind Kind { get; } = kind;

        public override Type Natural => typeof(object);
    }

    public sealed class Pairs(Given[] keys, Given[] values) : Given
    {
        public Given[] Keys { get; } = keys;

        public Given[] Values { get; } = values;

        public override Type Natural => typeof(Dictionary<,>).MakeGenericType(Listed.Common(Keys), Listed.Common(Values));
    }

    /// <summary>Anything with a first axis.</summary>
    public abstract class Rows(long[] shape) : Given
    {
        public long[] Shape { get; } = shape;

        public int Count => checked((int)Shape[0]);

        public abstract Type Element { get; }

        public override Type Natural => Shape.Length == 1 ? Element.MakeArrayType() : Element.MakeArrayType(Shape.Length);

        protected long Step => Shape.Skip(1).Aggregate(1L, (a, b) => a * b);

        public abstract Given this[int index] { get; }

        /// <summary>Some of its items in row-major order, in another shape.</summary>
        public abstract Rows Part(long start, long[] shape);
    }

    public sealed class Listed(Given[] items, bool isTuple) : Rows([items.Length])
    {
        public bool IsTuple { get; } = isTuple;

        public override Type Element => Common(items);

        public override Given this[int index] => items[index];

        public static Type Common(Given[] items)
        {
            Type[] types = [.. items.Select(item => item.Natural).Distinct()];
            bool areNumbers = types.Length > 1 && !types.Except([typeof(int), typeof(long), typeof(double)]).Any();
            return types.Length == 1 ? types[0] : !areNumbers ? typeof(object) : types.Contains(typeof(double)) ? typeof(double) : typeof(long);
        }

        public override Rows Part(long start, long[] shape) => new Listed(items[(int)start..(int)(start + shape[0])], false);
    }

    /// <summary>A contiguous array. Its times and durations are microseconds.</summary>
    public sealed class Numbers(Type item, bool isWritable, long[] shape, nint data) : Rows(shape)
    {
        public override Type Element { get; } = item;

        /// <summary>Whether a write reaches the caller's own array.</summary>
        public bool IsWritable { get; } = isWritable;

        public nint Data { get; } = data;

        public override Given this[int index] => Shape.Length > 1
            ? Part(index * Step, Shape[1..])
            : new Single(Elements.Boxed(Element, Data + ((nint)index * Elements.SizeOf(Element))), isExact: true);

        public override Rows Part(long start, long[] shape) => new Numbers(Element, IsWritable, shape, Data + (nint)(start * Elements.SizeOf(Element)));
    }

    /// <summary>UTF-8, as Arrow holds it.</summary>
    public sealed class Texts(long[] shape, long* offsets, byte* bytes) : Rows(shape)
    {
        public override Type Element => typeof(string);

        public override Given this[int index] => Shape.Length > 1 ? Part(index * Step, Shape[1..]) : new Single(Text(index), isExact: false);

        public string Text(int index) => Encoding.UTF8.GetString(new ReadOnlySpan<byte>(bytes + offsets[index], (int)(offsets[index + 1] - offsets[index])));

        public override Rows Part(long start, long[] shape) => new Texts(shape, offsets + start, bytes);
    }

    /// <summary>A column in which some items are null.</summary>
    public sealed class Masked(bool* isNull, Rows items) : Rows(items.Shape)
    {
        public override Type Element => items.Element;

        public override Given this[int index] => isNull[index] ? new Single(null, isExact: false) : items[index];

        public override Rows Part(long start, long[] shape) => new Masked(isNull + start, items.Part(start, shape));
    }

    /// <summary>A column of lists.</summary>
    public sealed class Ragged(int count, long* offsets, Rows items) : Rows([count])
    {
        public override Type Element => items.Natural;

        public override Given this[int index] => items.Part(offsets[index], [offsets[index + 1] - offsets[index]]);

        public override Rows Part(long start, long[] shape) => new Ragged((int)shape[0], offsets + start, items);
    }
}
