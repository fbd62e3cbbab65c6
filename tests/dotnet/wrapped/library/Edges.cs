using System.Numerics;
using System.Runtime.CompilerServices;

namespace Wrapped;

public enum Unit { Mb, MB, Kb = 4 }

[Flags]
public enum Rights { None = 0, Read = 1, Write = 2, All = ~0 }

[Flags]
public enum Wide : ulong { Low = 1, Top = 1UL << 63 }

public sealed record Cell<T>(T Value);

public class Source
{
    public static event Action<int>? Shared;

    public event EventHandler<int>? Changed;

    public virtual int Level { get; set; }

    public void Fire(int number)
    {
        Changed?.Invoke(this, number);
        Shared?.Invoke(-number);
    }

    public string Name<T>() => $"{typeof(T).Name} {Level}";
}

public sealed class Louder : Source
{
    public override int Level => base.Level + 1;
}

public static class Edges
{
    public static T Same<T>(T value) => value;

    public static Cell<T>[] Rows<T>(Cell<T>[] rows) => rows;

    public static Type TypeOf(string name) => name switch
    {
        "bool?" => typeof(bool?),
        "decimal?" => typeof(decimal?),
        "long?[]" => typeof(long?[]),
        "Memory" => typeof(Memory<float>),
        "Map" => typeof(Dictionary<string, int>),
        "ImmutableList" => typeof(System.Collections.Immutable.ImmutableList<string>),
        "BigInteger" => typeof(BigInteger),
        _ => Type.GetType($"System.{name}") ?? Type.GetType($"Wrapped.{name}", throwOnError: true)!,
    };

    public static T Add<T>(T one, T other) where T : INumber<T> => one + other;

    public static T[] Append<T>(T last, T[] values) => [.. values, last];

    public static int Parts(params float[][] parts) => parts.Length;

    public static long Offset(nint start = 4) => start;

    public static Rights Not(Rights rights) => ~rights;

    public static void Fill<T>(Span<T> target, T value) => target.Fill(value);

    public static void Negate(Memory<float> target, Memory<float> source) => Negate2(target.Span, source);

    public static void Negate2(Span<float> target, Memory<float> source) => System.Numerics.Tensors.TensorPrimitives.Negate<float>(source.Span, target);

    public static IEnumerable<int> FillLazily(Memory<int> target)
    {
        target.Span.Fill(7);
        yield return 0;
    }

    public static async IAsyncEnumerable<int> FillEach(Memory<int> target, [EnumeratorCancellation] CancellationToken token = default)
    {
        for (int i = 1; i < 3; i++)
        {
            await Task.Delay(1, token);
            target.Span.Fill(i);
            yield return i;
        }
    }

    public static IEnumerable<int> AskLazily(Func<Task<int>> function)
    {
        yield return function().Result;
    }
}
