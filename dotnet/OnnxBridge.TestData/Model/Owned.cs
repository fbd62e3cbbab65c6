namespace OnnxBridge.TestData;

/// <summary>Disposes what it was given, the last first, and each once.</summary>
internal sealed class Owned : IDisposable
{
    private readonly Stack<IDisposable> items = new();

    public T Add<T>(T item)
        where T : IDisposable
    {
        items.Push(item);
        return item;
    }

    public void Dispose()
    {
        while (items.TryPop(out IDisposable? item))
        {
            item.Dispose();
        }
    }
}
