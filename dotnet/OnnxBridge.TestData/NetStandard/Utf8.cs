namespace System.Text.Unicode;

[Microsoft.CodeAnalysis.Embedded]
internal static class Utf8
{
    /// <summary>Decoding replaces what is not UTF-8, so only valid bytes come back from it.</summary>
    public static bool IsValid(ReadOnlySpan<byte> bytes) => bytes.SequenceEqual(Encoding.UTF8.GetBytes(Encoding.UTF8.GetString(bytes)));
}
