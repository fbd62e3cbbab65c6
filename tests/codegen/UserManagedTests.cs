using System;
using System.Globalization;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Text;
using System.Threading.Tasks;
using Shop;
using Xunit;

namespace Users;

/// <summary>Uses the classes for the managed runtime as an application does. test_managed.py writes them and the files.</summary>
public sealed class UserManagedTests : IDisposable
{
    private static readonly string[] s_cities = ["Bergen", "Oslo"];
    private readonly Loans _model = new();
    private readonly Loans.Input[] _rows = [.. Enumerable.Range(0, 500).Select(Row)];

    [Fact]
    public void ThreadsGetTheAnswersOfOneThread()
    {
        double[] expected = Scores(_rows.Select(_model.Predict).ToArray());
        Parallel.For(0, 64, new() { MaxDegreeOfParallelism = 8 }, turn =>
            Assert.Equal(expected, Scores(turn % 2 == 0 ? _model.Predict(_rows) : [.. _rows.Select(_model.Predict)])));
    }

    [Theory]
    [InlineData("tr-TR")]
    [InlineData("ar-SA")]
    public void TheCultureChangesNothing(string culture)
    {
        double[] expected = Scores(_model.Predict(_rows));
        CultureInfo.CurrentCulture = new(culture);
        using var model = new Loans();
        Assert.Equal(expected, Scores(model.Predict(_rows)));
        _rows[0].Rooms = -7;
        Assert.StartsWith("Rooms of row 0 is -7, ", Assert.Throws<ArgumentException>(() => model.Predict(_rows)).Message, StringComparison.Ordinal);
    }

    [Fact]
    public void PredictAllocatesOnlyItsOutput()
    {
        Loans.Output? kept = null;
        Assert.Equal(Allocated(() => kept = new() { Label = "", Probabilities = new double[3] }), Allocated(() => kept = _model.Predict(_rows[0])));
    }

    [Fact]
    public void BuffersAreFilledWithNoAllocation()
    {
        var (labels, scores) = (new string[_rows.Length], new double[_rows.Length * 3]);
        Assert.Equal(0, Allocated(() => _model.PredictInto(_rows, labels, scores)));
        Assert.Equal(_model.Predict(_rows).Select(output => output.Label), labels);
        Assert.Equal(Scores(_model.Predict(_rows)), scores);

        var alone = new double[scores.Length];
        _model.PredictInto(_rows, probabilitiesBuffer: alone);
        Assert.Equal(scores, alone);
        Assert.Equal("probabilitiesBuffer", Assert.Throws<ArgumentException>(() => _model.PredictInto(_rows, labels, new double[1499])).ParamName);
    }

    [Theory]
    [InlineData(140)]
    [InlineData(499)]
    public void ARefusedRowIsNamedInABlockAndAfterIt(int row)
    {
        _rows[row].City = "Paris";
        Assert.StartsWith($"City of row {row} is \"Paris\"", Assert.Throws<ArgumentException>(() => _model.Predict(_rows)).Message);

        using var picks = new Picks();
        Picks.Input[] indices = [.. Enumerable.Range(0, 500).Select(i => new Picks.Input { Index = i == row ? 99 : 1 })];
        Assert.StartsWith($"Row {row}: The model has no answer", Assert.Throws<ArgumentException>(() => picks.Predict(indices)).Message);
        Assert.Equal(1, picks.Predict(indices[0]).Picked);
    }

