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

    /// <summary>The caller owns the results. An output may share the memory of an input, and is written to its target if it has one.</summary>
    public static OrtValue[] Run(
        InferenceSession session, RunOptions? options, string[] inputNames, OrtValue[] inputs, string[] outputNames, OrtValue?[]? targets = null)
    {
        options ??= DefaultOptions;
        if (Array.Exists(inputs, static input => input.IsEmptyOptional()))
        {
            (inputNames, inputs) = WithoutEmpty(inputNames, inputs);
        }

        OrtValue[] outputs = HasOptional(session, outputNames) ? NativeRun.Run(session, options, inputNames, inputs, outputNames)
            : targets is not null ? RunBound(session, options, inputNames, inputs, outputNames, targets)
            : TakeAll(session.Run(options, inputNames, inputs, outputNames));

        for (int index = 0; index < targets?.Length; index++)
        {
            Fill(targets[index], outputs[index]);
        }

        // Run copies the native handles and lets go of their owners, which a finalizer could then release.
        GC.KeepAlive(inputs);
        GC.KeepAlive(options);
        GC.KeepAlive(session);
        return outputs;
    }

    private static OrtValue[] RunBound(
        InferenceSession session, RunOptions options, string[] inputNames, OrtValue[] inputs, string[] outputNames, OrtValue?[] targets)
    {
        using OrtIoBinding binding = session.CreateIoBinding();
        foreach ((string name, OrtValue input) in inputNames.Zip(inputs))
        {
            binding.BindInput(name, input);
        }

        foreach ((string name, OrtValue? target) in outputNames.Zip(targets))
        {
            if (target is null)
            {
                binding.BindOutputToDevice(name, OrtMemoryInfo.DefaultInstance);
            }
            else
            {
                binding.BindOutput(name, target);
            }
        }

        session.RunWithBinding(options, binding);
        return TakeAll(binding.GetOutputValues());
    }

    // ONNX Runtime passes over the target of an output that no node computes, such as one that is an input.
    private static unsafe void Fill(OrtValue? target, OrtValue result)
    {
        if (target is not null && TensorView.Of(target) is var to && (!result.IsTensor || TensorView.Of(result).Data != to.Data))
        {
            TensorView from = result.IsTensor ? TensorView.Of(result) : default;
            if (from.Type != to.Type || !from.Shape.SequenceEqual(to.Shape))
            {
                throw new ArgumentException("an output does not have the type and shape of the memory that is bound to it");
            }

            Buffer.MemoryCopy((void*)from.Data, (void*)to.Data, to.Bytes, to.Bytes);
        }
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
