using System.Runtime.InteropServices;
using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>Run for models with optional outputs. The managed Run crashes the process on one that is empty.</summary>
internal static unsafe class NativeRun
{
    private static readonly CFunction RunSession = new("Run");
    private static readonly CFunction HasValue = new("HasValue");
    private static readonly CFunction GetKind = new("GetValueType");
    private static readonly CFunction SetDeterministic = new("SetDeterministicCompute");

    /// <summary>An option for runs that the managed SessionOptions lacks.</summary>
    public static void MakeDeterministic(SessionOptions options) => SetDeterministic.Call(options.DangerousGetHandle(), 1);

    /// <summary>The caller owns the results. An empty optional is a value of the kind ONNX_TYPE_OPTIONAL.</summary>
    public static OrtValue[] Run(
        InferenceSession session, RunOptions options, string[] inputNames, OrtValue[] inputs, string[] outputNames)
    {
        nint[] given = Array.ConvertAll(inputs, Internals.Handle);
        nint[] results = new nint[outputNames.Length];
        nint[] names = Array.ConvertAll([.. inputNames, .. outputNames], (string name) => Marshal.StringToCoTaskMemUTF8(name));
        try
        {
            fixed (nint* namesAddress = names, givenAddress = given, resultsAddress = results)
            {
                RunSession.Call(
                    Internals.Handle(session), options.DangerousGetHandle(), (nint)namesAddress, (nint)givenAddress,
                    given.Length, (nint)(namesAddress + given.Length), results.Length, (nint)resultsAddress);
            }
        }
        finally
        {
            Array.ForEach(names, Marshal.FreeCoTaskMem);
        }

        return Array.ConvertAll(results, handle => Internals.Wrap(
            handle, HasValue.Get(handle) == 0 ? OnnxValueType.ONNX_TYPE_OPTIONAL : (OnnxValueType)GetKind.Get(handle)));
    }
}
