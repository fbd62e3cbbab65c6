using Microsoft.ML.Data;
using Microsoft.ML.Transforms;

namespace OnnxBridge.Fixtures;

/// <summary>A user's own component, which a model names and does not hold.</summary>
[CustomMappingFactoryAttribute("Doubling")]
public sealed class Doubling : CustomMappingFactory<Doubling.Input, Doubling.Output>
{
    public override Action<Input, Output> GetMapping() => (input, output) => output.Twice = 2 * input.X;

    public sealed class Input
    {
        public float X { get; set; }
    }

    public sealed class Output
    {
        public float Twice { get; set; }
    }
}

/// <summary>A user's own features of a DateTime.</summary>
[CustomMappingFactoryAttribute("Calendar")]
public sealed class Calendar : CustomMappingFactory<Calendar.Input, Calendar.Output>
{
    public override Action<Input, Output> GetMapping() => (input, output) => (output.Month, output.Hour) = (input.Date.Month, input.Date.Hour);

    public sealed class Input
    {
        public DateTime Date { get; set; }
    }

    public sealed class Output
    {
        public float Month { get; set; }

        public float Hour { get; set; }
    }
}

public sealed class Unusual
{
    [KeyType(5)]
    public uint Key { get; set; }

    public int[] Many { get; set; } = [];
}
