using System.Globalization;
using System.Text.RegularExpressions;
using System.Text.Unicode;
using static Microsoft.ML.OnnxRuntime.OnnxValueType;

namespace OnnxBridge.TestData;

/// <summary>ONNX Runtime's text tensor, before its type is known: a name line, then numbers. bridge/testdata/text.py has the rules.</summary>
/// <param name="Name">The first line.</param>
/// <param name="Lines">Those below it, by number and in lower case.</param>
internal sealed partial record TextTensor(string Name, List<(int Number, string Text)> Lines)
{
    private const int MaxBytes = 256 << 20;
    private static readonly char[] Padding = [.. " \t,;\""], Separators = [.. Padding, '[', ']'];

    public static bool IsText(Entry file) => Path.GetExtension(file.Name).ToLowerInvariant() is ".txt" or ".in" or ".expected_out";

    /// <summary>Splits off the name line, which is spelt as in <paramref name="names"/> if only letter case and punctuation differ.</summary>
    public static TextTensor Read(Entry file, IReadOnlyList<string> names)
    {
        if (file.IsFolder || file.Length > MaxBytes)
        {
            throw new OnnxTestDataException(file.IsFolder ? "Is a directory" : "is over the limit of 256 MiB for text: use a .pb file");
        }

        byte[] bytes = file.Read(0, (int)file.Length);
        using var content = new StreamReader(Utf8.IsValid(bytes) ? new MemoryStream(bytes) : throw new OnnxTestDataException("is not UTF-8 text: save it as UTF-8"));
        List<(int Number, string Text)> lines = [];
        for (int number = 1; content.ReadLine() is { } line; number++)
        {
            if (line.AsSpan().ContainsAnyExcept(Padding))
            {
                lines.Add((number, line));
            }
        }

        string name = lines.Count > 0 ? lines[0].Text.Trim(Padding) : throw new OnnxTestDataException("is empty: expected a name line, then numbers");
        if (!names.Contains(name))
        {
            name = Names.Match([name], names)[0] is { } alike ? alike
                : Array.TrueForAll(Tokens(name.ToLowerInvariant()), word => Decimal().IsMatch(word) || Word().IsMatch(word))
                    ? throw new OnnxTestDataException("starts with numbers: put the value's name on a line above them")
                : (names.Count > 0 && lines.Count == 1) || Array.Exists(Tokens(name.ToLowerInvariant()), word => Decimal().IsMatch(word.TrimEnd('f')))
                    ? throw new OnnxTestDataException($"{Faults.Excerpt(name)} is no name in the model: put values on lines of their own")
                : name;
        }

        return new(name, [.. lines.Skip(1).Select(line => (line.Number, line.Text.ToLowerInvariant()))]);
    }

    /// <summary>The numbers with the dtype and shape of <paramref name="declared"/>, of which one dynamic dimension is inferred.</summary>
    public TensorData Tensor(ShapedType? declared)
    {
        declared = declared?.Kind == ONNX_TYPE_OPTIONAL ? declared.Inner : declared;
        if (declared is not { Kind: ONNX_TYPE_TENSOR, Element: not (ElementType.Undefined or ElementType.String or ElementType.Complex64 or ElementType.Complex128) and var type })
        {
            throw new OnnxTestDataException($"text holds a tensor of real numbers or bools, not {declared?.ToString() ?? "None"}");
        }

        if (declared.Shape is not { } dims || dims.Count(dim => dim.Size < 0) > 1)
        {
            throw new OnnxTestDataException($"text tells at most one dimension, and {declared} leaves more open");
        }

        bool floating = !type.IsInteger() && type != ElementType.Bool;
        CheckCommas(floating && dims.Any(dim => dim.Size < 0));
        long[] bits = [.. Lines.SelectMany(line => Faults.At($"line {line.Number}", () => EmptyCell().IsMatch(line.Text.Trim(Padding))
            ? throw new OnnxTestDataException("a value is missing between two separators")
            : Array.ConvertAll(Tokens(line.Text), token => Bits(token, type, floating) ?? throw CannotHold(type, token))))];
        return TensorReader.FromBytes(type, Shape(dims, bits.Length), Packing.Pack(bits, type.Bits())) with { Name = Name };
    }

    private static string[] Tokens(string line) => line.Split(Separators, StringSplitOptions.RemoveEmptyEntries);

    private static OnnxTestDataException CannotHold(ElementType type, string token) => new($"{type.Name()} cannot hold {Faults.Excerpt(token)[1..^1]}");

