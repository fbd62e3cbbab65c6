using System.Text;
using Google.Protobuf;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.TestData;
using OnnxBridge.Tests.Loading;

namespace OnnxBridge.Tests;

/// <summary>Which tolerance applies, and what must never count as agreement.</summary>
public sealed class VerdictTests : IDisposable
{
    private readonly Scratch scratch = new();

    public void Dispose() => scratch.Dispose();

    [Fact]
    public void AToleranceGivenToVerifyReplacesThatOfTheCase()
    {
        OnnxTestCase testCase = Case(actual: 1, expected: 1.25f, """{"rtol": 0.5}""");
        using InferenceSession session = testCase.OpenSession();
        testCase.Verify(session);
        Assert.Throws<OnnxMismatchException>(() => testCase.Verify(session, new(rtol: 0.1)));
    }

    [Theory]
    [InlineData("""{"rtol": 0.5}""", 0.5, 1e-7)]
    [InlineData("""{"atol": 0.5}""", 1e-3, 0.5)]
    public void WhatTheCaseLeavesOutOfItsToleranceIsOnnxsDefault(string settings, double rtol, double atol) =>
        Assert.Equal(new OnnxTolerance(rtol, atol), Case(1, 1, settings).Tolerance);

    [Fact]
    public void ASessionThatLacksAnExpectedOutputFails()
    {
        OnnxTestCase testCase = Case(1, 1, "{}");
        string renamed = Encoding.Latin1.GetString(testCase.GetModelBytes()).Replace('x', 'y');
        using var session = new InferenceSession(Encoding.Latin1.GetBytes(renamed));
        Assert.Contains("output 'x': the session has no such output", Assert.Throws<OnnxMismatchException>(() => testCase.Verify(session)).Message);
    }

    [Fact]
    public void AZipOfSeveralCasesIsRefusedSoThatNoneGoesUnchecked()
    {
        foreach (string name in new[] { "first", "second" })
        {
            scratch.Write($"{name}/model.onnx", Scratch.PassThrough(1, 1));
            scratch.Write($"{name}/test_data_set_0/input_0.pb", Scratch.Floats("x", 1).ToByteArray());
            scratch.Write($"{name}/test_data_set_0/output_0.pb", Scratch.Floats("x", 1).ToByteArray());
        }

        Assert.Contains("holds 2 cases", Assert.Throws<OnnxTestDataException>(() => OnnxTestCase.Load(Scratch.Zip(scratch.Folder))).Message);
    }

    [Fact]
    public void BFloat16KeepsAnRtolThatIsWiderThanTwoSteps()
    {
        using var actual = OrtValue.CreateTensorValueFromMemory([(BFloat16)1.0625f], [1]);
        using var expected = OrtValue.CreateTensorValueFromMemory([(BFloat16)1f], [1]);
        Assert.NotNull(OnnxComparer.Difference(actual, expected));
        Assert.Null(OnnxComparer.Difference(actual, expected, new(rtol: 0.1)));
    }

    [Theory]
    [InlineData(double.PositiveInfinity)]
    [InlineData(double.NaN)]
    [InlineData(-1e-9)]
    public void AToleranceIsFiniteAndNotNegative(double value)
    {
        Assert.Contains("rtol", Assert.Throws<ArgumentException>(() => new OnnxTolerance(rtol: value)).Message);
        Assert.Contains("atol", Assert.Throws<ArgumentException>(() => new OnnxTolerance(atol: value)).Message);
    }

    [Theory]
    [InlineData(1, 2)]
    [InlineData(2, 1)]
    public void ASequenceDiffersFromALongerOneThatStartsAlike(int got, int wanted)
    {
        static OrtValue Ones(int count) =>
            OrtValue.CreateSequence(Enumerable.Range(0, count).Select(_ => OrtValue.CreateTensorValueFromMemory([1f], [1])).ToList());

        using OrtValue actual = Ones(got), expected = Ones(wanted);
        Assert.Equal($"length differs: got {got}, expected {wanted}", OnnxComparer.Difference(actual, expected));
    }

    private OnnxTestCase Case(float actual, float expected, string settings)
    {
        scratch.Write("data.json", settings);
        return OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(1, 1), Scratch.Floats("x", actual), Scratch.Floats("x", expected)));
    }
}
