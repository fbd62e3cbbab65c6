using System.Globalization;
using System.Runtime.InteropServices;
using System.Text;

namespace OnnxBridge.TestData.NetStandard;

/// <summary>Strings and their encodings.</summary>
internal static unsafe class Texts
{
    extension(string text)
    {
        public static string Join<T>(char separator, IEnumerable<T> items) => string.Join(separator.ToString(), items);

        public static string Create(IFormatProvider culture, FormattableString format) => format.ToString(culture);

        public bool StartsWith(char first) => text.Length > 0 && text[0] == first;

        public bool Contains(char wanted) => text.IndexOf(wanted) >= 0;
    }

    extension(char)
    {
        public static bool IsAsciiDigit(char letter) => letter is >= '0' and <= '9';
    }

    extension(Convert)
    {
        public static string ToHexString(byte[] bytes) => BitConverter.ToString(bytes).Replace("-", "");
    }

    extension(Encoding encoding)
    {
        public static Encoding Latin1 => Encoding.GetEncoding("iso-8859-1");

        public string GetString(ReadOnlySpan<byte> bytes) => encoding.GetString(bytes.ToArray());
    }

    extension(MemoryMarshal)
    {
        public static ReadOnlySpan<byte> CreateReadOnlySpanFromNullTerminated(byte* text)
        {
            int length = 0;
            while (text[length] != 0)
            {
                length++;
            }

            return new(text, length);
        }
    }

    extension(Marshal)
    {
        public static string? PtrToStringUTF8(nint text) =>
            text == 0 ? null : Encoding.UTF8.GetString(MemoryMarshal.CreateReadOnlySpanFromNullTerminated((byte*)text));

        public static nint StringToCoTaskMemUTF8(string text)
        {
            byte[] bytes = Encoding.UTF8.GetBytes(text + '\0');
            nint copy = Marshal.AllocCoTaskMem(bytes.Length);
            Marshal.Copy(bytes, 0, copy, bytes.Length);
            return copy;
        }
    }

    /// <summary>A lone surrogate becomes U+FFFD.</summary>
    public static IEnumerable<Rune> EnumerateRunes(this string text) => MemoryMarshal.Cast<byte, Rune>(Encoding.UTF32.GetBytes(text)).ToArray();
}

/// <summary>A Unicode code point.</summary>
internal readonly record struct Rune(int Value)
{
    public static UnicodeCategory GetUnicodeCategory(Rune rune) => CharUnicodeInfo.GetUnicodeCategory(rune.ToString(), 0);

    public override string ToString() => char.ConvertFromUtf32(Value);
}
