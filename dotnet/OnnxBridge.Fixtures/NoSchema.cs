using Microsoft.ML;
using Microsoft.ML.Data;

namespace OnnxBridge.Fixtures;

/// <summary>Pipelines that are saved with no input schema, so that only their stages tell the inputs' types.</summary>
public static class NoSchema
{
    public static IEnumerable<Fixture> All(MLContext ml, string root)
    {
        TransformsCatalog t = ml.Transforms;
        IEstimator<ITransformer> Trainer() => ml.Regression.Trainers.OnlineGradientDescent("Target", learningRate: 0.001f);
        Fixture Bare(string name, string api, string columns, IEstimator<ITransformer> estimator) =>
            new(name, api, columns, estimator) { Save = (model, _, path) => ml.Model.Save(model, (DataViewSchema?)null, path) };

        // Its input is a key, which the rows' files lack, so it is written here and not listed.
        IDataView rows = ml.Data.LoadFromEnumerable(Row.Make(400, seed: 1));
        IDataView keyed = t.Conversion.MapValueToKey("Key", "Colour").Fit(rows).Transform(rows);
        ITransformer onKeys = t.Conversion.MapKeyToVector("Key").Append(t.CopyColumns("Features", "Key")).Append(Trainer()).Fit(keyed);
        ml.Model.Save(onKeys, (DataViewSchema?)null, Path.Combine(Directory.CreateDirectory(Path.Combine(root, "bare_keys")).FullName, "model.zip"));

        yield return Bare(
            "bare_kept_columns",
            "Columns of several types, each transformed under a new name",
            "Counts Flag Int32 Target Text X",
            t.Conversion.ConvertType("Number", "Flag")
                .Append(t.Categorical.OneHotHashEncoding("Hashed", "Int32", numberOfBits: 3))
                .Append(t.Text.ProduceWordBags("Words", "Text", ngramLength: 1))
                .Append(t.Concatenate("Features", "X", "Words", "Counts", "Hashed", "Number"))
                .Append(t.NormalizeMinMax("Features"))
                .Append(Trainer()));
        yield return Bare(
            "bare_overwritten_columns",
            "Columns of several types, each transformed in place",
            "Pair Gaps Flag Int16 Colour Target",
            t.Categorical.OneHotEncoding([new("Pair"), new("Flag"), new("Int16")])
                .Append(t.ReplaceMissingValues("Gaps"))
                .Append(t.Categorical.OneHotHashEncoding("Colour", numberOfBits: 3))
                .Append(t.Concatenate("Features", "Pair", "Gaps", "Flag", "Int16", "Colour"))
                .Append(t.NormalizeMinMax("Features"))
                .Append(Trainer()));
        yield return Bare(
            "bare_overwritten_features",
            "A vector that is joined to a number under its own name",
            "Features X Kind",
            t.Conversion.MapValueToKey("Label", "Kind")
                .Append(t.Concatenate("Features", "Features", "X"))
                .Append(ml.MulticlassClassification.Trainers.LbfgsMaximumEntropy()));
        yield return Bare(
            "bare_trees",
            "Trees behind a normalizer",
            "Colour Gaps X Target",
            t.Categorical.OneHotEncoding("Colour")
                .Append(t.ReplaceMissingValues("Gaps"))
                .Append(t.Concatenate("Features", "Colour", "Gaps", "X"))
                .Append(t.NormalizeMeanVariance("Features", fixZero: false))
                .Append(ml.Regression.Trainers.FastTree("Target", numberOfTrees: 20)));
        yield return Bare(
            "bare_transforms",
            "Transforms with no trainer",
            "Features Double",
            t.NormalizeLpNorm("Features").Append(t.ProjectToPrincipalComponents("Out", "Features", rank: 2, seed: 1)).Append(t.NormalizeMinMax("Double")));
    }
}
