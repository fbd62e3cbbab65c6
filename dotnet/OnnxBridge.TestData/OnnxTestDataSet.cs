using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>
/// The inputs of one run and the outputs that it should give. It owns them all: disposing it frees them, the last
/// first, and then lets go of the memory that it had pinned under them.
/// </summary>
public sealed class OnnxTestDataSet : IDisposable
{
    private readonly Owned owner = new();
    private readonly StoredDataSet stored;
    private readonly string place;
    private readonly Dictionary<string, OrtValue> inputs, outputs;
    private IReadOnlyList<NamedOnnxValue>? namedInputs, namedOutputs;
    private IReadOnlyDictionary<string, byte[]>? rawFiles;
    private bool disposed;

    internal OnnxTestDataSet(string place, StoredDataSet stored)
    {
        (this.place, this.stored) = (place, stored);
        try
        {
            inputs = Holding(place, () => MakeInputs(stored, owner));
            outputs = Holding(place, () => stored.Outputs.ToDictionary(output => output.Key, output => Make(Unshared(output.Value), owner)));
        }
        catch
        {
            owner.Dispose();
            throw;
        }
    }

    /// <summary>The name of its folder or .npz file.</summary>
    public string Name => stored.Name;

    /// <summary>
    /// In the graph's order, and ready for Run: an empty optional is left out, and a present one is its value.
    /// Tensors share the case's memory, so writing to one changes the case.
    /// </summary>
    public IReadOnlyDictionary<string, OrtValue> Inputs => Alive(inputs);

    /// <summary>Copies of the expected outputs. An empty optional has the OnnxType ONNX_TYPE_OPTIONAL.</summary>
    public IReadOnlyDictionary<string, OrtValue> Outputs => Alive(outputs);

    /// <summary>Managed copies of <see cref="Inputs"/> for the older API, which takes no narrow dtype, sparse tensor or empty sequence.</summary>
    public IReadOnlyList<NamedOnnxValue> NamedInputs => Alive(namedInputs ??= Holding(place, () => NamedValues.Of(stored.Inputs)));

    /// <summary>Managed copies of <see cref="Outputs"/> for the older API, without empty optionals.</summary>
    public IReadOnlyList<NamedOnnxValue> NamedOutputs => Alive(namedOutputs ??= Holding(place, () => NamedValues.Of(stored.Outputs)));

    /// <summary>
    /// Copies of the files in its raw/ folder, such as the picture or text that the inputs were made from. Each key
    /// is a path inside that folder, with forward slashes, and the keys are in ordinal order.
    /// </summary>
    public IReadOnlyDictionary<string, byte[]> RawFiles => Alive(rawFiles ??= stored.ReadRaw());

    /// <summary>Frees every value. A second call does nothing.</summary>
    public void Dispose()
    {
        disposed = true;
        owner.Dispose();
    }

    /// <summary>The data set's name.</summary>
    public override string ToString() => Name;

    /// <summary>What ONNX Runtime cannot hold becomes our error, with the NotSupportedException inside it.</summary>
    internal static T Holding<T>(string place, Func<T> work)
    {
        try
        {
            return work();
        }
        catch (NotSupportedException error)
        {
            throw new OnnxTestDataException($"{place}: {error.Message}", error);
        }
    }

    internal static Dictionary<string, OrtValue> MakeInputs(StoredDataSet stored, Owned owner, bool copy = false) => stored.Inputs
        .Where(input => input.Value is not OptionalData { Value: null })
        .ToDictionary(input => input.Key, input => Make(copy ? Unshared(input.Value) : input.Value, owner));

    /// <summary>A value that, once <paramref name="owner"/> has disposed it, gives errors where the stock one would crash.</summary>
    internal static OrtValue Make(Data data, Owned owner)
    {
        Burial burial = owner.Add(new Burial());
        try
        {
            return burial.Value = OrtData.ToOrtValue(data, owner);
        }
        catch (OnnxRuntimeException error)
        {
            throw new NotSupportedException($"ONNX Runtime cannot hold a {ShapedType.Of(data)}: {error.Message}", error);
        }
    }

    // What is written to a value, by Run as its buffer or by a user's function, must not change the case.
    private static Data Unshared(Data data) => data switch
    {
        TensorData tensor => tensor with { Raw = tensor.Raw.ToArray() },
        SparseData sparse => sparse with { Values = (TensorData)Unshared(sparse.Values) },
        SequenceData sequence => sequence with { Elements = [.. sequence.Elements.Select(Unshared)] },
        OptionalData { Value: { } value } optional => optional with { Value = Unshared(value) },
        _ => data,
    };

    private T Alive<T>(T values)
    {
        ObjectDisposedException.ThrowIf(disposed, this);
        return values;
    }
}
