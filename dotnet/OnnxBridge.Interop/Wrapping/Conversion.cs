using System.Collections;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>Why a value does not fit a type. A conversion gives one in place of its result, since overloads make that common.</summary>
internal sealed record Misfit(string Reason)
{
    public Misfit In(string place) => new($"{place}: {Reason}");
}

/// <summary>Python's own memory, as the argument for a span.</summary>
internal sealed record Borrowed(nint Data, int Length);

/// <summary>Converts the arguments of one call to the types of their parameters.</summary>
/// <param name="isTrial">Whether it only adds up the cost, and copies and asks nothing.</param>
internal sealed partial class Conversion(bool isTrial)
{
    /// <summary>Python's memory that C# may write to, with the copy that a Memory has in its place.</summary>
    private List<(nint Start, long Size, Array? Copy)>? written;

    /// <summary>The lower, the better the arguments fit.</summary>
    public int Cost { get; set; }

    public bool IsTrial { get; } = isTrial;

    /// <summary>Whether it converts a table's column or a function's result, to which no write goes back.</summary>
    public bool IsOneWay { get; init; }

    public bool HasCopies => written?.Exists(part => part.Copy is not null) ?? false;

    /// <summary>Passes on what was written to a Memory. Python's arrays must still be alive.</summary>
    public void CopyBack() => written?.ForEach(part =>
    {
        if (part.Copy is not null)
        {
            Elements.Copy(part.Copy, part.Start, intoArray: false);
        }
    });

    /// <summary>Whether copying a Memory back would undo a write through another argument.</summary>
    public bool Overlaps()
    {
        if (written is not { Count: > 1 } || !HasCopies)
        {
            return false;
        }

        var sorted = written.Where(part => part.Size > 0).OrderBy(part => part.Start).ToList();
        return sorted.Zip(sorted.Skip(1)).Any(pair => pair.First.Start + pair.First.Size > pair.Second.Start);
    }

    public object? Of(Given given, Target target)
    {
        if (given is Given.Single one && OfSingle(one, target, out object? single))
        {
            return single;
        }

        switch (target.Form)
        {
            case Form.Nullable:
                return Of(given, target.Item);
            case Form.Span or Form.Array or Form.Memory or Form.Collection or Form.Tensor:
                Cost += (int)target.Form;
                return OfItems(given, target);
            case Form.Onnx or Form.Arrow when given.Original is { } original && (given is Given.Opaque { Kind: Kind.Table }) == (target.Form == Form.Arrow):
                Cost += (int)target.Form;
                return IsTrial ? null : target.Form == Form.Onnx ? Foreign.Onnx(original, target) : Foreign.RecordBatch(original, target.Type);
            case Form.Dictionary when given is Given.Pairs pairs:
                return OfPairs(pairs, target);
            case Form.Tuple when given is Given.Listed listed && listed.Count == target.Parts.Count():
                object?[] parts = [.. target.Parts.Select((part, at) => Of(listed[at], part))];
                return parts.OfType<Misfit>().FirstOrDefault() ?? (IsTrial ? null : Activator.CreateInstance(target.Type, parts));
            case Form.Delegate when given is Given.Opaque { Kind: Kind.Function, Original: { } function }:
                return Delegates.Of(function, target, this);
            case Form.Other when given is Given.Pairs pairs && Records.Of(target.Type) is { CanCreate: true } record:
                Cost += 10;
                return record.From(pairs, this);
            case Form.Other when given is Given.Rows or Given.Pairs && target.Type.IsAssignableFrom(given.Natural):
                Cost += 40;
                return Of(given, Target.Of(given.Natural));
            default:
                return Refused(given, target);
        }
    }

    private static Misfit Refused(Given given, Target target) => new($"{target} does not take " + given switch
    {
        Given.Single { Value: null } => "None",
        Given.Single { Value: string text } => $"the text \"{text[..Math.Min(text.Length, 40)]}\"",
        Given.Single { Value: IFormattable value } => FormattableString.Invariant($"the {Target.Spelled(value.GetType())} {value}"),
        Given.Single => $"a {Target.Spelled(given.Natural)}",
        Given.Listed listed => $"a {(listed.IsTuple ? "tuple" : "list")} of {listed.Count}",
        Given.Rows => "an array",
        Given.Pairs => "a dict",
        Given.Opaque { Kind: Kind.Function } => "a function",
        Given.Opaque { Kind: Kind.Table } => "a table",
        _ => "such an object",
    });

    private bool OfSingle(Given.Single given, Target target, out object? made)
    {
        if (given.Value is null)
        {
            made = null;
            return !target.Type.IsValueType || target.Form == Form.Nullable;
        }

        // A boxed span cannot exist, and the runtime need not be asked.
        (made, int cost) = target.Form == Form.Span ? default : Scalars.Converted(given.Value, target.Form == Form.Nullable ? target.Item.Type : target.Type);
        Cost += made is null ? 0 : cost;
        return made is not null;
    }

    private object? OfPairs(Given.Pairs pairs, Target target)
    {
        Target[] parts = [.. target.Parts];
        Type plain = typeof(Dictionary<,>).MakeGenericType(target.Type.GenericTypeArguments);
        var made = (IDictionary)Activator.CreateInstance(plain)!;
        for (int i = 0; i < pairs.Keys.Length; i++)
        {
            (object? key, object? value) = (Of(pairs.Keys[i], parts[0]), Of(pairs.Values[i], parts[1]));
            if ((key as Misfit ?? value as Misfit) is { } misfit)
            {
                return misfit.In(key is Misfit ? "a key" : $"the value of {key}");
            }

            if (!IsTrial)
            {
                made.Add(key!, value);
            }
        }

        return target.Type.IsAssignableFrom(plain) ? made : target.Type.GetConstructor([plain])?.Invoke([made]) ?? Refused(pairs, target);
    }
}
