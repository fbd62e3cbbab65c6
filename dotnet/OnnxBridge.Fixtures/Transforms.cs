using System.Reflection;
using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Runtime;
using Microsoft.ML.Transforms;
using Microsoft.ML.Transforms.Text;
using Norm = Microsoft.ML.Transforms.LpNormNormalizingEstimatorBase.NormFunction;
using OneHot = Microsoft.ML.Transforms.OneHotEncodingEstimator.OutputKind;
using Replacement = Microsoft.ML.Transforms.MissingValueReplacingEstimator.ReplacementMode;

namespace OnnxBridge.Fixtures;

public static class Transforms
{
    private static readonly string[] Scalars = ["Flag", "Int8", "UInt8", "Int16", "UInt16", "Int32", "UInt32", "Int64", "UInt64", "Single", "Double", "Colour"];

    public static IEnumerable<Fixture> All(MLContext ml, string root) => [.. Columns(ml), .. Keys(ml), .. Numbers(ml), .. Text(ml, root), .. Optional(ml)];

    private static DataKind Kind(Type type) => Enum.TryParse(type.Name, out DataKind kind) ? kind : DataKind.String;

    private static string TypeOf(string column) => column switch { "Flag" => "bool", "Colour" => "text", _ => column.ToLowerInvariant() };

    private static IEnumerable<Fixture> Columns(MLContext ml)
    {
        TransformsCatalog t = ml.Transforms;
        yield return new("concatenate", "Concatenate, of floats", "X Features", t.Concatenate("Out", "X", "Features"));
        yield return new("concatenate_int", "Concatenate, of ints", "Int32", t.Concatenate("Out", "Int32", "Int32"));
        yield return new("concatenate_double", "Concatenate, of doubles", "Double", t.Concatenate("Out", "Double", "Double"));
        yield return new("concatenate_text", "Concatenate, of text", "Colour Kind", t.Concatenate("Out", "Colour", "Kind"));
        yield return new("copy_columns", "CopyColumns, of each type", string.Join(' ', [.. Scalars, "Features", "Pair"]), Scalars
            .Aggregate(t.CopyColumns("Features2", "Features").Append(t.CopyColumns("Pair2", "Pair")), (chain, name) => chain.Append(t.CopyColumns(name + "2", name))));
        yield return new("select_columns", "SelectColumns", "X Colour", t.SelectColumns("X"));
        yield return new("drop_columns", "DropColumns", "X Colour", t.DropColumns("X"));
        foreach ((string from, DataKind to) in new[]
        {
            ("Int32", DataKind.Single), ("Single", DataKind.Double), ("Double", DataKind.Single), ("Flag", DataKind.Single),
            ("Int16", DataKind.Int64), ("UInt8", DataKind.UInt64), ("Single", DataKind.String),
        })
        {
            string name = to.ToString().ToLowerInvariant();
            yield return new($"convert_{TypeOf(from)}_to_{name}", $"ConvertType, {TypeOf(from)} to {name}", from, t.Conversion.ConvertType("Out", from, to));
        }
    }

