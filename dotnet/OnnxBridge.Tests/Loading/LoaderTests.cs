using System.Globalization;
using System.IO.Compression;
using System.Text;
using Google.Protobuf;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;
using OnnxBridge.Protos;
using OnnxBridge.TestData;

namespace OnnxBridge.Tests.Loading;

public sealed class LoaderTests : IDisposable
{
    private readonly Scratch scratch = new();

    public static IEnumerable<object[]> OwnCases => OnnxTestCase.Discover(Scratch.OwnCases);

    public void Dispose() => scratch.Dispose();

    [Theory]
    [MemberData(nameof(OwnCases))]
    public void OurCasesPassFromAFolderAndFromAZip(string folder)
    {
        var testCase = OnnxTestCase.Load(folder);
        using var session = new InferenceSession(testCase.ModelPath);
        testCase.Verify(session);

        var zipped = OnnxTestCase.Load(Scratch.Zip(folder));
        using InferenceSession second = zipped.OpenSession();
        zipped.Verify(second);
        Assert.Equal(Path.GetFileName(folder), zipped.Name);
        Assert.Equal(Directory.GetDirectories(folder).Select(Path.GetFileName).Order(), zipped.OpenDataSets().Select(dataSet => dataSet.Name));
    }

    [Theory]
    [InlineData("OnnxBridge.Tests.my_cases._1st", "typed_fields")]
    [InlineData("my-cases/1st", "typed_fields")]
    [InlineData("cases/loose/", "tolerance_in_data_json")]
    public void EmbeddedResourcesLoad(string prefix, string original)
    {
        var testCase = OnnxTestCase.Load(typeof(LoaderTests).Assembly, prefix);
        using InferenceSession session = testCase.OpenSession();
        testCase.Verify(session);
        Assert.Equal(File.ReadAllBytes(Path.Join(Scratch.OwnCases, original, "model.onnx")), testCase.GetModelBytes());
        Assert.Contains("use OpenSession", Assert.Throws<OnnxTestDataException>(() => testCase.ModelPath).Message);
    }

