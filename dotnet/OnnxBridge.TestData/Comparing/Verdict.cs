using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>Collects how the inputs or the outputs of a case's data sets differ from the stored ones.</summary>
internal sealed class Verdict(Side side, OnnxTolerance tolerance) : IDisposable
{
    private const int Shown = 10;
    private readonly List<string> differences = [];
    private readonly SortedSet<string> strangers = new(StringComparer.Ordinal);

    // Held until the end, because a function may return the same buffer for every data set.
    private readonly Owned returned = new();

    public void Fail(string place, string name, string difference) => differences.Add($"{place}, {side.Role} {Faults.Quoted(name)}: {difference}");

    public void Compare(string place, string name, OrtValue actual, Data expected)
    {
        Data found = OnnxTestDataSet.Holding(place, () => OrtData.FromOrtValue(actual, expected.Type));
        if (DataComparer.Difference(found, expected, tolerance) is { } difference)
        {
            Fail(place, name, difference);
        }
    }

    /// <summary>Compares what a user's function returned, and owns it from now on. A null value counts as left out.</summary>
    public void TakeReturned(string place, IReadOnlyDictionary<string, OrtValue>? result, Dictionary<string, Data> expected)
    {
        Dictionary<string, OrtValue> values = (result ?? throw new InvalidOperationException($"{place}: the function returned null"))
            .Where(entry => entry.Value is not null)
            .ToDictionary(entry => entry.Key, entry => returned.Add(new Burial { Value = entry.Value }).Value!);
        strangers.UnionWith(values.Keys.Where(name => !expected.ContainsKey(name) && (side.IsInput || !side.Has(name))));
        foreach (string name in expected.Keys)
        {
            if (values.TryGetValue(name, out OrtValue? value))
            {
                Compare(place, name, Internals.IsDisposed(value) ? throw Disposed(place, name) : value, expected[name]);
            }
            else if (expected[name] is not OptionalData { Value: null })
            {
                Fail(place, name, $"the function did not return it; it returned {Faults.Listed(values.Keys)}");
            }
        }
    }

    /// <summary>Throws if anything differed, and otherwise reports what was not checked.</summary>
    public void Conclude(IEnumerable<string> gaps, Action<string> onUnchecked)
    {
        if (differences.Count > 0)
        {
            string more = differences.Count > Shown ? $"\nand {differences.Count - Shown} more" : "";
            throw new OnnxMismatchException(string.Join("\n", differences.Take(Shown)) + more);
        }

        foreach (string gap in gaps.Concat(strangers.Select(name => $"the function returned {Faults.Quoted(name)}, which has no expected value")))
        {
            onUnchecked(gap);
        }
    }

    public void Dispose() => returned.Dispose();

    private ObjectDisposedException Disposed(string place, string name) => new(
        null,
        $"{place}, {side.Role} {Faults.Quoted(name)}: the function returned a value that is already disposed. "
        + "Return a new value, without `using`: it is disposed for you after the check.");
}
