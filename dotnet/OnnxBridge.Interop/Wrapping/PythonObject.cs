using System.Collections.Concurrent;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop.Wrapping;

/// <summary>An exception that a Python function raised. Python gets its own exception back, if this one reaches it.</summary>
public sealed class PythonException : Exception
{
    internal PythonException(string message, PythonObject original)
        : base(message) => Original = original;

    internal PythonObject Original { get; }
}

/// <summary>An object in Python's registry. One that .NET owns stays there until this is collected.</summary>
internal sealed unsafe class PythonObject
{
    private static readonly ConcurrentQueue<long> Released = new();
    private static delegate* unmanaged<long, void> callback;
    private static int isReleasing;

    public PythonObject(long number, bool isOwned)
    {
        Number = number;
        if (!isOwned)
        {
            GC.SuppressFinalize(this);
        }
    }

    // The finalizer's thread must not wait for Python's lock.
    ~PythonObject()
    {
        Released.Enqueue(Number);
        if (Interlocked.Exchange(ref isReleasing, 1) == 0)
        {
            ThreadPool.UnsafeQueueUserWorkItem(_ => Release(), null);
        }
    }

    public long Number { get; }

    /// <summary>Python's function takes the handle of a <see cref="Question"/>.</summary>
    public static void Connect(long address)
    {
        callback = (delegate* unmanaged<long, void>)address;

        // From .NET 10 on, a Python error on a thread where nobody catches it need not end the process.
        Func<Exception, bool> handler = error => error is PythonException && Reported(error);
        try
        {
            Type.GetType("System.Runtime.ExceptionServices.ExceptionHandling")?.GetMethod("SetUnhandledExceptionHandler")?.Invoke(null, [handler]);
        }
        catch (System.Reflection.TargetInvocationException)
        {
            // The program that we joined has a handler already.
        }
    }

    /// <summary>Waits for the answer. <paramref name="read"/> runs while Python still holds its memory.</summary>
    public object? Ask(string what, object?[] arguments, Func<Given, object?> read) => Begin(what, arguments, read).GetAwaiter().GetResult();

    /// <summary>A coroutine answers later. While the process ends, nothing is asked, and the answer is null.</summary>
    public Task<object?> Begin(string what, object?[] arguments, Func<Given, object?> read)
    {
        var question = new Question(new Together([new(what, typeof(string)), new(Number, typeof(long)), .. arguments.Select(each => each as Declared ?? new(each, typeof(object)))]), read, this);
        try
        {
            if (!Runs.Enter())
            {
                return Task.FromResult<object?>(null);
            }

            callback(Handles.Add(question));
        }
        finally
        {
            Runs.Leave();
        }

        return question.Answer;
    }

    private static bool Reported(Exception error)
    {
        Console.Error.WriteLine($"A Python function that .NET called on a thread of its own raised {error.Message}");
        return true;
    }

    private static void Release()
    {
        Volatile.Write(ref isReleasing, 0);
        var numbers = new List<long>();
        while (Released.TryDequeue(out long number))
        {
            numbers.Add(number);
        }

        _ = new PythonObject(0, isOwned: false).Begin("release", [numbers], _ => null);
    }
}

/// <summary>One call into Python, which reads the arguments and then gives the answer.</summary>
internal sealed class Question(Together arguments, Func<Given, object?> read, PythonObject subject) : IDisposable
{
    private readonly TaskCompletionSource<object?> answer = new(TaskCreationOptions.RunContinuationsAsynchronously);

    public Together Arguments { get; } = arguments;

    public Task<object?> Answer => answer.Task;

    public void Answered(Request request)
    {
        try
        {
            answer.SetResult(request.Word() == 0 ? read(Given.Read(request)) : throw new PythonException(request.Text(), new(request.Word(), isOwned: true)));
        }
        catch (Exception error)
        {
            answer.SetException(error);
        }

        GC.KeepAlive(subject);
    }

    public void Dispose() => _ = Answer.IsCompleted || answer.TrySetException(new InvalidOperationException("Python gave no answer."));
}
