using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>Reads a sequence of maps. The managed API would make and finalize several objects for each row.</summary>
internal static unsafe class NativeMaps
{
    private static readonly CFunction GetPart = new("GetValue");
    private static readonly CFunction Release = new("ReleaseValue");
    private static readonly CFunction ShapeInfo = new("GetTensorTypeAndShape");
    private static readonly CFunction ElementCount = new("GetTensorShapeElementCount");
    private static readonly CFunction ReleaseShapeInfo = new("ReleaseTensorTypeAndShapeInfo");

    /// <summary>Calls <paramref name="read"/> with each map's count, and its keys and values as native tensors.</summary>
    public static void ForEach(OrtValue sequence, int count, Action<long, nint, nint> read)
    {
        nint whole = Internals.Handle(sequence), allocator = OrtAllocator.DefaultInstance.DangerousGetHandle();
        for (int index = 0; index < count; index++)
        {
            nint map = 0, keys = 0, values = 0;
            try
            {
                GetPart.Call(whole, index, allocator, (nint)(&map));
                GetPart.Call(map, 0, allocator, (nint)(&keys));
                GetPart.Call(map, 1, allocator, (nint)(&values));
                nint info = ShapeInfo.Get(values), size = ElementCount.Get(info);
                ReleaseShapeInfo.Release(info);
                read(size, keys, values);
            }
            finally
            {
                Release.Release(values);
                Release.Release(keys);
                Release.Release(map);
            }
        }

        GC.KeepAlive(sequence);
    }
}
