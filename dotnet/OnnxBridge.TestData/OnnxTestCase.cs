using System.IO.Compression;
using System.Reflection;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>
/// A model with inputs and expected outputs, in the layout of ONNX's test suite. Loading reads every value and checks
/// it against the model, or throws <see cref="OnnxTestDataException"/>. A case holds managed memory only.
/// </summary>
public sealed class OnnxTestCase
{
    private readonly CaseModel model;

    private OnnxTestCase(Entry folder)
    {
        Layout layout = Layout.Read(folder);
        if (layout.Model is not null)
        {
            Layout.RefuseStrays(folder, layout.Model);
        }

        if (layout.Model is null || layout.DataSets.Count == 0)
        {
            string lacking = layout.Model is null ? $"{Layout.ModelName} or other .onnx file" : $"{Layout.DataSetName}_N folder or test_data_N.npz";
            throw new OnnxTestDataException($"{folder.Place}: is not a case: it has no {lacking}");
        }

        Name = folder.Name;
        model = new(layout.Model, folder);
        DataSets = [.. layout.DataSets.Select(dataSet => DataSetReader.Read(model.Signature, dataSet))];
        DataSetNames = [.. DataSets.Select(dataSet => dataSet.Name)];
        Tolerance = layout.Settings is null ? OnnxTolerance.Default : Settings.ReadTolerance(layout.Settings);
        if (model.Signature.HasNarrowType)
        {
            Internals.AllowNarrowTypes();
        }
    }

    /// <summary>The name of the case's folder.</summary>
    public string Name { get; }

    /// <summary>The model's full path. A case from an archive or from resources has none, and throws: see <see cref="OpenSession"/>.</summary>
    public string ModelPath => model.Path
        ?? throw new OnnxTestDataException($"case {Faults.Quoted(Name)} is not on disk, so its model has no path: use OpenSession or GetModelBytes");

    /// <summary>That of data.json, or ONNX's default.</summary>
    public OnnxTolerance Tolerance { get; }

    /// <summary>The data sets' names, in numeric order.</summary>
    public IReadOnlyList<string> DataSetNames { get; }

    internal IReadOnlyList<StoredDataSet> DataSets { get; }

    internal Signature Signature => model.Signature;

    /// <summary>Loads a case folder, for which its model's path may stand.</summary>
    public static OnnxTestCase Load(string folder) => new(Layout.CaseFolder(DiskEntry.Of(folder)));

    /// <summary>Loads the one case in a zip archive, at its root or in a folder. The stream stays open, and is not needed afterwards.</summary>
    public static OnnxTestCase Load(Stream zipArchive)
    {
        ArgumentNullException.ThrowIfNull(zipArchive);
        string name = zipArchive is FileStream file ? Path.GetFileName(file.Name) : "archive.zip";
        using ZipArchive archive = Faults.At(name, () => PackedEntry.OpenZip(zipArchive));
        PackedEntry root = Faults.At(name, () => PackedEntry.Of(archive, name));
        return Layout.FindCases(root) switch
        {
            [] => new(root),
            [var only] => new(only),
            var cases => throw new OnnxTestDataException(
                $"{name}: holds {cases.Count} cases ({Faults.Listed([.. cases.Select(found => found.Name)])}): give each its own archive, or unpack it"),
        };
    }

    /// <summary>Loads a case from embedded resources, named by MSBuild's default or by a LogicalName that is a path.</summary>
    /// <param name="assembly">The assembly that holds them.</param>
    /// <param name="resourcePrefix">The case's folder in the project, such as "cases/relu", or the start of the resources' names.</param>
    public static OnnxTestCase Load(Assembly assembly, string resourcePrefix)
    {
        ArgumentNullException.ThrowIfNull(assembly);
        ArgumentNullException.ThrowIfNull(resourcePrefix);
        return new(PackedEntry.Of(assembly, resourcePrefix));
    }

    /// <summary><see cref="DiscoverFolders"/> as the rows of an xunit theory that takes one string.</summary>
    public static IEnumerable<object[]> Discover(string root) => [.. DiscoverFolders(root).Select(folder => new object[] { folder })];

