using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.TestData;

/// <summary>The managed InferenceSession, with narrow dtypes and empty optionals made to work.</summary>
internal static class Sessions
{
    private static readonly RunOptions DefaultOptions = new();

    public static InferenceSession Open(byte[] model, SessionOptions options)
    {
        Internals.AllowNarrowTypes();
        return new InferenceSession(model, options);
    }

    public static InferenceSession Open(string path, SessionOptions options)
    {
        Internals.AllowNarrowTypes();
        return new InferenceSession(path, options);
    }

    /// <summary>The caller owns the results. An output may share the memory of an input.</summary>
    public static OrtValue[] Run(
        InferenceSession session, RunOptions? options, string[] inputNames, OrtValue[] inputs, string[] outputNames)
    {
        options ??= DefaultOptions;
        if (Array.Exists(inputs, static input => input.IsEmptyOptional()))
        {
            (inputNames, inputs) = WithoutEmpty(inputNames, inputs);
        }

        OrtValue[] outputs = HasOptional(session, outputNames)
            ? NativeRun.Run(session, options, inputNames, inputs, outputNames)
            : TakeAll(session.Run(options, inputNames, inputs, outputNames));

        // Run copies the native handles and lets go of their owners, which a finalizer could then release.
        GC.KeepAlive(inputs);
        GC.KeepAlive(options);
        GC.KeepAlive(session);
        return outputs;
    }

    private static (string[], OrtValue[]) WithoutEmpty(string[] names, OrtValue[] inputs) =>
        ([.. names.Where((_, index) => !inputs[index].IsEmptyOptional())], [.. inputs.Where(input => !input.IsEmptyOptional())]);

    private static bool HasOptional(InferenceSession session, string[] outputNames)
    {
        foreach (string name in outputNames)
        {
            if (session.OutputMetadata.TryGetValue(name, out NodeMetadata? output)
                && output.OnnxValueType == OnnxValueType.ONNX_TYPE_OPTIONAL)
            {
                return true;
            }
        }

        return false;
    }

    // The collection owns nothing but its elements, and has no finalizer.
    private static OrtValue[] TakeAll(IDisposableReadOnlyCollection<OrtValue> results)
    {
        var outputs = new OrtValue[results.Count];
        for (int index = 0; index < outputs.Length; index++)
        {
            outputs[index] = results[index];
        }

        return outputs;
    }
}
