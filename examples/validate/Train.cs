using Microsoft.ML;
using Microsoft.ML.Data;
using Norm = Microsoft.ML.Transforms.LpNormNormalizingEstimatorBase.NormFunction;

// An ordinary pipeline, which ML.NET exports without a word of complaint.
var ml = new MLContext(seed: 1);
IDataView rows = ml.Data.LoadFromTextFile(
    args[0], [new("Gain", DataKind.Single, 0), new("Drift", DataKind.Single, 1), new("Label", DataKind.Boolean, 2)], ',', hasHeader: true);
ITransformer model = ml.Transforms.Concatenate("Features", "Gain", "Drift")
    .Append(ml.Transforms.NormalizeLpNorm("Features", norm: Norm.Infinity))
    .Append(ml.BinaryClassification.Trainers.AveragedPerceptron())
    .Fit(rows);
ml.Model.Save(model, rows.Schema, args[1]);
