using Microsoft.ML.OnnxRuntime;

namespace Floor;

/// <summary>Calls of a model on inputs that are made beforehand, so that only the model is timed.</summary>
public sealed class Calls(InferenceSession session)
{
    private readonly List<OrtValue[]> _feeds = [];

    /// <summary>Adds a call. The caller keeps the inputs alive.</summary>
    public void Add(OrtValue[] inputs) => _feeds.Add(inputs);

    public void Run()
    {
        using var options = new RunOptions();
        foreach (OrtValue[] inputs in _feeds)
        {
            session.Run(options, session.InputNames, inputs, session.OutputNames).Dispose();
        }
    }
}