    private static IEnumerable<Fixture> Keys(MLContext ml)
    {
        TransformsCatalog.ConversionTransforms c = ml.Transforms.Conversion;
        foreach (string column in Scalars.Append("Pair"))
        {
            string type = column == "Pair" ? "vector" : TypeOf(column);
            yield return new($"value_to_key_{type}", $"MapValueToKey, of {type}", column, c.MapValueToKey("Out", column));
            yield return new($"hash_{type}", $"Hash, of {type}", column, c.Hash("Out", column));
        }

        IEstimator<ITransformer> ToKey(string column) => c.MapValueToKey("Key", column);
        yield return new("key_to_value", "MapKeyToValue", "Kind", ToKey("Kind").Append(c.MapKeyToValue("Out", "Key")));
        yield return new("key_to_value_unseen", "MapKeyToValue, of the missing key to text", "Colour", ToKey("Colour").Append(c.MapKeyToValue("Out", "Key")));
        yield return new("key_to_number_unseen", "MapKeyToValue, of the missing key to a float", "Single", ToKey("Single").Append(c.MapKeyToValue("Out", "Key")));
        yield return new("key_to_vector", "MapKeyToVector", "Colour", ToKey("Colour").Append(c.MapKeyToVector("Out", "Key")));
        yield return new("key_to_counts", "MapKeyToVector(outputCountVector)", "Pair", ToKey("Pair").Append(c.MapKeyToVector("Out", "Key", true)));
        yield return new("key_to_binary_vector", "MapKeyToBinaryVector", "Colour", ToKey("Colour").Append(c.MapKeyToBinaryVector("Out", "Key")));
        yield return new("map_value_text_to_float", "MapValue, text to float", "Colour", c.MapValue("Out", new Dictionary<string, float> { ["red"] = 1, ["blue"] = 2 }, "Colour"));
        yield return new("map_value_text_to_bool", "MapValue, text to bool", "Colour", c.MapValue("Out", new Dictionary<string, bool> { ["red"] = true }, "Colour"));
        yield return new("map_value_int_to_text", "MapValue, int to text", "Int16", c.MapValue("Out", new Dictionary<short, string> { [0] = "zero" }, "Int16"));
        yield return new("map_value_double_to_text", "MapValue, double to text", "Double", c.MapValue("Out", new Dictionary<double, string> { [1e-9 + 1e-18] = "near", [0] = "zero" }, "Double"));
        yield return new("map_value_text_to_text", "MapValue, text to text", "Colour", c.MapValue("Out", new Dictionary<string, string> { ["red"] = "rot" }, "Colour"));
        foreach (OneHot kind in Enum.GetValues<OneHot>())
        {
            string name = kind.ToString().ToLowerInvariant();
            yield return new($"one_hot_{name}", $"OneHotEncoding({kind})", "Colour", ml.Transforms.Categorical.OneHotEncoding("Out", "Colour", kind));
        }

        yield return new("one_hot_vector", "OneHotEncoding, of a vector", "Pair", ml.Transforms.Categorical.OneHotEncoding("Out", "Pair"));
        yield return new("one_hot_hash", "OneHotHashEncoding", "Colour", ml.Transforms.Categorical.OneHotHashEncoding("Out", "Colour", numberOfBits: 5));
        yield return new("one_hot_hash_vector", "OneHotHashEncoding, of a vector", "Pair", ml.Transforms.Categorical.OneHotHashEncoding("Out", "Pair", numberOfBits: 5));
    }

    private static IEnumerable<Fixture> Numbers(MLContext ml)
    {
        TransformsCatalog t = ml.Transforms;
        const string f = "Features";
        yield return new("normalize_min_max", "NormalizeMinMax", f, t.NormalizeMinMax(f));
        yield return new("normalize_min_max_double", "NormalizeMinMax, of a double", "Double", t.NormalizeMinMax("Double"));
        yield return new("normalize_mean_variance", "NormalizeMeanVariance", f, t.NormalizeMeanVariance(f, fixZero: false));
        yield return new("normalize_cdf", "NormalizeMeanVariance(useCdf)", f, t.NormalizeMeanVariance("Out", f, useCdf: true));
        yield return new("normalize_log_mean_variance", "NormalizeLogMeanVariance(useCdf: false)", "Counts", t.NormalizeLogMeanVariance("Out", "Counts", useCdf: false));
        yield return new("normalize_log_cdf", "NormalizeLogMeanVariance", "Counts", t.NormalizeLogMeanVariance("Out", "Counts"));
        yield return new("normalize_robust", "NormalizeRobustScaling", f, t.NormalizeRobustScaling(f));
        yield return new("normalize_binning", "NormalizeBinning", f, t.NormalizeBinning("Out", f, maximumBinCount: 8));
        yield return new("normalize_supervised_binning", "NormalizeSupervisedBinning", "Features Flag", t.NormalizeSupervisedBinning("Out", f, "Flag"));
        foreach (Norm norm in Enum.GetValues<Norm>())
        {
            yield return new($"lpnorm_{norm.ToString().ToLowerInvariant()}", $"NormalizeLpNorm({norm})", "Features Flag", t.CopyColumns("Out", f)
                .Append(t.NormalizeLpNorm("Out", norm: norm)).Append(ml.BinaryClassification.Trainers.AveragedPerceptron("Flag", "Out")));
        }

        yield return new("lpnorm_zero_mean", "NormalizeLpNorm(ensureZeroMean)", f, t.NormalizeLpNorm(f, ensureZeroMean: true));
        yield return new("global_contrast", "NormalizeGlobalContrast", f, t.NormalizeGlobalContrast(f));
        yield return new("global_contrast_deviation", "NormalizeGlobalContrast(ensureUnitStandardDeviation)", f, t.NormalizeGlobalContrast(f, ensureUnitStandardDeviation: true, scale: 2));
        foreach (Replacement mode in Enum.GetValues<Replacement>())
        {
            yield return new($"replace_missing_{mode.ToString().ToLowerInvariant()}", $"ReplaceMissingValues({mode})", "Gaps", t.ReplaceMissingValues("Out", "Gaps", mode));
        }

        yield return new("replace_missing_double", "ReplaceMissingValues, of a double", "Double", t.ReplaceMissingValues("Out", "Double"));
        yield return new("indicate_missing", "IndicateMissingValues", "Gaps", t.IndicateMissingValues("Out", "Gaps"));
        yield return new("select_by_count", "SelectFeaturesBasedOnCount", "Counts", t.FeatureSelection.SelectFeaturesBasedOnCount("Out", "Counts", 100));
        yield return new("select_by_information", "SelectFeaturesBasedOnMutualInformation", "Features Flag", t.FeatureSelection.SelectFeaturesBasedOnMutualInformation("Out", f, "Flag", 2));
        yield return new("indicate_missing_double", "IndicateMissingValues, of a double", "Double", t.IndicateMissingValues("Out", "Double"));
        yield return new("normalize_overwriting", "NormalizeMinMax, of a column that it also overwrites", f, t.NormalizeMinMax([new(f), new("Out", f)]));
        yield return new("pca_in_place", "ProjectToPrincipalComponents, in place", f, t.ProjectToPrincipalComponents(f, rank: 2, overSampling: 1, seed: 1));
        yield return new("tree_features", "FeaturizeByFastTreeRegression", "Features Target", t.FeaturizeByFastTreeRegression(new()
        {
            InputColumnName = f,
            LeavesColumnName = "Out",
            TrainerOptions = new() { LabelColumnName = "Target", NumberOfTrees = 2, NumberOfThreads = 1 },
        }));
        yield return new("pca", "ProjectToPrincipalComponents", f, t.ProjectToPrincipalComponents("Out", f, rank: 2, overSampling: 1, seed: 1));
        yield return new("kernel_map", "ApproximatedKernelMap", f, t.ApproximatedKernelMap("Out", f, rank: 4));
    }

