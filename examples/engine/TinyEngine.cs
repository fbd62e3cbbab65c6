// A runtime of six operators, in plain C#. To test it, run these in the checkout:
//
//   ./dev dotnet build examples/engine -o examples/engine/bin
//   ./dev onnx-bridge conform --onnx-suite node --engines examples/engine/bin/TinyRuntime.dll --html report.html

using System.Numerics;
using System.Runtime.InteropServices;
using Google.Protobuf;
using OnnxBridge.Protos;
using DataType = OnnxBridge.Protos.TensorProto.Types.DataType;

namespace TinyRuntime;

public sealed class TinyEngine : IOnnxEngine
{
    public IReadOnlyDictionary<string, IMessage> Run(string modelPath, IReadOnlyDictionary<string, IMessage> inputs)
    {
        var graph = Graph.Read(modelPath);
        var values = new Dictionary<string, IMessage>(inputs);
        foreach (var weight in graph.Initializers)
        {
            values.TryAdd(weight.Name, weight);
        }

        foreach (var node in graph.Nodes)
        {
            if (node.Operator is not ("Identity" or "Abs" or "Neg" or "Add" or "Sub" or "Mul"))
            {
                throw new NotSupportedException($"there is no kernel for {node.Operator}");
            }

            IMessage[] operands = [.. node.Inputs.Select(name => values[name])];
            values[node.Outputs[0]] = node.Operator == "Identity" ? operands[0] : Compute(node.Operator, [.. operands.Cast<TensorProto>()]);
        }

        return values;  // Values that are not outputs of the model are ignored.
    }

    private static TensorProto Compute(string name, TensorProto[] operands) => (DataType)operands[0].DataType switch
    {
        DataType.Float => Compute<float>(name, operands[0], operands[^1]),
        DataType.Double => Compute<double>(name, operands[0], operands[^1]),
        DataType.Int32 => Compute<int>(name, operands[0], operands[^1]),
        DataType.Int64 => Compute<long>(name, operands[0], operands[^1]),
        var other => throw new NotSupportedException($"{name} has no kernel for {other}"),
    };

    private static TensorProto Compute<T>(string name, TensorProto first, TensorProto last)
        where T : unmanaged, INumber<T>
    {
        if (!first.Dims.Equals(last.Dims))
        {
            throw new NotSupportedException($"{name} does not broadcast");
        }

        Func<T, T, T> apply = name switch
        {
            "Abs" => (x, _) => T.Abs(x),
            "Neg" => (x, _) => -x,
            "Add" => (x, y) => x + y,
            "Sub" => (x, y) => x - y,
            _ => (x, y) => x * y,
        };
        T[] result = [.. Numbers<T>(first).Zip(Numbers<T>(last), apply)];
        return new TensorProto
        {
            DataType = first.DataType,
            Dims = { first.Dims },
            RawData = ByteString.CopyFrom(MemoryMarshal.AsBytes(result.AsSpan())),
        };
    }

    private static T[] Numbers<T>(TensorProto tensor)
        where T : unmanaged =>
        tensor.HasRawData || tensor.Dims.Contains(0)
            ? MemoryMarshal.Cast<byte, T>(tensor.RawData.Span).ToArray()
            : throw new NotSupportedException($"the initializer {tensor.Name} is not stored as raw data");
}
