using System.Reflection;
using Microsoft.ML;
using Microsoft.ML.Data;
using OnnxBridge.Interop.Wire;
using OnnxBridge.TestData;

namespace OnnxBridge.MLNet;

/// <summary>The first stages of a pipeline, bound to an input schema.</summary>
internal sealed class Chain(ITransformer[] stages, DataViewSchema schema)
{
    /// <summary>Replies with the columns that each stage makes, the outputs with the inputs that each reads, and the label's rule.</summary>
    public void Describe(Request request, Reply reply)
    {
        var source = new ColumnsView(schema);
        IDataView view = source;
        (ITransformer Stage, DataViewSchema Schema)? predictor = null;
        foreach (ITransformer stage in stages)
        {
            DataViewSchema before = view.Schema;
            view = stage.Transform(view);
            Schemas.Write([.. Visible(view.Schema).Where(column => IsNew(column, before, view.Schema))], reply);
            predictor = SavedModel.Predictor(stage) is not null && view.Schema.GetColumnOrNull("PredictedLabel") is not null ? (stage, view.Schema) : predictor;
        }

        DataViewSchema.Column[] outputs = Visible(view.Schema);
        Schemas.Write(outputs, reply);
        foreach (DataViewSchema.Column output in outputs)
        {
            source.Asked.Clear();
            try
            {
                view.GetRowCursor([output]).Dispose();
            }
            catch (InvalidOperationException)
            {
                // A tree featurizer refuses a cursor that needs none of its columns.
                view.GetRowCursor(outputs).Dispose();
            }

            reply.Shape([.. source.Asked.Select(index => (long)index)]);
        }

        WriteLabelRule(predictor?.Stage, predictor?.Schema["PredictedLabel"], reply);
    }

    public void Transform(Request request, Reply reply)
    {
        long rows = request.Word();
        IDataView view = new TransformerChain<ITransformer>(stages).Transform(new ColumnsView(schema, rows, request));
        DataViewSchema.Column[] wanted = [.. Names(request).Select(name => view.Schema[name])];
        using DataViewRowCursor cursor = view.GetRowCursor(wanted);
        ColumnWriter[] writers = Array.ConvertAll(wanted, column => ColumnWriter.For(cursor, column));
        long count = 0;
        for (; cursor.MoveNext(); count++)
        {
            foreach (ColumnWriter writer in writers)
            {
                writer.AddRow();
            }
        }

        reply.Word(count);
        Array.ForEach(writers, writer => writer.Hand(reply));
    }

    /// <summary>Replies with the model's bytes, or the reason why there are none, and ML.NET's warnings.</summary>
    public void Export(Request request, Reply reply)
    {
        string[] outputs = Names(request);
        var context = new MLContext();
        var warnings = new List<string>();
        context.Log += (_, entry) => warnings.AddRange(entry.Kind >= Microsoft.ML.Runtime.ChannelMessageKind.Warning ? [entry.RawMessage] : []);
        using var file = new MemoryStream();
        string failure = "";
        try
        {
            (var chain, var source) = (new TransformerChain<ITransformer>(stages), new ColumnsView(schema));
            if (outputs.Length == 0)
            {
                context.Model.ConvertToOnnx(chain, source, file);
            }
            else
            {
                context.Model.ConvertToOnnx(chain, source, file, outputs);
            }
        }
        catch (Exception error)
        {
            failure = Entry.Reason(error);
        }

        reply.Text(failure);
        reply.Bytes(file.ToArray());
        reply.Word(warnings.Count);
        warnings.ForEach(reply.Text);
    }

    /// <summary>The last stage alone, on the columns that reach it and that ONNX can hold.</summary>
    public Chain Last()
    {
        var builder = new DataViewSchema.Builder();
        builder.AddColumns(Visible(SchemaAfter(stages[..^1])).Where(column => column.Type.Element() != ElementType.Undefined));
        return new(stages[^1..], builder.ToSchema());
    }

    /// <summary>Replies with these stages as a model of their own. The model that they come from still owns them.</summary>
    public void Hand(Request request, Reply reply) => reply.Hand(new SavedModel(stages, schema, OwnsStages: false));

    public void Parameter(Request request, Reply reply) => reply.Bytes(Parameters.Read(stages[^1], request.Text()));

    public void KeyValues(Request request, Reply reply) => reply.Bytes(Parameters.Read(Parameters.KeyValues(SchemaAfter(stages)[request.Text()]), ""));

    private DataViewSchema SchemaAfter(ITransformer[] some) => new TransformerChain<ITransformer>(some).Transform(new ColumnsView(schema)).Schema;

    private static string[] Names(Request request) => [.. Enumerable.Range(0, request.Int()).Select(_ => request.Text())];

    private static DataViewSchema.Column[] Visible(DataViewSchema columns) => [.. columns.Where(column => !column.IsHidden)];

    private static bool IsNew(DataViewSchema.Column column, DataViewSchema before, DataViewSchema after) =>
        !column.Type.Equals(before.GetColumnOrNull(column.Name)?.Type)
        || after.Count(other => other.Name == column.Name) > before.Count(other => other.Name == column.Name);

    private static void WriteLabelRule(ITransformer? stage, DataViewSchema.Column? label, Reply reply)
    {
        // ML.NET does not expose these fields. Without them, no flip is put down to a threshold.
        // The factorization machine has its own, which are named as private fields.
        object? Field(string name) => stage?.GetType().GetField(name, BindingFlags.Instance | BindingFlags.Public | BindingFlags.NonPublic)?.GetValue(stage);
        reply.Text((Field("ThresholdColumn") ?? Field("_thresholdColumn")) as string ?? "");
        reply.Word(BitConverter.DoubleToInt64Bits((Field("Threshold") ?? Field("_threshold")) as float? ?? 0));
        DataViewSchema.Column? classes = label?.Annotations.Schema.GetColumnOrNull("KeyValues");
        classes = classes?.Type.Element() is null or ElementType.Undefined ? null : classes;
        Schemas.Write(classes is null ? [] : [classes.Value], reply);
        if (classes is not null)
        {
            ColumnWriter writer = ColumnWriter.For(label!.Value.Annotations, classes.Value);
            writer.AddRow();
            writer.Hand(reply);
        }
    }
}