    private static IEnumerable<Fixture> Text(MLContext ml, string root)
    {
        TransformsCatalog.TextTransforms t = ml.Transforms.Text;
        IEstimator<ITransformer> Words() => t.TokenizeIntoWords("Words", "Text");
        IEstimator<ITransformer> Keys() => Words().Append(ml.Transforms.Conversion.MapValueToKey("Words"));
        IEstimator<ITransformer> Classifier() => ml.BinaryClassification.Trainers.AveragedPerceptron("Flag", "Out");
        yield return new("normalize_text_case", "NormalizeText(keepDiacritics)", "Text", t.NormalizeText("Out", "Text", keepDiacritics: true));
        yield return new("normalize_text_none", "NormalizeText(None, keepDiacritics)", "Text", t.NormalizeText("Out", "Text", TextNormalizingEstimator.CaseMode.None, keepDiacritics: true));
        yield return new("normalize_text", "NormalizeText", "Text", t.NormalizeText("Out", "Text"));
        yield return new("normalize_text_in_place", "NormalizeText, in place", "Colour Flag", t.NormalizeText("Colour")
            .Append(ml.Transforms.Categorical.OneHotEncoding("Colour")).Append(ml.Transforms.Concatenate("Out", "Colour")).Append(Classifier()));
        yield return new("one_hot_into_linear", "OneHotEncoding, straight into a linear trainer", "Colour Flag", ml.Transforms.Categorical.OneHotEncoding("Out", "Colour").Append(Classifier()));
        yield return new("word_tokens", "TokenizeIntoWords", "Text", Words());
        yield return new("character_tokens", "TokenizeIntoCharactersAsKeys", "Text", t.TokenizeIntoCharactersAsKeys("Out", "Text"));
        yield return new("stop_words", "RemoveStopWords", "Text", Words().Append(t.RemoveStopWords("Out", "Words", "the", "a")));
        yield return new("default_stop_words", "RemoveDefaultStopWords", "Text", Words().Append(t.RemoveDefaultStopWords("Out", "Words")));
        foreach (NgramExtractingEstimator.WeightingCriteria weighting in Enum.GetValues<NgramExtractingEstimator.WeightingCriteria>())
        {
            yield return new($"ngrams_{weighting.ToString().ToLowerInvariant()}", $"ProduceNgrams({weighting}, useAllLengths: false)", "Text", Keys().Append(t.ProduceNgrams("Out", "Words", useAllLengths: false, weighting: weighting)));
        }

        yield return new("ngrams_skip", "ProduceNgrams(skipLength: 1, useAllLengths: false)", "Text", Keys().Append(t.ProduceNgrams("Out", "Words", skipLength: 1, useAllLengths: false)));
        yield return new("ngrams_default", "ProduceNgrams", "Text", Keys().Append(t.ProduceNgrams("Out", "Words")));
        yield return new("word_bags", "ProduceWordBags(ngramLength: 1)", "Text Flag", t.ProduceWordBags("Out", "Text", ngramLength: 1).Append(Classifier()));
        yield return new("word_bags_default", "ProduceWordBags", "Text", t.ProduceWordBags("Out", "Text"));
        foreach (var weighting in new[] { NgramExtractingEstimator.WeightingCriteria.Idf, NgramExtractingEstimator.WeightingCriteria.TfIdf })
        {
            yield return new($"word_bags_{weighting.ToString().ToLowerInvariant()}", $"ProduceWordBags({weighting})", "Text", t.ProduceWordBags("Out", "Text", weighting: weighting));
        }

        yield return new("hashed_word_bags", "ProduceHashedWordBags", "Text", t.ProduceHashedWordBags("Out", "Text", numberOfBits: 6));
        yield return new("hashed_word_bags_skip", "ProduceHashedWordBags(ngramLength: 3, skipLength: 1, useOrderedHashing: false)", "Text",
            t.ProduceHashedWordBags("Out", "Text", numberOfBits: 6, ngramLength: 3, skipLength: 1, useOrderedHashing: false));
        yield return new("featurize_text_default", "FeaturizeText", "Text", t.FeaturizeText("Out", "Text"));
        yield return new("featurize_text_plain", "FeaturizeText(KeepDiacritics, CaseMode.None)", "Text", t.FeaturizeText(
            "Out", new TextFeaturizingEstimator.Options { KeepDiacritics = true, CaseMode = TextNormalizingEstimator.CaseMode.None }, "Text"));
        string vectors = Path.GetFullPath(Path.Combine(root, "vectors.txt"));
        File.WriteAllLines(vectors, ["3 2", "the 0.5 1", "dog -1 2", "fish 3 0.25"]);
        yield return new("word_embedding", "ApplyWordEmbedding", "Text", Words().Append(t.ApplyWordEmbedding("Out", vectors, "Words")));
    }

