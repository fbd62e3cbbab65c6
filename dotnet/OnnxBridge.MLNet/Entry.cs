using System.Reflection;
using Microsoft.ML;
using OnnxBridge.Interop;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.MLNet;

/// <summary>What bridge.mlnet calls. Its requests come through the same function as all others.</summary>
public static class Entry
{
    private enum Operation { Load, Describe, Transform, Export, Split, ExportLast, Parameter, KeyValues, Normalized, StopWords }

    /// <summary>Makes the operations available, and gives ML.NET's release.</summary>
    public static string Register()
    {
        Exports.MLNet = Dispatch;
        return typeof(MLContext).Assembly.GetCustomAttribute<AssemblyInformationalVersionAttribute>()!.InformationalVersion.Split('+', '-')[0];
    }

    private static void Dispatch(Request request, Reply reply)
    {
        var operation = (Operation)request.Word();
        try
        {
            Chain Given()
            {
                SavedModel model = request.Handle<SavedModel>();
                return new(model.Stages[..request.Int()], Schemas.Read(request, model.Schema));
            }

            Action<Request, Reply> run = operation switch
            {
                Operation.Load => SavedModel.Load,
                Operation.Split => request.Handle<SavedModel>().Split,
                Operation.Describe => Given().Describe,
                Operation.Transform => Given().Transform,
                Operation.Export => Given().Export,
                Operation.ExportLast => Given().Last().Export,
                Operation.Parameter => Given().Parameter,
                Operation.KeyValues => Given().KeyValues,
                Operation.Normalized => TextTables.Normalized,
                _ => TextTables.StopWords,
            };
            run(request, reply);
        }
        catch (Exception error) when (error is not NotSupportedException)
        {
            // ML.NET wraps its causes several times over, and each kind of exception stands for anything.
            Exception cause = error.GetBaseException();
            string missing = Causes(error).OfType<FileNotFoundException>().FirstOrDefault()?.FileName ?? "";
            throw new ArgumentException(missing.Contains(", Version=", StringComparison.Ordinal)
                ? $"missing assembly {missing.Split(',')[0]}"
                : $"{cause.GetType().Name}: {cause.Message}");
        }
    }

    private static IEnumerable<Exception> Causes(Exception? error) => error is null ? [] : Causes(error.InnerException).Prepend(error);
}
