using System.Globalization;
using System.Numerics;
using System.Text.RegularExpressions;
using Google.Protobuf;
using OnnxBridge.Protos;

namespace OnnxBridge.TestData;

/// <summary>The entries of a folder that belong to a case, in any letter case. Data sets, folders or .npz, are in numeric order.</summary>
internal sealed partial record Layout(Entry? Model, Entry? Settings, List<Entry> DataSets)
{
    public const string ModelName = "model.onnx", SettingsName = "data.json", DataSetName = "test_data_set";

    public static Layout Read(Entry folder)
    {
        List<Entry> entries = folder.Visible();
        List<Entry> dataSets = [.. entries.Where(IsDataSet).OrderBy(NumericOrder, StringComparer.Ordinal)];
        if (entries.Find(entry => NearArchive().IsMatch(Lower(entry)) && !IsDataSet(entry)) is { } stray)
        {
            throw new OnnxTestDataException($"{folder.Place}: {Faults.Quoted(stray.Name)} would go unchecked: rename it to test_data_N.npz");
        }

        Entry? model = One(ModelName);
        if (model is null && entries.FindAll(IsOnnxFile) is [var first, ..] others)
        {
            model = others.Count > 1 && dataSets.Count > 0 ? throw Both(folder, first, others[1], $"rename one to {ModelName}") : first;
        }

        return new(model, One(SettingsName), dataSets);

        Entry? One(string wanted) => entries.FindAll(entry => Lower(entry) == wanted) switch
        {
            [] => null,
            [var only] => only,
            var found => throw Both(folder, found[0], found[1], "remove one"),
        };
    }

    /// <summary><paramref name="given"/>, or the folder of the model that users give in its place.</summary>
    public static DiskEntry CaseFolder(DiskEntry given) =>
        !given.IsFile || !IsOnnxFile(given) ? given
        : Read(given.Parent).Model is DiskEntry model && string.Equals(model.RealPath(), given.RealPath(), StringComparison.OrdinalIgnoreCase) ? given.Parent
        : throw new OnnxTestDataException($"{given.Place}: is not the model of the case in its folder: move it to one of its own");

    /// <summary>Throws if a case holds, beside its data sets, what looks like a data set or a value.</summary>
    public static void RefuseStrays(Entry folder, Entry model)
    {
        foreach (Entry entry in folder.Visible().Where(entry => !IsDataSet(entry) && entry.Name != model.Name))
        {
            bool isStray = IsUnread(entry, Strays.IsNumbered, [model]);
            if (entry.IsFolder ? (isStray || Strays.IsLikeDataSet(Lower(entry))) && !entry.Visible().Exists(IsOnnxFile) : isStray)
            {
                string remedy = entry.IsFolder ? $"rename it to {DataSetName}_N, or move it out of the case" : "move it into a data set, or rename it";
                throw new OnnxTestDataException($"{folder.Place}: {Faults.Quoted(entry.Name)} would go unchecked: {remedy}");
            }
        }
    }

    public static bool IsArchive(Entry dataSet) => Archive().IsMatch(Lower(dataSet));

    /// <summary>A data set's input files or output files, each by its number and in numeric order.</summary>
    public static SortedDictionary<BigInteger, Entry> ValueFiles(Entry dataSet, string role)
    {
        Dictionary<string, SortedDictionary<BigInteger, Entry>> found = new() { ["input"] = [], ["output"] = [] };
        List<Entry> entries = dataSet.Visible(), messages = entries.FindAll(entry => ValueFile().IsMatch(Lower(entry)));
        foreach (Entry file in entries)
        {
            if (ValueFile().Match(Lower(file)) is { Success: true } match)
            {
                (var files, var number) = (found[match.Groups[1].Value], BigInteger.Parse(match.Groups[2].Value, CultureInfo.InvariantCulture));
                files[number] = files.TryGetValue(number, out Entry? earlier) ? throw Both(dataSet, earlier, file, "remove one") : file;
            }
            else if (Lower(file) != Strays.Raw && IsUnread(file, Strays.IsLikeValue, messages))
            {
                throw new OnnxTestDataException(
                    $"{dataSet.Place}: {Faults.Quoted(file.Name)} is neither input_K.pb nor output_K.pb, so it would go unchecked: "
                    + $"rename or convert it, or move it into {Strays.Raw}/");
            }
        }

        return found[role];
    }

