using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Tests;

/// <summary>Each use of ONNX Runtime's private members and C table, on the release that we ship.</summary>
public unsafe class ReachTests
{
    private static readonly ValueSpec OptionalFloats = new(OnnxValueType.ONNX_TYPE_OPTIONAL, Inner: ValueSpec.Tensor(ElementType.Float32));

    [Theory]
    [InlineData(17, 5)]
    [InlineData(22, 3)]
    [InlineData(23, 3)]
    [InlineData(24, 5)]
    [InlineData(25, 2)]
    [InlineData(26, 2)]
    public void NarrowTensorsKeepTheirTypeAndMemory(int number, long bytesOfFive)
    {
        var type = (ElementType)number;
        byte* data = stackalloc byte[8];
        using OrtValue tensor = Tensors.Over(type, [5], (nint)data);
        using InferenceSession session = TinyModels.PassThrough(ValueSpec.Tensor(type));
        using OrtValue result = Sessions.Run(session, null, ["y"], [tensor], ["y"])[0];

        TensorView view = TensorView.Of(result);
        Assert.Equal((type, bytesOfFive, (nint)data), (view.Type, view.Bytes, view.Data));
        Assert.Equal(type, NativeTypes.OfInput(session, 0).Element);
    }

    [Fact]
    public void AnEmptyOptionalPassesThroughASession()
    {
        using OrtValue empty = Containers.EmptyOptional();
        using InferenceSession session = TinyModels.PassThrough(OptionalFloats);
        using OrtValue result = Sessions.Run(session, null, ["y"], [empty], ["y"])[0];
        Assert.True(result.IsEmptyOptional());
    }

    [Fact]
    public void TheStockRunRefusesOurEmptyOptionalWithoutCrashing()
    {
        using OrtValue empty = Containers.EmptyOptional();
        using InferenceSession session = TinyModels.PassThrough(OptionalFloats);
        using var options = new RunOptions();
        var error = Assert.Throws<OnnxRuntimeException>(() => session.Run(options, ["y"], [empty], ["y"]));
        Assert.Contains("type", error.Message);
    }

    [Fact]
    public void AFailureOfTheCTableIsTheStockException()
    {
        using OrtValue wrong = OrtValue.CreateTensorValueFromMemory<int>([1], [1]);
        using InferenceSession session = TinyModels.PassThrough(OptionalFloats);
        var error = Assert.Throws<OnnxRuntimeException>(() => Sessions.Run(session, null, ["y"], [wrong], ["y"]));
        Assert.StartsWith("[ErrorCode:InvalidArgument]", error.Message);
    }

    [Fact]
    public void ASparseTensorKeepsItsValuesAndIndices()
    {
        using OrtValue values = OrtValue.CreateTensorValueFromMemory<double>([1.5, 2.5], [2]);
        using OrtValue sparse = NativeTensors.Sparse([2, 3], values, [1, 4]);
        (OrtValue found, long[] indices) = NativeTensors.ReadSparse(sparse);
        using (found)
        {
            Assert.Equal([1.5, 2.5], found.GetTensorDataAsSpan<double>().ToArray());
            Assert.Equal([1, 4], indices);
        }
    }

    [Fact]
    public void AMovedValueOutlivesTheDisposalOfItsOldObject()
    {
        var old = OrtValue.CreateTensorValueFromMemory<int>([7], [1]);
        using OrtValue moved = Internals.Move(old);
        old.Dispose();
        Assert.Equal(7, moved.GetTensorDataAsSpan<int>()[0]);
        Assert.Throws<OnnxRuntimeException>(() => old.GetTensorTypeAndShape());
    }

    [Fact]
    public void AMissingFunctionNamesTheRelease()
    {
        var error = Assert.Throws<NotSupportedException>(() => new CFunction("NoSuchFunction").Get(0));
        Assert.Contains($"ONNX Runtime {OrtEnv.Instance().GetVersionString()}", error.Message);
    }
}
