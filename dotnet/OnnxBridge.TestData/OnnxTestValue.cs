using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData;

/// <summary>One file of test data as an OrtValue, which it owns. Loading throws <see cref="OnnxTestDataException"/>.</summary>
public sealed class OnnxTestValue : IDisposable
{
    private readonly Owned owner = new();
    private OrtValue? value;

    private OnnxTestValue(string path, Data data)
    {
        Name = data.Name ?? "";
        try
        {
            value = OnnxTestDataSet.Holding(path, () => OnnxTestDataSet.Make(data, owner));
        }
        catch
        {
            owner.Dispose();
            throw;
        }
    }

    /// <summary>The name that the file holds, or "".</summary>
    public string Name { get; }

    /// <summary>Valid until this object is disposed.</summary>
    public OrtValue Value => value ?? throw new ObjectDisposedException(nameof(OnnxTestValue));

    /// <summary>Loads a .pb file that holds a tensor. A large one in raw storage is read once, and not copied.</summary>
    public static OnnxTestValue Load(string path)
    {
        DiskEntry file = DiskEntry.Of(path);
        return new(path, Faults.At(path, () => TextTensor.IsText(file)
            ? throw new OnnxTestDataException("text tells no dtype and no shape: give them, or the model")
            : DataReader.Parse(file.ReadMessage(), null, file.Parent)));
    }

    /// <summary>Loads a .pb file of any kind, or else a text tensor, as the input or output <paramref name="name"/> of a model.</summary>
    public static OnnxTestValue Load(string path, string modelPath, string name)
    {
        ArgumentNullException.ThrowIfNull(name);
        DiskEntry file = DiskEntry.Of(path);
        Signature model = Signature.Read(modelPath);
        return new(path, DataSetReader.ReadAs(model.Outputs.Has(name) ? model.Outputs : model.Inputs, name, file, file.Parent));
    }

    /// <summary>Loads a text tensor: a name line, then numbers. One dimension of <paramref name="shape"/> may be -1, and is inferred.</summary>
    public static OnnxTestValue LoadText(string path, Microsoft.ML.OnnxRuntime.Tensors.TensorElementType elementType, params long[] shape)
    {
        ArgumentNullException.ThrowIfNull(shape);
        DiskEntry file = DiskEntry.Of(path);
        return new(path, Faults.At(path, () => TextTensor.Read(file, []).Tensor(ShapedType.Tensor(ShapedType.ElementOf((int)elementType), shape))));
    }

    /// <summary>Frees the value. A second call does nothing.</summary>
    public void Dispose()
    {
        value = null;
        owner.Dispose();
    }
}