    /// <summary>
    /// The case folders at and below <paramref name="root"/>, sorted. One with a model.onnx or a data set counts even
    /// if it lacks the other, so that loading it reports the fault. One reached through several links counts once.
    /// </summary>
    public static List<Entry> FindCases(Entry root)
    {
        List<Entry> cases = [];
        HashSet<string> seen = [];
        for (var pending = new Stack<Entry>([root]); pending.TryPop(out Entry? folder);)
        {
            if (folder is DiskEntry disk && !seen.Add(Faults.At(disk.Place, disk.RealPath)))
            {
                continue;
            }

            List<Entry> entries = folder.Visible(), others = entries.FindAll(entry => Lower(entry) != ModelName && !IsDataSet(entry));
            if (others.Count < entries.Count || (entries.Exists(entry => Strays.IsLikeDataSet(Lower(entry))) && entries.Exists(IsOnnxFile)))
            {
                cases.Add(folder);
            }

            foreach (Entry inner in others.Where(entry => entry.IsFolder).Reverse())
            {
                pending.Push(inner);
            }
        }

        return cases;
    }

    private static string Lower(Entry entry) => entry.Name.ToLowerInvariant();

    /// <summary>Whether an entry has a suspect name or holds an output, other than external data of <paramref name="messages"/>.</summary>
    private static bool IsUnread(Entry entry, Func<string, bool> isSuspect, List<Entry> messages)
    {
        List<string> suspects = isSuspect(Lower(entry)) ? [entry.Name] : [];
        try
        {
            suspects.AddRange((entry.IsFolder ? entry.Visible() : []).Where(inner => Strays.IsLikeOutput(Lower(inner))).Select(inner => $"{entry.Name}/{inner.Name}"));
        }
        catch (OnnxTestDataException error) when (error.InnerException is UnauthorizedAccessException)
        {
            // Such as lost+found, which is no part of the case.
        }

        return !suspects.TrueForAll(suspect => messages.Exists(message => PointsTo(message, suspect)));
    }

    /// <summary>Whatever kind of message a file holds, a tensor's external file is named in it by these same bytes.</summary>
    private static bool PointsTo(Entry message, string location)
    {
        ReadOnlyMemory<byte> content = Faults.At(message.Place, message.ReadMessage);
        return new[] { location, $"./{location}" }.Any(each =>
            content.Span.IndexOf(new StringStringEntryProto { Key = "location", Value = each }.ToByteArray()) >= 0);
    }

    private static bool IsOnnxFile(Entry entry) => Lower(entry).EndsWith(".onnx", StringComparison.Ordinal) && !entry.IsFolder;

    // A dangling link counts, so that it is reported; test_data_set_0.zip does not.
    private static bool IsDataSet(Entry entry) => IsArchive(entry) || (Lower(entry).StartsWith(DataSetName, StringComparison.Ordinal) && !entry.IsFile);

    // A number sorts before any letter, and by its length before its digits.
    private static string NumericOrder(Entry entry) => Digits().Replace(Lower(entry), digits =>
        digits.Value.TrimStart('0') is var number ? $"\0{(char)number.Length}{number}" : "");

    public static OnnxTestDataException Both(Entry folder, Entry one, Entry other, string remedy) =>
        new($"{folder.Place}: holds both {Faults.Quoted(one.Name)} and {Faults.Quoted(other.Name)}: {remedy}");

    [GeneratedRegex(@"^(input|output)_([0-9]+)\.(pb|txt)\z")]
    private static partial Regex ValueFile();

    [GeneratedRegex(@"^test_data_(set_)?[0-9]+\.npz\z")]
    private static partial Regex Archive();

    [GeneratedRegex(@"^test[ _-]*data[ _-]*(set)?[ _-]*[0-9]+\.npz\z")]
    private static partial Regex NearArchive();

    [GeneratedRegex("[0-9]+")]
    private static partial Regex Digits();
}
