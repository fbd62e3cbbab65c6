using Microsoft.ML;
using Microsoft.ML.Transforms.Onnx;
using Shop;

/// <summary>The same job through ML.NET's ApplyOnnxModel and a PredictionEngine, which serves one thread.</summary>
internal sealed class Engine : IDisposable
{
    private readonly OnnxTransformer transformer;
    private readonly PredictionEngine<Row, Answer> engine;

    public Engine(string modelPath)
    {
        var context = new MLContext();
        var options = new OnnxOptions
        {
            ModelFile = modelPath,
            InputColumns = HandWritten.InputNames,
            OutputColumns = HandWritten.OutputNames,
            IntraOpNumThreads = 1,
        };
        transformer = context.Transforms.ApplyOnnxModel(options).Fit(context.Data.LoadFromEnumerable(Array.Empty<Row>()));
        engine = context.Model.CreatePredictionEngine<Row, Answer>(transformer);
    }

    public Churn.Output Predict(Churn.Input row)
    {
        Answer answer = engine.Predict(new() { age = row.Age, income = row.Income, visits = row.Visits, city = row.City });
        return new() { Label = answer.label[0], Probabilities = answer.probabilities };
    }

    public void Dispose()
    {
        engine.Dispose();
        transformer.Dispose();
    }

    // ML.NET matches these names to the model's.
    private sealed class Row
    {
        public double age, income;
        public long visits;
        public string city = "";
    }

    private sealed class Answer
    {
        public long[] label = [];
        public double[] probabilities = [];
    }
}
