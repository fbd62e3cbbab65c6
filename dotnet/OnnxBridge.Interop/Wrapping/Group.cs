namespace OnnxBridge.Interop.Wrapping;

/// <summary>No overload takes the arguments. The message gives each one's signature and reason.</summary>
internal sealed class MisfitException(string message) : Exception(message);

/// <summary>The overloads of one name, of which a call takes the one that its arguments fit best.</summary>
internal sealed class Group
{
    public Group(Overload[] overloads)
    {
        Overloads = overloads;
        string[] kinds = [.. overloads.Select(QuickKind).Distinct()];
        Quick = kinds.Length == 1 ? kinds[0] : "";
    }

    public Overload[] Overloads { get; }

    /// <summary>"float", "int", "bool" or "None" if every overload gives that, so that one double can carry it. Else "".</summary>
    public string Quick { get; }

    /// <summary>The last arguments are those that have <paramref name="names"/>.</summary>
    public object? Call(object? instance, Given[] given, string[] names)
    {
        List<string>? reasons = null;
        foreach (Overload overload in Overloads.Length == 1 ? Overloads : ByCost(given, names))
        {
            var conversion = new Conversion(isTrial: false);
            (Overload closed, object arguments) = Fitted(overload, given, names, conversion);
            if (arguments is not Misfit misfit)
            {
                return closed.Call(instance, (object?[])arguments, conversion);
            }

            (reasons ??= []).Add($"  {overload}\n    {misfit.Reason}");
        }

        throw new MisfitException(string.Join('\n', reasons!));
    }

    private static (Overload, object) Fitted(Overload overload, Given[] given, string[] names, Conversion conversion)
    {
        object bound = overload.Bound(given, names);
        if (bound is Misfit)
        {
            return (overload, bound);
        }

        Overload? closed = overload.ClosedFor((Given?[])bound);
        conversion.Cost += closed == overload ? 0 : 1;
        return closed is null ? (overload, new Misfit($"the arguments show no type that it allows. Name it, as in {overload.Name}[int](...)")) : (closed, closed.Converted((Given?[])bound, conversion));
    }

    private static string QuickKind(Overload overload) => overload.GivesMore || overload.Result is not { IsEnum: false } type ? "" : Type.GetTypeCode(type) switch
    {
        TypeCode.Single or TypeCode.Double => "float",
        >= TypeCode.SByte and <= TypeCode.UInt64 => "int",
        TypeCode.Boolean => "bool",
        _ => type == typeof(void) ? "None" : "",
    };

    /// <summary>Of equally good ones, the first that is declared comes first.</summary>
    private Overload[] ByCost(Given[] given, string[] names) =>
    [
        .. Overloads.OrderBy(overload => new Conversion(isTrial: true) is var trial && Fitted(overload, given, names, trial).Item2 is Misfit ? int.MaxValue : trial.Cost),
    ];
}
