using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Transforms.Text;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.MLNet;

/// <summary>What ML.NET knows of text, and no model holds.</summary>
internal static class TextTables
{
    /// <summary>Replies with each character that NormalizeText changes, and what becomes of it, by trying them all.</summary>
    public static void Normalized(Request request, Reply reply)
    {
        var context = new MLContext();
        string[] all = [.. Enumerable.Range(0, char.MaxValue + 1).Where(code => !char.IsSurrogate((char)code)).Select(char.ConvertFromUtf32)];
        IDataView rows = context.Data.LoadFromEnumerable(all.Select(text => new Row { Text = text }));
        var mode = Enum.Parse<TextNormalizingEstimator.CaseMode>(request.Text());
        IDataView normalized = context.Transforms.Text
            .NormalizeText(nameof(Row.Text), null, mode, keepDiacritics: request.Word() != 0, keepPunctuations: request.Word() != 0, keepNumbers: request.Word() != 0)
            .Fit(rows).Transform(rows);
        reply.Bytes(Parameters.Read(all.Zip(normalized.GetColumn<string>(nameof(Row.Text))).Where(pair => pair.First != pair.Second), ""));
    }

    /// <summary>Replies with a language's built-in stop words, a line each. English stands in for one that has none.</summary>
    public static void StopWords(Request request, Reply reply)
    {
        static Stream? List(string language) =>
            typeof(StopWordsRemovingTransformer).Assembly.GetManifestResourceStream($"Microsoft.ML.Transforms.Text.StopWords.{language}.txt");
        using var reader = new StreamReader(List(request.Text()) ?? List("English") ?? throw new NotSupportedException("ML.NET has no stop words"));
        reply.Text(reader.ReadToEnd());
    }

    private sealed class Row
    {
        public string Text { get; set; } = "";
    }
}
