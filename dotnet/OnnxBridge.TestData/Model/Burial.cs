using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>Disposes a value that users may still hold, so that a later use gives an error where the stock one would crash.</summary>
internal sealed class Burial : IDisposable
{
    public OrtValue? Value { get; set; }

    public void Dispose()
    {
        Value?.Dispose();
        if (Value is not null && Internals.CanBury)
        {
            Internals.Bury(Value);
        }
    }
}
