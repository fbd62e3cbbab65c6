using System.Globalization;

namespace OnnxBridge.TestData;

/// <summary>The rule for whole values: tensors, sparse tensors, and containers of them.</summary>
internal static class DataComparer
{
    private const int ShownKeys = 3;

    /// <summary>The first place that differs, in words; null if the values agree.</summary>
    public static string? Difference(Data actual, Data expected, OnnxTolerance tolerance)
    {
        if (Compare(actual, expected, tolerance) is not { } found)
        {
            return null;
        }

        string others = found.Others switch { 0 => "", 1 => "; 1 more member differs", int count => $"; {count} more members differ" };
        return $"{(found.Path.Length > 0 ? $"at {found.Path}: " : "")}{found.Text}{others}";
    }

    /// <summary>Whether nothing that is known of one type contradicts the other, shapes aside.</summary>
    public static bool SameType(ValueSpec? a, ValueSpec? b) => a is null || b is null || (a.Kind == b.Kind
        && (a.Element == b.Element || a.Element == ElementType.Undefined || b.Element == ElementType.Undefined)
        && SameType(a.Inner, b.Inner));

    private static Found? Compare(Data actual, Data expected, OnnxTolerance tolerance) => (actual, expected) switch
    {
        _ when !SameType(actual.Type, expected.Type) => Differs("type", Wording.Type(actual), Wording.Type(expected)),
        (TensorData or SparseData, _) when !actual.Type.Shape.SequenceEqual(expected.Type.Shape) =>
            Differs("shape", Wording.Shape(actual.Type.Shape), Wording.Shape(expected.Type.Shape)),
        (TensorData got, TensorData wanted) => Values(got, wanted, tolerance, index => Place(index, wanted.Shape)),
        (SparseData got, SparseData wanted) => Sparse(got, wanted, tolerance),
        (SequenceData { Elements: var got }, SequenceData { Elements: var wanted }) => got.Count != wanted.Count
            ? Differs("length", $"{got.Count}", $"{wanted.Count}")
            : Members(got.Select((element, index) => ($"[{index}]", element, wanted[index])), tolerance),
        (MapData got, MapData wanted) => Maps(got, wanted, tolerance),
        (OptionalData { Value: { } got }, OptionalData { Value: { } wanted }) => Compare(got, wanted, tolerance),
        (OptionalData { Value: null }, OptionalData { Value: null }) => null,
        _ => Differs("presence", Content(actual), Content(expected)),
    };

    private static string Content(Data optional) => optional is OptionalData { Value: { } value } ? Wording.Type(value) : "an empty optional";

    private static Found Differs(string what, string got, string expected) => new($"{what} differs: got {got}, expected {expected}");

    private static Found? Values(TensorData actual, TensorData expected, OnnxTolerance tolerance, Func<long, string> locate) =>
        ElementComparer.Difference(actual, expected, tolerance, locate) is { } text ? new(text) : null;

    private static string Place(long flat, long[] shape)
    {
        long[] place = new long[shape.Length];
        for (int axis = shape.Length - 1; axis >= 0; axis--)
        {
            (flat, place[axis]) = Math.DivRem(flat, shape[axis]);
        }

        return shape.Length == 0 ? "" : Wording.Shape(place);
    }

    // Everywhere else both are zero, so the dense tensors, which may be vast, are never made.
    private static Found? Sparse(SparseData actual, SparseData expected, OnnxTolerance tolerance)
    {
        long[] ours = actual.FlatIndices(), theirs = expected.FlatIndices(), stored = [.. ours.Union(theirs).Order()];
        TensorData At(SparseData sparse, long[] flat) => sparse.Values.Take([.. stored.Select(place => Array.BinarySearch(flat, place))]);
        return Values(At(actual, ours), At(expected, theirs), tolerance, index => Place(stored[index], expected.Shape));
    }

    private static Found? Maps(MapData actual, MapData expected, OnnxTolerance tolerance)
    {
        Dictionary<string, int> ours = Places(actual.Keys), theirs = Places(expected.Keys);
        if (ours.Count != theirs.Count || !theirs.Keys.All(ours.ContainsKey))
        {
            return new($"keys differ: got {OwnKeys(actual.Keys, ours, theirs)}, expected {OwnKeys(expected.Keys, theirs, ours)}");
        }

        int[] order = [.. theirs.OrderBy(entry => entry.Value).Select(entry => ours[entry.Key])];
        string Key(long index) => $"[{Wording.Element(expected.Keys, index)}]";
        return (actual.Values, expected.Values) is (TensorData got, TensorData wanted)
            ? Values(got.Take(order), wanted, tolerance, Key)
            : Members(order.Select((place, index) => (Key(index), ValueAt(actual, place), ValueAt(expected, index))), tolerance);
    }

    private static Data ValueAt(MapData map, int place) =>
        map.Values is SequenceData values ? values.Elements[place] : ((TensorData)map.Values).Scalar(place);

    /// <summary>Each key's place, under a text that no other key has.</summary>
    private static Dictionary<string, int> Places(TensorData keys) => Enumerable.Range(0, (int)keys.Count).ToDictionary(
        index => keys.Strings is { } strings ? Convert.ToHexString(strings[index]) : keys.IntegerAt(index).ToString(CultureInfo.InvariantCulture));

    private static string OwnKeys(TensorData keys, Dictionary<string, int> places, Dictionary<string, int> others)
    {
        int[] own = [.. places.Where(entry => !others.ContainsKey(entry.Key)).Select(entry => entry.Value)];
        string count = $"{places.Count} {(places.Count == 1 ? "key" : "keys")}";
        string shown = string.Join(", ", own.Take(ShownKeys).Select(place => Wording.Element(keys, place)));
        return own.Length == 0 ? count : $"{count} ({own.Length} only there: {shown}{(own.Length > ShownKeys ? ", ..." : "")})";
    }

    private static Found? Members(IEnumerable<(string Key, Data Actual, Data Expected)> pairs, OnnxTolerance tolerance)
    {
        Found? first = null;
        int count = 0;
        foreach ((string key, Data actual, Data expected) in pairs)
        {
            if (Compare(actual, expected, tolerance) is { } found)
            {
                first ??= found with { Path = key + found.Path };
                count += 1 + found.Others;
            }
        }

        return first is null ? null : first with { Others = count - 1 };
    }

    private sealed record Found(string Text, string Path = "", int Others = 0);
}
