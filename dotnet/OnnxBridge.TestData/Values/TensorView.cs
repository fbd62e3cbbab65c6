using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>A dense tensor's type and memory, valid while the tensor is reachable and not disposed.</summary>
/// <param name="Data">Bytes in raw_data's layout; 0 for strings and for no elements.</param>
internal readonly record struct TensorView(ElementType Type, long[] Shape, long Count, nint Data)
{
    public long Bytes => Type.Bytes(Count);

    public static unsafe TensorView Of(OrtValue tensor)
    {
        OrtTensorTypeAndShapeInfo info = tensor.GetTensorTypeAndShape();
        ElementType type = OrtNumbering.FromOrt((int)info.ElementDataType);
        long bytes = type.Bytes(info.ElementCount);

        // The stock getter asks for the type and shape again, and cuts its length to 32 bits without a word.
        nint data = bytes == 0 ? 0
            : !NativeTensors.CanReachData && type.IsStock() && bytes <= int.MaxValue
                ? (nint)Unsafe.AsPointer(ref MemoryMarshal.GetReference(tensor.GetTensorMutableRawData()))
                : NativeTensors.Data(tensor);
        return new(type, info.Shape, info.ElementCount, data);
    }
}
