using System.Collections.Concurrent;
using System.Linq.Expressions;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>Makes a delegate of any type from a Python function.</summary>
internal static class Delegates
{
    private static readonly ConcurrentDictionary<Type, Func<PythonObject, Delegate>?> Makers = new();

    /// <summary>The Python function behind each delegate.</summary>
    public static ConditionalWeakTable<Delegate, PythonObject> Functions { get; } = [];

    public static object? Of(PythonObject function, Target target, Conversion conversion)
    {
        if (Makers.GetOrAdd(target.Type, Maker) is not { } make)
        {
            return new Misfit($"{target} has a parameter that Python cannot write to");
        }

        if (!conversion.IsTrial)
        {
            Delegate made = make(function);
            Functions.Add(made, function);
            return made;
        }

        // Among overloads, a result is better kept than dropped, and a coroutine belongs with a task.
        MethodInfo invoke = target.Type.GetMethod("Invoke")!;
        object? isCoroutine = function.Ask("takes", [invoke.GetParameters().Length], given => ((Given.Single)given).Value);
        conversion.Cost += (AnswerOf(invoke.ReturnType) == typeof(Nothing) ? 2 : 0) + (IsLater(invoke.ReturnType).Equals(isCoroutine) ? 0 : 4);
        return isCoroutine is null ? new Misfit($"the function does not take the arguments of {target}") : null;
    }

    private static bool IsLater(Type result) =>
        (result.IsGenericType ? result.GetGenericTypeDefinition() : result) is var open
        && (open == typeof(Task) || open == typeof(Task<>) || open == typeof(ValueTask) || open == typeof(ValueTask<>));

    private static Type AnswerOf(Type result) =>
        IsLater(result) ? result.GenericTypeArguments.FirstOrDefault(typeof(Nothing)) : result == typeof(void) ? typeof(Nothing) : result;

    private static Func<PythonObject, Delegate>? Maker(Type type)
    {
        MethodInfo invoke = type.GetMethod("Invoke")!;
        Type[] types = [.. invoke.GetParameters().Select(parameter => parameter.ParameterType)];
        if (types.Any(each => each.IsByRef || !Invoker.Takes(each) || (each.IsByRefLike && Target.Of(each).IsWritable)) || invoke.ReturnType is { IsByRefLike: true } or { IsByRef: true } or { IsPointer: true })
        {
            return null;
        }

        (ParameterExpression function, ParameterExpression[] parameters, Type result) = (Expression.Parameter(typeof(PythonObject)), Array.ConvertAll(types, Expression.Parameter), invoke.ReturnType);
        var arguments = parameters.Select(each => Expression.New(
            typeof(Declared).GetConstructors()[0],
            Expression.Convert(each.Type.IsByRefLike ? Expression.Call(Invoker.Copier(each.Type), each) : each, typeof(object)),
            Expression.Constant(each.Type, typeof(Type))));
        (bool isLater, Type answer) = (IsLater(result), AnswerOf(result));
        Expression body = Expression.Call(typeof(Delegates), isLater ? nameof(Later) : nameof(Now), [answer], function, Expression.NewArrayInit(typeof(object), arguments));
        body = isLater && result.IsValueType ? Expression.New(result.GetConstructor([result.IsGenericType ? body.Type : typeof(Task)])!, body) : body;
        return Expression.Lambda<Func<PythonObject, Delegate>>(Expression.Lambda(type, body, parameters), function).Compile();
    }

    private static T Now<T>(PythonObject function, object?[] arguments) => function.Ask("call", arguments, Answer<T>) is T answer ? answer : default!;

    private static async Task<T> Later<T>(PythonObject function, object?[] arguments) =>
        await function.Begin("call", arguments, Answer<T>).ConfigureAwait(false) is T answer ? answer : default!;

    private static object? Answer<T>(Given given) => typeof(T) == typeof(Nothing) ? null
        : new Conversion(isTrial: false) { IsOneWay = true }.Of(given, Target.Of(typeof(T))) is var answer && answer is Misfit misfit ? throw new MisfitException($"The Python function's result does not fit: {misfit.Reason}")
        : answer;

    private sealed class Nothing;
}
