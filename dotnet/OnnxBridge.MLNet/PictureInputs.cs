using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Transforms.Image;

namespace OnnxBridge.MLNet;

/// <summary>Lets a model whose inputs are pictures in memory take their paths, since no table can hold an MLImage.</summary>
internal static class PictureInputs
{
    /// <summary>Puts a LoadImages stage in front for each such input. Any other model stays as it is.</summary>
    public static SavedModel AsPaths(SavedModel model, MLContext context)
    {
        // ML.NET leaves pictures out of a saved schema, so they show only as columns that are read before they are made.
        HashSet<string> made = [];
        List<string> inputs = [];
        foreach (ITransformer stage in model.Stages)
        {
            if (stage is not OneToOneTransformerBase)
            {
                if (stage.GetType().Name.Contains("CustomMapping", StringComparison.Ordinal))
                {
                    break; // It may make any column.
                }

                continue;
            }

            var pairs = ((string Output, string Source)[])Parameters.Member(stage, "ColumnPairs")!;
            if (stage is ImageResizingTransformer or ImageGrayscalingTransformer or ImagePixelExtractingTransformer)
            {
                inputs.AddRange(pairs.Select(pair => pair.Source).Where(made.Add));
            }

            made.UnionWith(pairs.Select(pair => pair.Output));
        }

        if (inputs.Count == 0)
        {
            return model;
        }

        DataViewSchema? schema = model.Schema is null ? null : WithPaths(model.Schema, inputs);
        var paths = new ColumnsView(WithPaths([], inputs));
        return new([.. inputs.Select(name => context.Transforms.LoadImages(name, null, name).Fit(paths)), .. model.Stages], schema);
    }

    private static DataViewSchema WithPaths(IEnumerable<DataViewSchema.Column> columns, List<string> names)
    {
        var builder = new DataViewSchema.Builder();
        names.ForEach(name => builder.AddColumn(name, TextDataViewType.Instance));
        builder.AddColumns(columns.Where(column => !names.Contains(column.Name)));
        return builder.ToSchema();
    }
}
