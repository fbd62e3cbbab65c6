using System.Numerics;

namespace OnnxBridge.TestData;

/// <summary>What a case leaves unchecked even when it passes.</summary>
internal static class Gaps
{
    private const int ShownDataSets = 3;

    /// <summary>A sentence for each output that lacks an expected value, or whose tolerance is too wide to test it.</summary>
    public static IEnumerable<string> OfOutputs(IEnumerable<string> outputs, IReadOnlyList<StoredDataSet> dataSets, OnnxTolerance tolerance)
    {
        foreach (string name in outputs)
        {
            if (Where(dataSets, dataSet => !dataSet.Outputs.ContainsKey(name)) is { } absent)
            {
                yield return $"output {Faults.Quoted(name)} has no expected value{absent}";
            }

            if (Where(dataSets, dataSet => IsTooWide(tolerance, dataSet.Outputs, name)) is { } loose)
            {
                yield return $"output {TooWide(name, tolerance)}{loose}";
            }
        }
    }

    /// <summary>The same for a check of preprocessing, which has <paramref name="compared"/> only the data sets with raw files.</summary>
    public static IEnumerable<string> OfInputs(
        IEnumerable<string> inputs, IReadOnlyList<StoredDataSet> dataSets, List<StoredDataSet> compared, OnnxTolerance tolerance)
    {
        if (Where(dataSets, dataSet => !compared.Contains(dataSet)) is { } absent)
        {
            yield return $"there are no raw files{absent}";
        }

        foreach (string name in inputs)
        {
            if (Where(compared, dataSet => IsTooWide(tolerance, dataSet.Inputs, name)) is { } loose)
            {
                yield return $"input {TooWide(name, tolerance)}{loose}";
            }
        }
    }

    private static string TooWide(string name, OnnxTolerance tolerance) =>
        $"{Faults.Quoted(name)} has a tolerance {Wording.Tolerance(tolerance)} as large as all its expected values";

    /// <summary>The data sets that have a gap, in words: "" for all, and null for none.</summary>
    private static string? Where(IReadOnlyList<StoredDataSet> dataSets, Func<StoredDataSet, bool> hasGap)
    {
        string[] names = [.. dataSets.Where(hasGap).Select(dataSet => Faults.Quoted(dataSet.Name)[1..^1])];
        string more = names.Length > ShownDataSets ? $" and {names.Length - ShownDataSets} more" : "";
        return names.Length == 0 ? null : names.Length == dataSets.Count ? "" : $" in {string.Join(", ", names.Take(ShownDataSets))}{more}";
    }

    /// <summary>Whether 0 would pass for every finite float of the named value or, if all of them are 0, 1 would.</summary>
    private static bool IsTooWide(OnnxTolerance tolerance, Dictionary<string, Data> expected, string name)
    {
        bool tooWide = false;
        foreach (TensorData tensor in FloatTensors(expected.GetValueOrDefault(name)))
        {
            OnnxTolerance applied = tolerance.For(tensor.Element);
            for (long index = 0, count = tensor.Count; index < count; index++)
            {
                if (tensor.NumberAt(index) is var number && Complex.IsFinite(number))
                {
                    if (!applied.Allows(0, number))
                    {
                        return false;
                    }

                    tooWide |= number != Complex.Zero || tolerance.Atol >= 1;
                }
            }
        }

        return tooWide;
    }

    private static IEnumerable<TensorData> FloatTensors(Data? data) => data switch
    {
        TensorData { Element: not (ElementType.String or ElementType.Bool) } tensor when !tensor.Element.IsInteger() => [tensor],
        SparseData sparse => FloatTensors(sparse.Values),
        MapData map => FloatTensors(map.Values),
        SequenceData sequence => sequence.Elements.SelectMany(FloatTensors),
        OptionalData optional => FloatTensors(optional.Value),
        _ => [],
    };
}
