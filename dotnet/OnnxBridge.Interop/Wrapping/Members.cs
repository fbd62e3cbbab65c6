using System.Collections.Concurrent;
using System.Reflection;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>Numbers the types and the groups of overloads that Python has met, and describes a type's public members.</summary>
internal static class Members
{
    private const BindingFlags All = BindingFlags.Public | BindingFlags.Instance | BindingFlags.Static | BindingFlags.FlattenHierarchy;
    private static readonly ConcurrentDictionary<Type, int> Numbers = new();
    private static readonly Registry<Type> Types = new();
    private static readonly Registry<Group> Groups = new();

    public static int NumberOf(Type type) => Numbers.GetOrAdd(type, Types.Add);

    public static Type TypeOf(long number) => Types[number];

    public static Group GroupOf(long number) => Groups[number];

    /// <summary>Flags have no sign, since Python would drop the bits of a negative one that have no name.</summary>
    public static long ValueOf(Enum member)
    {
        long value = member.GetTypeCode() == TypeCode.UInt64 ? unchecked((long)Convert.ToUInt64(member, null)) : Convert.ToInt64(member, null);
        return value < 0 && member.GetType().IsDefined(typeof(FlagsAttribute)) ? value & (long)(ulong.MaxValue >> (64 - (8 * Elements.SizeOf(member.GetType())))) : value;
    }

    /// <summary>The generic overloads of a group with these type arguments, described, or null if none takes them.</summary>
    public static object? Closed(Group group, Type[] types) => Described(group.Overloads.Select(overload => overload.ClosedWith(types)).OfType<Overload>());

    /// <summary>Plain lists and dictionaries, which bridge/dotnet/wrapping/classes.py reads.</summary>
    public static Dictionary<string, object?> Describe(Type type)
    {
        if (type.ContainsGenericParameters)
        {
            throw new ArgumentException($"{Target.Spelled(type)} needs its type arguments, as in List[int].");
        }

        // The members of interfaces are added, since a class may implement them explicitly.
        MemberInfo[] own = type.GetMembers(All);
        var inherited = type.GetInterfaces().Where(each => each.IsVisible).SelectMany(each => each.GetMembers(BindingFlags.Public | BindingFlags.Instance));
        var named = own.Concat(inherited.Where(member => !own.Any(other => other.Name == member.Name))).Where(member => !member.Name.Contains('<')).ToLookup(member => member.Name);
        EventInfo[] events = [.. named.Select(group => group.First()).OfType<EventInfo>()];
        var accessors = events.SelectMany(each => new[] { Events.Accessor(each, adds: true), Events.Accessor(each, adds: false) }).ToDictionary(accessor => accessor.Name);
        bool setsRequired = type.GetConstructors().Any(each => each.CustomAttributes.Any(a => a.AttributeType.Name == "SetsRequiredMembersAttribute"));
        return new()
        {
            ["name"] = Target.Spelled(type),
            ["namespace"] = type.Namespace ?? "",
            ["enum"] = type.IsEnum ? Enum.GetNames(type).ToDictionary(name => name, name => ValueOf((Enum)Enum.Parse(type, name))) : null,
            ["flags"] = type.IsDefined(typeof(FlagsAttribute)),
            ["new"] = Described(Constructors(type)),
            ["methods"] = named.SelectMany(group => group.OfType<MethodInfo>().Where(IsCallable).GroupBy(method => method.IsStatic)
                .Select(methods => (object)(group.Key, methods.Key, Described(methods.Select(method => accessors.GetValueOrDefault(method.Name) ?? new Overload(method)))))).ToList(),
            ["properties"] = named.Select(group => Property(group.First())).OfType<object>().ToList(),
            ["events"] = events.ToDictionary(each => each.Name, each => each.AddMethod!.IsStatic),
            ["required"] = own.Where(member => !setsRequired && member is not Type && Records.IsRequired(member)).Select(member => member.Name).ToList(),
            ["types"] = type.GetNestedTypes().Where(inner => !inner.ContainsGenericParameters).ToDictionary(inner => inner.Name, NumberOf),
            ["enumerable"] = type.IsAssignableTo(typeof(System.Collections.IEnumerable)),
            ["delegate"] = type.IsSubclassOf(typeof(Delegate)),
        };
    }

