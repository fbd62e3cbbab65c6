using Microsoft.ML;
using Microsoft.ML.Transforms;

namespace Trainer;

public sealed class Row
{
    public float X { get; set; }
}

public sealed class Tripled
{
    public float Y { get; set; }
}

[CustomMappingFactoryAttribute("Triple")]
public sealed class Triple : CustomMappingFactory<Row, Tripled>
{
    public override Action<Row, Tripled> GetMapping() => (row, tripled) => tripled.Y = 3 * row.X;
}

public static class Code
{
    public static string Release() => System.Diagnostics.FileVersionInfo.GetVersionInfo(typeof(MLContext).Assembly.Location).ProductVersion;

    public static void Train(string path)
    {
        var ml = new MLContext(seed: 1);
        IDataView rows = ml.Data.LoadFromEnumerable(Enumerable.Range(0, 50).Select(x => new Row { X = x }));
        var steps = ml.Transforms.CustomMapping(new Triple().GetMapping(), "Triple")
            .Append(ml.Transforms.Concatenate("Features", "X"))
            .Append(ml.Regression.Trainers.LbfgsPoissonRegression("Y"));
        ml.Model.Save(steps.Fit(rows), rows.Schema, path);
        ml.Model.Load(path, out _);
    }
}
