using System.Reflection;
using System.Runtime.CompilerServices;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>The accessors of events. A Python function becomes a new delegate each time, so removing it looks up the one that was added.</summary>
internal static class Events
{
    private static readonly ConditionalWeakTable<object, List<(string Event, Delegate Handler)>> Added = [];

    public static Overload Accessor(EventInfo own, bool adds)
    {
        MethodInfo method = (adds ? own.AddMethod : own.RemoveMethod)!;
        return new(method.Name, typeof(void), [new("value", own.EventHandlerType!)], (instance, given) =>
        {
            if (given[0] is Delegate handler && Delegates.Functions.TryGetValue(handler, out PythonObject? function))
            {
                var added = Added.GetOrCreateValue(instance ?? own.DeclaringType!);
                given[0] = adds ? Noted(added, own.Name, handler) : Taken(added, own.Name, function);
            }

            return method.Invoke(instance, BindingFlags.DoNotWrapExceptions, null, given, null);
        });
    }

    private static Delegate Noted(List<(string, Delegate)> added, string name, Delegate handler)
    {
        lock (added)
        {
            added.Add((name, handler));
            return handler;
        }
    }

    private static Delegate? Taken(List<(string Event, Delegate Handler)> added, string name, PythonObject function)
    {
        Delegate[] handlers;
        lock (added)
        {
            handlers = [.. added.Where(each => each.Event == name).Select(each => each.Handler)];
        }

        // Python compares them, outside the lock, since each mention of a bound method makes a new object.
        Delegate? found = handlers.LastOrDefault(handler =>
            Delegates.Functions.TryGetValue(handler, out PythonObject? other) && function.Ask("equals", [other.Number], given => ((Given.Single)given).Value) is true);
        lock (added)
        {
            return found is not null && added.Remove((name, found)) ? found : null;
        }
    }
}