    private static bool IsUsable(MethodBase method) =>
        method.GetParameters().All(parameter => Invoker.Takes(parameter.ParameterType)) && (method is not MethodInfo own || own.ReturnType == typeof(void) || Invoker.Takes(own.ReturnType))
        && !method.DeclaringType!.IsByRefLike && method is not { IsStatic: true, IsAbstract: true };

    /// <summary>The accessors of a plain property are left out, and those of an indexer or an event stay.</summary>
    private static bool IsCallable(MethodInfo method) => IsUsable(method)
        && !(method.IsSpecialName && method.GetParameters().Length == (method.Name.StartsWith("get_", StringComparison.Ordinal) ? 0 : method.Name.StartsWith("set_", StringComparison.Ordinal) ? 1 : -1));

    private static IEnumerable<Overload> Constructors(Type type) => type.IsAbstract || type.IsByRefLike || type.IsSubclassOf(typeof(Delegate)) ? [] :
    [
        .. type.GetConstructors().Where(IsUsable).Select(constructor => new Overload(constructor)),
        .. type.IsValueType && type.GetConstructor([]) is null ? [new Overload(type.Name, null, [], (_, _) => Activator.CreateInstance(type))] : Array.Empty<Overload>(),
    ];

    /// <summary>Its name, whether it is static, its getter and its setter.</summary>
    private static object? Property(MemberInfo member)
    {
        static IEnumerable<Overload> Accessor(MethodInfo? method) => method is { IsPublic: true } && IsUsable(method) ? [new(method)] : [];

        // An override may declare only one accessor, and inherits the other.
        static PropertyInfo First(PropertyInfo own) => own.GetAccessors()[0].GetBaseDefinition().DeclaringType!.GetProperties(All | BindingFlags.DeclaredOnly).FirstOrDefault(p => p.Name == own.Name) ?? own;

        return member switch
        {
            PropertyInfo own when own.GetIndexParameters().Length == 0 && Invoker.Takes(own.PropertyType) =>
                (own.Name, (own.GetMethod ?? own.SetMethod)!.IsStatic, Described(Accessor(own.GetMethod ?? First(own).GetMethod)), Described(Accessor(own.SetMethod ?? First(own).SetMethod))),
            FieldInfo { IsSpecialName: false } own when Invoker.Takes(own.FieldType) => (
                own.Name,
                own.IsStatic,
                Described([new(own.Name, own.FieldType, [], (instance, _) => own.GetValue(instance))]),
                Described(own.IsInitOnly || own.IsLiteral ? [] : [new(own.Name, typeof(void), [new("value", own.FieldType)], (instance, given) => Set(own, instance, given[0]))])),
            _ => null,
        };
    }

    private static object? Set(FieldInfo field, object? instance, object? value)
    {
        field.SetValue(instance, value);
        return null;
    }

    /// <summary>A new group's number, its quick kind, whether it takes ONNX values, each overload's text, result and parameters, and whether one is generic.</summary>
    private static object? Described(IEnumerable<Overload> overloads)
    {
        var group = new Group([.. overloads]);
        var listed = group.Overloads.Select(overload => (object)(
            overload.ToString(),
            overload.Result is null ? "" : Target.Spelled(overload.Result),
            overload.Parameters.Where(p => !p.IsOut).Select(p => (object)(p.Name, p.Target.ToString(), p.TakesRest, !p.IsNeeded, p.TakesRest || p.Default is Enum ? p.Default?.ToString() : p.Default)).ToList()));
        return group.Overloads.Length == 0 ? null : (Groups.Add(group), group.Quick, group.Overloads.Any(each => each.Parameters.Any(p => p.Target.HoldsOnnx)), listed.ToList(), group.Overloads.Any(each => each.IsGeneric));
    }

    /// <summary>A list that only grows, and is read without a lock.</summary>
    private sealed class Registry<T>
    {
        private volatile T[] items = new T[64];
        private int count;

        public T this[long number] => items[number];

        public int Add(T item)
        {
            lock (this)
            {
                T[] grown = count < items.Length ? items : [.. items, .. new T[count]];
                (grown[count], items) = (item, grown);
                return count++;
            }
        }
    }
}
