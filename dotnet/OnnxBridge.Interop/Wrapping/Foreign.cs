using System.Collections.Concurrent;
using System.Reflection;
using System.Runtime.CompilerServices;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The values of other libraries. Arrow and System.Numerics.Tensors are reached in the user's own copy of them.</summary>
internal static unsafe class Foreign
{
    private const int ArrowStructBytes = 128;
    private static readonly ConditionalWeakTable<OrtValue, Guard> Guards = [];
    private static readonly ConcurrentDictionary<MethodInfo, Func<object?, object?[], object?>> Invokers = new();

    /// <summary>An OrtValue that C# may keep, or a proto. Python makes it, through the IR.</summary>
    public static object? Onnx(PythonObject original, Target target) => original.Ask("onnx", [target.Type.Name], given => ((Given.Single)given).Value switch
    {
        string reason => new Misfit(reason),
        var made when target.Type.IsInstanceOfType(made) => Guarded(made!),
        var made => new Misfit($"{target} does not take a value that becomes a {made?.GetType().Name}"),
    });

    /// <summary>Nobody can know who owns an OrtValue that has crossed, so it is disposed of once nothing refers to it.</summary>
    public static object Guarded(object value)
    {
        if (value is OrtValue own && !TestData.Reach.Internals.IsDisposed(own))
        {
            Guards.GetValue(own, static own => new(own));
        }

        return value;
    }

    /// <summary>It is a copy, since Arrow frees an imported batch only when that is disposed of, whoever keeps a column.</summary>
    public static object? RecordBatch(PythonObject table, Type type)
    {
        byte* structs = stackalloc byte[2 * ArrowStructBytes];
        (nint schema, nint array) = ((nint)structs, (nint)structs + ArrowStructBytes);
        table.Ask("arrow", [(long)array, (long)schema], _ => null);
        using var imported = (IDisposable)Arrow(type, "CArrowArrayImporter", "ImportRecordBatch", array, Arrow(type, "CArrowSchemaImporter", "ImportSchema", schema))!;
        return Cloned(imported);
    }

    /// <summary>A copy is exported, since that takes the buffers over.</summary>
    public static void WriteRecordBatch(object batch, Reply reply)
    {
        (var structs, Type type) = (new Block(), batch.GetType());
        Results.Words(reply, Kind.Arrow);
        reply.Hand(structs);
        new Span<byte>(structs.Extend(2 * ArrowStructBytes), 2 * ArrowStructBytes).Clear();
        (nint schema, nint array) = ((nint)structs.Start, (nint)structs.Start + ArrowStructBytes);
        Arrow(type, "CArrowSchemaExporter", "ExportSchema", type.GetProperty("Schema")!.GetValue(batch), schema);
        Arrow(type, "CArrowArrayExporter", "ExportRecordBatch", Cloned(batch), array);
        reply.Word(array);
        reply.Word(schema);
    }

    public static object? Tensor<T>(Type type, T[] items, long[] shape)
    {
        MethodInfo create = type.Assembly.GetType("System.Numerics.Tensors.Tensor")!.GetMethods()
            .Where(method => method.Name == "Create" && method.GetParameters() is [{ ParameterType.IsArray: true }, var lengths, .. var others]
                && lengths.ParameterType == typeof(ReadOnlySpan<nint>) && others.All(other => other.IsOptional))
            .First().MakeGenericMethod(typeof(T));
        return Call(create, null, [items, Array.ConvertAll(shape, size => (nint)size), .. new object?[create.GetParameters().Length - 2]]);
    }

    public static (Array, long[], bool) OfTensor<T>(object tensor)
    {
        long[] shape = Array.ConvertAll((nint[])Call(tensor.GetType().GetProperty("Lengths")!.GetMethod!, tensor, [])!, size => (long)size);
        var items = new T[shape.Length == 0 ? 0 : shape.Aggregate(1L, (a, b) => a * b)];
        Call(tensor.GetType().GetMethod("FlattenTo")!, tensor, [items]);
        return (items, shape.Length == 0 ? [0] : shape, false);
    }

    private static object? Call(MethodInfo method, object? instance, object?[] arguments) => Invokers.GetOrAdd(method, Invoker.Of)(instance, arguments);

    private static object? Cloned(object batch) => Call(batch.GetType().GetMethod("Clone")!, batch, [null]);

    private static object? Arrow(Type batch, string type, string method, params object?[] arguments) =>
        batch.Assembly.GetType($"Apache.Arrow.C.{type}", throwOnError: true)!.GetMethods()
            .Single(each => each.Name == method && each.GetParameters().Length == arguments.Length).Invoke(null, BindingFlags.DoNotWrapExceptions, null, arguments, null);

    /// <summary>An OrtValue's own finalizer would leave an array pinned for good, and .NET does not know how large a value is.</summary>
    private sealed class Guard
    {
        private readonly OrtValue value;
        private readonly long size;

        public Guard(OrtValue value)
        {
            (this.value, size) = (value, Math.Max(1, value.IsTensor ? TensorView.Of(value).Bytes : 0));
            GC.SuppressFinalize(value);
            GC.AddMemoryPressure(size);
        }

        ~Guard()
        {
            value.Dispose();
            GC.RemoveMemoryPressure(size);
        }
    }
}
