using Microsoft.ML.OnnxRuntime;

namespace Floor;

/// <summary>The loop of a C# program: wrap the input, run, and read the output.</summary>
public static class Plain
{
    public static long Run(InferenceSession session, Array items, long[] shape, int times)
    {
        using var options = new RunOptions();
        long read = 0;
        for (; times > 0; times--)
        {
            using OrtValue input = Wrap(items, shape);
            using IDisposableReadOnlyCollection<OrtValue> outputs = session.Run(options, session.InputNames, [input], session.OutputNames);
            read += Read(outputs[0]);
        }

        return read;
    }

    private static OrtValue Wrap(Array items, long[] shape)
    {
        if (items is not string[] strings)
        {
            return OrtValue.CreateTensorValueFromMemory((float[])items, shape);
        }

        var tensor = OrtValue.CreateTensorWithEmptyStrings(OrtAllocator.DefaultInstance, shape);
        for (int index = 0; index < strings.Length; index++)
        {
            tensor.StringTensorSetElementAt(strings[index].AsSpan(), index);
        }

        return tensor;
    }

    private static int Read(OrtValue output)
    {
        if (output.IsTensor)
        {
            return output.GetTensorTypeAndShape().IsString ? output.GetStringTensorAsArray().Length : output.GetTensorDataAsSpan<float>().Length;
        }

        var rows = new List<Dictionary<long, float>>();
        output.ProcessSequence((map, _) => map.ProcessMap((keys, values) => rows.Add(
            keys.GetTensorDataAsSpan<long>().ToArray().Zip(values.GetTensorDataAsSpan<float>().ToArray()).ToDictionary()), OrtAllocator.DefaultInstance), OrtAllocator.DefaultInstance);
        return rows.Count;
    }
}
