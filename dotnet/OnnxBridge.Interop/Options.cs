using System.Globalization;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.Interop;

/// <summary>Sets SessionOptions from a request, by the names that Python's onnxruntime has for them.</summary>
internal static class Options
{
    public static void Apply(Request request, SessionOptions options)
    {
        foreach ((string name, string value) in request.Pairs())
        {
            Set(options, name, value);
        }

        foreach ((string key, string value) in request.Pairs())
        {
            options.AddSessionConfigEntry(key, value);
        }
    }

    private static void Set(SessionOptions options, string name, string value)
    {
        int Number() => int.Parse(value, CultureInfo.InvariantCulture);
        switch (name)
        {
            case "intra_op_num_threads": options.IntraOpNumThreads = Number(); break;
            case "inter_op_num_threads": options.InterOpNumThreads = Number(); break;
            case "graph_optimization_level": options.GraphOptimizationLevel = (GraphOptimizationLevel)Number(); break;
            case "log_severity_level": options.LogSeverityLevel = (OrtLoggingLevel)Number(); break;
            case "enable_cpu_mem_arena": options.EnableCpuMemArena = Number() != 0; break;
            case "enable_mem_pattern": options.EnableMemoryPattern = Number() != 0; break;
            default: throw new ArgumentException($"there is no session option {name}");
        }
    }
}
