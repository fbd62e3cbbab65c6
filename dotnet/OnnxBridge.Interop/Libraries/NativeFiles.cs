using System.Reflection;
using System.Runtime.InteropServices;

namespace OnnxBridge.Interop.Libraries;

/// <summary>Finds and loads native libraries.</summary>
internal static class NativeFiles
{
    /// <summary>Whether a DllImport of this name means this file.</summary>
    public static bool Matches(string name, string path)
    {
        string file = Path.GetFileName(path);
        if (OperatingSystem.IsWindows())
        {
            return new[] { name, name + ".dll" }.Contains(file, StringComparer.OrdinalIgnoreCase);
        }

        string suffix = OperatingSystem.IsMacOS() ? ".dylib" : ".so";
        return new[] { name, name + suffix, "lib" + name, "lib" + name + suffix }.Contains(file);
    }

    /// <summary>.NET has tried this file already. If it exists, what is missing is one of its dependencies.</summary>
    public static string? Beside(Assembly asker, string name) =>
        OperatingSystem.IsWindows() ? AssemblyFiles.In(Path.GetDirectoryName(asker.Location), name) : null;

    /// <summary>Gives 0 for null.</summary>
    public static nint Load(string? path)
    {
        if (path is null)
        {
            return 0;
        }

        if (!OperatingSystem.IsWindows())
        {
            return NativeLibrary.Load(path);
        }

        // An exception from here ends the process under Wine, so the cause is printed, and .NET then throws its own.
        if (!NativeLibrary.TryLoad(path, out nint library))
        {
            Console.Error.WriteLine(
                $"{path} exists but did not load. It may need the Visual C++ runtime, as LightGBM does. "
                + "Install the newest Microsoft Visual C++ Redistributable from https://aka.ms/vcredist.");
        }

        return library;
    }
}
