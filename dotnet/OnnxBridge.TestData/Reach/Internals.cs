using System.Reflection;
using Microsoft.ML.OnnxRuntime;
using Microsoft.ML.OnnxRuntime.Tensors;

namespace OnnxBridge.TestData.Reach;

/// <summary>
/// The private members of ONNX Runtime's managed API that we use. A feature that needs a missing member throws a
/// NotSupportedException that names it. The guards against use after Dispose do nothing without their members,
/// because a correct program never needs them.
/// </summary>
internal static class Internals
{
    private const BindingFlags Hidden = BindingFlags.NonPublic | BindingFlags.Static | BindingFlags.Instance;
    private const string NarrowTypeTable = "tensorElementTypeInfoMap";
    private static readonly bool ValuesShowDisposal = DisposedFlag(typeof(OrtValue)) is not null;
    private static readonly bool SessionsShowDisposal = DisposedFlag(typeof(InferenceSession)) is not null;
    private static readonly Lazy<bool> Buriable = new(TryBurial);
    private static readonly Lazy<bool> NarrowTypesAdded = new(AddNarrowTypes);
    private static readonly Lazy<OrtValue> Tombstone =
        new(() => OrtValue.CreateAllocatedTensorValue(OrtAllocator.DefaultInstance, TensorElementType.UInt8, new long[16]));

    private static readonly Lazy<InferenceSession> SessionTombstone =
        new(() => TinyModels.PassThrough(new(OnnxValueType.ONNX_TYPE_SEQUENCE, Inner: ValueSpec.Tensor(ElementType.String))));

    /// <summary>The native value. The caller keeps <paramref name="value"/> reachable while it uses the result.</summary>
    public static nint Handle(OrtValue value)
    {
        nint handle = Reached("OrtValue._handle", value, static value => Members.Handle(value));
        ObjectDisposedException.ThrowIf(handle == 0 || IsDisposed(value), value);
        return handle;
    }

    public static nint Handle(InferenceSession session)
    {
        nint handle = Reached("InferenceSession._nativeHandle", session, static session => Members.Handle(session));
        ObjectDisposedException.ThrowIf(handle == 0, session);
        return handle;
    }

    /// <summary>Whether <see cref="Bury(OrtValue)"/> works on this release.</summary>
    public static bool CanBury => Buriable.Value;

    /// <summary>Whether <see cref="AllowNarrowTypes"/> works on this release.</summary>
    public static bool HasNarrowTypes => NarrowTypesAdded.Value;

    public static bool IsDisposed(OrtValue value) => ValuesShowDisposal && Members.IsDisposed(value);

    public static bool IsDisposed(InferenceSession session) => SessionsShowDisposal && Members.IsDisposed(session);

    public static bool IsDisposed(DisposableNamedOnnxValue value) => DisposedFlag(typeof(DisposableNamedOnnxValue))?.GetValue(value) is true;

    /// <summary>The tensors of a map from CreateFromMap, whose Value has lost the keys.</summary>
    public static (object? Keys, object? Values) MapParts(NamedOnnxValue map) => Reached("NamedOnnxValue.GetDictionaryKeys", map, static map =>
    {
        object? Part(string name) => (typeof(NamedOnnxValue).GetMethod(name, Hidden) ?? throw new MissingMethodException()).Invoke(map, null);
        return (Part("GetDictionaryKeys"), Part("GetDictionaryValues"));
    });

    /// <summary>A managed owner of a native value. Unlike the stock route, it does not look into the value.</summary>
    public static OrtValue Wrap(nint handle, OnnxValueType kind) =>
        Reached("OrtValue's constructor", (handle, kind), static given => Members.NewValue(given.handle, given.kind));

