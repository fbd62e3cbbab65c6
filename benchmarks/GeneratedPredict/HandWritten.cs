using Microsoft.ML.OnnxRuntime;
using Shop;

/// <summary>The same job by hand. It is safe on many threads, has a separate path for one row, and checks nothing.</summary>
internal sealed class HandWritten(string modelPath, SessionOptions options) : IDisposable
{
    public static readonly string[] InputNames = ["age", "income", "visits", "city"], OutputNames = ["label", "probabilities"];
    private static readonly long[] OneRow = [1, 1];
    private readonly InferenceSession session = new(modelPath, options);
    private readonly RunOptions runOptions = new();

    public Churn.Output Predict(Churn.Input row)
    {
        using var age = OrtValue.CreateTensorValueFromMemory([row.Age], OneRow);
        using var income = OrtValue.CreateTensorValueFromMemory([row.Income], OneRow);
        using var visits = OrtValue.CreateTensorValueFromMemory([row.Visits], OneRow);
        using var city = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, OneRow);
        city.StringTensorSetElementAt(row.City.AsSpan(), 0);
        using var results = session.Run(runOptions, InputNames, new[] { age, income, visits, city }, OutputNames);
        return new() { Label = results[0].GetTensorDataAsSpan<long>()[0], Probabilities = results[1].GetTensorDataAsSpan<double>().ToArray() };
    }

    public Churn.Output[] Predict(Churn.Input[] rows)
    {
        long[] shape = [rows.Length, 1], visitCounts = new long[rows.Length];
        double[] ages = new double[rows.Length], incomes = new double[rows.Length];
        using var city = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, shape);
        for (int i = 0; i < rows.Length; i++)
        {
            Churn.Input row = rows[i];
            (ages[i], incomes[i], visitCounts[i]) = (row.Age, row.Income, row.Visits);
            city.StringTensorSetElementAt(row.City.AsSpan(), i);
        }

        using var age = OrtValue.CreateTensorValueFromMemory(ages, shape);
        using var income = OrtValue.CreateTensorValueFromMemory(incomes, shape);
        using var visits = OrtValue.CreateTensorValueFromMemory(visitCounts, shape);
        using var results = session.Run(runOptions, InputNames, new[] { age, income, visits, city }, OutputNames);
        ReadOnlySpan<long> labels = results[0].GetTensorDataAsSpan<long>();
        ReadOnlySpan<double> probabilities = results[1].GetTensorDataAsSpan<double>();
        var outputs = new Churn.Output[rows.Length];
        for (int i = 0; i < outputs.Length; i++)
        {
            outputs[i] = new() { Label = labels[i], Probabilities = probabilities.Slice(2 * i, 2).ToArray() };
        }

        return outputs;
    }

    public void Dispose()
    {
        runOptions.Dispose();
        session.Dispose();
    }
}
