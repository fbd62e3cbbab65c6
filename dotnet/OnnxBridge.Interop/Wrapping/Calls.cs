using System.Collections;
using System.Globalization;
using System.Runtime.InteropServices;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The calls of bridge.dotnet.wrap.</summary>
internal static unsafe class Calls
{
    /// <summary>The results and errors that Python has yet to fetch. A signal handler may call in between, so it is a stack.</summary>
    [ThreadStatic]
    private static Stack<object?>? waiting;

    /// <summary>Keeps Python's own exception registered until Python has read its number.</summary>
    [ThreadStatic]
    private static Exception? lastFailure;

    private enum Step { Connect, Describe, Fetch, Arguments, Answer, Refer, Items, Close }

    /// <summary>Reads a group, an instance, the count of the arguments and the names of the last ones, and then those.</summary>
    /// <returns>The result if the group is quick and one double holds it. With NaN, Python must fetch it.</returns>
    [UnmanagedCallersOnly]
    public static double Invoke(long* words, nint* buffers)
    {
        object? result;
        try
        {
            if (!Runs.Enter())
            {
                return double.NaN;
            }

            var request = new Request(words, buffers);
            (Group group, object? instance, int count, int named) = (Members.GroupOf(request.Word()), request.Optional<Handles.Reference>()?.Value, request.Int(), request.Int());
            string[] names = named == 0 ? [] : new string[named];
            for (int i = 0; i < named; i++)
            {
                names[i] = request.Text();
            }

            result = group.Call(instance, Given.Several(request, count), names);
            if (group.Quick.Length > 0 && (result is IConvertible number ? number.ToDouble(CultureInfo.InvariantCulture) : 0) is var quick
                && (result is float or double ? !double.IsNaN(quick) : Math.Abs(quick) < 1L << 53))
            {
                return quick;
            }
        }
        catch (Exception error)
        {
            result = new Thrown(error);
        }
        finally
        {
            Runs.Leave();
        }

        (waiting ??= new()).Push(result);
        return double.NaN;
    }

    public static void Serve(Request request, Reply reply)
    {
        try
        {
            object? result = (Step)request.Word() switch
            {
                Step.Connect => Done(() => PythonObject.Connect(request.Word())),
                Step.Describe => Members.Describe(Members.TypeOf(request.Word())),
                Step.Fetch => waiting!.Pop(),
                Step.Arguments => request.Handle<Question>().Arguments,
                Step.Answer => Done(() => request.Handle<Question>().Answered(request)),
                Step.Refer => request.Handle<Handles.Reference>().Value is var own && own is Type type ? Members.NumberOf(type) : new Declared(own, null),
                Step.Close => Members.Closed(Members.GroupOf(request.Word()), Array.ConvertAll(request.Shape(), Members.TypeOf)),
                _ => new Declared(new Cursor((IEnumerable)request.Handle<Handles.Reference>().Value), null),
            };
            if (result is Thrown thrown)
            {
                Fail(thrown.Error, reply);
                return;
            }

            Results.Write((result as Lazily)?.Result ?? result, typeof(object), reply);
            (result as Lazily)?.Conversion.CopyBack();
        }
        catch (Exception error)
        {
            reply.Discard(); // A lazy collection or a property has thrown.
            Fail(error, reply);
        }
    }

    private static object? Done(Action action)
    {
        action();
        return null;
    }

    /// <summary>Writes the number of Python's own exception or 0, the names of the type and its bases, the message and the trace.</summary>
    private static void Fail(Exception error, Reply reply)
    {
        Exception cause = error is AggregateException several && several.Flatten().InnerExceptions is [PythonException first, ..] ? first : error;
        var names = new List<string>();
        for (Type? type = cause.GetType(); type is not null; type = type.BaseType)
        {
            names.Add(type.FullName!);
        }

        Results.Words(reply, Kind.Failure, (cause as PythonException)?.Original.Number ?? 0);
        Results.Write((names, cause.Message, cause is MisfitException or PythonException ? "" : cause.ToString()), typeof(object), reply);
        lastFailure = cause;
    }

    private sealed record Thrown(Exception Error);
}

/// <summary>Goes through a collection that stays a .NET object, one item at a time.</summary>
public sealed class Cursor : IDisposable
{
    private readonly IEnumerator<object?> items;

    internal Cursor(IEnumerable source) => items = source.Cast<object?>().GetEnumerator();

    /// <summary>Whether there is an item, and the item.</summary>
    public (bool, object?) Next() => items.MoveNext() ? (true, items.Current) : default;

    public void Dispose() => items.Dispose();
}
