using System.Globalization;
using System.Text;
using System.Text.Json;
using Microsoft.ML.Tokenizers;

// Usage: VOCABULARY. Reads one job from each line of standard input, as JSON, and answers on one line.
Encoding.RegisterProvider(CodePagesEncodingProvider.Instance);
string vocabulary = File.ReadAllText(args[0]);
BertTokenizer bert = Load(vocabulary), shifted = Load("header\n" + vocabulary);
Tokenizer gpt2 = TiktokenTokenizer.CreateForModel("gpt2");
const int EndOfText = 50256;
var options = new JsonSerializerOptions(JsonSerializerDefaults.Web);
while (Console.ReadLine() is string line)
{
    Job job = JsonSerializer.Deserialize<Job>(line, options)!;
    string[] texts = [.. job.Texts.Select(text => job.Slips.Aggregate(text, Edit))];
    Console.WriteLine(JsonSerializer.Serialize(job.Tokenizer is null ? texts : Batch(job, texts)));
}

static BertTokenizer Load(string words) => BertTokenizer.Create(new MemoryStream(Encoding.UTF8.GetBytes(words)));

object Batch(Job job, string[] texts)
{
    int[][] rows = [.. texts.Select(text => job.Tokenizer == "bert" ? Bert(job, text) : Gpt2(job, text))];
    rows = [.. rows.Select(row => job.Has("take") ? row.Take(job.Limit).ToArray() : row)];
    int width = Math.Max(job.Width, rows.Max(row => row.Length));
    int[] Pad(int[] row, int value, bool left)
    {
        IEnumerable<int> padding = Enumerable.Repeat(value, width - row.Length);
        return [.. left ? padding.Concat(row) : row.Concat(padding)];
    }

    int pad = job.Has("pad value") ? job.Pad : job.Tokenizer == "bert" ? bert.PaddingTokenId : EndOfText;
    int[][] ids = [.. rows.Select(row => Pad(row, pad, job.Has("left")))];
    IEnumerable<IEnumerable<int>> mask = rows
        .Select(row => Pad([.. row.Select(_ => 1)], job.Has("mask of ones") ? 1 : 0, job.Has("left") != job.Has("mask side")))
        .Select(row => row.Select(bit => job.Has("mask inverted") ? 1 - bit : bit));
    return new { input_ids = ids, attention_mask = mask };
}

int[] Bert(Job job, string text)
{
    BertTokenizer tokenizer = job.Has("offset") ? shifted : bert;
    bool special = !job.Has("no specials");
    IReadOnlyList<int> ids = job.Has("limit")
        ? tokenizer.EncodeToIds(text, job.Limit, addSpecialTokens: special, out _, out _)
        : tokenizer.EncodeToIds(text, addSpecialTokens: special);
    ids = job.Has("doubled") ? tokenizer.BuildInputsWithSpecialTokens(ids) : ids;
    return [.. ids.Skip(job.Has("no start") ? 1 : 0).SkipLast(job.Has("no end") ? 1 : 0)];
}

int[] Gpt2(Job job, string text)
{
    text = job.Has("keep last") ? text[gpt2.GetIndexByTokenCountFromEnd(text, job.Limit, out _, out _)..] : text;
    IEnumerable<int> ids = job.Has("limit") ? gpt2.EncodeToIds(text, job.Limit, out _, out _) : gpt2.EncodeToIds(text);
    ids = job.Has("offset") ? ids.Select(id => id + 2) : ids;
    return [.. job.Has("start token") ? ids.Prepend(EndOfText) : ids];
}

static string Edit(string text, string slip) => slip.Split(" as ") switch
{
    ["lower"] => text.ToLowerInvariant(),
    ["upper"] => text.ToUpperInvariant(),
    ["Turkish"] => text.ToLower(CultureInfo.GetCultureInfo("tr-TR")),
    ["title"] => CultureInfo.InvariantCulture.TextInfo.ToTitleCase(text),
    ["NFD"] => text.Normalize(NormalizationForm.FormD),
    ["NFKC"] => text.Normalize(NormalizationForm.FormKC),
    ["NFKD"] => text.Normalize(NormalizationForm.FormKD),
    ["PadRight"] => text.PadRight(text.Length + 3),
    ["CR"] => (text + "\r\n").Split('\n')[0],
    ["Split"] => ("label,\t " + text).Split(',', 2)[1],
    ["BOM"] => Encoding.UTF8.GetString([.. Encoding.UTF8.GetPreamble(), .. Encoding.UTF8.GetBytes(text)]),
    [string written, string read] => Encoding.GetEncoding(read).GetString(Encoding.GetEncoding(written).GetBytes(text)),
    _ => text,
};

internal sealed record Job(string[] Texts, string[] Slips, string? Tokenizer, int Limit, int Width, int Pad)
{
    public bool Has(string slip) => Slips.Contains(slip);
}
