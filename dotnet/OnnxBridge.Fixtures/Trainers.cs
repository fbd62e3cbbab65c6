using Microsoft.ML;
using Microsoft.ML.Trainers;
using Microsoft.ML.Trainers.FastTree;
using Microsoft.ML.Trainers.LightGbm;

namespace OnnxBridge.Fixtures;

/// <summary>Those that can use several threads are held to one, so that each run trains the same model.</summary>
public static class Trainers
{
    private const int Trees = 8, Leaves = 6, Passes = 20;

    public static IEnumerable<Fixture> All(MLContext ml, string root) => [.. Regression(ml), .. Binary(ml), .. Multiclass(ml), .. Others(ml)];

    internal static T Small<T>(T options)
        where T : TreeOptions
    {
        (options.NumberOfTrees, options.NumberOfLeaves, options.NumberOfThreads) = (Trees, Leaves, 1);
        return options;
    }

    private static IEstimator<ITransformer> Categories(MLContext ml) =>
        ml.Transforms.Categorical.OneHotEncoding("Colour").Append(ml.Transforms.Concatenate("Features", "Colour", "X"));

    private static IEnumerable<Fixture> Regression(MLContext ml)
    {
        RegressionCatalog.RegressionTrainers t = ml.Regression.Trainers;
        IEstimator<ITransformer> label = ml.Transforms.CopyColumns("Label", "Target");
        Fixture Of(string name, string api, IEstimator<ITransformer> trainer) => new(name, $"Regression: {api}", "Features Target", label.Append(trainer));
        yield return Of("sdca_regression", "Sdca", t.Sdca(new SdcaRegressionTrainer.Options { NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return Of("online_gradient_descent", "OnlineGradientDescent", t.OnlineGradientDescent(learningRate: 0.01f));
        yield return Of("poisson", "LbfgsPoissonRegression", t.LbfgsPoissonRegression(new LbfgsPoissonRegressionTrainer.Options { NumberOfThreads = 1 }));
        yield return Of("fasttree_regression", "FastTree", t.FastTree(Small(new FastTreeRegressionTrainer.Options())));
        yield return Of("fasttree_tweedie", "FastTreeTweedie", t.FastTreeTweedie(Small(new FastTreeTweedieTrainer.Options())));
        yield return Of("fastforest_regression", "FastForest", t.FastForest(Small(new FastForestRegressionTrainer.Options())));
        yield return Of("lightgbm_regression", "LightGbm", t.LightGbm(new LightGbmRegressionTrainer.Options { NumberOfIterations = Trees, NumberOfThreads = 1 }));
        yield return Of("gam_regression", "Gam", t.Gam(numberOfIterations: Passes));
        yield return new("lightgbm_missing", "Regression: LightGbm, with missing values", "Gaps Target", label.Append(t.LightGbm(
            new LightGbmRegressionTrainer.Options { FeatureColumnName = "Gaps", NumberOfIterations = Trees, NumberOfThreads = 1 })));
        yield return new("lightgbm_categorical", "Regression: LightGbm(UseCategoricalSplit)", "X Colour Target", label.Append(Categories(ml)).Append(t.LightGbm(
            new LightGbmRegressionTrainer.Options { UseCategoricalSplit = true, MinimumExampleCountPerGroup = 5, CategoricalSmoothing = 1, NumberOfIterations = Trees, NumberOfThreads = 1 })));
        yield return new("fasttree_categorical", "Regression: FastTree(CategoricalSplit)", "X Colour Target", label.Append(Categories(ml)).Append(t.FastTree(
            Small(new FastTreeRegressionTrainer.Options { CategoricalSplit = true, MinimumExamplesForCategoricalSplit = 5 }))));
    }

    private static IEnumerable<Fixture> Binary(MLContext ml)
    {
        BinaryClassificationCatalog.BinaryClassificationTrainers t = ml.BinaryClassification.Trainers;
        BinaryClassificationCatalog.CalibratorsCatalog calibrators = ml.BinaryClassification.Calibrators;
        Fixture Of(string name, string api, IEstimator<ITransformer> trainer) =>
            new(name, $"Binary: {api}", "Features Flag", ml.Transforms.CopyColumns("Label", "Flag").Append(trainer));
        yield return Of("averaged_perceptron", "AveragedPerceptron", t.AveragedPerceptron());
        yield return Of("linear_svm", "LinearSvm", t.LinearSvm());
        yield return Of("lbfgs_logistic", "LbfgsLogisticRegression", t.LbfgsLogisticRegression(new LbfgsLogisticRegressionBinaryTrainer.Options { NumberOfThreads = 1 }));
        yield return Of("sdca_logistic", "SdcaLogisticRegression", t.SdcaLogisticRegression(new SdcaLogisticRegressionBinaryTrainer.Options { NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return Of("sdca_non_calibrated", "SdcaNonCalibrated", t.SdcaNonCalibrated(new SdcaNonCalibratedBinaryTrainer.Options { NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return Of("sgd_calibrated", "SgdCalibrated", t.SgdCalibrated(new SgdCalibratedTrainer.Options { NumberOfThreads = 1 }));
        yield return Of("sgd_non_calibrated", "SgdNonCalibrated", t.SgdNonCalibrated(new SgdNonCalibratedTrainer.Options { NumberOfThreads = 1 }));
        yield return Of("prior", "Prior", t.Prior());
        yield return Of("fasttree_binary", "FastTree", t.FastTree(Small(new FastTreeBinaryTrainer.Options())));
        yield return Of("fastforest_binary", "FastForest", t.FastForest(Small(new FastForestBinaryTrainer.Options())));
        yield return Of("lightgbm_binary", "LightGbm", t.LightGbm(new LightGbmBinaryTrainer.Options { NumberOfIterations = Trees, NumberOfThreads = 1 }));
        yield return Of("ldsvm", "LdSvm", t.LdSvm(numberOfIterations: Passes));
        yield return Of("platt", "Calibrators.Platt", t.AveragedPerceptron().Append(calibrators.Platt()));
        yield return Of("fixed_platt", "Calibrators.Platt(slope, offset)", t.AveragedPerceptron().Append(calibrators.Platt(-1, 0.25)));
        yield return Of("naive_calibrator", "Calibrators.Naive", t.AveragedPerceptron().Append(calibrators.Naive()));
        yield return Of("isotonic", "Calibrators.Isotonic", t.AveragedPerceptron().Append(calibrators.Isotonic()));
        yield return new("changed_threshold", "Binary: ChangeModelThreshold", "Features Flag", data =>
            ml.BinaryClassification.ChangeModelThreshold(t.AveragedPerceptron("Flag").Fit(data), 1.5f));
    }

    private static IEnumerable<Fixture> Multiclass(MLContext ml)
    {
        MulticlassClassificationCatalog.MulticlassClassificationTrainers t = ml.MulticlassClassification.Trainers;
        Fixture Of(string name, string api, IEstimator<ITransformer> trainer) => new(name, $"Multiclass: {api}", "Features Kind", ml.Transforms.Conversion
            .MapValueToKey("Label", "Kind").Append(trainer).Append(ml.Transforms.Conversion.MapKeyToValue("PredictedLabel")));
        yield return Of("lbfgs_maximum_entropy", "LbfgsMaximumEntropy", t.LbfgsMaximumEntropy(new LbfgsMaximumEntropyMulticlassTrainer.Options { NumberOfThreads = 1 }));
        yield return Of("sdca_maximum_entropy", "SdcaMaximumEntropy", t.SdcaMaximumEntropy(new SdcaMaximumEntropyMulticlassTrainer.Options { NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return Of("sdca_multiclass", "SdcaNonCalibrated", t.SdcaNonCalibrated(new SdcaNonCalibratedMulticlassTrainer.Options { NumberOfThreads = 1, MaximumNumberOfIterations = Passes }));
        yield return Of("naive_bayes", "NaiveBayes", t.NaiveBayes());
        yield return Of("lightgbm_multiclass", "LightGbm", t.LightGbm(new LightGbmMulticlassTrainer.Options { NumberOfIterations = Trees, NumberOfThreads = 1 }));
        yield return Of("one_versus_all", "OneVersusAll(AveragedPerceptron)", t.OneVersusAll(ml.BinaryClassification.Trainers.AveragedPerceptron()));
        yield return Of("one_versus_all_raw", "OneVersusAll(useProbabilities: false)", t.OneVersusAll(ml.BinaryClassification.Trainers.AveragedPerceptron(), useProbabilities: false));
        yield return Of("one_versus_all_trees", "OneVersusAll(FastTree)", t.OneVersusAll(ml.BinaryClassification.Trainers.FastTree(Small(new FastTreeBinaryTrainer.Options()))));
        yield return Of("pairwise_coupling", "PairwiseCoupling", t.PairwiseCoupling(ml.BinaryClassification.Trainers.AveragedPerceptron()));
    }

    private static IEnumerable<Fixture> Others(MLContext ml)
    {
        IEstimator<ITransformer> ranks = ml.Transforms.Conversion.MapValueToKey("Label", "Kind").Append(ml.Transforms.Conversion.MapValueToKey("GroupId", "Group"));
        yield return new("fasttree_ranking", "Ranking: FastTree", "Features Kind Group", ranks.Append(ml.Ranking.Trainers.FastTree(
            Small(new FastTreeRankingTrainer.Options { RowGroupColumnName = "GroupId" }))));
        yield return new("lightgbm_ranking", "Ranking: LightGbm", "Features Kind Group", ranks.Append(ml.Ranking.Trainers.LightGbm(
            new LightGbmRankingTrainer.Options { RowGroupColumnName = "GroupId", NumberOfIterations = Trees, NumberOfThreads = 1 })));
        yield return new("kmeans", "Clustering: KMeans", "Features", ml.Clustering.Trainers.KMeans(new KMeansTrainer.Options { NumberOfClusters = 3, NumberOfThreads = 1 }));
        yield return new("randomized_pca", "Anomaly detection: RandomizedPca", "Features", ml.AnomalyDetection.Trainers.RandomizedPca(rank: 2, oversampling: 1, seed: 1));
    }
}
