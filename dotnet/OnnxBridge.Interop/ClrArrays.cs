using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using System.Text;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData;

namespace OnnxBridge.Interop;

/// <summary>.NET arrays, Memory and DenseTensor, to and from Python in bulk.</summary>
internal static unsafe class ClrArrays
{
    private static readonly UTF8Encoding Strict = new(encoderShouldEmitUTF8Identifier: false, throwOnInvalidBytes: true);
    private static readonly Dictionary<Type, ElementType> Elements = new()
    {
        [typeof(float)] = ElementType.Float32,
        [typeof(double)] = ElementType.Float64,
        [typeof(Float16)] = ElementType.Float16,
        [typeof(Half)] = ElementType.Float16,
        [typeof(BFloat16)] = ElementType.BFloat16,
        [typeof(bool)] = ElementType.Bool,
        [typeof(sbyte)] = ElementType.Int8,
        [typeof(short)] = ElementType.Int16,
        [typeof(int)] = ElementType.Int32,
        [typeof(long)] = ElementType.Int64,
        [typeof(byte)] = ElementType.UInt8,
        [typeof(ushort)] = ElementType.UInt16,
        [typeof(uint)] = ElementType.UInt32,
        [typeof(ulong)] = ElementType.UInt64,
        [typeof(string)] = ElementType.String,
    };

    private enum Form { Array, Memory, Tensor }

    /// <summary>Replies with whether it is read-only, whether its axes are reversed, and the tensor.</summary>
    public static void Write(object source, Reply reply)
    {
        Type type = source.GetType();
        Type? item = type.GetElementType() ?? type.GenericTypeArguments.FirstOrDefault();
        if (item is null || !Elements.ContainsKey(item))
        {
            throw new NotSupportedException($"expected an array, Memory<T> or DenseTensor<T> of numbers, bools or strings, got {type}");
        }

        Generic.Call<Action<object, Reply>>(typeof(ClrArrays), nameof(Writer), item)(source, reply);
    }

    /// <summary>A new .NET object with a copy of a tensor's elements.</summary>
    public static object From(OrtValue tensor, int form)
    {
        TensorView view = TensorView.Of(tensor);
        Type item = Elements.FirstOrDefault(entry => entry.Value == view.Type).Key
            ?? throw new NotSupportedException($".NET has no element type for {view.Type.Name()}: use to_ort_value");
        return view.Count <= Array.MaxLength
            ? Generic.Call<Func<OrtValue, TensorView, Form, object>>(typeof(ClrArrays), nameof(Maker), item)(tensor, view, (Form)form)
            : throw new NotSupportedException($"a .NET array holds at most {Array.MaxLength} elements: use to_ort_value");
    }

    private static Action<object, Reply> Writer<T>() => (source, reply) =>
    {
        bool reversed = source is DenseTensor<T> { IsReversedStride: true };
        (Array array, int start, long[] shape) = source switch
        {
            Array whole => (whole, 0, [.. Enumerable.Range(0, whole.Rank).Select(whole.GetLongLength)]),
            Memory<T> memory => Backing<T>(memory, [memory.Length]),
            ReadOnlyMemory<T> memory => Backing(memory, [memory.Length]),
            DenseTensor<T> tensor => Backing<T>(tensor.Buffer, Array.ConvertAll(tensor.Dimensions.ToArray(), dim => (long)dim)),
            _ => throw new NotSupportedException($"expected an array, Memory<T> or DenseTensor<T>, got {source.GetType()}"),
        };
        shape = reversed ? [.. Enumerable.Reverse(shape)] : shape;
        reply.Word(source is ReadOnlyMemory<T> ? 1 : 0);
        reply.Word(reversed ? 1 : 0);
        if (typeof(T) == typeof(string))
        {
            string?[] strings = [.. array.Cast<string?>().Skip(start)];
            ValueWriter.WriteOwned(Tensors.Strings(shape, index => Strict.GetBytes(strings[index] ?? throw new ArgumentException($"string {index} is null"))), reply, []);
            return;
        }

        var pin = new Pin(array);
        ValueWriter.Start(Tag.Handed, Elements[typeof(T)], shape, reply);
        reply.Hand(pin);
        reply.Word(pin.Address + ((long)start * Unsafe.SizeOf<T>()));
    };

    // Memory that is not an array's belongs to an owner who may free it at any time, so it is copied.
    private static (Array, int, long[]) Backing<T>(ReadOnlyMemory<T> memory, long[] shape) =>
        MemoryMarshal.TryGetArray(memory, out ArraySegment<T> segment) ? (segment.Array!, segment.Offset, shape) : (memory.ToArray(), 0, shape);

    private static Func<OrtValue, TensorView, Form, object> Maker<T>() => (tensor, view, form) =>
    {
        int[] shape = Array.ConvertAll(view.Shape, dim => checked((int)dim));
        Array array = form == Form.Array && shape.Length > 1 ? Array.CreateInstance(typeof(T), shape) : GC.AllocateUninitializedArray<T>((int)view.Count);
        ref byte first = ref MemoryMarshal.GetArrayDataReference(array);
        for (int index = 0; view.Type == ElementType.String && index < view.Count; index++)
        {
            Unsafe.Add(ref Unsafe.As<byte, string>(ref first), index) = Strict.GetString(tensor.GetStringElementAsSpan(index));
        }

        fixed (byte* target = &first)
        {
            Buffer.MemoryCopy((void*)view.Data, target, view.Bytes, view.Bytes);
        }

        return form switch { Form.Array => array, Form.Memory => new Memory<T>((T[])array), _ => new DenseTensor<T>((T[])array, shape) };
    };

    private sealed class Pin(Array array) : IDisposable
    {
        private GCHandle handle = GCHandle.Alloc(array, GCHandleType.Pinned);

        public nint Address => handle.AddrOfPinnedObject();

        public void Dispose() => handle.Free();
    }
}
