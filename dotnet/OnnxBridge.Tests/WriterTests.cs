using System.Globalization;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.TestData;
using OnnxBridge.Tests.Loading;

namespace OnnxBridge.Tests;

public sealed class WriterTests : IDisposable
{
    private readonly string folder = Directory.CreateTempSubdirectory().FullName;

    public void Dispose() => Directory.Delete(folder, recursive: true);

    [Fact]
    public void ARecordedRunVerifiesAndLaterRunsAreAdded()
    {
        using var session = new InferenceSession(ModelOf("map_output_string"));
        using var options = new RunOptions();
        using var x = OrtValue.CreateTensorValueFromMemory<float>([1, 2, 3], [1, 3]);
        var inputs = new Dictionary<string, OrtValue> { ["x"] = x };
        using var outputs = session.Run(options, inputs, session.OutputNames);
        CultureInfo.CurrentCulture = new CultureInfo("") { NumberFormat = { NumberDecimalSeparator = "," } };

        new OnnxTestCaseWriter(folder, ModelOf("map_output_string"), new(0.5, 0.25)).Add(inputs, outputs);
        new OnnxTestCaseWriter(folder, ModelOf("map_output_string")).Add(inputs, outputs);

        var recorded = OnnxTestCase.Load(folder);
        Assert.Equal(["test_data_set_0", "test_data_set_1"], recorded.DataSetNames);
        Assert.Equal(new OnnxTolerance(0.5, 0.25), recorded.Tolerance);
        recorded.Verify(session);
    }

    [Fact]
    public void TheOlderApiIsRecordedToo()
    {
        using var session = new InferenceSession(ModelOf("map_output_string"));
        NamedOnnxValue[] inputs = [NamedOnnxValue.CreateFromTensor("x", new DenseTensor<float>(new float[] { 1, 2, 3 }, [1, 3]))];
        using var outputs = session.Run(inputs);
        new OnnxTestCaseWriter(folder, ModelOf("map_output_string")).Add(inputs, outputs);
        OnnxTestCase.Load(folder).Verify(session);

        NamedOnnxValue[] kept = [.. outputs];
        outputs.Dispose();
        Assert.Throws<ObjectDisposedException>(() => new OnnxTestCaseWriter(folder, ModelOf("map_output_string")).Add(inputs, kept));
    }

    [Fact]
    public void WritersOnManyThreadsRecordALoadedCase()
    {
        string model = ModelOf("map_output_string");
        using var data = OnnxTestCase.Load(model).OpenDataSet(0);
        (var inputs, var outputs) = (data.NamedInputs, data.NamedOutputs);
        Parallel.For(0, 40, _ => new OnnxTestCaseWriter(folder, model).Add(inputs, outputs));

        using var session = new InferenceSession(model);
        Assert.Equal(40, OnnxTestCase.Load(folder).DataSetNames.Count);
        OnnxTestCase.Load(folder).Verify(session);
    }

    [Fact]
    public void ValuesThatTheModelDoesNotTakeWriteNothing()
    {
        using var x = OrtValue.CreateTensorValueFromMemory<double>([1, 2, 3], [1, 3]);
        var writer = new OnnxTestCaseWriter(folder, ModelOf("map_output_string"));
        var error = Assert.Throws<OnnxTestDataException>(() => writer.Add(new Dictionary<string, OrtValue> { ["x"] = x }, [x]));
        Assert.Contains("got float64[1,3]", error.Message);
        Assert.Throws<OnnxTestDataException>(() => writer.Add(new Dictionary<string, OrtValue> { ["z"] = x }, [x]));
        Assert.Empty(Directory.EnumerateFileSystemEntries(folder));
    }

    [Fact]
    public void AFolderWithAnotherModelIsLeftAlone()
    {
        File.Copy(ModelOf("map_output_int64"), Path.Combine(folder, "model.onnx"));
        var error = Assert.Throws<OnnxTestDataException>(() => new OnnxTestCaseWriter(folder, ModelOf("map_output_string")));
        Assert.Contains("neither empty nor a case of this model", error.Message);
    }

    [Fact]
    public void ARefusalDoesNotBlockWritersOnOtherThreads()
    {
        AFolderWithAnotherModelIsLeftAlone();
        var other = new Thread(() => _ = new OnnxTestCaseWriter(folder, ModelOf("map_output_int64"))) { IsBackground = true };
        other.Start();
        Assert.True(other.Join(TimeSpan.FromMinutes(1)));
    }

    [Fact]
    public void ADifferenceSaysHowManyWhereAndByHowMuch()
    {
        using var actual = OrtValue.CreateTensorValueFromMemory([float.NaN, 2.5f, 3, 0.1f], [2, 2]);
        using var expected = OrtValue.CreateTensorValueFromMemory([float.NaN, 2, 3.001f, 0.1f], [2, 2]);
        Assert.Equal(
            "1 of 4 elements differ (rtol 0.001, atol 1e-07): [0,1] got 2.5, expected 2.0; largest error 0.5, largest relative error 0.25",
            Assert.Throws<OnnxMismatchException>(() => OnnxComparer.AssertAgree(actual, expected)).Message);
        Assert.Null(OnnxComparer.Difference(actual, expected, new(rtol: 0.25)));
    }

    private static string ModelOf(string name) => Path.Combine(Scratch.OwnCases, name, "model.onnx");
}
