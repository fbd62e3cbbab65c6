using System.Collections.Concurrent;
using System.Linq.Expressions;
using System.Reflection;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>A record, class or struct of the user's as the row of a table: made from columns, and read into them.</summary>
internal sealed class Records
{
    private static readonly ConcurrentDictionary<Type, Records?> Known = new();
    private readonly Type type;
    private readonly ConstructorInfo? constructor;
    private readonly Field[] fields;
    private readonly ConcurrentDictionary<string, Action<Array?[], Array>> makers = new();
    private readonly Lazy<Func<Array, Array>[]> readers;

    private Records(Type type)
    {
        this.type = type;
        MemberInfo[] members =
        [
            .. type.GetProperties(BindingFlags.Public | BindingFlags.Instance).Where(p => p.GetIndexParameters().Length == 0 && p.GetMethod is { IsPublic: true }),
            .. type.GetFields(BindingFlags.Public | BindingFlags.Instance),
        ];
        Columns = [.. members.DistinctBy(member => member.Name).OrderBy(member => Depth(member.DeclaringType)).Select(member => (member, TypeOf(member)))];
        MemberInfo? Named(ParameterInfo p) => members.FirstOrDefault(m => m.Name.Equals(p.Name, StringComparison.OrdinalIgnoreCase));

        // The constructor that, with the setters, reaches the most members, and of those the shortest.
        constructor = type.GetConstructors().Where(c => c.GetParameters().All(p => Named(p) is not null && !p.ParameterType.IsByRef))
            .OrderByDescending(c => c.GetParameters().Count(p => !IsSettable(Named(p)!))).ThenBy(c => c.GetParameters().Length).FirstOrDefault();
        ParameterInfo[] parameters = constructor?.GetParameters() ?? [];
        fields =
        [
            .. parameters.Select(p => new Field(Named(p)!.Name, p.ParameterType, !p.IsOptional, p, null)),
            .. Columns.Where(c => IsSettable(c.Member) && !parameters.Any(p => Named(p) == c.Member))
                .Select(c => new Field(c.Member.Name, c.Type, IsNeeded(c.Member), null, c.Member)),
        ];
        CanCreate = !type.IsAbstract && (constructor is not null || type.IsValueType) && fields.Length > 0 && !fields.Any(f => f.Type.IsByRefLike);
        readers = new(() => [.. Columns.Select(column => Reader(column.Member, column.Type))]);
    }

    public (MemberInfo Member, Type Type)[] Columns { get; }

    public bool CanCreate { get; }

    public static Records? Of(Type type) => Known.GetOrAdd(
        type, static type => Target.IsSystems(type) || type.IsEnum || Target.Of(type).Form != Form.Other || Elements.NumberOf(type) >= 0 ? null : new(type));

    public static bool IsRequired(MemberInfo member) => member.CustomAttributes.Any(a => a.AttributeType.Name == nameof(RequiredMemberAttribute));

    /// <summary>A typed array for each of <see cref="Columns"/>.</summary>
    public IEnumerable<Array> Read(Array rows) => readers.Value.Select(read => read(rows));

    /// <summary>The rows of a Python table, or a Misfit. Python matches the names, and gives each column in its type.</summary>
    public object From(PythonObject table, Target row)
    {
        object wanted = fields.Select(f => (f.Name, Elements.NumberOf(Nullable.GetUnderlyingType(f.Type) ?? f.Type), IsNullable(f.Type), f.IsNeeded, ItemNumber(f.Type))).ToList();
        return table.Ask("columns", [wanted], given =>
        {
            if (given is not Given.Listed answer)
            {
                return new Misfit((string)((Given.Single)given).Value!);
            }

            var columns = new Array?[fields.Length];
            for (int i = 0; i < fields.Length; i++)
            {
                object? column = answer[i + 1] is Given.Rows rows ? new Conversion(isTrial: false) { IsOneWay = true }.Flat(rows, Target.Of(fields[i].Type)) : null;
                if (column is Misfit misfit)
                {
                    return misfit.In($"the column {fields[i].Name}");
                }

                columns[i] = (Array?)column;
            }

            return Made(columns, row.Typed.New((int)((Given.Single)answer[0]).Value!));
        })!;
    }

    /// <summary>One row from a dict, or a Misfit. As in an object initializer, a property may be left out unless it is required.</summary>
    public object? From(Given.Pairs pairs, Conversion conversion)
    {
        var columns = new Array?[fields.Length];
        for (int i = 0; i < pairs.Keys.Length; i++)
        {
            string key = (pairs.Keys[i] as Given.Single)?.Value as string ?? "";
            int at = Array.FindIndex(fields, field => field.Name == key);
            at = at >= 0 ? at : Array.FindIndex(fields, field => field.Name.Equals(key.Replace("_", "").Replace(" ", ""), StringComparison.OrdinalIgnoreCase));
            object? value = at < 0 || columns[at] is not null ? new Misfit($"{type.Name} has no other property of that name") : conversion.Of(pairs.Values[i], Target.Of(fields[at].Type));
            if (value is Misfit misfit)
            {
                return misfit.In($"the key \"{key}\"");
            }

            (columns[at] = Array.CreateInstance(fields[at].Type, 1)).SetValue(value, 0);
        }

