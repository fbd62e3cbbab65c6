using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.Interop;

/// <summary>The runs in progress, which Ctrl-C and the end of the process must be able to stop.</summary>
internal static class Runs
{
    private static readonly RunOptions OnMainThread = new(), OnOtherThreads = new();
    private static int mainThread, busy;
    private static volatile bool ending;

    private static bool IsMainThread => Environment.CurrentManagedThreadId == mainThread;

    /// <summary>The options of a run that has none of its own.</summary>
    public static RunOptions Default => IsMainThread ? OnMainThread : OnOtherThreads;

    public static void MarkMainThread() => mainThread = Environment.CurrentManagedThreadId;

    /// <summary>Stops the runs that have these options; with null, the main thread's.</summary>
    public static void Terminate(RunOptions? options) => (options ?? OnMainThread).Terminate = true;

    /// <summary>After a failed run: whether an interrupt may be the cause, which is then forgotten.</summary>
    public static bool WasInterrupted(RunOptions options)
    {
        bool interrupted = options == OnMainThread && options.Terminate;
        if (interrupted)
        {
            options.Terminate = false;
        }

        return interrupted;
    }

    /// <summary>Counts a call in. False once the process is ending, for all threads but the one that ends it.</summary>
    public static bool Enter()
    {
        Interlocked.Increment(ref busy);
        return !MustEnd;
    }

    public static bool MustEnd => ending && !IsMainThread;

    public static void Leave() => Interlocked.Decrement(ref busy);

    /// <summary>Stops other threads' calls: ONNX Runtime's globals are about to be destroyed under them.</summary>
    public static void End()
    {
        MarkMainThread();
        ending = true;
        OnOtherThreads.Terminate = true;
        Handles.ForEach<RunOptions>(options => options.Terminate = true);
        SpinWait.SpinUntil(() => Volatile.Read(ref busy) <= 1, TimeSpan.FromSeconds(30));
    }
}
