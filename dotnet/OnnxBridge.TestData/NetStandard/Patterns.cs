using System.Collections.Concurrent;
using System.Reflection;
using System.Runtime.CompilerServices;
using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

// The regex generator does not run for this target, so each [GeneratedRegex] method gets its body here.
internal partial record Layout
{
    private static partial Regex ValueFile() => Patterns.Of(typeof(Layout));
    private static partial Regex Archive() => Patterns.Of(typeof(Layout));
    private static partial Regex NearArchive() => Patterns.Of(typeof(Layout));
    private static partial Regex Digits() => Patterns.Of(typeof(Layout));
}

internal partial class Names
{
    private static partial Regex Hump() => Patterns.Of(typeof(Names));
    private static partial Regex Word() => Patterns.Of(typeof(Names));
    private static partial Regex SignificantGap() => Patterns.Of(typeof(Names));
}

internal partial class NpzReader
{
    private static partial Regex Dtype() => Patterns.Of(typeof(NpzReader));
    private static partial Regex Order() => Patterns.Of(typeof(NpzReader));
    private static partial Regex Shape() => Patterns.Of(typeof(NpzReader));
}

internal partial class PackedEntry
{
    private static partial Regex DottedDataSet() => Patterns.Of(typeof(PackedEntry));
    private static partial Regex NotInIdentifier() => Patterns.Of(typeof(PackedEntry));
}

internal partial class Settings
{
    private static partial Regex LikeATolerance() => Patterns.Of(typeof(Settings));
}

internal partial class Strays
{
    private static partial Regex Value() => Patterns.Of(typeof(Strays));
    private static partial Regex Numbered() => Patterns.Of(typeof(Strays));
    private static partial Regex DataSet() => Patterns.Of(typeof(Strays));
}

internal partial record TextTensor
{
    private static partial Regex Decimal() => Patterns.Of(typeof(TextTensor));
    private static partial Regex Word() => Patterns.Of(typeof(TextTensor));
    private static partial Regex LeadingZero() => Patterns.Of(typeof(TextTensor));
    private static partial Regex EmptyCell() => Patterns.Of(typeof(TextTensor));
    private static partial Regex TightComma() => Patterns.Of(typeof(TextTensor));
    private static partial Regex OtherSeparator() => Patterns.Of(typeof(TextTensor));
    private static partial Regex OneNumber() => Patterns.Of(typeof(TextTensor));
}

internal partial class WindowsFiles
{
    private static partial Regex Forbidden() => Patterns.Of(typeof(WindowsFiles));
    private static partial Regex Device() => Patterns.Of(typeof(WindowsFiles));
}

[AttributeUsage(AttributeTargets.Method)]
internal sealed class GeneratedRegexAttribute(string pattern, RegexOptions options = RegexOptions.None) : Attribute
{
    public Regex Regex { get; } = new(pattern, options);
}

internal static class Patterns
{
    private static readonly ConcurrentDictionary<(Type Owner, string Method), Regex> Made = new();

    /// <summary>The regex that the calling method's attribute declares.</summary>
    public static Regex Of(Type owner, [CallerMemberName] string method = "") => Made.GetOrAdd((owner, method), static key =>
        key.Owner.GetMethod(key.Method, BindingFlags.NonPublic | BindingFlags.Static).GetCustomAttribute<GeneratedRegexAttribute>().Regex);
}
