using System.Globalization;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData.Reach;

namespace OnnxBridge.Interop;

/// <summary>Sets options from a request, by the names that Python's onnxruntime has for them.</summary>
internal static class Options
{
    public static void Apply(Request request, SessionOptions options)
    {
        Each(request, (name, value) => Set(options, name, value));
        Each(request, options.AddSessionConfigEntry);
        Each(request, (name, size) => options.AddFreeDimensionOverrideByName(name, long.Parse(size, CultureInfo.InvariantCulture)));
        Each(request, (name, size) => options.AddFreeDimensionOverride(name, long.Parse(size, CultureInfo.InvariantCulture)));
        Each(request, (path, _) => options.RegisterCustomOpLibrary(path));
        for (int left = request.Int(); left > 0; left--)
        {
            options.AddInitializer(request.Text(), request.Handle<OrtValue>());
        }

        for (int left = request.Int(); left > 0; left--)
        {
            AddProvider(options, request.Text(), request.Pairs());
        }
    }

    public static RunOptions ForRun(Request request)
    {
        var options = new RunOptions { LogId = request.Text(), LogVerbosityLevel = request.Int() };
        if (request.Int() is >= 0 and int severity)
        {
            options.LogSeverityLevel = (OrtLoggingLevel)severity;
        }

        Each(request, options.AddRunConfigEntry);
        return options;
    }

    private static void Each(Request request, Action<string, string> apply)
    {
        foreach ((string key, string value) in request.Pairs())
        {
            apply(key, value);
        }
    }

    private static void AddProvider(SessionOptions options, string name, Dictionary<string, string> settings)
    {
        if (name == "CUDAExecutionProvider")
        {
            using var cuda = new OrtCUDAProviderOptions();
            cuda.UpdateOptions(settings);
            options.AppendExecutionProvider_CUDA(cuda);
        }
        else if (name == "CPUExecutionProvider")
        {
            options.AppendExecutionProvider_CPU(options.EnableCpuMemArena && settings.GetValueOrDefault("use_arena") != "0" ? 1 : 0);
        }
        else
        {
            options.AppendExecutionProvider(name, settings);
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
            case "execution_mode": options.ExecutionMode = (ExecutionMode)Number(); break;
            case "log_severity_level": options.LogSeverityLevel = (OrtLoggingLevel)Number(); break;
            case "log_verbosity_level": options.LogVerbosityLevel = Number(); break;
            case "logid": options.LogId = value; break;
            case "enable_cpu_mem_arena": options.EnableCpuMemArena = Number() != 0; break;
            case "enable_mem_pattern": options.EnableMemoryPattern = Number() != 0; break;
            case "use_deterministic_compute": NativeRun.MakeDeterministic(options); break;
            case "optimized_model_filepath": options.OptimizedModelFilePath = value; break;
            case "profile_file_prefix": options.ProfileOutputPathPrefix = value; break;
            case "enable_profiling": options.EnableProfiling = Number() != 0; break;
            default: throw new ArgumentException($"there is no session option {name}");
        }
    }
}
