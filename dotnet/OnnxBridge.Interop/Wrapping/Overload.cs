using System.Collections.Concurrent;
using System.Reflection;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>One constructor or method, or one side of a property or a field.</summary>
internal sealed class Overload
{
    private readonly MethodBase? method;
    private readonly ConcurrentDictionary<string, Overload?>? closed;
    private Func<object?, object?[], object?>? invoke;

    public Overload(MethodBase method)
        : this(method.IsConstructor ? method.DeclaringType!.Name : method.Name, (method as MethodInfo)?.ReturnType, [.. method.GetParameters().Select(Parameter.Of)], null)
    {
        (this.method, closed) = (method, method.IsGenericMethodDefinition ? new() : null);
    }

    public Overload(string name, Type? result, Parameter[] parameters, Func<object?, object?[], object?>? invoke)
    {
        (Name, Result, Parameters, this.invoke) = (name, result is { IsByRef: true } ? result.GetElementType() : result, parameters, invoke);
        GivesMore = parameters.Any(parameter => parameter.ComesBack);
    }

    public string Name { get; }

    /// <summary>A constructor has none.</summary>
    public Type? Result { get; }

    public Parameter[] Parameters { get; }

    /// <summary>Whether it has ref or out parameters.</summary>
    public bool GivesMore { get; }

    public override string ToString() =>
        $"{(Result is null ? "new" : Target.Spelled(Result))} {Name}{(closed is null ? "" : $"<{string.Join(", ", method!.GetGenericArguments().Select(Target.Spelled))}>")}({string.Join(", ", Parameters.AsEnumerable())})";

    /// <summary>The argument for each parameter, or null where none was given. Otherwise a Misfit.</summary>
    public object Bound(Given[] given, string[] names)
    {
        if (names.Length == 0 && given.Length == Parameters.Length && !GivesMore && Parameters is not [.., { TakesRest: true }])
        {
            return given;
        }

        (var bound, int next, int count) = (new Given?[Parameters.Length], 0, given.Length - names.Length);
        for (int at = 0; at < bound.Length && next < count; at++)
        {
            bool isRest = Parameters[at].TakesRest && (next + 1 < count || given[next] is Given.Single { Value: not Array });
            bound[at] = Parameters[at].IsOut ? null : isRest ? new Given.Listed(given[next..(next = count)], isTuple: false) : given[next++];
        }

        for (int i = 0; i < names.Length; i++)
        {
            int at = Array.FindIndex(Parameters, parameter => !parameter.IsOut && parameter.Name == names[i]);
            at = at >= 0 ? at : Array.FindIndex(Parameters, p => !p.IsOut && p.Name.Equals(names[i].Replace("_", ""), StringComparison.OrdinalIgnoreCase));
            if (at < 0 || bound[at] is not null)
            {
                return new Misfit(at < 0 ? $"it has no parameter {names[i]}" : $"{names[i]} is given twice");
            }

            bound[at] = given[count + i];
        }

        Parameter? lacking = Parameters.Where((parameter, at) => bound[at] is null && parameter.IsNeeded).FirstOrDefault();
        return next < count ? new Misfit("it takes fewer arguments") : lacking is null ? bound : new Misfit($"{lacking.Name} is not given");
    }

    /// <summary>A generic method with the type arguments that the values show, or null. Any other is itself.</summary>
    public Overload? ClosedFor(Given?[] bound)
    {
        if (closed is null)
        {
            return this;
        }

        var found = new Type?[method!.GetGenericArguments().Length];
        for (int at = 0; at < bound.Length; at++)
        {
            Infer(Parameters[at].Type, bound[at] is Given.Opaque ? null : bound[at]?.Natural, found);
        }

        Type[] types = Array.ConvertAll(found, type => type ?? typeof(object));
        return closed.GetOrAdd(string.Join(' ', types.Select(Members.NumberOf)), _ =>
        {
            try
            {
                return new(((MethodInfo)method).MakeGenericMethod(types));
            }
            catch (ArgumentException)
            {
                return null;
            }
        });
    }

