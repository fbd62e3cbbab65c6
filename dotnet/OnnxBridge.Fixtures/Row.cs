using Microsoft.ML.Data;

namespace OnnxBridge.Fixtures;

/// <summary>Made-up data with a column of each type. A pipeline takes only the columns that it names.</summary>
public sealed class Row
{
    private static readonly string[] Colours = ["red", "green", "blue", "Teal", "grey", "pink", "gold", "Plum", "unseen"];
    private static readonly string[] Words = ["the", "Cat", "dog", "a", "runs", "Sleeps", "and", "fish", "novel"];
    private static readonly string[] Cities = ["Oslo", "São Paulo", "Zürich", "東京", "Москва", "", "New York", "القاهرة", "Łódź 🙂"];
    private static readonly string[] MessyWords =
    [
        "good", "BAD", "Café", "nai\u0308ve", "Straße", "İzmir", "日本語のテキスト", "한국어", "🙂", "👍🏽", "https://example.com/a?b=1&c=%20", "don't",
        "\"so\",", "3.14", "#1", "ΟΔΟΣ", "𠮷野家", "𝒳", "e-mail", "(ok)!", "übel", "未知", "🚀", "new",
    ];

    [VectorType(4)]
    public float[] Features { get; set; } = [];

    [VectorType(4)]
    public float[] Gaps { get; set; } = [];

    [VectorType(4)]
    public float[] Counts { get; set; } = [];

    [VectorType(2)]
    public string[] Pair { get; set; } = [];

    public float X { get; set; }

    public float Target { get; set; }

    public bool Flag { get; set; }

    public string Kind { get; set; } = "";

    public string Colour { get; set; } = "";

    public string Text { get; set; } = "";

    /// <summary>Categories in several scripts, and empty cells.</summary>
    public string City { get; set; } = "";

    /// <summary>Free text with accents, CJK, emoji, URLs and empty cells.</summary>
    public string Messy { get; set; } = "";

    /// <summary>The path of a picture whose colour depends on the kind.</summary>
    public string Picture => Pictures.PathFor(Kind, X);

    public uint Group { get; set; }

    public sbyte Int8 { get; set; }

    public byte UInt8 { get; set; }

    public short Int16 { get; set; }

    public ushort UInt16 { get; set; }

    public int Int32 { get; set; }

    public uint UInt32 { get; set; }

    public long Int64 { get; set; }

    public ulong UInt64 { get; set; }

    public float Single { get; set; }

    public double Double { get; set; }

    public DateTime Date { get; set; }

    /// <summary>Seed 1 gives the training rows. The rows of other seeds also hold values that those lack.</summary>
    public static Row[] Make(int count, int seed)
    {
        Random random = new(seed), words = new(seed + 100);
        bool test = seed != 1;
        int range = test ? 9 : 8;
        return [.. Enumerable.Range(0, count).Select(index =>
        {
            float[] f = [.. Enumerable.Range(0, 4).Select(_ => (random.NextSingle() * 4) - 2)];
            int colour = random.Next(range), n = random.Next(range);
            float signal = f[0] - (0.5f * f[1]) + (colour % 3) - 1 + (0.3f * random.NextSingle());
            return new Row
            {
                Features = f,
                Gaps = [.. f.Select(value => random.Next(4) == 0 ? float.NaN : value)],
                Counts = [1 + random.Next(9), random.Next(2), random.Next(20) / 19, 0.5f + random.Next(3)],
                Pair = [Colours[colour], Colours[n]],
                X = f[0],
                Target = signal + 5,
                Flag = signal > 0,
                Kind = signal < -0.7 ? "low" : signal < 0.7 ? "mid" : "high",
                Colour = Colours[colour],
                Text = string.Join(' ', Enumerable.Range(0, 2 + random.Next(4)).Select(_ => Words[random.Next(range)])),
                City = Cities[colour],
                Messy = string.Join(' ', Enumerable.Range(0, words.Next(7))
                    .Select(place => MessyWords[place == 1 ? (signal > 0 ? 0 : 1) : words.Next(MessyWords.Length - (test ? 0 : 4))])),
                Group = (uint)index / 10,
                Int8 = (sbyte)(n - 3),
                UInt8 = (byte)(n * 30),
                Int16 = (short)((n - 3) * 1000),
                UInt16 = (ushort)(n * 7000),
                Int32 = (n - 3) * 100_000_001,
                UInt32 = (uint)n * 500_000_001,
                Int64 = (n - 3) * 5_000_000_001,
                UInt64 = (ulong)n * 5_000_000_001,
                Single = (n - 3) / 4f,
                Double = (n - 3) / 10.0,
                Date = new DateTime(2023, 12, 25).AddSeconds((int)(f[0] * 4e7)),
            };
        })];
    }
}
