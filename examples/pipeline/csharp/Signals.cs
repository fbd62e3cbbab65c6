using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.OnnxRuntime;

namespace Steps;

/// <summary>The C# half of a team's code.</summary>
public static class Signals
{
    /// <summary>Takes each row's mean off it, reading Python's memory in place. The caller owns the result.</summary>
    public static OrtValue Centre(OrtValue signals)
    {
        long[] shape = signals.GetTensorTypeAndShape().Shape;
        if (shape is not [_, > 0 and var width])
        {
            throw new ArgumentException($"expected rows of samples, got the shape [{string.Join(',', shape)}]");
        }

        ReadOnlySpan<float> samples = signals.GetTensorDataAsSpan<float>();
        float[] centred = new float[samples.Length];
        for (int start = 0; start < samples.Length; start += (int)width)
        {
            ReadOnlySpan<float> row = samples.Slice(start, (int)width);
            float sum = 0;
            foreach (float sample in row)
            {
                sum += sample;
            }

            for (int index = 0; index < row.Length; index++)
            {
                centred[start + index] = row[index] - (sum / width);
            }
        }

        return OrtValue.CreateTensorValueFromMemory(centred, shape);
    }

    /// <summary>Saves a model that tells loud signals from quiet ones, by their power and their peak.</summary>
    public static void Train(string path)
    {
        var ml = new MLContext(seed: 1);
        IDataView rows = ml.Data.LoadFromEnumerable(Enumerable.Range(0, 200).Select(step => step / 50f)
            .Select(peak => new Row { Features = [peak * peak / 2, peak], Label = peak > 2 }));
        ml.Model.Save(ml.BinaryClassification.Trainers.LbfgsLogisticRegression().Fit(rows), rows.Schema, path);
    }

    private sealed class Row
    {
        [VectorType(2)]
        public float[] Features { get; set; } = [];

        public bool Label { get; set; }
    }
}
