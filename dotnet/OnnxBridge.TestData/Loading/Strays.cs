using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

/// <summary>Names, in lower case, that look like test data and that no loader reads. Passing over one would leave values unchecked.</summary>
internal static partial class Strays
{
    /// <summary>The folder of a data set that may hold anything, such as the picture that an input was made from.</summary>
    public const string Raw = "raw";

    private const string Formats = @"\.(pb|pbtxt|textproto|txt|[ct]sv|json|np[yz]|parquet|arrow|pkl|pt|h5|mat|safetensors)";
    private const string Packed = @"(\.(gz|bz2|xz|zst|zip))?";

    /// <summary>Whether a file in a data set looks like a value.</summary>
    public static bool IsLikeValue(string name) => IsNumbered(name) || Value().IsMatch(name);

    /// <summary>Whether a file is named as a numbered input or output, whatever its ending.</summary>
    public static bool IsNumbered(string name) => Numbered().IsMatch(name);

    /// <summary>Whether a file in another folder, where users keep much else, looks like an expected value.</summary>
    public static bool IsLikeOutput(string name) => IsNumbered(name) && !name.StartsWith("input", StringComparison.Ordinal);

    public static bool IsLikeDataSet(string name) => DataSet().IsMatch(name);

    [GeneratedRegex($@"^(.*\.(pb|np[yz]|expected_out)|.*(out?put|expected|golden).*{Formats}){Packed}\z", RegexOptions.Singleline)]
    private static partial Regex Value();

    [GeneratedRegex(@"^(expected[ _-]*)?(in|out?)puts?[ _-]*[0-9]+([^a-z0-9].*)?\z", RegexOptions.Singleline)]
    private static partial Regex Numbered();

    [GeneratedRegex(@"^(tests?[ _-]*(data[ _-]*(sets?)?|set)|data[ _-]*set)[ _-]*[0-9]+\z")]
    private static partial Regex DataSet();
}
