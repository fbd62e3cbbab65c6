using System.Runtime.CompilerServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>Direct access to private members. One that is gone throws MissingMemberException. NetStandard/ has a twin of this file.</summary>
internal static class Members
{
    public static nint Handle(OrtValue value) => HandleField(value);

    public static nint Handle(InferenceSession session) => HandleField(session);

    public static void SetHandle(OrtValue value, nint handle) => HandleField(value) = handle;

    public static void SetHandle(InferenceSession session, nint handle) => HandleField(session) = handle;

    public static bool IsDisposed(OrtValue value) => DisposedField(value);

    public static bool IsDisposed(InferenceSession session) => DisposedField(session);

    public static void MarkDisposed(OrtValue value) => DisposedField(value) = true;

    [UnsafeAccessor(UnsafeAccessorKind.Method, Name = "set_OnnxType")]
    public static extern void SetKind(OrtValue value, OnnxValueType kind);

    [UnsafeAccessor(UnsafeAccessorKind.Constructor)]
    public static extern OrtValue NewValue(nint handle, OnnxValueType kind);

    [UnsafeAccessor(UnsafeAccessorKind.Method, Name = "MemberwiseClone")]
    public static extern object Clone(object value);

    [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "_handle")]
    private static extern ref nint HandleField(OrtValue value);

    [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "_nativeHandle")]
    private static extern ref nint HandleField(InferenceSession session);

    [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "_disposed")]
    private static extern ref bool DisposedField(OrtValue value);

    [UnsafeAccessor(UnsafeAccessorKind.Field, Name = "_disposed")]
    private static extern ref bool DisposedField(InferenceSession session);
}
