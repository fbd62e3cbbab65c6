using Microsoft.ML;
using Microsoft.ML.Trainers;
using Microsoft.ML.Trainers.FastTree;
using Microsoft.ML.Trainers.LightGbm;

namespace OnnxBridge.Fixtures;

/// <summary>OneVersusAll and PairwiseCoupling over each kind of binary model, and models with tiny probabilities.</summary>
public static class MulticlassFromBinary
{
    public static IEnumerable<Fixture> All(MLContext ml, string root)
    {
        BinaryClassificationCatalog.BinaryClassificationTrainers b = ml.BinaryClassification.Trainers;
        MulticlassClassificationCatalog.MulticlassClassificationTrainers t = ml.MulticlassClassification.Trainers;
        IEstimator<ITransformer> Labelled(IEstimator<ITransformer> trainer) => ml.Transforms.Conversion.MapValueToKey("Label", "Kind")
            .Append(trainer).Append(ml.Transforms.Conversion.MapKeyToValue("PredictedLabel"));
        Fixture Of(string name, string api, IEstimator<ITransformer> trainer) => new(name, api, "Features Kind", Labelled(trainer));

        GamBinaryTrainer gam = b.Gam(new GamBinaryTrainer.Options { NumberOfIterations = 20, MaximumBinCountPerFeature = 16, LearningRate = 0.1, NumberOfThreads = 1 });
        LdSvmTrainer svm = b.LdSvm(numberOfIterations: 20);
        FastForestBinaryTrainer forest = b.FastForest(Trainers.Small(new FastForestBinaryTrainer.Options()));
        yield return Of("one_versus_all_gam", "OneVersusAll(Gam)", t.OneVersusAll(gam));
        yield return Of("one_versus_all_gam_raw", "OneVersusAll(Gam, useProbabilities: false)", t.OneVersusAll(gam, useProbabilities: false));
        yield return Of("one_versus_all_ldsvm", "OneVersusAll(LdSvm)", t.OneVersusAll(svm));
        yield return Of("one_versus_all_ldsvm_raw", "OneVersusAll(LdSvm, useProbabilities: false)", t.OneVersusAll(svm, useProbabilities: false));
        yield return Of("one_versus_all_forest_raw", "OneVersusAll(FastForest, useProbabilities: false)", t.OneVersusAll(forest, useProbabilities: false));
        yield return Of("pairwise_coupling_gam", "PairwiseCoupling(Gam)", t.PairwiseCoupling(gam));
        yield return Of("pairwise_coupling_ldsvm", "PairwiseCoupling(LdSvm)", t.PairwiseCoupling(svm));
        yield return Of("pairwise_coupling_forest", "PairwiseCoupling(FastForest)", t.PairwiseCoupling(forest));
        yield return new("pairwise_coupling_categorical", "PairwiseCoupling(LightGbm(UseCategoricalSplit))", "X Colour Kind", ml.Transforms.Categorical.OneHotEncoding("Colour")
            .Append(ml.Transforms.Concatenate("Features", "Colour", "X")).Append(Labelled(t.PairwiseCoupling(b.LightGbm(new LightGbmBinaryTrainer.Options
            { UseCategoricalSplit = true, MinimumExampleCountPerGroup = 5, CategoricalSmoothing = 1, NumberOfIterations = 8, NumberOfThreads = 1 })))));

        // Trees that are fitted too closely leave rows that no class claims.
        yield return Of("one_versus_all_sure_trees", "OneVersusAll(FastTree), overfitted", t.OneVersusAll(b.FastTree(
            new FastTreeBinaryTrainer.Options { NumberOfTrees = 20, LearningRate = 2, MinimumExampleCountPerLeaf = 2, NumberOfThreads = 1 })));
        yield return Of("lightgbm_softmax", "LightGbm(UseSoftmax), with large scores", t.LightGbm(
            new LightGbmMulticlassTrainer.Options { UseSoftmax = true, LearningRate = 40, NumberOfIterations = 2, NumberOfThreads = 1 }));
        yield return new("log_of_probability", "Calibrators.Platt, then the logarithm of Probability", "Features Flag", b.AveragedPerceptron("Flag")
            .Append(ml.BinaryClassification.Calibrators.Platt(-4, 0)).Append(ml.Transforms.NormalizeLogMeanVariance("Rank", "Probability")));
    }
}
