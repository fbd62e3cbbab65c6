using Google.Protobuf;

namespace OnnxBridge.Protos;

/// <summary>An ONNX runtime that <c>onnx-bridge conform</c> and <c>compare</c> can test, as in <c>--engines MyRuntime.dll</c>.</summary>
/// <remarks>
/// The library must have exactly one public class that implements this, with a public constructor that takes no arguments.
/// Each worker process makes one instance, and calls it for one model at a time.
/// </remarks>
public interface IOnnxEngine
{
    /// <summary>Runs a model once.</summary>
    /// <param name="modelPath">The model's file, with any external data beside it. A later call may find another model at the same path.</param>
    /// <param name="inputs">
    /// The inputs by name. Each is a <see cref="TensorProto"/>, <see cref="SparseTensorProto"/>, <see cref="SequenceProto"/>,
    /// <see cref="MapProto"/> or <see cref="OptionalProto"/>. A tensor's numbers are in <see cref="TensorProto.RawData"/>.
    /// </param>
    /// <returns>The model's outputs by name, as messages of the same five kinds.</returns>
    /// <exception cref="NotSupportedException">The runtime declines the model or a value. Any other exception is an error.</exception>
    IReadOnlyDictionary<string, IMessage> Run(string modelPath, IReadOnlyDictionary<string, IMessage> inputs);
}
