using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop.Wire;

/// <summary>Writes OrtValues and types into a reply.</summary>
internal static unsafe class ValueWriter
{
    /// <summary>Up to this size, copying a tensor costs less than a handle and its release.</summary>
    private const int CopyLimit = 4096;

    /// <summary>Writes a value that Python already owns. A tensor is never copied.</summary>
    public static void WriteBorrowed(OrtValue value, Reply reply)
    {
        if (value.IsTensor && TensorView.Of(value) is { Bytes: > 0 } view)
        {
            Start(Tag.Borrowed, view.Type, view.Shape, reply);
            reply.Word(view.Data);
        }
        else
        {
            WriteCopy(value, reply);
        }
    }

    /// <summary>Takes a value over and writes it. A tensor that lies in one of <paramref name="inputs"/> is copied.</summary>
    public static void WriteOwned(OrtValue value, Reply reply, OrtValue[] inputs)
    {
        OrtValue? toDispose = value;
        try
        {
            if (!value.IsTensor)
            {
                WriteCopy(value, reply);
                return;
            }

            TensorView view = TensorView.Of(value);
            if (view.Bytes <= CopyLimit)
            {
                WriteCopy(value, view, reply);
                return;
            }

            Start(Tag.Handed, view.Type, view.Shape, reply);
            if (LiesIn(inputs, view.Data))
            {
                value = Containers.Copy(value);
                view = TensorView.Of(value);
            }
            else
            {
                toDispose = null;
            }

            reply.Hand(value);
            reply.Word(view.Data);
        }
        finally
        {
            toDispose?.Dispose();
        }
    }

    /// <summary>Takes a value over, and hands it to Python whole, with its type. It shares no memory with an input.</summary>
    public static void HandOver(OrtValue value, Reply reply, OrtValue[] inputs)
    {
        if (value.IsTensor ? LiesIn(inputs, TensorView.Of(value).Data) : !value.IsEmptyOptional())
        {
            using OrtValue shared = value;
            value = Containers.Copy(shared);
        }

        reply.Hand(value);
        reply.Word(value.IsEmptyOptional() ? 0 : 1);
        if (!value.IsEmptyOptional())
        {
            WriteType(NativeTypes.Of(value), reply);
        }
    }

    public static void WriteType(ValueSpec type, Reply reply)
    {
        Start((Tag)type.Kind, type.Element, type.Shape, reply);
        Array.ForEach(type.Symbols, reply.Text);
        if (type.Inner is not null)
        {
            WriteType(type.Inner, reply);
        }
    }

    private static bool LiesIn(OrtValue[] inputs, nint address)
    {
        foreach (OrtValue input in inputs)
        {
            if (input.IsTensor && TensorView.Of(input) is var view && address >= view.Data && address < view.Data + view.Bytes)
            {
                return true;
            }
        }

        return false;
    }

    public static void Start(Tag tag, ElementType type, long[] shape, Reply reply)
    {
        reply.Word((long)tag);
        reply.Word((long)type);
        reply.Shape(shape);
    }

    private static void WriteCopy(OrtValue value, Reply reply)
    {
        switch (value.OnnxType)
        {
            case OnnxValueType.ONNX_TYPE_TENSOR:
                WriteCopy(value, TensorView.Of(value), reply);
                break;
            case OnnxValueType.ONNX_TYPE_SEQUENCE:
                WriteSequence(value, reply);
                break;
            case OnnxValueType.ONNX_TYPE_MAP:
                reply.Word((long)Tag.Map);
                WriteOwned(value.Part(0), reply, []);
                WriteOwned(value.Part(1), reply, []);
                break;
            case OnnxValueType.ONNX_TYPE_SPARSETENSOR:
                WriteSparse(value, reply);
                break;
            case OnnxValueType.ONNX_TYPE_OPTIONAL:
                reply.Word((long)Tag.Optional);
                break;
            default:
                throw new NotSupportedException($"a value of the kind {value.OnnxType} cannot be read");
        }

        GC.KeepAlive(value);
    }

    private static void WriteCopy(OrtValue tensor, TensorView view, Reply reply)
    {
        if (view.Type == ElementType.String)
        {
            Start(Tag.Strings, view.Type, view.Shape, reply);
            StringTensors.Write(Internals.Handle(tensor), view.Count, reply);
        }
        else
        {
            Start(Tag.Copied, view.Type, view.Shape, reply);
            reply.Bytes((void*)view.Data, view.Bytes);
        }
    }

    private static void WriteSequence(OrtValue sequence, Reply reply)
    {
        ValueSpec element = Containers.ElementOf(sequence);
        int count = sequence.GetValueCount();
        bool maps = element.Kind == OnnxValueType.ONNX_TYPE_MAP;
        reply.Word((long)(maps ? Tag.Maps : Tag.Sequence));
        WriteType(element, reply);
        reply.Word(count);
        if (maps)
        {
            WriteMaps(sequence, element, count, reply);
            return;
        }

        for (int index = 0; index < count; index++)
        {
            WriteOwned(sequence.Part(index), reply, []);
        }
    }

    // A classifier gives one small map a row, so all their keys cross as one tensor, and all their values as another.
    private static void WriteMaps(OrtValue sequence, ValueSpec element, int count, Reply reply)
    {
        using Elements keys = new(element.Element), values = new(element.Inner!.Element);
        NativeMaps.ForEach(sequence, count, (size, mapKeys, mapValues) =>
        {
            reply.Word(size);
            keys.Add(mapKeys, size);
            values.Add(mapValues, size);
        });

        keys.Write(reply);
        values.Write(reply);
    }

    private static void WriteSparse(OrtValue sparse, Reply reply)
    {
        reply.Word((long)Tag.Sparse);
        reply.Shape(NativeTypes.Of(sparse).Shape);
        (OrtValue values, long[] indices) = NativeTensors.ReadSparse(sparse);
        WriteOwned(values, reply, []);
        fixed (long* data = indices)
        {
            reply.Bytes(data, (long)indices.Length * sizeof(long));
        }
    }
}
