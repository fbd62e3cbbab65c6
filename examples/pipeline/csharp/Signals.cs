using Microsoft.ML;
using Microsoft.ML.Data;

namespace Steps;

public sealed record Reading(bool PredictedLabel, float Peak);

public sealed record Alarm(int Signal, double Peak, bool IsLoud);

/// <summary>The C# half of a team's code.</summary>
public static class Signals
{
    /// <summary>Takes each row's mean off it, in place.</summary>
    public static void Centre(Span<float> samples, int width)
    {
        for (int start = 0; start < samples.Length; start += width)
        {
            Span<float> row = samples.Slice(start, width);
            float sum = 0;
            foreach (float sample in row)
            {
                sum += sample;
            }

            foreach (ref float sample in row)
            {
                sample -= sum / width;
            }
        }
    }

    /// <summary>An alarm for each loud signal.</summary>
    public static Task<List<Alarm>> Alarms(IEnumerable<Reading> readings, CancellationToken token = default) => Task.Run(
        () => readings.Select((reading, index) => new Alarm(index, Math.Round(reading.Peak, 3), reading.PredictedLabel)).Where(alarm => alarm.IsLoud).ToList(),
        token);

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
