using System.Text.Json.Nodes;
using OnnxBridge.Interop;
using OnnxBridge.TestData;

namespace OnnxBridge.Tests;

/// <summary>The gold files, broken cases and pairs in testdata/, which Python is held to as well.</summary>
public sealed class SharedDataTests
{
    private static readonly string Root = FindTestData();
    private static readonly JsonObject Broken = Table("broken/cases.json"), Pairs = Table("pairs/pairs.json");

    public static TheoryData<string> BrokenNames => [.. Broken.Select(entry => entry.Key)];

    public static TheoryData<string> PairNames => [.. Pairs.Select(entry => entry.Key)];

    [Fact]
    public void BothWritersGoldFilesHoldTheSameValues()
    {
        using OnnxTestDataSet python = OnnxTestCase.Load(Path.Combine(Root, "gold", "python")).OpenDataSet(0);
        using OnnxTestDataSet csharp = OnnxTestCase.Load(Path.Combine(Root, "gold", "csharp")).OpenDataSet(0);
        Assert.Equal(python.Inputs.Keys, csharp.Inputs.Keys);
        Assert.All(python.Inputs, input => Assert.Null(OnnxComparer.Difference(csharp.Inputs[input.Key], input.Value, new(0, 0))));
        Assert.Equal([long.MinValue, long.MaxValue], python.Inputs["int64"].GetTensorDataAsSpan<long>()[..2].ToArray());
    }

    [Theory, MemberData(nameof(BrokenNames))]
    public void ABrokenCaseIsRefusedForItsReason(string name)
    {
        string folder = Directory.CreateTempSubdirectory().FullName;
        try
        {
            foreach ((string file, JsonNode? content) in Broken[name]!["files"]!.AsObject())
            {
                string path = Path.Combine(folder, file);
                Directory.CreateDirectory(Path.GetDirectoryName(path)!);
                File.WriteAllBytes(path, Bytes(content));
            }

            string reason = Assert.ThrowsAny<OnnxTestDataException>(() => OnnxTestCase.Load(folder)).Message.Replace(folder, "");
            Assert.All(Broken[name]!["says"]!.AsArray(), says => Assert.Matches((string)says!, reason));
        }
        finally
        {
            Directory.Delete(folder, recursive: true);
        }
    }

    [Theory, MemberData(nameof(PairNames))]
    public void APairGetsItsVerdict(string name)
    {
        JsonNode pair = Pairs[name]!, actual = pair["actual"]!, expected = pair["expected"]!;
        string? difference = Cases.Difference(
            Bytes(actual["type"]), Bytes(actual["value"]), Bytes(expected["type"]), Bytes(expected["value"]), (double)pair["rtol"]!, (double)pair["atol"]!);
        Assert.Equal((bool)pair["agree"]!, difference is null);
    }

    private static byte[] Bytes(JsonNode? text) => Convert.FromBase64String((string)text!);

    private static JsonObject Table(string path) => JsonNode.Parse(File.ReadAllText(Path.Combine(Root, path)))!.AsObject();

    private static string FindTestData()
    {
        var folder = new DirectoryInfo(AppContext.BaseDirectory);
        while (!Directory.Exists(Path.Combine(folder.FullName, "testdata", "gold")))
        {
            folder = folder.Parent ?? throw new DirectoryNotFoundException("these tests run inside the checkout");
        }

        return Path.Combine(folder.FullName, "testdata");
    }
}