    [Fact]
    public void AMismatchNamesTheDataSetTheOutputAndTheElement()
    {
        var testCase = OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(1, -1), Scratch.Floats("x", 1, 2), Scratch.Floats("x", 1, 2.5f)));
        using InferenceSession session = testCase.OpenSession();
        using (OnnxTestDataSet dataSet = testCase.OpenDataSet(0))
        {
            // Writing over the expected output must not make the case pass.
            dataSet.Outputs["x"].GetTensorMutableDataAsSpan<float>()[1] = 2;
        }

        string message = Assert.Throws<OnnxMismatchException>(() => testCase.Verify(session)).Message;
        Assert.Contains("test_data_set_0, output 'x': 1 of 2 elements differ", message);
        Assert.Contains("[1] got 2.0, expected 2.5", message);
    }

    [Fact]
    public void AWrongShapeNamesTheFile()
    {
        string folder = scratch.Case(Scratch.PassThrough(1, -1, 3), Scratch.Floats("x", 1, 2));
        Assert.EndsWith("input_0.pb: input 'x': the model takes float32[N,3], got float32[2]", Refusal(folder));
    }

    [Fact]
    public void ANarrowDtypeWorksWithTheStockConstructor()
    {
        var int4 = new TensorProto { DataType = 22, Dims = { 3 }, Int32Data = { 0xF1, 7 } };
        var testCase = OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(22, 3), int4, new() { DataType = 22, Dims = { 3 }, RawData = ByteString.CopyFrom(0xF1, 7) }));
        using var session = new InferenceSession(testCase.ModelPath);
        testCase.Verify(session);
    }

    [Theory]
    [InlineData("map_input_int64")]
    [InlineData("map_input_string")]
    [InlineData("sequence_of_strings")]
    [InlineData("unnamed_inputs")]
    public void BothOfTheStockApisTakeTheInputs(string name)
    {
        var testCase = OnnxTestCase.Load(Path.Join(Scratch.OwnCases, name));
        using InferenceSession session = testCase.OpenSession();
        using OnnxTestDataSet dataSet = testCase.OpenDataSet(0);
        string[] first = [dataSet.Outputs.Keys.First()];
        using var options = new RunOptions();
        using var results = session.Run(options, dataSet.Inputs, first);
        OnnxComparer.AssertAgree(results[0], dataSet.Outputs[first[0]]);
        using var named = session.Run(dataSet.NamedInputs, first);
        Assert.Equal(Plain(dataSet.NamedOutputs[0]), Plain(named[0]));
    }

    [Fact]
    public void ValuesStayInPlaceUntilDisposedAndThenThrow()
    {
        OnnxTestDataSet dataSet = OnnxTestCase.Load(scratch.Case(Scratch.PassThrough(1, 2), Scratch.Floats("x", 1, 2))).OpenDataSet(0);
        OrtValue input = dataSet.Inputs["x"];
        GC.Collect(2, GCCollectionMode.Forced, blocking: true, compacting: true);
        Assert.Equal([1f, 2f], input.GetTensorDataAsSpan<float>().ToArray());
        dataSet.Dispose();
        dataSet.Dispose();
        Assert.Throws<ObjectDisposedException>(() => dataSet.Inputs);
        Assert.ThrowsAny<Exception>(() => input.GetTensorDataAsSpan<float>().Length);
    }

    [Fact]
    public void AFailureHalfWayLetsGoOfWhatWasPinned()
    {
        WeakReference input = FailHalfWay();
        GC.Collect();
        Assert.False(input.IsAlive);
    }

    [Fact]
    public void ALargeTensorIsAllocatedOnce()
    {
        byte[] raw = new byte[4 << 20];
        new Random(1).NextBytes(raw);
        string path = scratch.Write("big.pb", new TensorProto { Name = "odd", DataType = 7, Dims = { raw.Length / 8 }, RawData = ByteString.CopyFrom(raw) }.ToByteArray());
        long before = GC.GetAllocatedBytesForCurrentThread();
        using OnnxTestValue loaded = OnnxTestValue.Load(path);
        Assert.InRange(GC.GetAllocatedBytesForCurrentThread() - before, raw.Length, raw.Length * 1.2);
        Assert.True(loaded.Value.GetTensorMutableRawData().SequenceEqual(raw));
    }

    [Theory]
    [InlineData("sub/x.bin", null)]
    [InlineData("../model.onnx", "is not a file inside")]
    [InlineData("C:x.bin", "is not a file inside")]
    [InlineData("short.bin", "the external data ends at byte 6, but 'short.bin' has only 1")]
    public void ExternalDataStaysInsideItsFolder(string location, string? refusal)
    {
        scratch.Write("test_data_set_0/sub/x.bin", [9, 9, .. BitConverter.GetBytes(1.5f)]);
        scratch.Write("test_data_set_0/short.bin", [9]);
        var input = new TensorProto { DataType = 1, Dims = { 1 }, DataLocation = TensorProto.Types.DataLocation.External };
        input.ExternalData.Add([new() { Key = "location", Value = location }, new() { Key = "offset", Value = "2" }]);
        string folder = scratch.Case(Scratch.PassThrough(1, 1), input, Scratch.Floats("x", 1.5f));
        if (refusal is not null)
        {
            Assert.Contains(refusal, Refusal(folder));
            return;
        }

        Assert.Equal([1.5f], Input(OnnxTestCase.Load(folder)));
        Assert.Equal([1.5f], Input(OnnxTestCase.Load(Scratch.Zip(folder, withFolder: false))));
    }

    [Fact]
    public void AModelInAZipKeepsItsExternalWeights()
    {
        scratch.Write("model.onnx", Scratch.WithWeights("sub/w.bin"));
        scratch.Write("test_data_set_0/output_0.pb", Scratch.Floats("x", 1.5f).ToByteArray());
        Assert.Contains("w.bin: No such file", Refusal(scratch.Folder));
        scratch.Write("sub/w.bin", BitConverter.GetBytes(1.5f));
        var testCase = OnnxTestCase.Load(Scratch.Zip(scratch.Folder));
        using InferenceSession session = testCase.OpenSession();
        testCase.Verify(session);
    }

    [Theory]
    [InlineData("blobs/weights", true)]
    [InlineData("blobs-other/weights", false)]
    public void ALinkedModelFindsItsWeightsOnlyInItsRealFolder(string target, bool opens)
    {
        scratch.Write("snapshot/test_data_set_0/output_0.pb", Scratch.Floats("x", 1.5f).ToByteArray());
        string folder = Path.Join(scratch.Folder, "snapshot");
        File.CreateSymbolicLink(Path.Join(folder, "model.onnx"), scratch.Write("blobs/model", Scratch.WithWeights("w.bin")));
        File.CreateSymbolicLink(Path.Join(folder, "w.bin"), scratch.Write(target, BitConverter.GetBytes(1.5f)));
        if (!opens)
        {
            Assert.Contains("is not a file inside", Refusal(folder));
            return;
        }

        var testCase = OnnxTestCase.Load(folder);
        using InferenceSession session = testCase.OpenSession();
        testCase.Verify(session);
    }

    [Fact]
    public void AZipWithADamagedNumberIsRefused()
    {
        byte[] zip = Scratch.Zip(scratch.Case(Scratch.PassThrough(1, 1), Scratch.Floats("x", 1.2345f))).ToArray();
        zip[zip.AsSpan().IndexOf(BitConverter.GetBytes(1.2345f))] ^= 1;
        Assert.Contains("checksum", Assert.Throws<OnnxTestDataException>(() => OnnxTestCase.Load(new MemoryStream(zip))).Message);
    }

    [Theory]
    [InlineData("de-DE")]
    [InlineData("tr-TR")]
    public void TextTensorsIgnoreTheCulture(string culture)
    {
        CultureInfo.CurrentCulture = new(culture);
        scratch.Write("Net.ONNX", Scratch.PassThrough(1, -1, 2));
        string path = scratch.Write("test_data_set_0/INPUT_0.TXT", "\uFEFFX\r\n\r\n[1.5, -2e1]\r\n[INF, .25]\r\n");
        scratch.Write("test_data_set_0/output_0.txt", "x\n0 0");
        Assert.Equal([1.5f, -20, float.PositiveInfinity, 0.25f], Input(OnnxTestCase.Load(scratch.Folder)));
        using OnnxTestValue alone = OnnxTestValue.LoadText(path, TensorElementType.BFloat16, 4);
        Assert.Equal([0x3FC0, 0xC1A0, 0x7F80, 0x3E80], alone.Value.GetTensorDataAsSpan<BFloat16>().ToArray().Select(number => (int)number.value));
        scratch.Write("test_data_set_0/output_0.txt", "x\n1,5 2,5");
        Assert.Contains("line 2: '1,5' may hold a decimal comma", Refusal(scratch.Folder));
    }

    [Fact]
    public void ANpzInFortranOrderAndBigEndianLoads()
    {
        scratch.Write("model.onnx", Scratch.PassThrough(1, 2, 3));
        scratch.Write("test_data_0.npz", Npz());
        Assert.Equal([1f, 2, 3, 4, 5, 6], Input(OnnxTestCase.Load(scratch.Folder)));
    }

    [Fact]
    public void DiscoveringNothingIsAnError() =>
        Assert.Contains("holds no case", Assert.Throws<OnnxTestDataException>(() => OnnxTestCase.Discover(scratch.Folder)).Message);

    internal static byte[] Npz()
    {
        byte[] header = Encoding.ASCII.GetBytes("{'descr': '>f4', 'fortran_order': True, 'shape': (1, 2, 3), }\n");
        byte[] elements = [.. new float[] { 1, 4, 2, 5, 3, 6 }.SelectMany(number => Enumerable.Reverse(BitConverter.GetBytes(number)))];
        var npz = new MemoryStream();
        using (var archive = new ZipArchive(npz, ZipArchiveMode.Create))
        {
            foreach (string name in new[] { "inputs.npy", "outputs.npy" })
            {
                using Stream member = archive.CreateEntry(name).Open();
                member.Write([0x93, .. "NUMPY"u8, 1, 0, (byte)header.Length, 0, .. header, .. elements]);
            }
        }

        return npz.ToArray();
    }

    private static WeakReference FailHalfWay()
    {
        byte[] raw = new byte[4];
        var tensor = new TensorData(ElementType.Int32, [1], raw);
        var stored = new StoredDataSet("set", new() { ["x"] = tensor }, new() { ["y"] = new MapData(tensor, tensor) });
        Assert.IsType<NotSupportedException>(Assert.Throws<OnnxTestDataException>(() => new OnnxTestDataSet("set", stored)).InnerException);
        return new(raw);
    }

    private static object Plain(NamedOnnxValue named) => named.Value is IEnumerable<NamedOnnxValue> sequence ? sequence.Select(Plain).ToList() : named.Value;

    private static string Refusal(string folder) => Assert.Throws<OnnxTestDataException>(() => OnnxTestCase.Load(folder)).Message;

    private static float[] Input(OnnxTestCase testCase)
    {
        using OnnxTestDataSet dataSet = testCase.OpenDataSet(0);
        return dataSet.Inputs["x"].GetTensorDataAsSpan<float>().ToArray();
    }
}
