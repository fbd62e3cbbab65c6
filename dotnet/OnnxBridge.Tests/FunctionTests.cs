using System.Text;
using Google.Protobuf;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.Tests.Loading;
using Values = System.Collections.Generic.Dictionary<string, Microsoft.ML.OnnxRuntime.OrtValue>;

namespace OnnxBridge.Tests;

/// <summary>Users' own code in place of a session. The case takes [1, 2] to [2, 4], and [3, 4] to [6, 8].</summary>
public sealed class FunctionTests : IDisposable
{
    private readonly Scratch scratch = new();
    private readonly OnnxTestCase testCase;

    public FunctionTests()
    {
        scratch.Write("test_data_set_1/input_0.pb", Scratch.Floats("x", 3, 4).ToByteArray());
        scratch.Write("test_data_set_1/output_0.pb", Scratch.Floats("x", 6, 8).ToByteArray());
        testCase = OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(1, 2), Scratch.Floats("x", 1, 2), Scratch.Floats("x", 2, 4)));
    }

    public void Dispose() => scratch.Dispose();

    [Fact]
    public void AWrongFunctionGetsTheMessageOfAWrongSession()
    {
        using InferenceSession session = testCase.OpenSession();
        using var options = new RunOptions();
        string message = Mismatch(() => testCase.Verify(session));
        Assert.Contains("test_data_set_1, output 'x'", message);
        Assert.Equal(message, Mismatch(() => testCase.Verify(inputs => inputs)));
        Assert.Equal(message, Mismatch(() => testCase.Verify(inputs => session.Run(options, inputs, session.OutputNames))));
    }

    [Fact]
    public void TheToleranceDecides()
    {
        testCase.Verify(inputs => new Values { ["x"] = Scaled(inputs["x"], 2) });
        testCase.Verify(inputs => [Scaled(inputs["x"], 2.1f)], new(rtol: 0.1));
        Mismatch(() => testCase.Verify(inputs => [Scaled(inputs["x"], 2.1f)]));
    }

    [Fact]
    public void AnOutputThatIsNotReturnedFails()
    {
        Assert.Contains("output 'x': the function did not return it; it returned 'X'", Mismatch(
            () => testCase.Verify(inputs => new Values(StringComparer.OrdinalIgnoreCase) { ["X"] = Scaled(inputs["x"], 2) })));
        Assert.Contains("it returned none", Mismatch(() => testCase.Verify(_ => new Values { ["x"] = null! })));
        Assert.Contains("the function returned 2", Mismatch(() => testCase.Verify(inputs => [Scaled(inputs["x"], 2), inputs["x"]])));
        Assert.Contains("returned null", Assert.Throws<InvalidOperationException>(() => testCase.Verify(_ => null!)).Message);
    }

    [Fact]
    public void AValueThatTheModelDoesNotGiveIsReportedOnce()
    {
        List<string> gaps = [];
        testCase.Verify(inputs => new Values { ["x"] = Scaled(inputs["x"], 2), ["debug"] = inputs["x"] }, onUnchecked: gaps.Add);
        Assert.Equal(["the function returned 'debug', which has no expected value"], gaps);
    }

    [Fact]
    public void AnEmptyOptionalIsLeftOutOnBothSides()
    {
        var optional = OnnxTestCase.Load(Path.Combine(Scratch.OwnCases, "optional_tensor_made_empty"));
        string name = optional.Signature.Outputs.Names[0];
        optional.Verify(_ => new Values());
        Assert.Contains("presence differs", Mismatch(() => optional.Verify(_ => new Values { [name] = Floats(1) })));

        var present = OnnxTestCase.Load(Path.Combine(Scratch.OwnCases, "optional_tensor"));
        List<int> counts = [];
        Assert.Contains($"output '{present.Signature.Outputs.Names[0]}': the function did not", Mismatch(() => present.Verify(inputs =>
        {
            counts.Add(inputs.Count);
            return new Values();
        })));
        Assert.Equal([0, 1], counts.OrderBy(count => count));
    }

    [Fact]
    public void WritingToAnInputLeavesTheCaseAsItWas()
    {
        static IReadOnlyDictionary<string, OrtValue> DoubleInPlace(IReadOnlyDictionary<string, OrtValue> inputs)
        {
            foreach (ref float number in inputs["x"].GetTensorMutableDataAsSpan<float>())
            {
                number *= 2;
            }

            return inputs;
        }

        testCase.Verify(DoubleInPlace);
        testCase.Verify(DoubleInPlace);
    }

    [Fact]
    public void AReturnedBufferServesEveryDataSetAndIsThenDisposed()
    {
        OrtValue buffer = Floats(0, 0);
        OrtValue[] Reusing(IReadOnlyDictionary<string, OrtValue> inputs)
        {
            using OrtValue result = Scaled(inputs["x"], 2);
            result.GetTensorDataAsSpan<float>().CopyTo(buffer.GetTensorMutableDataAsSpan<float>());
            return [buffer];
        }

        testCase.Verify(Reusing);
        Assert.Throws<ObjectDisposedException>(() => OnnxComparer.Difference(buffer, buffer));
        Assert.Throws<OnnxRuntimeException>(() => testCase.Verify(Reusing));
    }

    [Fact]
    public void AValueDisposedByTheFunctionGivesTheRemedy() => Assert.Contains("without `using`", Assert.Throws<ObjectDisposedException>(() =>
        testCase.Verify(inputs =>
        {
            using OrtValue result = Scaled(inputs["x"], 2);
            return new Values { ["x"] = result };
        })).Message);

    [Fact]
    public void TheFunctionsOwnExceptionPassesThrough()
    {
        var own = new NotSupportedException();
        Assert.Same(own, Assert.Throws<NotSupportedException>(() => testCase.Verify(_ => throw own)));
    }

    [Fact]
    public void ALiteralNullStillMeansASession()
    {
        Assert.Throws<ArgumentNullException>("session", () => testCase.Verify(null!));
        Assert.Throws<ArgumentNullException>("session", () => testCase.Verify(null!, OnnxTolerance.Default));
    }

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void PreprocessingIsHeldAgainstTheStoredInputs(bool zipped)
    {
        scratch.Write("test_data_set_1/Raw/texts/row.txt", "3 4");
        scratch.Write("test_data_set_1/Raw/.DS_Store", "");
        OnnxTestCase withRaw = zipped ? OnnxTestCase.Load(Scratch.Zip(scratch.Folder)) : OnnxTestCase.Load(scratch.Folder);
        static Values Parse(IReadOnlyDictionary<string, byte[]> files, float offset)
        {
            Assert.Equal(["texts/row.txt"], files.Keys);
            float[] numbers = [.. Encoding.UTF8.GetString(files["texts/row.txt"]).Split(' ').Select(word => int.Parse(word) + offset)];
            files["texts/row.txt"][0] = 0;
            return new() { ["x"] = Floats(numbers) };
        }

        List<string> gaps = [];
        withRaw.VerifyPreprocessing(files => Parse(files, 0), onUnchecked: gaps.Add);
        Assert.Equal(["there are no raw files in test_data_set_0"], gaps);

        using OrtValue got = Floats(4, 5), stored = Floats(3, 4);
        Assert.Equal(
            $"case '{withRaw.Name}', test_data_set_1, input 'x': {OnnxComparer.Difference(got, stored)}",
            Mismatch(() => withRaw.VerifyPreprocessing(files => Parse(files, 1))));
        Assert.Contains("input 'x': the function did not return it", Mismatch(() => withRaw.VerifyPreprocessing(_ => new Values())));

        withRaw.VerifyPreprocessing(files => Parse(files, 1), new(atol: 4), gaps.Add);
        Assert.StartsWith("input 'x' has a tolerance", gaps.Last());
    }

    [Fact]
    public void PreprocessingWithoutRawFilesCannotPass() =>
        Assert.Contains("nothing would be checked", Assert.Throws<OnnxTestDataException>(() => testCase.VerifyPreprocessing(_ => new Values())).Message);

    [Theory]
    [InlineData(false)]
    [InlineData(true)]
    public void ABadRawFileFailsOnlyThoseWhoReadIt(bool zipped)
    {
        scratch.Write("test_data_set_0/raw/cat.jpg", "version https://git-lfs.github.com/spec/v1\n");
        using OnnxTestDataSet dataSet = (zipped ? OnnxTestCase.Load(Scratch.Zip(scratch.Folder)) : OnnxTestCase.Load(scratch.Folder)).OpenDataSet(0);
        Assert.Contains("cat.jpg: it is a Git LFS pointer", Assert.Throws<OnnxTestDataException>(() => dataSet.RawFiles).Message);
    }

    [Fact]
    public void TheWriterStoresRawFiles()
    {
        using OrtValue x = Floats(1, 2);
        var writer = new OnnxTestCaseWriter(Path.Combine(scratch.Folder, "new"), testCase.ModelPath);
        string dataSet = writer.Add(new Values { ["x"] = x }, [x], new Dictionary<string, byte[]> { ["a/größe.bin"] = [0, 255] });
        Assert.Equal([0, 255], File.ReadAllBytes(Path.Combine(dataSet, "raw", "a", "größe.bin")));
    }

    [Theory]
    [InlineData("../input_0.pb")]
    [InlineData("a//b")]
    [InlineData(@"a\b")]
    [InlineData("C:a")]
    [InlineData(".hidden")]
    [InlineData("")]
    public void TheWriterRefusesARawNameThatWouldNotBeReadBack(string name)
    {
        using OrtValue x = Floats(1, 2);
        var writer = new OnnxTestCaseWriter(Path.Combine(scratch.Folder, "new"), testCase.ModelPath);
        Assert.Contains("cannot name a raw file", Assert.Throws<OnnxTestDataException>(
            () => writer.Add(new Values { ["x"] = x }, [x], new Dictionary<string, byte[]> { [name] = [] })).Message);
        Assert.False(Directory.Exists(Path.Combine(scratch.Folder, "new")));
    }

    private static string Mismatch(Action verify) => Assert.Throws<OnnxMismatchException>(verify).Message;

    private static OrtValue Floats(params float[] numbers) => OrtValue.CreateTensorValueFromMemory(numbers, [numbers.Length]);

    private static OrtValue Scaled(OrtValue tensor, float factor) => Floats([.. tensor.GetTensorDataAsSpan<float>().ToArray().Select(number => number * factor)]);
}