    /// <summary>The element's bits, or null if the type cannot hold it.</summary>
    private static long? Bits(string token, ElementType type, bool floating)
    {
        if (Decimal().IsMatch(token))
        {
            if (LeadingZero().IsMatch(token))
            {
                throw new OnnxTestDataException($"{Faults.Excerpt(token)} starts with a zero, as after a decimal comma: use points");
            }

            double number = Rounding.Parse(token);
            return floating ? double.IsFinite(number) ? Rounding.Bits(type, number) : null
                : WholeNumber(token) is { } whole && (type == ElementType.Bool ? whole == 0 || whole == 1 : Packing.Fits(type, whole)) ? Packing.LowBits(whole)
                : null;
        }

        return !Word().IsMatch(token) ? throw new OnnxTestDataException($"{Faults.Excerpt(token)} is not a number; a file has one name line, then numbers")
            : token is "true" or "false" ? type == ElementType.Bool ? token == "true" ? 1 : 0 : null
            : floating ? Rounding.Bits(type, double.CopySign(token.EndsWith("nan", StringComparison.Ordinal) ? double.NaN : double.PositiveInfinity, token[0] == '-' ? -1 : 1))
            : null;
    }

    /// <summary>The exact value of a decimal such as 1.50e2, or null if it has a fraction or over 20 digits.</summary>
    private static Int128? WholeNumber(string token)
    {
        string[] parts = token.TrimStart('+', '-').Split('e'), halves = parts[0].Split('.');
        string all = string.Concat(halves), digits = all.TrimEnd('0');
        int zeros = halves[0].Length - digits.Length + (parts.Length > 1 ? int.Parse(parts[1], NumberStyles.AllowLeadingSign, CultureInfo.InvariantCulture) : 0);
        digits = digits.TrimStart('0');
        return digits.Length == 0 ? 0
            : zeros < 0 || digits.Length + zeros > 20 ? null
            : Int128.Parse(digits + new string('0', zeros), CultureInfo.InvariantCulture) * (token[0] == '-' ? -1 : 1);
    }

    /// <summary>Throws if a comma may be part of a number. A fixed count of values would expose most such.</summary>
    private void CheckCommas(bool anyCount)
    {
        List<(int Number, string Text)> tight = Lines.FindAll(line => TightComma().IsMatch(line.Text));
        if (tight.Count > 0 && (Lines.Exists(line => OtherSeparator().IsMatch(line.Text))
            || (anyCount && tight.TrueForAll(line => OneNumber().IsMatch(line.Text.Trim(' ', '\t', '[', ']'))))))
        {
            string field = tight[0].Text.Split(' ', '\t', ';', '"', '[', ']').First(TightComma().IsMatch);
            throw new OnnxTestDataException(
                $"line {tight[0].Number}: {Faults.Excerpt(field)} may hold a decimal comma: "
                + "write decimals with a point and no thousands mark, or put a space after each comma");
        }
    }

    private long[] Shape(ShapedType.Dim[] declared, int count)
    {
        string shown = $"[{string.Join(',', declared)}]";
        bool open = declared.Any(dim => dim.Size < 0);
        long known = TensorReader.CheckDims([.. declared.Select(dim => dim.Size).Where(size => size >= 0)]);
        if (open && known == 0)
        {
            throw new OnnxTestDataException($"the count of values cannot tell the open dimension of {shown}");
        }

        if (open ? count % known != 0 : count != known)
        {
            string hint = count > known && Lines.Exists(line => TightComma().IsMatch(line.Text)) ? "; if it has decimal commas, write points" : "";
            throw new OnnxTestDataException($"holds {count} values, but the shape {shown} takes {(open ? "a multiple of " : "")}{known}{hint}");
        }

        return [.. declared.Select(dim => dim.Size < 0 ? count / known : dim.Size)];
    }

    [GeneratedRegex(@"^[+-]?(?>[0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]{1,4})?\z")]
    private static partial Regex Decimal();

    [GeneratedRegex(@"^([+-]?(nan|inf|infinity|∞)|true|false)\z")]
    private static partial Regex Word();

    [GeneratedRegex("^[+-]?0[0-9]")]
    private static partial Regex LeadingZero();

    [GeneratedRegex("[,;][ \t\"]*[,;]")]
    private static partial Regex EmptyCell();

    [GeneratedRegex("[0-9],[0-9]")]
    private static partial Regex TightComma();

    [GeneratedRegex("[;\"]|[0-9],?[ \t]+[-+.0-9]")]
    private static partial Regex OtherSeparator();

    [GeneratedRegex(@"^[+-]?([0-9]+(\.[0-9]{3})*,[0-9]+|[0-9]{1,3}(,[0-9]{3})+\.[0-9]+)(e[+-]?[0-9]+)?\z")]
    private static partial Regex OneNumber();
}