    /// <summary>
    /// The case folders at and below <paramref name="root"/>, sorted. None is loaded, so a broken case fails only its
    /// own test. Throws if there is none, since a loop over none would pass.
    /// </summary>
    public static IReadOnlyList<string> DiscoverFolders(string root)
    {
        DiskEntry given = DiskEntry.Of(root), folder = Layout.CaseFolder(given);
        List<Entry> cases = folder == given ? Layout.FindCases(folder) : [folder];
        return cases.Count > 0
            ? [.. cases.Select(found => found.Place)]
            : throw new OnnxTestDataException($"{root}: holds no case: no folder there has a {Layout.ModelName} or a {Layout.DataSetName}_N");
    }

    /// <summary>A new copy of the model file, without any external data.</summary>
    public byte[] GetModelBytes() => model.ReadBytes();

    /// <summary>A session of the model, wherever the case came from and whatever its dtypes. The caller disposes it.</summary>
    public InferenceSession OpenSession(SessionOptions? options = null)
    {
        using SessionOptions? defaults = options is null ? new() : null;
        try
        {
            return model.Open(options ?? defaults!);
        }
        catch (OnnxRuntimeException error) when (Signature.HasNarrowType && !Internals.HasNarrowTypes)
        {
            throw Internals.NoNarrowTypes(error);
        }
    }

    /// <summary>One data set as OrtValues. The caller disposes it.</summary>
    public OnnxTestDataSet OpenDataSet(int index)
    {
        ArgumentOutOfRangeException.ThrowIfNegative(index);
        ArgumentOutOfRangeException.ThrowIfGreaterThanOrEqual(index, DataSets.Count);
        return new(Place(DataSets[index]), DataSets[index]);
    }

    /// <summary>Each data set in turn, for a foreach: it is disposed when the loop moves on or ends.</summary>
    public IEnumerable<OnnxTestDataSet> OpenDataSets()
    {
        for (int index = 0; index < DataSets.Count; index++)
        {
            using OnnxTestDataSet dataSet = OpenDataSet(index);
            yield return dataSet;
        }
    }

    /// <summary>
    /// Runs every data set, and throws <see cref="OnnxMismatchException"/> naming each output that differs.
    /// A pass writes what it did not check to standard error.
    /// </summary>
    /// <param name="session">A session of the case's model, or of one that should compute the same.</param>
    public void Verify(InferenceSession session) => Verify(session, null);

    /// <inheritdoc cref="Verify(InferenceSession)"/>
    /// <param name="tolerance">One to use in place of <see cref="Tolerance"/>.</param>
    public void Verify(InferenceSession session, OnnxTolerance? tolerance = null) => Verify(session, tolerance, Warn);

    /// <summary>Runs every data set, and throws <see cref="OnnxMismatchException"/> naming each output that differs.</summary>
    /// <param name="session">A session of the case's model, or of one that should compute the same.</param>
    /// <param name="tolerance">One to use in place of <see cref="Tolerance"/>, or null.</param>
    /// <param name="onUnchecked">After a pass, gets a sentence on each output that has no expected value or too wide a tolerance.</param>
    public void Verify(InferenceSession session, OnnxTolerance? tolerance, Action<string> onUnchecked)
    {
        ArgumentNullException.ThrowIfNull(onUnchecked);
        ArgumentNullException.ThrowIfNull(session);
        ObjectDisposedException.ThrowIf(Internals.IsDisposed(session), session);
        using var verdict = new Verdict(Signature.Outputs, tolerance ?? Tolerance);
        foreach (StoredDataSet dataSet in DataSets)
        {
            Run(session, dataSet, verdict);
        }

        verdict.Conclude(Gaps.OfOutputs(Signature.Outputs.Names, DataSets, tolerance ?? Tolerance), onUnchecked);
    }

