using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>Types as the native library has them. The managed metadata cuts dimensions to 32 bits.</summary>
internal static unsafe class NativeTypes
{
    private static readonly CFunction InputInfo = new("SessionGetInputTypeInfo");
    private static readonly CFunction OutputInfo = new("SessionGetOutputTypeInfo");
    private static readonly CFunction InitializerInfo = new("SessionGetOverridableInitializerTypeInfo");
    private static readonly CFunction ValueInfo = new("GetTypeInfo");
    private static readonly CFunction Kind = new("GetOnnxTypeFromTypeInfo");
    private static readonly CFunction AsTensor = new("CastTypeInfoToTensorInfo");
    private static readonly CFunction AsSequence = new("CastTypeInfoToSequenceTypeInfo");
    private static readonly CFunction AsMap = new("CastTypeInfoToMapTypeInfo");
    private static readonly CFunction AsOptional = new("CastTypeInfoToOptionalTypeInfo");
    private static readonly CFunction SequenceElement = new("GetSequenceElementType");
    private static readonly CFunction MapKey = new("GetMapKeyType");
    private static readonly CFunction MapValue = new("GetMapValueType");
    private static readonly CFunction OptionalElement = new("GetOptionalContainedTypeInfo");
    private static readonly CFunction TensorElement = new("GetTensorElementType");
    private static readonly CFunction Rank = new("GetDimensionsCount");
    private static readonly CFunction Dimensions = new("GetDimensions");
    private static readonly CFunction Symbols = new("GetSymbolicDimensions");
    private static readonly CFunction ReleaseInfo = new("ReleaseTypeInfo");

    public static ValueSpec OfInput(InferenceSession session, int index) => Of(InputInfo, session, index);

    public static ValueSpec OfOutput(InferenceSession session, int index) => Of(OutputInfo, session, index);

    public static ValueSpec OfInitializer(InferenceSession session, int index) => Of(InitializerInfo, session, index);

    /// <summary>The type of a value that is not an empty optional.</summary>
    public static ValueSpec Of(OrtValue value)
    {
        nint info = ValueInfo.Get(Internals.Handle(value));
        GC.KeepAlive(value);
        return Consume(info);
    }

    /// <summary>The dimensions in an OrtTensorTypeAndShapeInfo.</summary>
    public static long[] Shape(nint tensorInfo)
    {
        long[] shape = new long[Rank.Get(tensorInfo)];
        fixed (long* dims = shape)
        {
            Dimensions.Call(tensorInfo, (nint)dims, shape.Length);
        }

        return shape;
    }

    private static ValueSpec Of(CFunction getInfo, InferenceSession session, int index)
    {
        nint info = getInfo.Get(Internals.Handle(session), index);
        GC.KeepAlive(session);
        return Consume(info);
    }

    private static ValueSpec Consume(nint info)
    {
        try
        {
            var kind = (OnnxValueType)Kind.Get(info);
            return kind switch
            {
                OnnxValueType.ONNX_TYPE_TENSOR or OnnxValueType.ONNX_TYPE_SPARSETENSOR => Tensor(kind, AsTensor.Get(info)),
                OnnxValueType.ONNX_TYPE_SEQUENCE => new(kind, Inner: Consume(SequenceElement.Get(AsSequence.Get(info)))),
                OnnxValueType.ONNX_TYPE_OPTIONAL => new(kind, Inner: Consume(OptionalElement.Get(AsOptional.Get(info)))),
                OnnxValueType.ONNX_TYPE_MAP =>
                    new(kind, (ElementType)MapKey.Get(AsMap.Get(info)), Consume(MapValue.Get(AsMap.Get(info)))),
                _ => new(OnnxValueType.ONNX_TYPE_OPAQUE),
            };
        }
        finally
        {
            ReleaseInfo.Release(info);
        }
    }

    private static ValueSpec Tensor(OnnxValueType kind, nint info)
    {
        long[] shape = Shape(info);
        nint* names = stackalloc nint[shape.Length];
        Symbols.Call(info, (nint)names, shape.Length);
        string[] symbols = new string[shape.Length];
        for (int axis = 0; axis < shape.Length; axis++)
        {
            symbols[axis] = Marshal.PtrToStringUTF8(names[axis]) ?? "";
        }

        return new(kind, OrtNumbering.FromOrt((int)TensorElement.Get(info))) { Shape = shape, Symbols = symbols };
    }
}
