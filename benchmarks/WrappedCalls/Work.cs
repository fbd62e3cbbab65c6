namespace Crossing;

public sealed record Row(long Id, int Count, double Price, double Tax, float Weight, bool IsPaid, string City, string Plan, double Score, long Visits);

/// <summary>Methods that do next to nothing, so that the crossing is what is timed.</summary>
public static class Work
{
    private static readonly List<float> Million = [.. Enumerable.Range(0, 1_000_000).Select(number => (float)number)];

    public static int Same(int value) => value;

    public static int Length(ReadOnlySpan<float> values) => values.Length;

    public static int Take(float[] values) => values.Length;

    public static List<float> Give() => Million;

    public static float[] Copy(float[] values) => (float[])values.Clone();

    public static Row[] Rows(Row[] rows) => rows;

    public static Dictionary<string, int> Counts(string[] words) => words.Distinct().ToDictionary(word => word, word => word.Length);

    public static void Fail() => throw new ArgumentException("no");

    public static double Apply(Func<double, double> function) => function(1);

    public static async Task<float[]> Later(Memory<float> values)
    {
        await Task.Yield();
        return values.ToArray();
    }

    public static Task Forever(CancellationToken token) => Task.Delay(Timeout.Infinite, token);
}
