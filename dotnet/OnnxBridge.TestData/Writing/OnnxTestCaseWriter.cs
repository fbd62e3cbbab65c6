using System.Globalization;
using Google.Protobuf;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>
/// Records what a program really feeds a model, and what it gets, as a case folder that C# and Python both read.
/// Each <c>Add</c> writes one data set, whole or not at all. Several threads may share one writer.
/// </summary>
public sealed class OnnxTestCaseWriter
{
    private static readonly Dictionary<string, byte[]> NoFiles = [];
    private readonly Signature signature;
    private readonly CaseFolder folder;

    /// <summary>Nothing is written until the first <c>Add</c>.</summary>
    /// <param name="folder">A folder that is new or empty, or a case of the same model, which is then added to.</param>
    /// <param name="modelPath">The model, which is copied into the folder with its external data.</param>
    /// <param name="tolerance">For data.json, if ONNX's tolerance is not the right one.</param>
    public OnnxTestCaseWriter(string folder, string modelPath, OnnxTolerance? tolerance = null)
    {
        ArgumentException.ThrowIfNullOrEmpty(folder);
        ArgumentException.ThrowIfNullOrEmpty(modelPath);
        signature = Signature.Read(modelPath);
        this.folder = new CaseFolder(folder, modelPath, signature.ExternalFiles, tolerance);
    }

    /// <summary>Records values by name. They are copied, and stay the caller's. Returns the data set's folder.</summary>
    public string Add(IEnumerable<KeyValuePair<string, OrtValue>> inputs, IEnumerable<KeyValuePair<string, OrtValue>> outputs) =>
        Add(Read(inputs, signature.Inputs), Read(outputs, signature.Outputs));

    /// <summary>Records values by name, with the files that the inputs were made from. Returns the data set's folder.</summary>
    /// <param name="rawFiles">The content of each file, by its path inside raw/.</param>
    public string Add(
        IEnumerable<KeyValuePair<string, OrtValue>> inputs,
        IEnumerable<KeyValuePair<string, OrtValue>> outputs,
        IReadOnlyDictionary<string, byte[]> rawFiles) =>
        Add(Read(inputs, signature.Inputs), Read(outputs, signature.Outputs), RawFolder.Checked(rawFiles));

    /// <summary>Records inputs by name, and all outputs in the model's order, as Run gives them for session.OutputNames.</summary>
    public string Add(IEnumerable<KeyValuePair<string, OrtValue>> inputs, IEnumerable<OrtValue> outputs) => Add(inputs, outputs, NoFiles);

    /// <summary>Records inputs by name and all outputs in the model's order, with the files that the inputs were made from.</summary>
    /// <param name="rawFiles">The content of each file, by its path inside raw/.</param>
    public string Add(IEnumerable<KeyValuePair<string, OrtValue>> inputs, IEnumerable<OrtValue> outputs, IReadOnlyDictionary<string, byte[]> rawFiles)
    {
        OrtValue[] given = [.. outputs];
        string[] names = [.. signature.Outputs.Names];
        return given.Length == names.Length
            ? Add(inputs, names.Zip(given, KeyValuePair.Create), rawFiles)
            : throw new OnnxTestDataException($"the model has {names.Length} output(s), got {given.Length}: to give fewer, give them by name");
    }

    /// <summary>Records the values of the older API. Returns the data set's folder.</summary>
    public string Add(IEnumerable<NamedOnnxValue> inputs, IEnumerable<NamedOnnxValue> outputs) => Add(inputs, outputs, NoFiles);

    /// <summary>Records the values of the older API, with the files that the inputs were made from.</summary>
    /// <param name="rawFiles">The content of each file, by its path inside raw/.</param>
    public string Add(IEnumerable<NamedOnnxValue> inputs, IEnumerable<NamedOnnxValue> outputs, IReadOnlyDictionary<string, byte[]> rawFiles) => Add(
        inputs.Select(value => (value.Name, NamedData.Read(value, signature.Inputs.TypeOf(value.Name)))),
        outputs.Select(value => (value.Name, NamedData.Read(value, signature.Outputs.TypeOf(value.Name)))),
        RawFolder.Checked(rawFiles));

    internal string Add(
        IEnumerable<(string Name, Data Value)> inputs, IEnumerable<(string Name, Data Value)> outputs, IReadOnlyDictionary<string, byte[]>? rawFiles = null)
    {
        var files = new List<(string, IMessage)>();
        foreach ((string role, Side side, var values) in new[] { ("input", signature.Inputs, inputs), ("output", signature.Outputs, outputs) })
        {
            var bound = new Dictionary<string, Data>();
            foreach ((string name, Data value) in values)
            {
                side.Check(name, value);
                if (!bound.TryAdd(name, value))
                {
                    throw new OnnxTestDataException($"{role} {Faults.Quoted(name)} is given twice");
                }
            }

            files.AddRange(side.Complete(bound).Select((entry, number) => (
                string.Create(CultureInfo.InvariantCulture, $"{role}_{number}.pb"), DataWriter.ToProto(entry.Value with { Name = entry.Key }))));
        }

        return folder.AddDataSet(files, rawFiles ?? NoFiles);
    }

    private static IEnumerable<(string, Data)> Read(IEnumerable<KeyValuePair<string, OrtValue>> values, Side side) =>
        values.Select(entry => (entry.Key, OrtData.FromOrtValue(entry.Value, side.TypeOf(entry.Key))));
}
