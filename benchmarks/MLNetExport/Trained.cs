using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Trainers;
using Microsoft.ML.Trainers.LightGbm;

namespace Exported;

/// <summary>A pipeline as Model Builder writes it, trained and saved, and scored as a C# program does it.</summary>
public sealed class Trained : IDisposable
{
    private readonly MLContext ml = new(seed: 1);
    private readonly ITransformer model;
    private readonly PredictionEngine<Trip, Prediction> engine;

    public Trained(string pipeline, Trip[] trips, string modelPath)
    {
        IDataView rows = ml.Data.LoadFromEnumerable(trips);
        ml.Model.Save((pipeline == "text" ? Text() : Categories(splits: pipeline != "lightgbm", hashed: pipeline == "hashed")).Fit(rows), rows.Schema, modelPath);
        (model, engine) = Loaded(modelPath);
    }

    public Trained(string modelPath) => (model, engine) = Loaded(modelPath);

    public float[] OneByOne(Trip[] trips) => Array.ConvertAll(trips, trip => engine.Predict(trip).Score);

    public float[] AllAtOnce(Trip[] trips) => [.. model.Transform(ml.Data.LoadFromEnumerable(trips)).GetColumn<float>("Score")];

    public void Dispose() => engine.Dispose();

    private static InputOutputColumnPair[] InPlace(string[] names) => [.. names.Select(name => new InputOutputColumnPair(name, name))];

    private (ITransformer, PredictionEngine<Trip, Prediction>) Loaded(string modelPath)
    {
        ITransformer loaded = ml.Model.Load(modelPath, out _);
        return (loaded, ml.Model.CreatePredictionEngine<Trip, Prediction>(loaded));
    }

    private IEstimator<ITransformer> Categories(bool splits, bool hashed)
    {
        string[] categories = ["Vendor", "Payment", "Zone"], numbers = ["Passengers", "Minutes", "Miles"];
        IEstimator<ITransformer> encoding = ml.Transforms.Categorical.OneHotEncoding(InPlace(categories));
        if (hashed)
        {
            encoding = encoding.Append(ml.Transforms.Categorical.OneHotHashEncoding("Street"));
            categories = [.. categories, "Street"];
        }

        return encoding
            .Append(ml.Transforms.ReplaceMissingValues(InPlace(numbers)))
            .Append(ml.Transforms.Concatenate("Features", [.. categories, .. numbers]))
            .Append(ml.Regression.Trainers.LightGbm(
                new LightGbmRegressionTrainer.Options { LabelColumnName = "Fare", UseCategoricalSplit = splits, NumberOfThreads = 1 }));
    }

    private IEstimator<ITransformer> Text() => ml.Transforms.Text.FeaturizeText("Review")
        .Append(ml.Transforms.Concatenate("Features", "Review"))
        .Append(ml.BinaryClassification.Trainers.SdcaLogisticRegression(
            new SdcaLogisticRegressionBinaryTrainer.Options { LabelColumnName = "Liked", MaximumNumberOfIterations = 3, NumberOfThreads = 1 }));
}
