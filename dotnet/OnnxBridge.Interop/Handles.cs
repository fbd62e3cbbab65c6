using System.Collections.Concurrent;
using System.Runtime.CompilerServices;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop;

/// <summary>The objects that Python owns, by number. Python releases each once, when its last reference goes.</summary>
public static class Handles
{
    private static readonly ConcurrentDictionary<long, IDisposable> Owned = new();
    private static readonly ConditionalWeakTable<OrtValue, Extent> Lent = [];
    private static long last;

    internal static int Count => Owned.Count;

    /// <summary>The object behind a handle. Python still owns it.</summary>
    public static object Lend(long handle)
    {
        IDisposable owned = Get<IDisposable>(handle);
        if (owned is OrtValue value)
        {
            Lent.AddOrUpdate(value, value.IsTensor && TensorView.Of(value) is var view ? new(view.Data, view.Data + view.Bytes) : new(0, 0));
        }

        return owned is Session session ? session.Lend() : (owned as Reference)?.Value ?? owned;
    }

    /// <summary>Gives a value to the caller for good. Python's later release of the handle does nothing.</summary>
    public static object GiveUp(long handle) => Owned.TryRemove(handle, out IDisposable? owned)
        ? (owned as Reference)?.Value ?? owned
        : throw new ObjectDisposedException(nameof(OrtValue));

    /// <summary>A handle that names an object from C# without owning it.</summary>
    public static long Refer(object value) => Add(new Reference(value));

    internal static void ForEach<T>(Action<T> act)
    {
        foreach (T owned in Owned.Values.OfType<T>())
        {
            act(owned);
        }
    }

    /// <summary>The value that a handle refers to, moved or copied.</summary>
    internal static OrtValue Adopt(long handle, bool take)
    {
        var value = (OrtValue)Get<Reference>(handle).Value;
        if (Internals.IsDisposed(value))
        {
            throw new ArgumentException("this OrtValue has been disposed, closed or taken");
        }

        if (take && Lent.TryGetValue(value, out _))
        {
            throw new ArgumentException("this OrtValue is borrowed from a Python owner, so it cannot be taken");
        }

        if (!take)
        {
            return Containers.Copy(value);
        }

        // A model may pass a borrowed input through, and nothing would keep that input's memory alive.
        OrtValue taken = Internals.Move(value);
        nint data = taken.IsTensor ? TensorView.Of(taken).Data : 0;
        if (!Lent.Any(lent => !Internals.IsDisposed(lent.Key) && data >= lent.Value.Start && data < lent.Value.End))
        {
            return taken;
        }

        using (taken)
        {
            return Containers.Copy(taken);
        }
    }

    internal static long Add(IDisposable owned)
    {
        long handle = Interlocked.Increment(ref last);
        Owned[handle] = owned;
        return handle;
    }

    internal static T Get<T>(long handle)
        where T : IDisposable
    {
        IDisposable owned = Owned[handle];
        return owned is OrtValue value && Lent.TryGetValue(value, out _) && Internals.IsDisposed(value)
            ? throw new ArgumentException("the value's .clr was disposed, though it is only borrowed: use detach() to give C# its own")
            : (T)owned;
    }

    internal static void Release(long handle)
    {
        if (Owned.TryRemove(handle, out IDisposable? owned))
        {
            owned.Dispose();
            if (owned is OrtValue value && Lent.TryGetValue(value, out _))
            {
                Internals.Bury(value);
            }
        }
    }

    private sealed record Extent(long Start, long End);

    internal sealed record Reference(object Value) : IDisposable
    {
        public void Dispose()
        {
        }
    }
}
