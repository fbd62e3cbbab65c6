using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.Tests.Loading;
using Values = System.Collections.Generic.Dictionary<string, Microsoft.ML.OnnxRuntime.OrtValue>;

namespace OnnxBridge.Tests;

/// <summary>What Windows does otherwise with names, paths and open files. `./dev test windows` runs these under Wine.</summary>
public sealed class PortabilityTests : IDisposable
{
    private readonly Scratch scratch = new();
    private readonly OrtValue x = OrtValue.CreateTensorValueFromMemory([1.5f], [1]);

    public void Dispose()
    {
        x.Dispose();
        scratch.Dispose();
    }

    [Theory]
    [InlineData("aux.txt", "reserves the name aux")]
    [InlineData("a/COM1/b", "reserves the name COM1")]
    [InlineData("NUL .tar.gz", "reserves the name NUL")]
    [InlineData("row.txt:stream", "allows no ':'")]
    [InlineData("why?", "allows no '?'")]
    [InlineData("a\tb", @"allows no '\t'")]
    [InlineData("a./b", "drops a dot or a space")]
    [InlineData("a ", "drops a dot or a space")]
    [InlineData("Cat.png,cat.PNG", "'Cat.png' and 'cat.PNG' are the same name")]
    [InlineData("É/a,é/b", "'É' and 'é' are the same name")]
    public void RawNamesThatWindowsCannotHoldAreRefusedOnEverySystem(string names, string reason)
    {
        Assert.Contains(reason, Assert.Throws<OnnxTestDataException>(() => Record(names.Split(','))).Message);
        Assert.False(Directory.Exists(Path.Join(scratch.Folder, "case")));
    }

    [Fact]
    public void NamesThatOnlyResembleThoseAreReadBack()
    {
        string[] names = ["auxiliary.txt", "com10", "d/a b", "d/x.nul", "猫.png"];
        using OnnxTestDataSet dataSet = Record(names).OpenDataSet(0);
        Assert.Equal(names, dataSet.RawFiles.Keys);
    }

    // Under Wine, ONNX Runtime cannot resolve the path of external data that is over 260 characters long.
    [Theory]
    [InlineData("sub/w.bin", 0)]
    [InlineData("w.bin", 240)]
    [InlineData("sub/w.bin", 240)]
    [InlineData(null, 310)]
    public void ACaseIsRecordedAndVerifiedAtALongOrNonAsciiPath(string? weights, int folderLength)
    {
        scratch.Write(weights ?? "unused", BitConverter.GetBytes(1.5f));
        string model = scratch.Write("model.onnx", weights is null ? Scratch.PassThrough(1, 1) : Scratch.WithWeights(weights));
        string folder = Path.Join(scratch.Folder, "größe 年齢 😀", new('a', folderLength / 4), "b").PadRight(folderLength, 'b');
        Values inputs = weights is null ? new() { ["x"] = x } : [];
        new OnnxTestCaseWriter(folder, model).Add(inputs, [x]);

        var recorded = OnnxTestCase.Load(Assert.Single(OnnxTestCase.DiscoverFolders(folder)));
        using var session = new InferenceSession(recorded.ModelPath);
        recorded.Verify(session);
        Assert.Equal(OperatingSystem.IsWindows() && folderLength > 0 && weights != "sub/w.bin", recorded.ModelPath.StartsWith(@"\\?\", StringComparison.Ordinal));

        // The session may have the weights mapped.
        new OnnxTestCaseWriter(folder, recorded.ModelPath).Add(inputs, [x]);
        Assert.Equal(2, OnnxTestCase.Load(folder).DataSetNames.Count);
    }

    [Fact]
    public void ALoadedCaseKeepsNoFileOpen()
    {
        OnnxTestCase testCase = Record("row.txt");
        using OnnxTestDataSet dataSet = testCase.OpenDataSet(0);
        Assert.Single(dataSet.RawFiles);
        Directory.Delete(Path.Join(scratch.Folder, "case"), recursive: true);
        Assert.Equal([1.5f], dataSet.Inputs["x"].GetTensorDataAsSpan<float>().ToArray());
    }

    [Fact]
    public void TextFilesMayHaveCrLfAndAByteOrderMark()
    {
        scratch.Write("model.onnx", Scratch.PassThrough(1, -1));
        scratch.Write("data.json", "\uFEFF{\r\n\"rtol\": 0.5\r\n}\r\n");
        scratch.Write("test_data_set_0/input_0.txt", "\uFEFFx\r\n1\r\n-0\r\n");
        scratch.Write("test_data_set_0/output_0.txt", "x\r\n1.25, 0\r\n");
        var testCase = OnnxTestCase.Load(scratch.Folder);
        using InferenceSession session = testCase.OpenSession();
        testCase.Verify(session);
    }

    [Fact]
    public void WeightsWhoseNamesDifferInCaseNeverOverwriteEachOther()
    {
        using var unpacked = new UnpackedFolder();
        string first = unpacked.Write("w.bin", [1]);
        Assert.Equal(first, unpacked.Write("./w.bin", [1]));
        bool foldsCase = File.Exists(first[..^3] + "BIN");
        Assert.Equal(foldsCase, Xunit.Record.Exception(() => unpacked.Write("W.bin", [2])) is OnnxTestDataException);
        Assert.Equal([1], File.ReadAllBytes(first));
    }

    [Fact]
    public void UnpackedWeightsThatAreInUseGoWithALaterFolder()
    {
        var unpacked = new UnpackedFolder();
        string weights = unpacked.Write("w.bin", [1]), folder = Path.GetDirectoryName(weights)!;
        using (File.OpenRead(weights))
        {
            unpacked.Dispose();
            Assert.Equal(OperatingSystem.IsWindows(), File.Exists(weights));
        }

        new UnpackedFolder().Dispose();
        Assert.False(Directory.Exists(folder) || File.Exists(folder + ".spent"));
    }

    [Fact]
    public void AModelInTheRootFolderHasItsWeightsInsideIt()
    {
        string root = Path.GetPathRoot(scratch.Folder)!;
        Assert.True(DiskEntry.Contains(root, Path.Join(root, "w.bin")));
        Assert.False(DiskEntry.Contains(scratch.Folder, scratch.Folder + "2"));
    }

    private OnnxTestCase Record(params string[] rawNames)
    {
        string folder = Path.Join(scratch.Folder, "case");
        new OnnxTestCaseWriter(folder, scratch.Write("model.onnx", Scratch.PassThrough(1, 1)))
            .Add(new Values { ["x"] = x }, [x], rawNames.ToDictionary(name => name, _ => new byte[1]));
        return OnnxTestCase.Load(folder);
    }
}
