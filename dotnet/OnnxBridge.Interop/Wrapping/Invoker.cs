using System.Reflection;
using System.Reflection.Emit;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>Calls a method with boxed arguments, as reflection does, but with spans too.</summary>
/// <remarks>The argument for a span is a <see cref="Borrowed"/> or an array. A span that comes back is copied to an array.</remarks>
internal static unsafe class Invoker
{
    /// <summary>Whether a value of this type can be an argument or a result.</summary>
    public static bool Takes(Type type) => (type.IsByRef ? type.GetElementType()! : type) is { IsPointer: false, IsFunctionPointer: false } own
        && (!own.IsByRefLike || Target.Of(own).Form == Form.Span);

    /// <summary>The function takes the instance and the arguments. It stores what ref and out parameters get.</summary>
    public static Func<object?, object?[], object?> Of(MethodBase method)
    {
        var stub = new DynamicMethod(method.Name, typeof(object), [typeof(object), typeof(object?[])], typeof(Invoker).Module, skipVisibility: true);
        (ILGenerator il, Type owner, ParameterInfo[] parameters) = (stub.GetILGenerator(), method.DeclaringType!, method.GetParameters());
        if (method is MethodInfo { IsStatic: false })
        {
            il.Emit(OpCodes.Ldarg_0);
            il.Emit(owner.IsValueType ? OpCodes.Unbox : OpCodes.Castclass, owner);
        }

        var locals = new LocalBuilder?[parameters.Length];
        foreach (ParameterInfo parameter in parameters)
        {
            Type type = parameter.ParameterType.IsByRef ? parameter.ParameterType.GetElementType()! : parameter.ParameterType;
            il.Emit(OpCodes.Ldarg_1);
            il.Emit(OpCodes.Ldc_I4, parameter.Position);
            il.Emit(OpCodes.Ldelem_Ref);
            il.Emit(OpCodes.Call, type.IsByRefLike ? Helper(Target.Of(type).IsWritable ? nameof(Writable) : nameof(Readable), type.GenericTypeArguments) : Helper(nameof(Unboxed), type));
            if (parameter.ParameterType.IsByRef)
            {
                il.Emit(OpCodes.Stloc, locals[parameter.Position] = il.DeclareLocal(type));
                il.Emit(OpCodes.Ldloca, locals[parameter.Position]!);
            }
        }

        Type result = (method as MethodInfo)?.ReturnType ?? owner;
        if (method is MethodInfo own)
        {
            il.Emit(own.IsStatic || owner.IsValueType ? OpCodes.Call : OpCodes.Callvirt, own);
        }
        else
        {
            il.Emit(OpCodes.Newobj, (ConstructorInfo)method);
        }

        if (result.IsByRef)
        {
            il.Emit(OpCodes.Ldobj, result = result.GetElementType()!);
        }

        Box(il, result);
        for (int at = 0; at < locals.Length; at++)
        {
            if (locals[at] is { } local)
            {
                il.Emit(OpCodes.Ldarg_1);
                il.Emit(OpCodes.Ldc_I4, at);
                il.Emit(OpCodes.Ldloc, local);
                Box(il, local.LocalType);
                il.Emit(OpCodes.Stelem_Ref);
            }
        }

        il.Emit(OpCodes.Ret);
        return stub.CreateDelegate<Func<object?, object?[], object?>>();
    }

    /// <summary>The method that copies a span of this type to an array.</summary>
    public static MethodInfo Copier(Type span) => Helper(Target.Of(span).IsWritable ? nameof(CopyOfWritable) : nameof(CopyOfReadable), span.GenericTypeArguments);

    private static void Box(ILGenerator il, Type type)
    {
        if (type == typeof(void))
        {
            il.Emit(OpCodes.Ldnull);
        }
        else if (type.IsByRefLike)
        {
            il.Emit(OpCodes.Call, Copier(type));
        }
        else if (type.IsValueType)
        {
            il.Emit(OpCodes.Box, type);
        }
    }

    private static MethodInfo Helper(string name, params Type[] types) => typeof(Invoker).GetMethod(name, BindingFlags.NonPublic | BindingFlags.Static)!.MakeGenericMethod(types);

    private static T Unboxed<T>(object? given) => given is null ? default! : (T)given;

    private static Span<T> Writable<T>(object? given) => given is Borrowed memory ? new Span<T>((void*)memory.Data, memory.Length) : new((T[]?)given);

    private static ReadOnlySpan<T> Readable<T>(object? given) => given is Borrowed memory ? new Span<T>((void*)memory.Data, memory.Length) : new((T[]?)given);

    private static T[] CopyOfWritable<T>(Span<T> span) => span.ToArray();

    private static T[] CopyOfReadable<T>(ReadOnlySpan<T> span) => span.ToArray();
}
