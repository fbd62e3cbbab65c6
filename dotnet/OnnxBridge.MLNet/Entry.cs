using System.Reflection;
using Microsoft.ML;
using OnnxBridge.Interop;
using OnnxBridge.Interop.Wire;

namespace OnnxBridge.MLNet;

/// <summary>What bridge.mlnet calls. Its requests come through the same function as all others.</summary>
public static class Entry
{
    private enum Operation { Load, Describe, Transform, Export, Split, ExportLast, Parameter, KeyValues, Normalized, StopWords, LastAlone }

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
                Operation.LastAlone => Given().Last().Hand,
                Operation.Parameter => Given().Parameter,
                Operation.KeyValues => Given().KeyValues,
                Operation.Normalized => TextTables.Normalized,
                _ => TextTables.StopWords,
            };
            run(request, reply);
        }
        catch (Exception error) when (error is not NotSupportedException)
        {
            throw new ArgumentException(Reason(error));
        }
    }

    /// <summary>Describes the innermost exception, since ML.NET wraps its causes several times over.</summary>
    internal static string Reason(Exception error) => $"{error.GetBaseException().GetType().Name}: {error.GetBaseException().Message}";
}
