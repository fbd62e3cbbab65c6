using System.Runtime.InteropServices;

namespace Parts;

public sealed record Part(int Size)
{
    public static string Native() => Marshal.PtrToStringUTF8(LGBM_GetLastError());

    public static string JsonFile() => typeof(Newtonsoft.Json.JsonConvert).Assembly.Location;

    [DllImport("lib_lightgbm")]
    private static extern nint LGBM_GetLastError();
}
