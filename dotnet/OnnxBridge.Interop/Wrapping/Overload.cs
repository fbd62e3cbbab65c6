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

    public bool IsGeneric => closed is not null;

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
            bool isRest = Parameters[at].TakesRest && (next + 1 < count || IsOneOf(given[next], Parameters[at].Target));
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

        // Arrays decide before Python's numbers, which have no width, and of those the widest does.
        var found = new Type?[method!.GetGenericArguments().Length];
        var given = Parameters.Zip(bound).Where(pair => !pair.First.IsOut).OrderBy(pair => pair.Second is Given.Single { IsExact: false } one ? Width(one.Value) : 0).ToList();
        given.ForEach(pair => Infer(pair.First.Type, pair.Second is Given.Opaque ? null : pair.Second?.Natural, found));

        // A type that no parameter names is not guessed.
        Type[] open = method.GetGenericArguments();
        return open.All(type => given.Exists(pair => Names(pair.First.Target, type))) ? ClosedWith(Array.ConvertAll(found, type => type ?? typeof(object))) : null;
    }

    /// <summary>Null if it does not take these type arguments.</summary>
    public Overload? ClosedWith(Type[] types) => closed?.GetOrAdd(string.Join(' ', types.Select(Members.NumberOf)), _ =>
    {
        try
        {
            return new(((MethodInfo)method!).MakeGenericMethod(types));
        }
        catch (ArgumentException)
        {
            return null;
        }
    });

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

        return conversion.Overlaps() ? new Misfit("two arguments that are written to share memory. Pass a copy for one") : arguments;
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
            return Result is { IsPrimitive: true } ? value
                : value is System.Collections.IEnumerable && conversion.HasCopies ? new Lazily(new(value, Result), conversion)
                : new Declared(value, Result);
        }

        var results = Parameters.Zip(arguments).Where(pair => pair.First.ComesBack).Select(pair => new Declared(pair.Second, pair.First.Type));
        Declared[] all = [.. Result == typeof(void) ? results : results.Prepend(new(value, Result))];
        return all.Length == 1 ? all[0] : new Together(all);
    }

    /// <summary>Whether the only argument for a params parameter is an item, and not the whole collection.</summary>
    private static bool IsOneOf(Given given, Target rest) => given is Given.Single { Value: not Array }
        || (rest.Form <= Form.Collection && !rest.Type.ContainsGenericParameters && new Conversion(isTrial: true) is var trial && trial.Of(given, rest.Item) is not Misfit && trial.Of(given, rest) is Misfit);

    private static int Width(object? value) => value switch { double => 1, long => 2, null => 4, _ => 3 };

    private static bool Names(Target pattern, Type type) => pattern.Type == type || pattern.Parts.Any(part => Names(part, type));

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

/// <summary>A collection that may write to a Memory while it is read.</summary>
internal sealed record Lazily(Declared Result, Conversion Conversion);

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
        Type own = Nullable.GetUnderlyingType(type) ?? type;
        given = given is null ? null : own.IsEnum ? Enum.ToObject(own, given) : Scalars.Converted(given, own).Value ?? given;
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
