using System.Globalization;
using System.Reflection;
using System.Text;

namespace OnnxBridge.Bundle;

/// <summary>
/// Starts the bridge without pythonnet. .NET puts a host's entry point into a load context of its own, so this names
/// no type of the other assemblies: they belong in the default context, where the user's code finds them.
/// </summary>
public static unsafe class Loader
{
    /// <summary>
    /// The buffer holds UTF-8 fields that a NUL closes: the two arguments of Hosting.Start, and the assemblies to load,
    /// with OnnxBridge.Interop last. It is overwritten with one field: the result, or after a failure its message.
    /// </summary>
    /// <returns>0, or 1 after a failure.</returns>
    public static int Load(nint address, int length)
    {
        var buffer = new Span<byte>((void*)address, length);
        string[] fields = Encoding.UTF8.GetString(buffer.TrimEnd((byte)0)).Split('\0');
        buffer.Clear();
        try
        {
            Assembly interop = Array.ConvertAll(fields[2..], Assembly.LoadFrom)[^1];
            var start = interop.GetType("OnnxBridge.Interop.Hosting", throwOnError: true)!.GetMethod("Start")!;
            long table = start.CreateDelegate<Func<string, bool, long>>()(fields[0], fields[1] == "True");
            Write(table.ToString(CultureInfo.InvariantCulture), buffer);
            return 0;
        }
        catch (Exception error)
        {
            Write(error.GetBaseException().Message, buffer);
            return 1;
        }
    }

    private static void Write(string text, Span<byte> buffer) => System.Text.Unicode.Utf8.FromUtf16(text, buffer, out _, out _);
}
