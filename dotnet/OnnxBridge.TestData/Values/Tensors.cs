using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

internal delegate ReadOnlySpan<byte> StringAt(int index);

/// <summary>Makes dense tensors of every dtype and size that ONNX Runtime can hold. The caller owns each result.</summary>
internal static unsafe class Tensors
{
    public static long Count(ReadOnlySpan<long> shape)
    {
        long count = 1;
        foreach (long dim in shape)
        {
            count = checked(count * dim);
        }

        return count;
    }

    /// <summary>A tensor over memory that the caller keeps alive and in place until the tensor is disposed.</summary>
    public static OrtValue Over(ElementType type, long[] shape, nint data)
    {
        long bytes = type.Bytes(Count(shape));
        return type.IsStock()
            ? OrtValue.CreateTensorValueWithData(OrtMemoryInfo.DefaultInstance, (TensorElementType)type, shape, data, bytes)
            : NativeTensors.Over(type, shape, data, bytes);
    }

    /// <summary>A tensor in ONNX Runtime's memory, not yet filled.</summary>
    public static OrtValue Allocate(ElementType type, long[] shape) =>
        OrtValue.CreateAllocatedTensorValue(OrtAllocator.DefaultInstance, (TensorElementType)OrtNumbering.ToOrt(type), shape);

    /// <summary>A tensor in ONNX Runtime's memory, with a copy of bytes in raw_data's layout.</summary>
    public static OrtValue CopyOf(ElementType type, long[] shape, nint data)
    {
        OrtValue tensor = Allocate(type, shape);
        TensorView view = TensorView.Of(tensor);
        Buffer.MemoryCopy((void*)data, (void*)view.Data, view.Bytes, view.Bytes);
        return tensor;
    }

    /// <summary>A string tensor with a copy of each element's exact bytes.</summary>
    public static OrtValue Strings(long[] shape, StringAt element)
    {
        int count = checked((int)Count(shape));
        var tensor = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, shape);
        for (int index = 0; index < count; index++)
        {
            tensor.StringTensorSetElementAt(element(index), index);
        }

        return tensor;
    }
}
