using Microsoft.ML.OnnxRuntime;

namespace Exported;

/// <summary>The export on one thread of ONNX Runtime. Like ML.NET, it starts from row objects and reads Score back.</summary>
public sealed class Export : IDisposable
{
    private readonly InferenceSession session;
    private readonly RunOptions run = new();

    public Export(string path)
    {
        using var options = new SessionOptions { IntraOpNumThreads = 1 };
        session = new InferenceSession(path, options);
    }

    /// <summary>The number of rows must be a multiple of <paramref name="batch"/>. All calls share one set of input tensors.</summary>
    public float[] InBatches(Trip[] trips, int batch)
    {
        (OrtValue Tensor, Action<Trip, int> Fill)[] columns = [.. session.InputNames.Select(name => Column(name, batch))];
        OrtValue[] inputs = [.. columns.Select(column => column.Tensor)];
        string[] inputNames = [.. session.InputNames], outputNames = ["Score.output"];
        var scores = new float[trips.Length];
        for (int start = 0; start < trips.Length; start += batch)
        {
            foreach ((_, Action<Trip, int> fill) in columns)
            {
                for (int row = 0; row < batch; row++)
                {
                    fill(trips[start + row], row);
                }
            }

            using IDisposableReadOnlyCollection<OrtValue> outputs = session.Run(run, inputNames, inputs, outputNames);
            outputs[0].GetTensorDataAsSpan<float>().CopyTo(scores.AsSpan(start));
        }

        Array.ForEach(inputs, input => input.Dispose());
        return scores;
    }

    public void Dispose()
    {
        session.Dispose();
        run.Dispose();
    }

    private static (OrtValue, Action<Trip, int>) Column(string name, int batch)
    {
        System.Reflection.MethodInfo getter = typeof(Trip).GetProperty(name)!.GetMethod!;
        if (getter.ReturnType == typeof(string))
        {
            var text = getter.CreateDelegate<Func<Trip, string>>();
            var texts = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, [batch, 1]);
            return (texts, (trip, row) => texts.StringTensorSetElementAt(text(trip).AsSpan(), row));
        }

        var number = getter.CreateDelegate<Func<Trip, float>>();
        var numbers = new float[batch];
        return (OrtValue.CreateTensorValueFromMemory(numbers, [batch, 1]), (trip, row) => numbers[row] = number(trip));
    }
}