    // The transform is internal, and can be saved only in the format of ML.NET's older tools, as their models hold it.
    private static IEnumerable<Fixture> Optional(MLContext ml) => Scalars.Select(column => new Fixture(
        $"optional_{TypeOf(column)}", $"OptionalColumnTransform, of {TypeOf(column)}", $"X {column}", _ => new TransformerChain<ITransformer>())
    {
        Save = (_, data, path) =>
        {
            const BindingFlags any = BindingFlags.Instance | BindingFlags.Static | BindingFlags.Public | BindingFlags.NonPublic;
            Type optional = typeof(OneHotEncodingEstimator).Assembly.GetType("Microsoft.ML.Transforms.OptionalColumnTransform", true)!;
            Type writers = typeof(ITransformer).Assembly.GetType("Microsoft.ML.RepositoryWriter", true)!;
            Type saving = typeof(MLContext).Assembly.GetType("Microsoft.ML.Data.TrainUtils", true)!;
            IDataView source = ml.Data.CreateTextLoader([.. data.Schema.Select(c => new TextLoader.Column(c.Name, Kind(c.Type.RawType), c.Index))]).Load(new MultiFileSource(null));
            object view = optional.GetConstructor(any, [typeof(IHostEnvironment), typeof(IDataView), typeof(string[])])!.Invoke([ml, source, new[] { column }]);
            using var zip = new MemoryStream();
            using (var writer = (IDisposable)writers.GetMethod("CreateNew", any)!.Invoke(null, [zip, null, true])!)
            {
                saving.GetMethod("SaveDataPipe", any)!.Invoke(null, [ml, writer, view, false]);
                writers.GetMethod("Commit", any)!.Invoke(writer, null);
            }

            File.WriteAllBytes(path, zip.ToArray());
        },
    });
}
