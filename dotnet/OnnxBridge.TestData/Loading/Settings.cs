using System.Globalization;
using System.Text;
using System.Text.Json;
using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

/// <summary>A case's data.json.</summary>
internal static partial class Settings
{
    private const int MaxBytes = 1 << 20, MaxDepth = 1000;

    public static OnnxTolerance ReadTolerance(Entry file) => Faults.At(file.Place, () =>
    {
        using JsonDocument settings = Parse(file);
        if (settings.RootElement.ValueKind != JsonValueKind.Object)
        {
            throw new OnnxTestDataException("""must be an object such as {"rtol": 0.001, "atol": 1e-7}""");
        }

        var given = new Dictionary<string, JsonElement>();
        foreach (JsonProperty setting in settings.RootElement.EnumerateObject())
        {
            string name = NameOf(setting).ToLowerInvariant();
            if (name is not ("rtol" or "atol"))
            {
                RefuseTolerances(NameOf(setting), setting.Value);
            }
            else if (!given.TryAdd(name, setting.Value))
            {
                throw new OnnxTestDataException($"gives {name} twice: remove one");
            }
        }

        return new OnnxTolerance(Number(given, "rtol") ?? OnnxTolerance.Default.Rtol, Number(given, "atol") ?? OnnxTolerance.Default.Atol);
    });

    /// <summary>Throws if a key that is not read, or one inside its value, looks like a tolerance.</summary>
    private static void RefuseTolerances(string key, JsonElement value)
    {
        string[] words = Names.Words(key.Length > 200 ? key[..200] : key);
        if (words.Append(string.Concat(words)).Any(LikeATolerance().IsMatch))
        {
            throw new OnnxTestDataException(
                $"the key {Faults.Excerpt(key)} looks like a tolerance but is not read: write rtol or atol at the top level, or remove it");
        }

        IEnumerable<(string, JsonElement)> inside = value.ValueKind switch
        {
            JsonValueKind.Object => value.EnumerateObject().Select(setting => (NameOf(setting), setting.Value)),
            JsonValueKind.Array => value.EnumerateArray().Select(item => ("", item)),
            _ => [],
        };
        foreach ((string innerKey, JsonElement inner) in inside)
        {
            RefuseTolerances(innerKey, inner);
        }
    }

    private static JsonDocument Parse(Entry file)
    {
        if (file.IsFolder || file.Length > MaxBytes)
        {
            throw new OnnxTestDataException(file.IsFolder ? "Is a directory" : "is over the limit of 1 MiB");
        }

        using var text = new StreamReader(new MemoryStream(file.Read(0, (int)file.Length)), new UTF8Encoding(false, throwOnInvalidBytes: true));
        try
        {
            return JsonDocument.Parse(text.ReadToEnd(), new() { MaxDepth = MaxDepth });
        }
        catch (Exception error) when (error is JsonException or DecoderFallbackException)
        {
            throw new OnnxTestDataException($"is not JSON: {error.Message}");
        }
    }

    private static string NameOf(JsonProperty setting)
    {
        try
        {
            return setting.Name;
        }
        catch (InvalidOperationException)
        {
            // It holds a lone surrogate, and so is no key of ours.
            return "";
        }
    }

    private static double? Number(Dictionary<string, JsonElement> given, string name)
    {
        if (!given.TryGetValue(name, out JsonElement value))
        {
            return null;
        }

        string text = value.GetRawText();
        if (value.ValueKind != JsonValueKind.Number)
        {
            throw new OnnxTestDataException($"{name} must be a number, got {(text is ['"', .. var inside, '"'] ? Faults.Excerpt(inside) : Faults.Excerpt(text)[1..^1])}");
        }

        double number = Rounding.Parse(text);
        string shown = double.IsInfinity(number) ? (number < 0 ? "-inf" : "inf") : number.ToString(double.IsInteger(number) ? "0.0" : "g", CultureInfo.InvariantCulture);
        return number is >= 0 and <= double.MaxValue ? number : throw new OnnxTestDataException($"{name} must be finite and not negative, got {shown}");
    }

    [GeneratedRegex(
        "^((.|rel|abs|relative|absolute|max)?tols?|[ar]tol.*|.*[ar]tol+s?|.*tol+(er|[aeo]?r[ae]?n).*"
        + "|[ar](tl|to[^mp]?|ol|tlo|otl|t.l|.tol|t.ol|to.l)|t[ar]ol" // a slip of one key
        + @"|eps(ilon)?|(max)?(rel|abs|relative|absolute|max)(err|error|diff|difference|eps))\z")]
    private static partial Regex LikeATolerance();
}
