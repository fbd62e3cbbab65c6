using System.Globalization;

namespace OnnxBridge.TestData;

/// <summary>The rule for whole values: tensors, sparse tensors, and containers of them.</summary>
internal sealed class DataComparer
{
    private const int ShownKeys = 3;
    private readonly ElementComparer elements;
    private int places;

    // What differs at the first place, unless that is its elements.
    private string? structure;

    private DataComparer(OnnxTolerance tolerance) => elements = new(tolerance);

    /// <summary>The first place that differs, and counts and extremes over the whole value, in words; null if the values agree.</summary>
    public static string? Difference(Data actual, Data expected, OnnxTolerance tolerance)
    {
        var comparer = new DataComparer(tolerance);
        comparer.Compare(actual, expected, "");
        string text = string.Join("; elsewhere ", new[] { comparer.structure, comparer.elements.Describe() }.OfType<string>());
        return comparer.places switch
        {
            0 => null,
            1 => text,
            2 => $"{text}; 1 more member differs",
            int count => $"{text}; {count - 1} more members differ",
        };
    }

    /// <summary>Whether nothing that is known of one type contradicts the other, shapes aside.</summary>
    public static bool SameType(ValueSpec? a, ValueSpec? b) => a is null || b is null || (a.Kind == b.Kind
        && (a.Element == b.Element || a.Element == ElementType.Undefined || b.Element == ElementType.Undefined)
        && SameType(a.Inner, b.Inner));

    private static string Content(Data optional) => optional is OptionalData { Value: { } value } ? Wording.Type(value) : "an empty optional";

    private static string Place(long flat, long[] shape)
    {
        long[] place = new long[shape.Length];
        for (int axis = shape.Length - 1; axis >= 0; axis--)
        {
            (flat, place[axis]) = Math.DivRem(flat, shape[axis]);
        }

        return shape.Length == 0 ? "" : Wording.Shape(place);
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

    private void Compare(Data actual, Data expected, string path)
    {
        switch (actual, expected)
        {
            case var _ when !SameType(actual.Type, expected.Type):
                Differs(path, "type differs", Wording.Type(actual), Wording.Type(expected));
                break;
            case (TensorData or SparseData, _) when !actual.Type.Shape.SequenceEqual(expected.Type.Shape):
                Differs(path, "shape differs", Wording.Shape(actual.Type.Shape), Wording.Shape(expected.Type.Shape));
                break;
            case (TensorData got, TensorData wanted):
                Values(got, wanted, index => path + Place(index, wanted.Shape));
                break;
            case (SparseData got, SparseData wanted):
                Sparse(got, wanted, path);
                break;
            case (SequenceData got, SequenceData wanted) when got.Elements.Count != wanted.Elements.Count:
                Differs(path, "length differs", $"{got.Elements.Count}", $"{wanted.Elements.Count}");
                break;
            case (SequenceData got, SequenceData wanted):
                for (int index = 0; index < got.Elements.Count; index++)
                {
                    Compare(got.Elements[index], wanted.Elements[index], $"{path}[{index}]");
                }

                break;
            case (MapData got, MapData wanted):
                Maps(got, wanted, path);
                break;
            case (OptionalData { Value: { } got }, OptionalData { Value: { } wanted }):
                Compare(got, wanted, path);
                break;
            case (OptionalData { Value: null }, OptionalData { Value: null }):
                break;
            default:
                Differs(path, "presence differs", Content(actual), Content(expected));
                break;
        }
    }

    private void Differs(string path, string what, string got, string expected)
    {
        if (places++ == 0)
        {
            structure = $"{(path.Length > 0 ? $"at {path}: " : "")}{what}: got {got}, expected {expected}";
        }
    }

    private void Values(TensorData actual, TensorData expected, Func<long, string> locate) => places += elements.Add(actual, expected, locate) ? 1 : 0;

    // Everywhere else both are zero, so the dense tensors, which may be vast, are never made.
    private void Sparse(SparseData actual, SparseData expected, string path)
    {
        long[] ours = actual.FlatIndices(), theirs = expected.FlatIndices(), stored = [.. ours.Union(theirs).Order()];
        TensorData At(SparseData sparse, long[] flat) => sparse.Values.Take([.. stored.Select(place => Array.BinarySearch(flat, place))]);
        Values(At(actual, ours), At(expected, theirs), index => path + Place(stored[index], expected.Shape));
    }

    private void Maps(MapData actual, MapData expected, string path)
    {
        Dictionary<string, int> ours = Places(actual.Keys), theirs = Places(expected.Keys);
        if (ours.Count != theirs.Count || !theirs.Keys.All(ours.ContainsKey))
        {
            Differs(path, "keys differ", OwnKeys(actual.Keys, ours, theirs), OwnKeys(expected.Keys, theirs, ours));
            return;
        }

        int[] order = [.. theirs.OrderBy(entry => entry.Value).Select(entry => ours[entry.Key])];
        string Key(long index) => $"{path}[{Wording.Element(expected.Keys, index)}]";
        if ((actual.Values, expected.Values) is (TensorData got, TensorData wanted))
        {
            Values(got.Take(order), wanted, Key);
            return;
        }

        for (int index = 0; index < order.Length; index++)
        {
            Compare(ValueAt(actual, order[index]), ValueAt(expected, index), Key(index));
        }
    }
}