    /// <summary>The converted arguments, or a Misfit.</summary>
    public object Converted(Given?[] bound, Conversion conversion)
    {
        var arguments = new object?[bound.Length];
        for (int at = 0; at < bound.Length; at++)
        {
            Parameter parameter = Parameters[at];
            bool isLeftOut = bound[at] is null || (parameter.IsToken && bound[at] is Given.Single { Value: null });
            conversion.Cost += isLeftOut || parameter.TakesRest ? 1 : 0;
            if ((arguments[at] = isLeftOut ? parameter.Default : conversion.Of(bound[at]!, parameter.Target)) is Misfit misfit)
            {
                return misfit.In(parameter.Name);
            }
        }

        return arguments;
    }

    /// <summary>With ref or out parameters, the result is a tuple of the method's own and theirs.</summary>
    public object? Call(object? instance, object?[] arguments, Conversion conversion)
    {
        CancellationTokenSource? source = null;
        for (int at = 0; at < arguments.Length; at++)
        {
            arguments[at] ??= Parameters[at].IsToken ? (source ??= new()).Token : null;
        }

        object? value = (invoke ??= Invoker.Of(method!))(instance, arguments);
        if (Result is not { IsPrimitive: true } && Result is not null && Running.Of(value, Result, source, conversion) is { } later)
        {
            value = later;
        }
        else
        {
            conversion.CopyBack();
        }

        if (!GivesMore)
        {
            return Result is { IsPrimitive: true } ? value : new Declared(value, Result);
        }

        var results = Parameters.Zip(arguments).Where(pair => pair.First.ComesBack).Select(pair => new Declared(pair.Second, pair.First.Type));
        Declared[] all = [.. Result == typeof(void) ? results : results.Prepend(new(value, Result))];
        return all.Length == 1 ? all[0] : new Together(all);
    }

    private static void Infer(Type pattern, Type? natural, Type?[] found)
    {
        if (pattern.IsGenericMethodParameter)
        {
            found[pattern.GenericParameterPosition] ??= natural;
        }
        else if (natural is not null && pattern.ContainsGenericParameters)
        {
            foreach ((Target part, Target own) in Target.Of(pattern).Parts.Zip(Target.Of(natural).Parts))
            {
                Infer(part.Type, own.Type, found);
            }
        }
    }
}

/// <summary>Several results, which Python gets as a tuple.</summary>
internal sealed record Together(Declared[] Parts);

/// <param name="Modifier">C#'s word for how it is passed, or "".</param>
internal sealed record Parameter(string Name, Type Type, string Modifier = "", bool IsOptional = false, object? Default = null)
{
    public Target Target { get; } = Target.Of(Type);

    public bool IsOut { get; } = Modifier == "out";

    public bool ComesBack { get; } = Modifier is "out" or "ref";

    public bool TakesRest { get; } = Modifier == "params";

    /// <summary>A token that is left out is supplied, so that Python can cancel the task.</summary>
    public bool IsToken { get; } = Type == typeof(CancellationToken);

    public bool IsNeeded => !IsOptional && !IsOut && !TakesRest && !IsToken;

    public static Parameter Of(ParameterInfo info)
    {
        Type type = info.ParameterType.IsByRef ? info.ParameterType.GetElementType()! : info.ParameterType;
        bool isRest = info.CustomAttributes.Any(attribute => attribute.AttributeType.Name is "ParamArrayAttribute" or "ParamCollectionAttribute");
        string modifier = isRest ? "params" : !info.ParameterType.IsByRef || info.IsIn ? "" : info.IsOut ? "out" : "ref";
        object? given = isRest && type is { IsArray: true, ContainsGenericParameters: false } ? Array.CreateInstance(type.GetElementType()!, 0)
            : info.HasDefaultValue ? info.DefaultValue
            : null;
        given = given is not null && (Nullable.GetUnderlyingType(type) ?? type) is { IsEnum: true } kind ? Enum.ToObject(kind, given) : given;
        return new(info.Name ?? $"arg{info.Position}", type, modifier, info.IsOptional, given);
    }

    public override string ToString() => $"{Modifier} {Target} {Name}".TrimStart() + (!IsOptional ? "" : " = " + Default switch
    {
        null => "default",
        string text => $"\"{text}\"",
        bool flag => flag ? "true" : "false",
        _ => FormattableString.Invariant($"{Default}"),
    });
}
