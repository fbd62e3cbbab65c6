using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Trainers;
using Microsoft.ML.Trainers.FastTree;
using Microsoft.ML.Trainers.LightGbm;

namespace OnnxBridge.Fixtures;

/// <summary>The pipelines that Model Builder and AutoML write: their featurizers, before each of their trainers.</summary>
public static class ModelBuilder
{
    private const int Trees = 8, Passes = 20;

    public static IEnumerable<Fixture> All(MLContext ml, string root) => [.. Regression(ml), .. Binary(ml), .. Multiclass(ml)];

    /// <summary>AutoML tries both encodings of categories, so each task has both. Its linear trainers follow NormalizeMinMax.</summary>
    private static IEstimator<ITransformer> Features(MLContext ml, bool hashed, bool normalized)
    {
        TransformsCatalog t = ml.Transforms;
        InputOutputColumnPair[] categories = [new("City"), new("Colour")];
        IEstimator<ITransformer> encoding = hashed ? t.Categorical.OneHotHashEncoding(categories, numberOfBits: 8) : t.Categorical.OneHotEncoding(categories);
        IEstimator<ITransformer> features = encoding
            .Append(t.Conversion.ConvertType("Int16"))
            .Append(t.ReplaceMissingValues([new InputOutputColumnPair("X"), new InputOutputColumnPair("Gaps")]))
            .Append(t.Text.FeaturizeText("Messy"))
            .Append(t.Concatenate("Features", "City", "Colour", "Int16", "X", "Gaps", "Messy"));
        return normalized ? features.Append(t.NormalizeMinMax("Features")) : features;
    }

    private static Fixture Of(MLContext ml, string name, string api, string label, IEstimator<ITransformer> trainer, bool hashed)
    {
        bool linear = !api.Contains("Fast", StringComparison.Ordinal) && !api.Contains("LightGbm", StringComparison.Ordinal);
        return new($"builder_{name}", hashed ? $"{api}, with OneHotHashEncoding" : api, $"City Colour Int16 X Gaps Messy {label}", Features(ml, hashed, linear).Append(trainer));
    }

