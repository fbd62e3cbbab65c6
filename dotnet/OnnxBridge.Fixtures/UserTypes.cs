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

public sealed class Unusual
{
    [KeyType(5)]
    public uint Key { get; set; }

    public int[] Many { get; set; } = [];
}
