using System.Reflection;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>Reach/Members.cs by reflection.</summary>
internal static class Members
{
    private const BindingFlags Declared = BindingFlags.Public | BindingFlags.NonPublic | BindingFlags.Instance | BindingFlags.DeclaredOnly;
    private static readonly FieldInfo? ValueHandle = Field<OrtValue, nint>("_handle"), SessionHandle = Field<InferenceSession, nint>("_nativeHandle");
    private static readonly FieldInfo? ValueDisposed = Field<OrtValue, bool>("_disposed"), SessionDisposed = Field<InferenceSession, bool>("_disposed");
    private static readonly MethodInfo? KindSetter = typeof(OrtValue).GetMethod("set_OnnxType", Declared);
    private static readonly MethodInfo? Cloner = typeof(object).GetMethod(nameof(MemberwiseClone), Declared);
    private static readonly ConstructorInfo? Constructor = typeof(OrtValue).GetConstructor(Declared, null, [typeof(nint), typeof(OnnxValueType)], null);

    public static nint Handle(OrtValue value) => (nint)Found(ValueHandle).GetValue(value);

    public static nint Handle(InferenceSession session) => (nint)Found(SessionHandle).GetValue(session);

    public static void SetHandle(OrtValue value, nint handle) => Found(ValueHandle).SetValue(value, handle);

    public static void SetHandle(InferenceSession session, nint handle) => Found(SessionHandle).SetValue(session, handle);

    public static bool IsDisposed(OrtValue value) => (bool)Found(ValueDisposed).GetValue(value);

    public static bool IsDisposed(InferenceSession session) => (bool)Found(SessionDisposed).GetValue(session);

    public static void MarkDisposed(OrtValue value) => Found(ValueDisposed).SetValue(value, true);

    public static void SetKind(OrtValue value, OnnxValueType kind) => Found(KindSetter).Invoke(value, [kind]);

    public static OrtValue NewValue(nint handle, OnnxValueType kind) => (OrtValue)Found(Constructor).Invoke([handle, kind]);

    public static object Clone(object value) => Found(Cloner).Invoke(value, null);

    private static FieldInfo? Field<TOwner, TValue>(string name) =>
        typeof(TOwner).GetField(name, Declared) is { } field && field.FieldType == typeof(TValue) ? field : null;

    private static T Found<T>(T? member)
        where T : MemberInfo => member ?? throw new MissingMemberException();
}
