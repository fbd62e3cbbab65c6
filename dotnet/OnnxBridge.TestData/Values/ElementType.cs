namespace OnnxBridge.TestData;

/// <summary>ONNX's element types by ONNX's numbers, which are not always ONNX Runtime's.</summary>
internal enum ElementType
{
    Undefined, Float32, UInt8, Int8, UInt16, Int16, Int32, Int64, String, Bool, Float16, Float64, UInt32, UInt64,
    Complex64, Complex128, BFloat16, Float8E4M3FN, Float8E4M3FNUZ, Float8E5M2, Float8E5M2FNUZ, UInt4, Int4,
    Float4E2M1, Float8E8M0, UInt2, Int2, Float6E2M3, Float6E3M2,
}

/// <summary>The one table of facts about element types.</summary>
internal static class ElementTypes
{
    /// <summary>The bits that an element takes; 0 for strings and for what is no element type.</summary>
    public static int Bits(this ElementType type) => type switch
    {
        ElementType.UInt2 or ElementType.Int2 => 2,
        ElementType.UInt4 or ElementType.Int4 or ElementType.Float4E2M1 => 4,
        ElementType.Float6E2M3 or ElementType.Float6E3M2 => 6,
        ElementType.UInt8 or ElementType.Int8 or ElementType.Bool or ElementType.Float8E8M0 => 8,
        >= ElementType.Float8E4M3FN and <= ElementType.Float8E5M2FNUZ => 8,
        ElementType.UInt16 or ElementType.Int16 or ElementType.Float16 or ElementType.BFloat16 => 16,
        ElementType.UInt32 or ElementType.Int32 or ElementType.Float32 => 32,
        ElementType.UInt64 or ElementType.Int64 or ElementType.Float64 or ElementType.Complex64 => 64,
        ElementType.Complex128 => 128,
        _ => 0,
    };

    /// <summary>The bytes that so many elements take, packed.</summary>
    public static long Bytes(this ElementType type, long count) => checked((count * type.Bits()) + 7) / 8;

    /// <summary>Whether the stock C# API knows the type.</summary>
    public static bool IsStock(this ElementType type) =>
        type is (>= ElementType.Float32 and <= ElementType.UInt64) or ElementType.BFloat16;

    /// <summary>The name in messages, the same as in Python.</summary>
    public static string Name(this ElementType type) => type.ToString().ToLowerInvariant();
}
