using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>
/// The small input tensors of a session's last run. Refilling one costs much less than making and releasing it.
/// One run at a time may use them, and none of its results may outlive it, since they can share an input's memory.
/// </summary>
internal sealed unsafe class SmallInputs(int count) : IDisposable
{
    private const int MaxElements = 64;
    private readonly (OrtValue? Tensor, TensorView View)[] kept = new (OrtValue?, TensorView)[count];

    /// <summary>Reads the next value if it is a small tensor. Otherwise it reads nothing, and gives null.</summary>
    public OrtValue? TryRead(int place, Tag tag, Request request)
    {
        if (tag is not (Tag.Tensor or Tag.Strings))
        {
            return null;
        }

        long* next = request.Next;
        ElementType type = tag == Tag.Strings ? ElementType.String : (ElementType)(*next++);
        var shape = new ReadOnlySpan<long>(next + 1, (int)*next);
        next += 1 + shape.Length;
        bool holdsNuls = tag == Tag.Strings && *next++ != 0;
        if (holdsNuls || !type.IsStock() || Tensors.Count(shape) > MaxElements)
        {
            return null;
        }

        request.Next = next;
        ref (OrtValue? Tensor, TensorView View) own = ref kept[place];
        if (own.Tensor is null || own.View.Type != type || !shape.SequenceEqual(own.View.Shape))
        {
            OrtValue made = Tensors.Allocate(type, shape.ToArray());
            own.Tensor?.Dispose();
            own = (made, TensorView.Of(made));
        }

        if (tag == Tag.Strings)
        {
            NativeTensors.Fill(own.Tensor, (int)own.View.Count, (byte*)request.Buffer());
        }
        else
        {
            Buffer.MemoryCopy((void*)request.Buffer(), (void*)own.View.Data, own.View.Bytes, own.View.Bytes);
        }

        return own.Tensor;
    }

    public void Dispose() => Array.ForEach(kept, own => own.Tensor?.Dispose());
}
