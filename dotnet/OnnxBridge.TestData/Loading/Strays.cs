using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

/// <summary>Names, in lower case, that look like test data and that no loader reads. Passing over one would leave values unchecked.</summary>
internal static partial class Strays
{
    /// <summary>The folder of a data set that may hold anything, such as the picture that an input was made from.</summary>
    public const string Raw = "raw";

    private const string Formats = @"\.(pb|pbtxt|textproto|txt|[ct]sv|json|np[yz]|parquet|arrow|pkl|pt|h5|mat|safetensors)";
    private const string Packed = @"(\.(gz|bz2|xz|zst|zip))?";

    /// <summary>Whether a file in a data set looks like a value. output_0.bin beside output_0.pb is taken for its external data.</summary>
    public static bool IsLikeValue(string name, HashSet<string> siblings) =>
        Bytes().Match(name) is { Success: true } match ? !siblings.Contains($"{match.Groups[1].Value}.pb") : Value().IsMatch(name);

    /// <summary>Whether a file outside the data sets, where users keep much else, looks like an expected value.</summary>
    public static bool IsLikeOutput(string name) => Output().IsMatch(name);

    public static bool IsLikeDataSet(string name) => DataSet().IsMatch(name);

    [GeneratedRegex(
        $@"^(.*\.(pb|np[yz]|expected_out)|(.*(out?put|expected|golden).*|input[ _-]*[0-9]+(\.pb)?){Formats}){Packed}\z",
        RegexOptions.Singleline)]
    private static partial Regex Value();

    [GeneratedRegex(@"^((?:in|out?)put[ _-]*[0-9]+)(\.(bin|raw|dat|data))?\z")]
    private static partial Regex Bytes();

    [GeneratedRegex($@"^(expected[ _-]*)?out?put[ _-]*[0-9]+{Formats}{Packed}\z")]
    private static partial Regex Output();

    [GeneratedRegex(@"^(tests?[ _-]*(data[ _-]*(sets?)?|set)|data[ _-]*set)[ _-]*[0-9]+\z")]
    private static partial Regex DataSet();
}