    /// <summary>
    /// Makes each use of a disposed value an error: its kind becomes unknown, and its handle that of a tensor that
    /// no model takes. The stock methods pass a null handle on unchecked, which crashes the process.
    /// </summary>
    public static void Bury(OrtValue value)
    {
        nint tombstone = Handle(Tombstone.Value);
        Reached("OrtValue._disposed", value, static value => Members.IsDisposed(value));
        Reached("the setter of OrtValue.OnnxType", value, static value =>
        {
            Members.SetKind(value, OnnxValueType.ONNX_TYPE_UNKNOWN);
            return value;
        });
        Members.MarkDisposed(value);
        Members.SetHandle(value, tombstone);
    }

    /// <summary>Makes a run of a disposed session an error, not a crash: it reaches a model that has other inputs.</summary>
    public static void Bury(InferenceSession session)
    {
        if (IsDisposed(session))
        {
            Members.SetHandle(session, Handle(SessionTombstone.Value));
        }
    }

    /// <summary>Moves all that a value owns to a new object; disposing the old one then does nothing.</summary>
    public static OrtValue Move(OrtValue value)
    {
        _ = Handle(value);
        var moved = (OrtValue)Members.Clone(value);
        Bury(value);
        return moved;
    }

    /// <summary>Lets InferenceSession open models whose signature has a dtype past bfloat16. It is process-wide.</summary>
    public static void AllowNarrowTypes() => _ = NarrowTypesAdded.Value;

    public static NotSupportedException NoNarrowTypes(Exception cause) => Gone($"TensorBase.{NarrowTypeTable}", cause);

    /// <summary>An entry of the C function table, as the managed API has loaded it.</summary>
    public static nint Function(string name)
    {
        object? table = typeof(OrtValue).Assembly.GetType("Microsoft.ML.OnnxRuntime.NativeMethods")
            ?.GetField("api_", Hidden)?.GetValue(null);
        return table?.GetType().GetField(name)?.GetValue(table) is nint address and not 0
            ? address
            : throw Gone($"the C function {name}");
    }

    public static OnnxRuntimeException Failure(int code, string message)
    {
        Type codes = typeof(OrtValue).Assembly.GetType("Microsoft.ML.OnnxRuntime.ErrorCode") ?? throw Gone("ErrorCode");
        ConstructorInfo make = typeof(OnnxRuntimeException).GetConstructor(Hidden & ~BindingFlags.Static, null, [codes, typeof(string)], null)
            ?? throw Gone("OnnxRuntimeException's constructor");
        return (OnnxRuntimeException)make.Invoke([Enum.ToObject(codes, code), message]);
    }

    private static FieldInfo? DisposedFlag(Type type) =>
        type.GetField("_disposed", Hidden | BindingFlags.DeclaredOnly) is { } field && field.FieldType == typeof(bool) ? field : null;

    private static bool TryBurial()
    {
        var sample = OrtValue.CreateAllocatedTensorValue(OrtAllocator.DefaultInstance, TensorElementType.UInt8, [0]);
        sample.Dispose();
        try
        {
            Bury(sample);
            return true;
        }
        catch (NotSupportedException)
        {
            return false;
        }
    }

    private static bool AddNarrowTypes()
    {
        if (typeof(TensorBase).GetField(NarrowTypeTable, Hidden)?.GetValue(null)
            is not Dictionary<TensorElementType, TensorElementTypeInfo> known)
        {
            // Only a model that has such a type then fails, in the stock constructor.
            return false;
        }

        for (var type = ElementType.Float8E4M3FN; type <= ElementType.Float6E3M2; type++)
        {
            // The managed API multiplies this size by the element count, so 1 would overrun a packed tensor.
            int size = type <= ElementType.Float8E5M2FNUZ ? 1 : 0;
            known.TryAdd((TensorElementType)type, new TensorElementTypeInfo(typeof(byte), size));
        }

        return true;
    }

    private static TResult Reached<T, TResult>(string member, T argument, Func<T, TResult> reach)
    {
        try
        {
            return reach(argument);
        }
        catch (MissingMemberException)
        {
            throw Gone(member);
        }
    }

    private static NotSupportedException Gone(string member, Exception? cause = null) =>
        new($"this needs {member}, which ONNX Runtime {typeof(OrtValue).Assembly.GetName().Version?.ToString(3)} does not have", cause);
}
