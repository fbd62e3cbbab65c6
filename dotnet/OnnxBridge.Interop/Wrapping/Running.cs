namespace OnnxBridge.Interop.Wrapping;

/// <summary>A task that a call has started. Python uses it as any other wrapped object.</summary>
public sealed class Running
{
    private readonly object gate = new();
    private readonly Task task;
    private readonly Type? result;
    private readonly CancellationTokenSource? source;
    private Conversion? conversion;

    private Running(Task task, Type? result, CancellationTokenSource? source, Conversion? conversion) =>
        (this.task, this.result, this.source, this.conversion) = (task, result, source, conversion);

    /// <summary>Whether the task has ended within so many milliseconds. If so, what it wrote to a Memory now shows.</summary>
    public bool Wait(int milliseconds)
    {
        if (!task.IsCompleted && Task.WaitAny([task], milliseconds) != 0)
        {
            return false;
        }

        lock (gate)
        {
            conversion?.CopyBack();
            conversion = null;
            return true;
        }
    }

    public void WhenDone(Action action) => task.ContinueWith(_ => action(), TaskScheduler.Default);

    /// <summary>Whether there is a token through which the task learns of it.</summary>
    public bool Cancel()
    {
        source?.Cancel();
        return source is not null;
    }

    /// <summary>The task must have ended.</summary>
    public object? Result()
    {
        Wait(0);
        task.GetAwaiter().GetResult();
        return result is null ? null : new Declared(typeof(Task<>).MakeGenericType(result).GetProperty(nameof(Task<int>.Result))!.GetValue(task), result);
    }

    /// <summary>A Running for a Task or a ValueTask, a Streaming for an IAsyncEnumerable, and otherwise null.</summary>
    internal static object? Of(object? value, Type declared, CancellationTokenSource? source, Conversion? conversion)
    {
        if (value is ValueTask || (value is ValueType && value.GetType() is { IsGenericType: true } type && type.GetGenericTypeDefinition() == typeof(ValueTask<>)))
        {
            declared = value.GetType();
            value = declared.GetMethod(nameof(ValueTask.AsTask))!.Invoke(value, null);
        }

        if (value is Task task)
        {
            // What is declared as a plain Task has a result inside, of a type that is not public.
            Type? own = declared == typeof(object) ? task.GetType().GetProperty(nameof(Task<int>.Result))?.PropertyType : declared.GenericTypeArguments.FirstOrDefault();
            return new Running(task, own is { IsVisible: true } ? own : null, source, conversion);
        }

        return value is not null && declared.IsGenericType && declared.GetGenericTypeDefinition() == typeof(IAsyncEnumerable<>)
            ? Activator.CreateInstance(typeof(Streaming<>).MakeGenericType(declared.GenericTypeArguments), value, source, conversion)
            : null;
    }
}

/// <summary>An IAsyncEnumerable that a call has given.</summary>
public abstract class Streaming
{
    /// <summary>Another pass over the same items.</summary>
    public abstract object Open();

    /// <summary>Each task gives a tuple: whether there is an item, and the item.</summary>
    public abstract object Next();

    /// <summary>Cancels the enumeration, and disposes of it once its last step has ended.</summary>
    public abstract Task Close();
}

internal sealed class Streaming<T>(IAsyncEnumerable<T> items, CancellationTokenSource? given, Conversion? conversion) : Streaming
{
    private readonly CancellationTokenSource source = given ?? new();
    private IAsyncEnumerator<T>? enumerator;
    private Task last = Task.CompletedTask;

    public override object Open() => new Declared(new Streaming<T>(items, given, conversion), null);

    public override object Next() => Running.Of(last = Step(), typeof(Task<(bool, T)>), source, conversion)!;

    public override async Task Close()
    {
        if (!last.IsCompleted)
        {
            await source.CancelAsync().ConfigureAwait(false);
            await last.ConfigureAwait(ConfigureAwaitOptions.SuppressThrowing);
        }

        await (enumerator?.DisposeAsync() ?? default).ConfigureAwait(false);
    }

    private async Task<(bool, T)> Step() => await (enumerator ??= items.GetAsyncEnumerator(source.Token)).MoveNextAsync().ConfigureAwait(false) ? (true, enumerator.Current) : default;
}
