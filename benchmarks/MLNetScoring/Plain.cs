using System.Globalization;
using Microsoft.ML;
using Microsoft.ML.Data;

namespace Scoring;

/// <summary>Scoring as a C# program does it: row objects in memory, and one column read back.</summary>
public sealed class Plain
{
    private readonly MLContext ml = new(seed: 1);
    private readonly Trip[] trips;
    private readonly ITransformer model;

    /// <summary>Reads the rows, and trains and saves a model on the first of them.</summary>
    public Plain(string csv, string modelPath)
    {
        trips = [.. File.ReadLines(csv).Skip(1).Select(line => line.Replace("\"", "").Split(',')).Select(cells =>
            new Trip { Vendor = cells[0], Minutes = Number(cells[1]), Miles = Number(cells[2]), Label = Number(cells[3]) })];
        IDataView rows = ml.Data.LoadFromEnumerable(trips[..5000]);
        ml.Model.Save(ml.Transforms.Categorical.OneHotEncoding("Vendor").Append(ml.Transforms.Concatenate("Features", "Vendor", "Minutes", "Miles"))
            .Append(ml.Regression.Trainers.FastTree(numberOfTrees: 20)).Fit(rows), rows.Schema, modelPath);
        model = ml.Model.Load(modelPath, out _);
    }

    public float[] Score() => [.. model.Transform(ml.Data.LoadFromEnumerable(trips)).GetColumn<float>("Score")];

    private static float Number(string text) => float.Parse(text, CultureInfo.InvariantCulture);

    public sealed class Trip
    {
        public string Vendor { get; set; } = "";

        public float Minutes { get; set; }

        public float Miles { get; set; }

        public float Label { get; set; }
    }
}
