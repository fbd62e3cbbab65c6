using System.Runtime.CompilerServices;
using Apache.Arrow;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.Protos;

namespace Wrapped;

public enum Plan { Basic, Pro = 5 }

[Flags]
public enum Days { Monday = 1, Friday = 2 }

public sealed record Order(long Id, string? City, double Price, int? Count, Plan Plan, DateTime At, float[] Tags);

public sealed class Person
{
    public required string FullName { get; init; }

    public int Age { get; set; }

    public string? Note { get; set; }
}

public struct Point
{
    public float X, Y;
}

public sealed class Counter(int start = 0) : IDisposable, IEnumerable<int>
{
    public static string Label { get; set; } = "none";

    public int Count { get; private set; } = start;

    public double[] Weights { get; set; } = [];

    public bool IsDisposed { get; private set; }

    public int this[int index] => index * 10;

    public Counter Add(int amount = 1)
    {
        Count += amount;
        return this;
    }

    public void Dispose() => IsDisposed = true;

    public IEnumerator<int> GetEnumerator() => Enumerable.Range(0, Count).GetEnumerator();

    System.Collections.IEnumerator System.Collections.IEnumerable.GetEnumerator() => GetEnumerator();
}

public static class Tools
{
    public static object? Kept { get; set; }

    public static int Cancelled { get; private set; }

    public static float Sum(ReadOnlySpan<float> values) => values.ToArray().Sum();

    public static void Scale(Span<double> values, double factor = 2)
    {
        foreach (ref double value in values)
        {
            value *= factor;
        }
    }

    public static ReadOnlySpan<int> Tail(ReadOnlySpan<int> values) => values[1..];

    public static T[] Array<T>(T[] values) => values;

    public static List<T> List<T>(List<T> values) => values;

    public static T[] Span<T>(ReadOnlySpan<T> values) => values.ToArray();

    public static ReadOnlyMemory<T> Memory<T>(ReadOnlyMemory<T> values) => values;

    public static IEnumerable<T> Lazy<T>(IEnumerable<T> values) => values.Select(value => value);

    public static T[,] Matrix<T>(T[,] values) => values;

    public static DenseTensor<T> Dense<T>(DenseTensor<T> values) => values;

    public static Tensor<float> Turned(Tensor<float> values) => new DenseTensor<float>(values.ToArray(), values.Dimensions, reverseStride: true);

    public static System.Numerics.Tensors.Tensor<float> Modern(System.Numerics.Tensors.Tensor<float> values) => values;

    public static Float16[] Halves(Float16[] values) => values;

    public static int[][] Jagged(int[][] rows) => [.. rows.Reverse<int[]>()];

    public static void Keep(ReadOnlyMemory<float> values) => Kept = values;

    public static OrtValue Twice(OrtValue value) =>
        OrtValue.CreateTensorValueFromMemory(value.GetTensorDataAsSpan<float>().ToArray().Select(x => 2 * x).ToArray(), value.GetTensorTypeAndShape().Shape);

    public static OrtValue[] Same(params OrtValue[] values) => values;

    public static TensorProto Named(TensorProto tensor, string name) => new(tensor) { Name = name };

    public static Dictionary<string, int> Lengths(IReadOnlyDictionary<string, float[]> named) => named.ToDictionary(pair => pair.Key, pair => pair.Value.Length);

    public static int? Next(int? value) => value + 1;

    public static (Plan, Days) Choose(Plan plan, Days days = Days.Monday | Days.Friday) => (plan, days);

    public static (string, long) Swap((long, string) pair) => (pair.Item2, pair.Item1);

    public static bool TryHalve(int value, out int half, ref string log)
    {
        (half, log) = (value / 2, log + "!");
        return value % 2 == 0;
    }

    public static string Which(int value) => "int";

    public static string Which(long value) => "long";

    public static string Which(double value) => "double";

    public static string Which(string value) => "string";

    public static string Which(bool value) => "bool";

    public static string Which(float[] values) => "float[]";

    public static string Which(ReadOnlySpan<float> values) => "span";

    public static string Which(double[] values) => "double[]";

    public static string Which(Func<int, int> one) => "one";

    public static string Which(Func<int, int, int> two) => "two";

    public static byte Small(byte value) => value;

    public static object? Any(object? value) => value;

    public static void Fail(string message) => throw new ArgumentException(message);

    public static IEnumerable<string> FailLater() => new[] { "a" }.Select<string, string>(_ => throw new KeyNotFoundException("gone"));

    public static List<object> Cycle()
    {
        var list = new List<object>();
        list.Add(list);
        return list;
    }

    public static List<Order> Dearer(IEnumerable<Order> orders) => [.. orders.Select(order => order with { Price = order.Price * 2 })];

    public static Person[] People(Person[] people) => people;

    public static string Greet(Person person) => $"{person.FullName} {person.Age}";

    public static Point[] Points(ReadOnlySpan<Point> points) => points.ToArray();

    public static RecordBatch Batch(RecordBatch batch) => (RecordBatch)(Kept = batch);

    public static double Apply(Func<double[], string, double> function) => function([1, 2], "x");

    public static void Each(int count, Action<int> action) => Parallel.For(0, count, action);

    public static void Elsewhere(Action action)
    {
        var thread = new Thread(() => action());
        thread.Start();
        thread.Join();
    }

    public static async Task<float[]> Later(float[] values, Func<float, float>? change = null)
    {
        await Task.Delay(1);
        return System.Array.ConvertAll(values, value => change?.Invoke(value) ?? value);
    }

    public static async ValueTask Fill(Memory<int> target)
    {
        await Task.Yield();
        target.Span.Fill(7);
    }

    public static async Task<int> Ask(Func<int, Task<int>> function) => await Task.Run(() => function(20)) + 1;

    public static int AskAndBlock(Func<int, Task<int>> function) => Ask(function).Result;

    public static async Task Forever(CancellationToken token)
    {
        token.Register(() => Cancelled++);
        await new TaskCompletionSource().Task.WaitAsync(token);
    }

    public static async Task<int> FailAsync()
    {
        await Task.Yield();
        throw new TimeoutException("late");
    }

    public static async IAsyncEnumerable<int> Count(int count, [EnumeratorCancellation] CancellationToken token = default)
    {
        try
        {
            for (int i = 0; i < count; i++)
            {
                await Task.Delay(i < 5 ? 1 : Timeout.Infinite, token);
                yield return i;
            }
        }
        finally
        {
            Kept = "closed";
        }
    }
}