        Field? lacking = fields.Where((field, at) => columns[at] is null && field.IsNeeded && (field.Member is null || IsRequired(field.Member))).FirstOrDefault();
        return lacking is not null ? new Misfit($"the dict lacks {lacking.Name}") : conversion.IsTrial ? null : Made(columns, Array.CreateInstance(type, 1)).GetValue(0);
    }

    private static int ItemNumber(Type type) => Target.Of(type) is { Form: <= Form.Collection } list ? Elements.NumberOf(list.Item.Type) : -1;

    private static int Depth(Type? type) => type is null ? 0 : 1 + Depth(type.BaseType);

    private static Type TypeOf(MemberInfo member) => (member as PropertyInfo)?.PropertyType ?? ((FieldInfo)member).FieldType;

    private static bool IsSettable(MemberInfo member) => member is PropertyInfo { SetMethod.IsPublic: true } or FieldInfo { IsInitOnly: false };

    private static bool IsNullable(Type type) => !type.IsValueType || Nullable.GetUnderlyingType(type) is not null;

    /// <summary>A table may lack only a property that is declared as nullable.</summary>
    private static bool IsNeeded(MemberInfo member) => IsRequired(member) || NullabilityState.Nullable !=
        (member is PropertyInfo property ? new NullabilityInfoContext().Create(property) : new NullabilityInfoContext().Create((FieldInfo)member)).WriteState;

    /// <summary>Runs <paramref name="body"/> for each index of the array.</summary>
    private static Expression ForEach(Expression array, Func<ParameterExpression, Expression> body)
    {
        (ParameterExpression i, LabelTarget end) = (Expression.Variable(typeof(int)), Expression.Label());
        Expression turn = Expression.Block(body(i), Expression.PreIncrementAssign(i));
        return Expression.Block([i], Expression.Loop(Expression.IfThenElse(Expression.LessThan(i, Expression.ArrayLength(array)), turn, Expression.Break(end)), end));
    }

    private Array Made(Array?[] columns, Array rows)
    {
        makers.GetOrAdd(string.Concat(columns.Select(column => column is null ? '-' : '+')), Maker)(columns, rows);
        return rows;
    }

    private Action<Array?[], Array> Maker(string given)
    {
        (ParameterExpression columns, ParameterExpression made) = (Expression.Parameter(typeof(Array[])), Expression.Parameter(typeof(Array)));
        Expression rows = Expression.Convert(made, type.MakeArrayType());
        Expression loop = ForEach(rows, i =>
        {
            Expression Cell(int at) => Expression.ArrayIndex(Expression.Convert(Expression.ArrayIndex(columns, Expression.Constant(at)), fields[at].Type.MakeArrayType()), i);
            Expression Default(ParameterInfo p) => p.DefaultValue is null ? Expression.Default(p.ParameterType) : Expression.Convert(Expression.Constant(p.DefaultValue), p.ParameterType);
            int[] places = [.. Enumerable.Range(0, fields.Length)];
            NewExpression created = constructor is null
                ? Expression.New(type)
                : Expression.New(constructor, places.Where(at => fields[at].Parameter is not null).Select(at => given[at] == '+' ? Cell(at) : Default(fields[at].Parameter!)));
            var bindings = places.Where(at => fields[at].Member is not null && given[at] == '+').Select(at => Expression.Bind(fields[at].Member!, Cell(at)));
            return Expression.Assign(Expression.ArrayAccess(rows, i), Expression.MemberInit(created, bindings));
        });
        return Expression.Lambda<Action<Array?[], Array>>(loop, columns, made).Compile();
    }

    private Func<Array, Array> Reader(MemberInfo member, Type item)
    {
        (ParameterExpression given, ParameterExpression column) = (Expression.Parameter(typeof(Array)), Expression.Variable(item.MakeArrayType()));
        Expression rows = Expression.Convert(given, type.MakeArrayType());
        Expression body = Expression.Block(
            [column],
            Expression.Assign(column, Expression.NewArrayBounds(item, Expression.ArrayLength(rows))),
            ForEach(column, i => Expression.Assign(Expression.ArrayAccess(column, i), Expression.MakeMemberAccess(Expression.ArrayIndex(rows, i), member))),
            column);
        return Expression.Lambda<Func<Array, Array>>(body, given).Compile();
    }

    private sealed record Field(string Name, Type Type, bool IsNeeded, ParameterInfo? Parameter, MemberInfo? Member);
}
