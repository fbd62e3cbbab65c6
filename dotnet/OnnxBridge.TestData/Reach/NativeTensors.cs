using System.Buffers;
using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>The tensors that the managed API cannot make or read: narrow dtypes, over 2 GiB, and sparse.</summary>
internal static unsafe class NativeTensors
{
    private const int Coo = 1, Csr = 2, CooIndices = 0, CsrInner = 1, CsrOuter = 2;
    private static readonly CFunction FillStrings = new("FillStringTensor");
    private static readonly CFunction CreateOver = new("CreateTensorWithDataAsOrtValue");
    private static readonly CFunction GetData = new("GetTensorMutableData");
    private static readonly CFunction CreateSparse = new("CreateSparseTensorAsOrtValue");
    private static readonly CFunction FillCoo = new("FillSparseTensorCoo");
    private static readonly CFunction SparseFormat = new("GetSparseTensorFormat");
    private static readonly CFunction SparseValuesInfo = new("GetSparseTensorValuesTypeAndShape");
    private static readonly CFunction SparseValues = new("GetSparseTensorValues");
    private static readonly CFunction SparseIndices = new("GetSparseTensorIndices");
    private static readonly CFunction StringsLength = new("GetStringTensorDataLength");
    private static readonly CFunction StringsContent = new("GetStringTensorContent");
    private static readonly CFunction ReleaseShapeInfo = new("ReleaseTensorTypeAndShapeInfo");

    /// <summary>Whether <see cref="Data(OrtValue)"/> works on this release.</summary>
    public static bool CanReachData { get; } = TryData();

    public static OrtValue Over(ElementType type, long[] shape, nint data, long bytes)
    {
        nint handle = 0;
        fixed (long* dims = shape)
        {
            CreateOver.Call(
                OrtMemoryInfo.DefaultInstance.DangerousGetHandle(), data, (nint)bytes, (nint)dims, shape.Length,
                OrtNumbering.ToOrt(type), (nint)(&handle));
        }

        return Internals.Wrap(handle, OnnxValueType.ONNX_TYPE_TENSOR);
    }

    public static nint Data(OrtValue tensor) => GetData.Get(Internals.Handle(tensor));

    public static nint Data(nint tensor) => GetData.Get(tensor);

    /// <summary>The bytes of all of a native tensor's strings.</summary>
    public static long StringBytes(nint tensor) => StringsLength.Get(tensor);

    /// <summary>Copies all strings end to end, and where each starts, in one call. The managed API takes two for each.</summary>
    public static void CopyStrings(nint tensor, byte* text, long bytes, long* starts, long count) =>
        StringsContent.Call(tensor, (nint)text, (nint)bytes, (nint)starts, (nint)count);

