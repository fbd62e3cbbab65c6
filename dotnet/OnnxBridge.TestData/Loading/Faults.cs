using System.Globalization;
using System.Text;

namespace OnnxBridge.TestData;

/// <summary>The wording that the errors of both loaders share.</summary>
internal static class Faults
{
    private const int ShownNames = 8;

    /// <summary>Whatever fails in <paramref name="read"/> is a fault at <paramref name="place"/>.</summary>
    public static T At<T>(string place, Func<T> read)
    {
        try
        {
            return read();
        }
        catch (OnnxTestDataException error) when (place.Length > 0)
        {
            throw error.InnerException is { } cause ? new OnnxTestDataException($"{place}: {error.Message}", cause) : new($"{place}: {error.Message}");
        }
        catch (Exception error) when (error is IOException or UnauthorizedAccessException or InvalidDataException)
        {
            string reason = error switch
            {
                FileNotFoundException or DirectoryNotFoundException => "No such file or directory",
                UnauthorizedAccessException => "Permission denied",
                _ => error.Message,
            };
            throw new OnnxTestDataException(place.Length > 0 ? $"{place}: {reason}" : reason, error);
        }
    }

    /// <summary>The text as Python's repr shows it: in quotes, and without control characters.</summary>
    public static string Quoted(string text)
    {
        char quote = text.Contains('\'') && !text.Contains('"') ? '"' : '\'';
        var quoted = new StringBuilder().Append(quote);
        foreach (Rune rune in text.EnumerateRunes())
        {
            quoted.Append(rune.Value switch
            {
                '\n' => @"\n",
                '\r' => @"\r",
                '\t' => @"\t",
                _ when rune.Value == quote || rune.Value == '\\' => $@"\{rune}",
                _ when IsPrintable(rune) => rune.ToString(),
                < 0x100 => $@"\x{rune.Value:x2}",
                < 0x10000 => $@"\u{rune.Value:x4}",
                _ => $@"\U{rune.Value:x8}",
            });
        }

        return quoted.Append(quote).ToString();
    }

    /// <summary>The start of a text that may be long, quoted.</summary>
    public static string Excerpt(string text) => Quoted(text.Length > 40 ? text[..40] : text);

    public static string Listed(IReadOnlyCollection<string> names) => names.Count == 0
        ? "none"
        : string.Join(", ", names.Take(ShownNames).Select(Quoted)) + (names.Count > ShownNames ? ", ..." : "");

    /// <summary>Some cultures have a minus sign of their own.</summary>
    public static string Number(long number) => number.ToString(CultureInfo.InvariantCulture);

    private static bool IsPrintable(Rune rune) => rune.Value == ' ' || Rune.GetUnicodeCategory(rune)
        is not ((>= UnicodeCategory.SpaceSeparator and <= UnicodeCategory.PrivateUse) or UnicodeCategory.OtherNotAssigned);
}
