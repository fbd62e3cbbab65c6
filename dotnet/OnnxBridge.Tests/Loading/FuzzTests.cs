using OnnxBridge.TestData;

namespace OnnxBridge.Tests.Loading;

/// <summary>Seeded mutations of our cases: each loads, or is refused with our own exception.</summary>
public sealed class FuzzTests : IDisposable
{
    private static readonly int Rounds = int.Parse(Environment.GetEnvironmentVariable("ONNX_BRIDGE_FUZZ_ROUNDS") ?? "60");
    private readonly Scratch scratch = new();

    public void Dispose() => scratch.Dispose();

    [Theory(Timeout = 120_000)]
    [MemberData(nameof(LoaderTests.OwnCases), MemberType = typeof(LoaderTests))]
    public Task MutatedCasesGiveOnlyOurError(string folder) => Task.Run(() => Fuzz([.. Directory.GetFiles(folder, "*", SearchOption.AllDirectories)
        .Order(StringComparer.Ordinal).Select(file => scratch.Write(Path.GetRelativePath(folder, file), File.ReadAllBytes(file)))]));

    [Fact(Timeout = 120_000)]
    public Task MutatedTextAndNpzGiveOnlyOurError() => Task.Run(() => Fuzz(
    [
        scratch.Write("model.onnx", Scratch.PassThrough(1, -1, 3)),
        scratch.Write("test_data_0.npz", LoaderTests.Npz()),
        scratch.Write("test_data_set_1/input_0.txt", "x\n1.5, -2e10, nan\n"),
        scratch.Write("test_data_set_1/output_0.txt", "x\n1;2;3\n"),
    ]));

    private static byte[] Mutated(byte[] bytes, Random random)
    {
        int at = random.Next(bytes.Length + 1), end = Math.Min(bytes.Length, at + 1), far = random.Next(at, bytes.Length + 1);
        return random.Next(8) switch
        {
            0 => bytes[..at],
            1 => [.. bytes[..at], .. bytes[far..]],
            2 => [.. bytes[..far], .. bytes[at..]],
            3 => [.. bytes[..at], .. Enumerable.Repeat((byte)0xFF, random.Next(1, 10)), 1, .. bytes[end..]],
            4 or 5 => [.. bytes[..at], (byte)random.Next(30), .. bytes[end..]],
            _ => [.. bytes[..at], (byte)(bytes.ElementAtOrDefault(at) ^ (1 << random.Next(8))), .. bytes[end..]],
        };
    }

    private static bool IsRefused(Func<OnnxTestCase> load)
    {
        try
        {
            foreach (OnnxTestDataSet dataSet in load().OpenDataSets())
            {
                Assert.NotEmpty(dataSet.Outputs);
                _ = (dataSet.NamedInputs, dataSet.NamedOutputs);
            }

            return false;
        }
        catch (OnnxTestDataException error)
        {
            Assert.DoesNotContain(error.Message, char.IsControl);
            return true;
        }
    }

    private void Fuzz(string[] files)
    {
        var random = new Random(4);
        byte[] zip = Scratch.Zip(scratch.Folder).ToArray();
        int refused = 0;
        for (int round = 0; round < Rounds; round++)
        {
            string file = files[random.Next(files.Length)];
            byte[] original = File.ReadAllBytes(file);
            File.WriteAllBytes(file, Mutated(round % 10 == 0 ? File.ReadAllBytes(files[random.Next(files.Length)]) : original, random));
            refused += IsRefused(() => OnnxTestCase.Load(scratch.Folder)) ? 1 : 0;
            File.WriteAllBytes(file, original);
            _ = round % 4 == 0 && IsRefused(() => OnnxTestCase.Load(new MemoryStream(Mutated(zip, random))));
        }

        Assert.InRange(refused, Rounds / 4, Rounds);
    }
}