    /// <summary>A tensor with a copy of strings that lie end to end, each closed by a NUL, made in one call.</summary>
    public static OrtValue Strings(long[] shape, byte* text)
    {
        var tensor = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, shape);
        Fill(tensor, checked((int)Tensors.Count(shape)), text);
        return tensor;
    }

    /// <summary>Replaces all <paramref name="count"/> elements of a string tensor with such strings.</summary>
    public static void Fill(OrtValue tensor, int count, byte* text)
    {
        nint[] starts = ArrayPool<nint>.Shared.Rent(count);
        for (int index = 0; index < count; index++)
        {
            starts[index] = (nint)text;
            while (*text++ != 0)
            {
            }
        }

        fixed (nint* first = starts)
        {
            FillStrings.Call(Internals.Handle(tensor), (nint)first, count);
        }

        GC.KeepAlive(tensor);
        ArrayPool<nint>.Shared.Return(starts);
    }

    /// <summary>A sparse tensor with its own copy of the values, and of their flat or 2-D indices.</summary>
    public static OrtValue Sparse(long[] shape, OrtValue values, ReadOnlySpan<long> indices)
    {
        TensorView view = TensorView.Of(values);
        if (view.Type.Bits() is > 0 and < 8)
        {
            throw new NotSupportedException($"ONNX Runtime cannot hold a sparse tensor of {view.Type.Name()}");
        }

        nint handle = 0;
        fixed (long* dims = shape)
        {
            CreateSparse.Call(
                OrtAllocator.DefaultInstance.DangerousGetHandle(), (nint)dims, shape.Length,
                OrtNumbering.ToOrt(view.Type), (nint)(&handle));
        }

        OrtValue sparse = Internals.Wrap(handle, OnnxValueType.ONNX_TYPE_SPARSETENSOR);
        nint[] strings = new nint[view.Type == ElementType.String ? view.Count : 0];
        try
        {
            for (int index = 0; index < strings.Length; index++)
            {
                strings[index] = Terminated(values.GetStringElementAsSpan(index));
            }

            long count = view.Count;
            fixed (long* positions = indices)
            fixed (nint* pointers = strings)
            {
                FillCoo.Call(
                    handle, OrtMemoryInfo.DefaultInstance.DangerousGetHandle(), (nint)(&count), 1,
                    strings.Length > 0 ? (nint)pointers : view.Data, (nint)positions, indices.Length);
            }

            GC.KeepAlive(values);
            return sparse;
        }
        catch
        {
            sparse.Dispose();
            throw;
        }
        finally
        {
            Array.ForEach(strings, Marshal.FreeHGlobal);
        }
    }

    /// <summary>A new tensor [N] with a copy of a sparse tensor's values, and their flat or 2-D indices.</summary>
    public static (OrtValue Values, long[] Indices) ReadSparse(OrtValue sparse)
    {
        ValueSpec spec = NativeTypes.Of(sparse);
        nint handle = Internals.Handle(sparse);
        nint format = SparseFormat.Get(handle);
        if (format is not (Coo or Csr))
        {
            throw new NotSupportedException("only sparse tensors in COO or CSR format can be read");
        }

        nint info = SparseValuesInfo.Get(handle);
        long count = Tensors.Count(NativeTypes.Shape(info));
        ReleaseShapeInfo.Release(info);
        long[] indices = Indices(handle, format == Coo ? CooIndices : CsrInner);
        long[] rowStarts = format == Csr ? Indices(handle, CsrOuter) : [];
        for (int row = 0; row + 1 < rowStarts.Length; row++)
        {
            for (long index = rowStarts[row]; index < rowStarts[row + 1]; index++)
            {
                indices[index] += row * spec.Shape[1];
            }
        }

        OrtValue values = spec.Element == ElementType.String
            ? SparseStrings(handle, (int)count)
            : Tensors.CopyOf(spec.Element, [count], count == 0 ? 0 : SparseValues.Get(handle));
        GC.KeepAlive(sparse);
        return (values, indices);
    }

    private static bool TryData()
    {
        using OrtValue sample = Tensors.Allocate(ElementType.UInt8, [1]);
        try
        {
            return Data(sample) != 0;
        }
        catch (NotSupportedException)
        {
            return false;
        }
    }

    private static long[] Indices(nint handle, int which)
    {
        nint count = 0, data = 0;
        SparseIndices.Call(handle, which, (nint)(&count), (nint)(&data));
        return new ReadOnlySpan<long>((void*)data, checked((int)count)).ToArray();
    }

    private static OrtValue SparseStrings(nint handle, int count)
    {
        byte[] text = new byte[count == 0 ? 0 : StringsLength.Get(handle)];
        nint[] starts = new nint[count + 1];
        if (text.Length > 0)
        {
            fixed (byte* textAddress = text)
            fixed (nint* startsAddress = starts)
            {
                StringsContent.Call(handle, (nint)textAddress, text.Length, (nint)startsAddress, count);
            }
        }

        starts[count] = text.Length;
        return Tensors.Strings([count], index => text.AsSpan((int)starts[index]..(int)starts[index + 1]));
    }

    private static nint Terminated(ReadOnlySpan<byte> text)
    {
        if (text.Contains((byte)0))
        {
            throw new NotSupportedException("ONNX Runtime cannot take a sparse tensor's string that holds a NUL");
        }

        nint copy = Marshal.AllocHGlobal(text.Length + 1);
        text.CopyTo(new Span<byte>((void*)copy, text.Length));
        ((byte*)copy)[text.Length] = 0;
        return copy;
    }
}
