using System.Collections;
using System.Collections.Immutable;
using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>What needs the type of a collection's items as a type argument.</summary>
internal abstract class Typed
{
    /// <summary>An array whose items are yet to be written.</summary>
    public abstract Array New(int count);

    /// <summary>The number that lies at this address.</summary>
    public abstract object? At(nint address);

    /// <summary>A memory, collection or tensor of this type, which may keep the array.</summary>
    public abstract object? Holding(Array items, Target whole, long[] shape);

    /// <summary>The items of a memory or a collection. A lazy one is run to its end.</summary>
    public abstract Array Items(object whole);

    /// <summary>Writes the numbers of an array, a list or a memory with one copy.</summary>
    public abstract void WriteNumbers(object whole, Reply reply);

    /// <summary>The items, the dimensions, and whether the axes are reversed.</summary>
    public abstract (Array Items, long[] Shape, bool IsReversed) OfTensor(object tensor);
}

internal sealed class Typed<T> : Typed
{
    public override Array New(int count) => GC.AllocateUninitializedArray<T>(count);

    public override unsafe object? At(nint address) => Unsafe.ReadUnaligned<T>((void*)address);

    public override object? Holding(Array items, Target whole, long[] shape)
    {
        (var own, Type type) = ((T[])items, whole.Type);
        return whole.Form switch
        {
            Form.Memory => whole.IsWritable ? new Memory<T>(own) : (object)new ReadOnlyMemory<T>(own),
            Form.Tensor when type.IsAssignableFrom(typeof(DenseTensor<T>)) => new DenseTensor<T>(own, Array.ConvertAll(shape, size => (int)size)),
            Form.Tensor => Foreign.Tensor(type, own, shape),
            _ when type == typeof(ArraySegment<T>) => new ArraySegment<T>(own),

            // The callee may add to an IList, which an array would not allow.
            _ when type == typeof(IEnumerable<T>) || type == typeof(IReadOnlyList<T>) || type == typeof(IReadOnlyCollection<T>) => own,
            _ when type.IsAssignableFrom(typeof(List<T>)) => new List<T>(own),
            _ when type.IsAssignableFrom(typeof(HashSet<T>)) => new HashSet<T>(own),
            _ when type == typeof(ImmutableArray<T>) => ImmutableCollectionsMarshal.AsImmutableArray(own),
            _ when type.IsAssignableFrom(typeof(ImmutableList<T>)) => ImmutableList.CreateRange(own),
            _ => (type.GetConstructor([typeof(IEnumerable<T>)]) ?? type.GetConstructor([typeof(IList<T>)]))?.Invoke([own]),
        };
    }

    public override Array Items(object whole) => whole switch
    {
        T[] array => array,
        Memory<T> memory => memory.ToArray(),
        ReadOnlyMemory<T> memory => memory.ToArray(),
        IEnumerable<T> items => items.ToArray(),
        _ => ((IEnumerable)whole).Cast<T>().ToArray(),
    };

    public override void WriteNumbers(object whole, Reply reply)
    {
        ReadOnlySpan<T> items = whole switch
        {
            List<T> list => CollectionsMarshal.AsSpan(list),
            Memory<T> memory => memory.Span,
            ReadOnlyMemory<T> memory => memory.Span,
            Array array => MemoryMarshal.CreateReadOnlySpan(ref Unsafe.As<byte, T>(ref MemoryMarshal.GetArrayDataReference(array)), array.Length),
            _ => (T[])Items(whole),
        };
        reply.Word((long)Kind.Array);
        reply.Word(Elements.NumberOf(typeof(T)));
        reply.Shape(whole is Array { Rank: > 1 } own ? Results.ShapeOf(own) : [items.Length]);
        Results.Block(items, reply);
    }

    public override (Array, long[], bool) OfTensor(object tensor)
    {
        if (tensor is not Tensor<T> known)
        {
            return Foreign.OfTensor<T>(tensor);
        }

        DenseTensor<T> dense = known as DenseTensor<T> ?? known.ToDenseTensor();
        return (dense.Buffer.ToArray(), Array.ConvertAll(dense.Dimensions.ToArray(), size => (long)size), dense.IsReversedStride);
    }
}
