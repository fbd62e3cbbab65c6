using System.IO.Compression;
using System.Reflection;
using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Runtime;
using Microsoft.ML.Transforms.Text;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.MLNet;

/// <summary>A model.zip: the stages that score, chains flattened, and the input schema if it was saved.</summary>
internal sealed record SavedModel(ITransformer[] Stages, DataViewSchema? Schema, bool OwnsStages = true) : IDisposable
{
    /// <summary>Replies with "" and the model, or with the reason for a failure and what the user could supply.</summary>
    public static void Load(Request request, Reply reply)
    {
        SavedModel model;
        try
        {
            model = Read(request);
        }
        catch (Exception error) when (error is not NotSupportedException)
        {
            string missing = Causes(error).OfType<FileNotFoundException>().FirstOrDefault()?.FileName ?? "";
            MethodBase? thrower = error.GetBaseException().TargetSite;
            reply.Text(Entry.Reason(error));
            reply.Text(missing.Contains(", Version=", StringComparison.Ordinal) ? missing.Split(',')[0] : "");
            reply.Word(thrower?.DeclaringType == typeof(ComponentCatalog) && thrower.Name == "GetExtensionValue" ? 1 : 0);
            return;
        }

        reply.Text("");
        reply.Hand(model);
        reply.Word(model.Stages.Length);
        Array.ForEach(model.Stages, stage => reply.Text(Name(stage)));
        Schemas.Write([.. model.Schema?.Where(column => !column.IsHidden) ?? []], reply);
    }

    /// <summary>Replies with this model as single transformers, and each one's name and the stage that it is from.</summary>
    public void Split(Request request, Reply reply)
    {
        static IEnumerable<ITransformer> Steps(ITransformer stage) => stage.GetType().DeclaringType == typeof(TextFeaturizingEstimator)
            ? Flatten((ITransformer)Parameters.Member(stage, "_chain")!).SelectMany(Steps)
            : [stage];
        (ITransformer Step, int Stage)[] steps = [.. Stages.SelectMany((stage, index) => Steps(stage).Select(step => (step, index)))];
        reply.Hand(new SavedModel([.. steps.Select(pair => pair.Step)], Schema, OwnsStages: false));
        reply.Word(steps.Length);
        foreach ((ITransformer step, int stage) in steps)
        {
            reply.Word(stage);
            reply.Text(Name(step));
        }
    }

    /// <summary>The trained model inside a prediction stage; null for any other stage.</summary>
    public static object? Predictor(ITransformer stage) => (stage as IPredictionTransformer<object>)?.Model;

    public void Dispose()
    {
        foreach (IDisposable stage in Stages.OfType<IDisposable>().Where(_ => OwnsStages))
        {
            stage.Dispose();
        }
    }

    private static SavedModel Read(Request request)
    {
        var context = new MLContext();
        for (int left = request.Int(); left > 0; left--)
        {
            context.ComponentCatalog.RegisterAssembly(Interop.UserAssemblies.Load(request.Text(), forMLNet: true));
        }

        using var zip = new MemoryStream(request.Bytes().ToArray());
        ITransformer whole = context.Model.Load(zip, out DataViewSchema? schema);
        ITransformer[] stages = [.. Flatten(whole)];
        UnlinkNetworks(stages);
        return PictureInputs.AsPaths(new(stages, LegacySchema(context, zip) ?? schema), context);
    }

    // ApplyOnnxModel keeps its network open in a temporary file. Only Windows deletes that when the process ends.
    private static void UnlinkNetworks(ITransformer[] stages)
    {
        foreach (ITransformer stage in stages.Where(stage => stage.GetType().Name == "OnnxTransformer" && !OperatingSystem.IsWindows()))
        {
            File.Delete(((FileStream)Parameters.Member(Parameters.Member(stage, "Model")!, "ModelStream")!).Name);
        }
    }

    private static IEnumerable<Exception> Causes(Exception? error) => error is null ? [] : Causes(error.InnerException).Prepend(error);

    // For a model of ML.NET's older tools, Load gives the columns after the transforms in place of those before them.
    private static DataViewSchema? LegacySchema(MLContext context, MemoryStream zip)
    {
        zip.Position = 0;
        using (var archive = new ZipArchive(zip, ZipArchiveMode.Read, leaveOpen: true))
        {
            if (!archive.Entries.Any(entry => entry.FullName.StartsWith("DataLoaderModel", StringComparison.Ordinal)))
            {
                return null;
            }
        }

        zip.Position = 0;
        Type[] parameters = [typeof(IHostEnvironment), typeof(Stream), typeof(IMultiStreamSource), typeof(bool)];
        MethodInfo load = typeof(MLContext).Assembly.GetType("Microsoft.ML.Model.ModelFileUtils")?.GetMethod("LoadPipeline", parameters)
            ?? throw new NotSupportedException("ML.NET has no ModelFileUtils.LoadPipeline, which this older model needs");
        object? pipeline = load.Invoke(null, [context, zip, new MultiFileSource(null), true]);
        while (pipeline?.GetType().GetInterface("IDataTransform")?.GetProperty("Source")?.GetValue(pipeline) is { } source)
        {
            pipeline = source;
        }

        return (pipeline as IDataView)?.Schema;
    }

    private static IEnumerable<ITransformer> Flatten(ITransformer stage) => stage switch
    {
        TransformerChain<ITransformer> chain => chain.GetModelFor(TransformerScope.Scoring).SelectMany(Flatten),
        IEnumerable<ITransformer> chain => chain.SelectMany(Flatten),
        _ => [stage],
    };

    private static string Name(ITransformer stage)
    {
        object? inner = Predictor(stage);
        inner = (inner as Microsoft.ML.Calibrators.CalibratedModelParametersBase)?.SubModel ?? inner;

        // Transforms from before ML.NET 1.0 all come in one wrapper, whose own name tells nothing.
        object? wrapped = stage.GetType().Name == "TransformWrapper"
            ? stage.GetType().GetField("_xf", BindingFlags.NonPublic | BindingFlags.Instance)?.GetValue(stage)
            : null;
        return Name((wrapped ?? stage).GetType()) + (inner is null ? "" : $"<{Name(inner.GetType())}>");
    }

    private static string Name(Type type) => (type.DeclaringType is { } outer ? Name(outer) + "." : "") + type.Name.Split('`')[0];
}
