using System.Runtime.InteropServices;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The conversions to spans, arrays, memories, collections and tensors.</summary>
internal sealed partial class Conversion
{
    /// <summary>The items of one axis as an array, or a Misfit. In a trial it may be null.</summary>
    public object? Flat(Given.Rows rows, Target item)
    {
        if (rows is Given.Numbers numbers && rows.Shape.Length == 1)
        {
            if (Cast(rows, item) is { } cast)
            {
                return cast;
            }

            if (HasBytesOf(numbers, item) && !item.Type.IsEnum)
            {
                Array? copy = IsTrial ? null : item.Typed.New(rows.Count);
                if (copy is not null)
                {
                    Elements.Copy(copy, numbers.Data, intoArray: true);
                }

                return copy;
            }
        }

        if (rows is Given.Texts texts && rows.Shape.Length == 1 && item.Type == typeof(string))
        {
            return IsTrial ? null : Enumerable.Range(0, rows.Count).Select(texts.Text).ToArray();
        }

        (Array made, int before, int most) = (item.Typed.New(rows.Count), Cost, 0);
        for (int i = 0; i < made.Length; i++)
        {
            object? value = Of(rows[i], item);
            if (value is Misfit misfit)
            {
                return misfit.In($"item {i}");
            }

            made.SetValue(value, i);
            (most, Cost) = (Math.Max(most, Cost - before), before);
        }

        Cost += 8 * most;
        return made;
    }

    private static bool HasBytesOf(Given.Numbers numbers, Target item) => Elements.Stored(item.Type) == numbers.Element && Elements.NumberOf(numbers.Element) >= 0;

    /// <summary>A Misfit if this is, or holds, an array of other numbers than the item's.</summary>
    private Misfit? Cast(Given given, Target item)
    {
        Type wanted = item.Form == Form.Nullable ? item.Item.Type : item.Type;
        return given switch
        {
            Given.Listed list => Enumerable.Range(0, list.Count).Select(at => Cast(list[at], item)).FirstOrDefault(misfit => misfit is not null),
            Given.Numbers own when IsOneWay && (own.Count == 0 || wanted == typeof(decimal)) => null,
            Given.Numbers own when Elements.NumberOf(own.Element) >= 0 && Elements.Stored(wanted) != own.Element && !wanted.IsEnum && wanted != typeof(object) =>
                new($"its items are {item}, and those of the array are {Target.Spelled(own.Element)}. An array is never cast: use astype"),
            _ => null,
        };
    }

    /// <summary>Nested lists of equal lengths, or an array of several axes, as one axis and their shape.</summary>
    private static Given.Rows? Flattened(Given.Rows rows, int rank, out long[] shape)
    {
        shape = rows.Shape;
        if (rows is not Given.Listed)
        {
            return rank < 0 || rank == shape.Length ? rows.Part(0, [shape.Aggregate(1L, (a, b) => a * b)]) : null;
        }

        Given[] items = [.. Enumerable.Range(0, rows.Count).Select(at => rows[at])];
        while (rank < 0 ? items is [Given.Rows, ..] : shape.Length < rank)
        {
            int count = (items.FirstOrDefault() as Given.Rows)?.Count ?? 0;
            if (!items.All(item => item is Given.Rows own && own.Count == count))
            {
                return null;
            }

            (shape, items) = ([.. shape, count], [.. items.SelectMany(item => Enumerable.Range(0, count).Select(at => ((Given.Rows)item)[at]))]);
        }

        return new Given.Listed(items, isTuple: false);
    }

    private object? OfItems(Given given, Target target)
    {
        Target item = target.Item;
        (object? items, long[] shape) = (null, []);
        switch (given)
        {
            case Given.Numbers { Shape: [var length] } own when target.Form == Form.Span && HasBytesOf(own, item) && (target.IsWritable || !item.Type.IsEnum):
                return length > int.MaxValue ? new Misfit($"a span holds at most {int.MaxValue} items") : Written(own, target, null) ?? (object)new Borrowed(own.Data, (int)length);
            case Given.Opaque { Kind: Kind.Table, Original: { } table } when Records.Of(item.Type) is { CanCreate: true } record:
                items = IsTrial ? null : record.From(table, item);
                break;
            case Given.Single { Value: string text } when item.Type == typeof(char):
                (items, Cost) = (text.ToCharArray(), Cost + 1);
                break;
            case Given.Single { Value: Array array } when array.GetType() == item.Type.MakeArrayType():
                items = array;
                break;
            case Given.Rows rows:
                int rank = target.Form == Form.Tensor ? -1 : target.Form == Form.Array ? target.Type.GetArrayRank() : 1;
                bool isJagged = rank == 1 && (rows.Shape.Length == 1 || item.Form <= Form.Tensor || item.Type == typeof(object));
                if ((isJagged ? rows : Flattened(rows, rank, out shape)) is not { } flat)
                {
                    return new Misfit(rows is Given.Listed
                        ? $"{target} takes lists of one length"
                        : $"{target} takes {(rank == 1 ? "one axis" : $"{rank} axes")}, and the array has {rows.Shape.Length}. An array is never reshaped: use reshape or ravel");
                }

                items = (isJagged ? null : Cast(rows, item)) ?? Flat(flat, item);
                items = rows is Given.Numbers original && items is not Misfit ? Written(original, target, items as Array) ?? items : items;
                break;
            default:
                return Refused(given, target);
        }

        if (items is not Array made || IsTrial)
        {
            return items as Misfit;
        }

        return target.Form == Form.Span || target.Type.IsSZArray ? made
            : target.Form == Form.Array ? Shaped(made, shape)
            : item.Typed.Holding(made, target, shape.Length == 0 && given is not Given.Numbers ? [made.Length] : shape) ?? Refused(given, target);
    }

    /// <summary>Notes an array that C# may write to, or says why the writes would not show in it.</summary>
    private Misfit? Written(Given.Numbers array, Target target, Array? copy)
    {
        if (!target.IsWritable || IsOneWay)
        {
            return null;
        }

        (written ??= []).Add((array.Data, array.Shape[0] * Elements.SizeOf(array.Element), copy));
        return !HasBytesOf(array, target.Item) ? new($"{target} is written to, which an array of {Target.Spelled(array.Element)} would not show. A list is copied")
            : array.IsWritable ? null
            : new($"{target} is written to, and the array is read-only, not contiguous or a copy");
    }

    private static Array Shaped(Array flat, long[] shape)
    {
        Array made = Array.CreateInstance(flat.GetType().GetElementType()!, shape);
        if (Elements.NumberOf(flat.GetType().GetElementType()!) >= 0)
        {
            var pin = GCHandle.Alloc(flat, GCHandleType.Pinned);
            Elements.Copy(made, pin.AddrOfPinnedObject(), intoArray: true);
            pin.Free();
            return made;
        }

        var index = new long[shape.Length];
        for (long i = 0; i < flat.Length; i++)
        {
            for (long axis = shape.Length - 1, rest = i; axis >= 0; rest /= shape[axis--])
            {
                index[axis] = rest % shape[axis];
            }

            made.SetValue(flat.GetValue(i), index);
        }

        return made;
    }
}
