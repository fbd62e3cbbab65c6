using Microsoft.ML;
using Microsoft.ML.Trainers;
using Microsoft.ML.Trainers.FastTree;

namespace OnnxBridge.Fixtures;

/// <summary>Factorization machines, tree featurizers, kernel maps and expressions. ML.NET exports none of them.</summary>
public static class DerivedFeatures
{
    public static IEnumerable<Fixture> All(MLContext ml, string root) => [.. Factorization(ml), .. Trees(ml), .. Expressions(ml)];

    private static IEnumerable<Fixture> Factorization(MLContext ml)
    {
        const string Api = "FieldAwareFactorizationMachine";
        var hot = ml.Transforms.Categorical.OneHotEncoding([new("A", "Colour"), new("B", "Text")]);
        FieldAwareFactorizationMachineTrainer Machine(bool normalize, int dimensions, params string[] fields) =>
            ml.BinaryClassification.Trainers.FieldAwareFactorizationMachine(new FieldAwareFactorizationMachineTrainer.Options
            {
                FeatureColumnName = fields[0],
                ExtraFeatureColumns = fields[1..],
                LabelColumnName = "Flag",
                LatentDimension = dimensions,
                NormalizeFeatures = normalize,
                Shuffle = false,
            });

        yield return new("ffm", Api, "Features Flag", ml.BinaryClassification.Trainers.FieldAwareFactorizationMachine("Features", "Flag"));
        yield return new("ffm_fields", $"{Api}, of three fields", "Features Colour Text Flag", hot.Append(Machine(true, 6, "A", "Features", "B")));
        yield return new("ffm_one_hot", $"{Api}, of one-hot fields", "Colour Text Flag", hot.Append(Machine(true, 3, "A", "B")));
        yield return new("ffm_unnormalized", $"{Api}, not normalized", "Colour Text Flag", hot.Append(Machine(false, 12, "A", "B")));
        yield return new("kernel_map_wide", "ApproximatedKernelMap, of 12 features, with sines", "Features Counts",
            ml.Transforms.Concatenate("Wide", "Features", "Counts", "Features").Append(ml.Transforms.ApproximatedKernelMap("Out", "Wide", rank: 10, useCosAndSinBases: true)));
    }

    private static IEnumerable<Fixture> Trees(MLContext ml)
    {
        TransformsCatalog t = ml.Transforms;
        static T Columns<T>(T options, string input)
            where T : TreeEnsembleFeaturizationEstimatorBase.OptionsBase
        {
            (options.InputColumnName, options.TreesColumnName, options.LeavesColumnName, options.PathsColumnName) = (input, "Trees", "Leaves", "Paths");
            return options;
        }

        yield return new("tree_features_forest", "FeaturizeByFastForestBinary", "Features Flag", t.FeaturizeByFastForestBinary(Columns(
            new FastForestBinaryFeaturizationEstimator.Options { TrainerOptions = new() { LabelColumnName = "Flag", NumberOfTrees = 3, NumberOfThreads = 1 } }, "Features")));
        yield return new("tree_features_tweedie", "FeaturizeByFastTreeTweedie, with missing values", "Gaps Target", t.FeaturizeByFastTreeTweedie(Columns(
            new FastTreeTweedieFeaturizationEstimator.Options { TrainerOptions = new() { FeatureColumnName = "Gaps", LabelColumnName = "Target", NumberOfTrees = 3, NumberOfThreads = 1 } }, "Gaps")));
        yield return new("tree_features_categorical", "FeaturizeByFastTreeBinary, with categorical splits", "X Colour Flag",
            t.Categorical.OneHotEncoding("Hot", "Colour").Append(t.Concatenate("Features", "X", "Hot")).Append(t.FeaturizeByFastTreeBinary(Columns(
                new FastTreeBinaryFeaturizationEstimator.Options
                {
                    TrainerOptions = new() { LabelColumnName = "Flag", NumberOfTrees = 3, NumberOfThreads = 1, CategoricalSplit = true, MinimumExamplesForCategoricalSplit = 5 },
                },
                "Features"))));
        yield return new("tree_features_pretrained", "FeaturizeByPretrainTreeEnsemble, of LightGbm", "Gaps Target", data => t.FeaturizeByPretrainTreeEnsemble(Columns(
            new PretrainedTreeFeaturizationEstimator.Options { ModelParameters = ml.Regression.Trainers.LightGbm("Target", "Gaps", numberOfIterations: 3).Fit(data).Model }, "Gaps")).Fit(data));
    }

    private static IEnumerable<Fixture> Expressions(MLContext ml)
    {
        Fixture Of(string name, string subject, string columns, string parameters, params string[] bodies) => new(
            $"expression_{name}", $"Expression, {subject}", columns, bodies.Select((body, place) =>
                ml.Transforms.Expression($"Out{place}", $"({parameters}) => {body}", columns.Split(' '))).Aggregate(
                    new Microsoft.ML.Data.EstimatorChain<ITransformer>(), (chain, next) => chain.Append<ITransformer>(next)));

        yield return Of("arithmetic", "arithmetic on a vector", "X Gaps Double", "x, v, d",
            "(v ?? -1) * x / 3 - x % 0.7", "with(s = v + d; s * s + 2 ^ x)", "min(v, x) + max(v, 0) + sign(v)", "x + 0", "7");
        yield return Of("conditions", "comparisons and conditions", "X Single Flag Colour", "x, s, flag, c",
            "-1 < x <= s ? x : flag and not isna(x) ? 1 : 2", "x != s != 0 or (x >= s ? flag : x == s)", "c == \"red\" ? \"warm\" : c");
        yield return Of("integers", "integers", "Int32 Int64", "i, n",
            "i + i + 2000000000", "n * 3 / 7 % 1000003 - i % -5", "i > 0 ? 2000000000 / i : i / 2.0", "(i % 50) ^ (i % 9)", "single(max(n, i)) + int(i % 10 / 2.0)");
        yield return Of("functions", "math functions", "Features Double", "v, d",
            "log(abs(v)) + sqrt(v)", "exp(-v)", "exp(d)", "tanh(d)", "cosh(v)", "asin(v)", "floor(v) + ceil(v * 2) + round(v * 4) + trunc(d * 7)", "sin(v) + cos(v) + tanh(v) + atan(v) + cos(d)", "log(v, d)", "sinh(d)", "tand(d) + deg(v)");
        yield return Of("text", "text functions", "Colour", "c", "len(c)");
    }
}