    [Fact]
    public void ARetrainedFileBringsItsAnswersItsRulesAndItsHash()
    {
        using var packed = new MemoryStream();
        using (var packer = new GZipStream(packed, CompressionMode.Compress, leaveOpen: true))
        {
            packer.Write(File.ReadAllBytes(Given("retrained.onnx.managed")));
        }

        packed.Position = 0;
        using var unseekable = new GZipStream(packed, CompressionMode.Decompress);
        using Loans fromPath = new(Given("retrained.onnx.managed")), fromStream = new(unseekable);
        var row = new Loans.Input { Age = 30, NetIncome = 2, City = "Town 1", Job = "cook", Rooms = 2 };
        foreach (Loans.IModel model in new[] { fromPath, fromStream })
        {
            Assert.Equal(double.Parse(File.ReadAllText(Given("score.txt")), CultureInfo.InvariantCulture), model.Predict(row).Probabilities[0], 1e-9);
            Assert.Equal(Convert.ToHexString(System.Security.Cryptography.SHA256.HashData(File.ReadAllBytes(Given("retrained.onnx")))), model.Info.Sha256, true);
            Assert.Equal(60, model.Info.ProvenRows);
        }

        Assert.NotEqual(_model.Info.Sha256, fromPath.Info.Sha256);
        Assert.Throws<ArgumentException>(() => _model.Predict(row));
    }

    [Theory]
    [InlineData("relabelled.onnx.managed", "its classes are \"a\", \"b\", \"c\"")]
    [InlineData("unrelated.managed", "it has no input \"age\", only \"index\"")]
    [InlineData("narrow.onnx.managed", "its input \"age\" is float[1], but the class has double[1]")]
    public void AFileOfAnotherModelIsRefused(string file, string reason) =>
        Assert.Contains(reason, Assert.Throws<ArgumentException>(() => new Loans(Given(file))).Message);

    [Fact]
    public void ADamagedFileIsRefused()
    {
        byte[] whole = File.ReadAllBytes(Given("retrained.onnx.managed"));
        for (int at = 0; at < whole.Length; at += 37)
        {
            byte[] changed = [.. whole];
            changed[at] ^= 4;
            Assert.Throws<InvalidDataException>(() => new Loans(new MemoryStream(changed)));
            Assert.Throws<InvalidDataException>(() => new Loans(new MemoryStream(whole[..at])));
        }

        Assert.Contains("retrained.onnx cannot be loaded", Assert.Throws<InvalidDataException>(() => new Loans(Given("retrained.onnx"))).Message);
    }

    [Fact]
    public void AVeryLongTextLeavesNoMemoryBehind()
    {
        using var notes = new Notes();
        double[] expected = notes.Predict(new Notes.Input { Text = "good dog" }).Probabilities;
        string text = new StringBuilder().Insert(0, "Bad cat ", 500_000).ToString();
        long before = GC.GetTotalMemory(true);
        Assert.Equal(0, notes.Predict(new Notes.Input { Text = text }).Label);
        Assert.Equal(expected, notes.Predict(new Notes.Input { Text = "good dog" }).Probabilities);
        Assert.InRange(GC.GetTotalMemory(true) - before, long.MinValue, text.Length);
    }

    [Fact]
    public void TheLibraryNeedsOnlyDotNet() =>
        Assert.All(typeof(Loans).Assembly.GetReferencedAssemblies(), assembly => Assert.StartsWith("System.", assembly.Name));

    [Fact]
    public void ADisposedModelThrows()
    {
        _model.Dispose();
        Assert.Equal("Shop.Loans", Assert.Throws<ObjectDisposedException>(() => _model.Predict(_rows[0])).ObjectName);
        Assert.Equal("Shop.Loans", Assert.Throws<ObjectDisposedException>(() => _model.Predict(_rows)).ObjectName);
    }

    public void Dispose() => _model.Dispose();

    private static Loans.Input Row(int i) =>
        new() { Age = 18 + (i / 9.0), NetIncome = i % 7 == 0 ? double.NaN : i % 9, City = s_cities[i % 2], Job = i % 3 == 0 ? "cook" : "pilot", Rooms = 1 + (i % 3) };

    private static double[] Scores(Loans.Output[] outputs) => [.. outputs.SelectMany(output => output.Probabilities)];

    private static string Given(string file) => Path.Combine(AppContext.BaseDirectory, "files", file);

    private static long Allocated(Action action)
    {
        action();
        long before = GC.GetAllocatedBytesForCurrentThread();
        action();
        return GC.GetAllocatedBytesForCurrentThread() - before;
    }
}