    private static IEnumerable<Fixture> Regression(MLContext ml)
    {
        const string label = "Target";
        RegressionCatalog.RegressionTrainers t = ml.Regression.Trainers;
        Fixture With(string name, string api, IEstimator<ITransformer> trainer, bool hashed = false) => Of(ml, $"regression_{name}", $"Regression: {api}", label, trainer, hashed);
        yield return With("sdca", "Sdca", t.Sdca(new SdcaRegressionTrainer.Options { LabelColumnName = label, NumberOfThreads = 1, MaximumNumberOfIterations = Passes }), hashed: true);
        yield return With("poisson", "LbfgsPoissonRegression", t.LbfgsPoissonRegression(new LbfgsPoissonRegressionTrainer.Options { LabelColumnName = label, NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return With("fasttree", "FastTree", t.FastTree(Trainers.Small(new FastTreeRegressionTrainer.Options { LabelColumnName = label })));
        yield return With("tweedie", "FastTreeTweedie", t.FastTreeTweedie(Trainers.Small(new FastTreeTweedieTrainer.Options { LabelColumnName = label })));
        yield return With("fastforest", "FastForest", t.FastForest(Trainers.Small(new FastForestRegressionTrainer.Options { LabelColumnName = label })), hashed: true);
        yield return With("lightgbm", "LightGbm", t.LightGbm(new LightGbmRegressionTrainer.Options { LabelColumnName = label, NumberOfIterations = Trees, NumberOfThreads = 1 }));

        // Hashes of 16 bits, the default, and splits on sets of them.
        yield return new("builder_regression_hashed_splits", "Regression: LightGbm(UseCategoricalSplit), with OneHotHashEncoding", "X Colour City Text Target",
            ml.Transforms.Categorical.OneHotHashEncoding([new InputOutputColumnPair("City"), new InputOutputColumnPair("Text")])
            .Append(ml.Transforms.Categorical.OneHotEncoding("Colour")).Append(ml.Transforms.Concatenate("Features", "X", "City", "Colour", "Text"))
            .Append(t.LightGbm(new LightGbmRegressionTrainer.Options
            { LabelColumnName = label, BatchSize = 400, UseCategoricalSplit = true, MinimumExampleCountPerGroup = 1, CategoricalSmoothing = 1, NumberOfIterations = Trees, NumberOfThreads = 1 })));
    }

    private static IEnumerable<Fixture> Binary(MLContext ml)
    {
        const string label = "Flag";
        BinaryClassificationCatalog.BinaryClassificationTrainers t = ml.BinaryClassification.Trainers;
        Fixture With(string name, string api, IEstimator<ITransformer> trainer, bool hashed = false) => Of(ml, $"binary_{name}", $"Binary: {api}", label, trainer, hashed);
        yield return With("sdca", "SdcaLogisticRegression", Sdca(ml, label));
        yield return With("lbfgs", "LbfgsLogisticRegression", Lbfgs(ml, label), hashed: true);
        yield return With("fasttree", "FastTree", t.FastTree(Trainers.Small(new FastTreeBinaryTrainer.Options { LabelColumnName = label })));
        yield return With("fastforest", "FastForest, Calibrators.Naive", t.FastForest(Trainers.Small(new FastForestBinaryTrainer.Options { LabelColumnName = label }))
            .Append(ml.BinaryClassification.Calibrators.Naive(label)));
        yield return With("lightgbm", "LightGbm", t.LightGbm(new LightGbmBinaryTrainer.Options { LabelColumnName = label, NumberOfIterations = Trees, NumberOfThreads = 1 }), hashed: true);
    }

    private static IEnumerable<Fixture> Multiclass(MLContext ml)
    {
        const string label = "Kind";
        BinaryClassificationCatalog.BinaryClassificationTrainers b = ml.BinaryClassification.Trainers;
        MulticlassClassificationCatalog.MulticlassClassificationTrainers t = ml.MulticlassClassification.Trainers;
        Fixture With(string name, string api, IEstimator<ITransformer> trainer, bool hashed = false) => Of(ml, $"multiclass_{name}", $"Multiclass: {api}", label,
            ml.Transforms.Conversion.MapValueToKey(label).Append(trainer).Append(ml.Transforms.Conversion.MapKeyToValue("PredictedLabel")), hashed);
        yield return With("sdca", "SdcaMaximumEntropy", t.SdcaMaximumEntropy(new SdcaMaximumEntropyMulticlassTrainer.Options { LabelColumnName = label, NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return With("lbfgs", "LbfgsMaximumEntropy", t.LbfgsMaximumEntropy(new LbfgsMaximumEntropyMulticlassTrainer.Options { LabelColumnName = label, NumberOfThreads = 1, MaximumNumberOfIterations = Passes }), hashed: true);

        // LightGbm turns these two options on by itself from 50,000 rows.
        yield return With("lightgbm", "LightGbm(UseSoftmax, UseCategoricalSplit)", t.LightGbm(new LightGbmMulticlassTrainer.Options
        { LabelColumnName = label, UseSoftmax = true, UseCategoricalSplit = true, MinimumExampleCountPerGroup = 5, CategoricalSmoothing = 1, NumberOfIterations = Trees, NumberOfThreads = 1 }));
        yield return With("ova_sdca", "OneVersusAll(SdcaLogisticRegression)", t.OneVersusAll(Sdca(ml, label), label), hashed: true);
        yield return With("ova_lbfgs", "OneVersusAll(LbfgsLogisticRegression)", t.OneVersusAll(Lbfgs(ml, label), label));
        yield return With("ova_perceptron", "OneVersusAll(AveragedPerceptron)", t.OneVersusAll(b.AveragedPerceptron(label), label));
        yield return With("ova_fasttree", "OneVersusAll(FastTree)", t.OneVersusAll(b.FastTree(Trainers.Small(new FastTreeBinaryTrainer.Options { LabelColumnName = label })), label));
        yield return With("ova_fastforest", "OneVersusAll(FastForest)", t.OneVersusAll(b.FastForest(Trainers.Small(new FastForestBinaryTrainer.Options { LabelColumnName = label })), label));
    }

    private static SdcaLogisticRegressionBinaryTrainer Sdca(MLContext ml, string label) => ml.BinaryClassification.Trainers.SdcaLogisticRegression(
        new SdcaLogisticRegressionBinaryTrainer.Options { LabelColumnName = label, NumberOfThreads = 1, MaximumNumberOfIterations = Passes });

    private static LbfgsLogisticRegressionBinaryTrainer Lbfgs(MLContext ml, string label) => ml.BinaryClassification.Trainers.LbfgsLogisticRegression(
        new LbfgsLogisticRegressionBinaryTrainer.Options { LabelColumnName = label, NumberOfThreads = 1, MaximumNumberOfIterations = Passes });
}