    /// <summary>
    /// Calls your own code in place of a session for every data set, and throws <see cref="OnnxMismatchException"/>
    /// naming each output that differs or is missing. An exception from the function passes through unchanged.
    /// </summary>
    /// <param name="function">
    /// Gets copies of the inputs by name, and returns the outputs by name. An empty optional is left out of both.
    /// This method disposes the inputs and all the values returned, so the function must not dispose what it returns.
    /// </param>
    /// <param name="tolerance">One to use in place of <see cref="Tolerance"/>.</param>
    /// <param name="onUnchecked">After a pass, gets a sentence on each thing that was not checked. By default they go to standard error.</param>
    public void Verify(
        Func<IReadOnlyDictionary<string, OrtValue>, IReadOnlyDictionary<string, OrtValue>> function,
        OnnxTolerance? tolerance = null,
        Action<string>? onUnchecked = null)
    {
        _ = function ?? throw new ArgumentNullException(nameof(function));
        using var verdict = new Verdict(Signature.Outputs, tolerance ?? Tolerance);
        foreach (StoredDataSet dataSet in DataSets)
        {
            using var owner = new Owned();
            Dictionary<string, OrtValue> inputs = OnnxTestDataSet.Holding(Place(dataSet), () => OnnxTestDataSet.MakeInputs(dataSet, owner, copy: true));
            verdict.TakeReturned(Place(dataSet), function(inputs), dataSet.Outputs);
        }

        verdict.Conclude(Gaps.OfOutputs(Signature.Outputs.Names, DataSets, tolerance ?? Tolerance), onUnchecked ?? Warn);
    }

    /// <summary>
    /// Calls your preprocessing on the raw files of every data set that has some, and throws
    /// <see cref="OnnxMismatchException"/> naming each input that differs from the stored one or is missing. The model is not run.
    /// </summary>
    /// <param name="preprocess">
    /// Gets <see cref="OnnxTestDataSet.RawFiles"/>, and returns the model's inputs by name. This method disposes them.
    /// </param>
    /// <param name="tolerance">One to use in place of <see cref="Tolerance"/>.</param>
    /// <param name="onUnchecked">After a pass, gets a sentence on each thing that was not checked. By default they go to standard error.</param>
    public void VerifyPreprocessing(
        Func<IReadOnlyDictionary<string, byte[]>, IReadOnlyDictionary<string, OrtValue>> preprocess,
        OnnxTolerance? tolerance = null,
        Action<string>? onUnchecked = null)
    {
        _ = preprocess ?? throw new ArgumentNullException(nameof(preprocess));
        using var verdict = new Verdict(Signature.Inputs, tolerance ?? Tolerance);
        List<StoredDataSet> compared = [];
        foreach (StoredDataSet dataSet in DataSets)
        {
            if (dataSet.ReadRaw() is { Count: > 0 } files)
            {
                verdict.TakeReturned(Place(dataSet), preprocess(files), dataSet.Inputs);
                compared.Add(dataSet);
            }
        }

        if (compared.All(dataSet => dataSet.Inputs.Count == 0))
        {
            throw new OnnxTestDataException(
                $"case {Faults.Quoted(Name)}: no data set has both inputs and files in {Strays.Raw}/, so nothing would be checked");
        }

        verdict.Conclude(Gaps.OfInputs(Signature.Inputs.Names, DataSets, compared, tolerance ?? Tolerance), onUnchecked ?? Warn);
    }

    /// <summary>The case's name.</summary>
    public override string ToString() => Name;

    private string Place(StoredDataSet dataSet) => $"case {Faults.Quoted(Name)}, {Faults.Quoted(dataSet.Name)[1..^1]}";

    private void Warn(string gap) => Console.Error.WriteLine($"case {Faults.Quoted(Name)} passed, but {gap}");

    private void Run(InferenceSession session, StoredDataSet dataSet, Verdict verdict)
    {
        using var owner = new Owned();
        string place = Place(dataSet);
        Dictionary<string, OrtValue> inputs = OnnxTestDataSet.Holding(place, () => OnnxTestDataSet.MakeInputs(dataSet, owner));
        string[] names = [.. dataSet.Outputs.Keys];
        if (Array.Find(names, name => !session.OutputMetadata.ContainsKey(name)) is { } absent)
        {
            verdict.Fail(place, absent, $"the session has no such output, only {Faults.Listed(session.OutputNames)}");
            return;
        }

        OrtValue[] outputs = Array.ConvertAll(
            OnnxTestDataSet.Holding(place, () => Sessions.Run(session, null, [.. inputs.Keys], [.. inputs.Values], names)), owner.Add);
        for (int index = 0; index < names.Length; index++)
        {
            verdict.Compare(place, names[index], outputs[index], dataSet.Outputs[names[index]]);
        }
    }
}
