using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The types whose items NumPy holds. Their numbers are the places in DTYPES of bridge/dotnet/wrapping/kinds.py.</summary>
internal static unsafe class Elements
{
    private static readonly Type[] Types =
    [
        typeof(float), typeof(double), typeof(long), typeof(int), typeof(short), typeof(sbyte), typeof(ulong), typeof(uint), typeof(ushort),
        typeof(byte), typeof(bool), typeof(Half), typeof(BFloat16), typeof(System.Numerics.Complex), typeof(DateTime), typeof(TimeSpan),
        typeof(DateTimeOffset), typeof(DateOnly),
    ];

    private static readonly int[] Sizes = [4, 8, 8, 4, 2, 1, 8, 4, 2, 1, 1, 2, 2, 16, 8, 8, 8, 8];
    private static readonly int FirstTime = Array.IndexOf(Types, typeof(DateTime));

    public static Type TypeOf(long number) => Types[number];

    public static int SizeOf(Type type) => Sizes[Array.IndexOf(Types, Stored(type))];

    /// <summary>The number of a type that has NumPy's own bytes, or -1.</summary>
    public static int NumberOf(Type type) => Array.IndexOf(Types, Plain(type), 0, FirstTime);

    /// <summary>The type with the same bytes that an array from Python has.</summary>
    public static Type Plain(Type type) =>
        type == typeof(Float16) ? typeof(Half) : type == typeof(nint) ? typeof(long) : type == typeof(nuint) ? typeof(ulong) : type;

    /// <summary>As <see cref="Plain"/>, and also the integer that holds an enum or a char.</summary>
    public static Type Stored(Type type) => type.IsEnum ? Enum.GetUnderlyingType(type) : type == typeof(char) ? typeof(ushort) : Plain(type);

    public static object? Boxed(Type type, nint address) => NumberOf(type) >= 0 ? Target.Of(type).Typed.At(address) : *(long*)address switch
    {
        long.MinValue => (object?)null,
        long count when type == typeof(TimeSpan) => TimeSpan.FromTicks(checked(10 * count)),
        long count when type == typeof(DateOnly) => DateOnly.FromDateTime(DateTime.UnixEpoch.AddDays(count)),
        long count when type == typeof(DateTime) => DateTime.SpecifyKind(DateTime.UnixEpoch.AddTicks(checked(10 * count)), DateTimeKind.Unspecified),
        long count => DateTimeOffset.UnixEpoch.AddTicks(checked(10 * count)),
    };

    /// <summary>Copies between an array of any rank and memory of its size.</summary>
    public static void Copy(Array array, nint memory, bool intoArray)
    {
        long size = array.LongLength * SizeOf(array.GetType().GetElementType()!);
        fixed (byte* own = &MemoryMarshal.GetArrayDataReference(array))
        {
            Buffer.MemoryCopy(intoArray ? (byte*)memory : own, intoArray ? own : (byte*)memory, size, size);
        }
    }
}
