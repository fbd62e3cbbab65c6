using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>Makes OrtValues from a request. Tensors lie over Python's memory.</summary>
internal static unsafe class ValueReader
{
    public static OrtValue Read(Request request) => Read((Tag)request.Word(), request);

    public static OrtValue Read(Tag tag, Request request) => tag switch
    {
        Tag.Tensor => Tensor((ElementType)request.Word(), request.Shape(), request.Buffer()),
        Tag.Strings => Strings(request),
        Tag.Sequence => Sequence(request),
        Tag.Map => Map(request),
        Tag.Sparse => Sparse(request),
        Tag.Optional => Containers.EmptyOptional(),
        _ => throw new InvalidOperationException($"a value cannot start with {tag}"),
    };

    // Kernels may assume that elements are aligned.
    private static OrtValue Tensor(ElementType type, long[] shape, nint data) =>
        (data & (Math.Clamp(type.Bits() / 8, 1, 8) - 1)) == 0 ? Tensors.Over(type, shape, data) : Tensors.CopyOf(type, shape, data);

    private static ValueSpec Type(Request request)
    {
        var kind = (OnnxValueType)request.Word();
        var element = (ElementType)request.Word();
        return new(kind, element, request.Word() == 0 ? null : Type(request));
    }

    private static OrtValue Sequence(Request request) => Containers.Sequence(Type(request), request.Int(), _ => Read(request));

    private static OrtValue Map(Request request) => Containers.Map(() => Read(request), () => Read(request));

    private static OrtValue Strings(Request request)
    {
        long[] shape = request.Shape();
        byte* text = (byte*)request.Buffer();
        if (request.Word() == 0)
        {
            return NativeTensors.Strings(shape, text);
        }

        // Some string holds a NUL of its own.
        long* ends = (long*)request.Buffer();
        return Tensors.Strings(shape, index =>
        {
            long start = index == 0 ? 0 : ends[index - 1] + 1;
            return new ReadOnlySpan<byte>(text + start, checked((int)(ends[index] - start)));
        });
    }

    private static OrtValue Sparse(Request request)
    {
        long[] shape = request.Shape();
        using OrtValue values = Read(request);
        return NativeTensors.Sparse(shape, values, new ReadOnlySpan<long>((void*)request.Buffer(), request.Int()));
    }
}
