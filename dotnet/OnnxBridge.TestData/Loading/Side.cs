using static Microsoft.ML.OnnxRuntime.OnnxValueType;

namespace OnnxBridge.TestData;

/// <summary>The inputs or the outputs of a graph.</summary>
internal sealed class Side
{
    private readonly Dictionary<string, ShapedType?> types = [];

    public Side(string role, IReadOnlyList<(string Name, ShapedType? Type)> values, HashSet<string> initializers)
    {
        Role = role;
        foreach ((string name, ShapedType? type) in values)
        {
            types[name] = type ?? types.GetValueOrDefault(name);
        }

        Names = [.. values.Select(value => value.Name).Distinct()];
        Positions = IsInput ? [.. Names.Where(name => !initializers.Contains(name))] : [.. values.Select(value => value.Name)];
    }

    /// <summary>"input" or "output".</summary>
    public string Role { get; }

    /// <summary>Each name once, in the graph's order.</summary>
    public IReadOnlyList<string> Names { get; }

    /// <summary>The names that values without a name go to, in order. Inputs that have an initializer are not here.</summary>
    public IReadOnlyList<string> Positions { get; }

    public bool IsInput => Role == "input";

    public bool Has(string name) => types.ContainsKey(name);

    /// <summary>Null if the graph states no type. Throws if it has no such value.</summary>
    public ShapedType? Declared(string name) => types.TryGetValue(name, out ShapedType? type)
        ? type
        : throw new OnnxTestDataException($"the model has no {Role} {Faults.Quoted(name)}, only {Faults.Listed(Names)}");

    /// <summary><see cref="Declared"/> without shapes.</summary>
    public ValueSpec? TypeOf(string name) => Declared(name)?.ToSpec();

    /// <summary>Throws unless the graph allows <paramref name="data"/>. Outputs' dimensions pass: exporters declare false ones.</summary>
    public void Check(string name, Data data)
    {
        ShapedType? declared = Declared(name), found = ShapedType.Of(data);
        Data? misfit = !ShapedType.Conforms(found, declared, dims: false) ? data : IsInput ? Misfit(data, declared) : null;
        if (misfit is not null)
        {
            string inside = ReferenceEquals(misfit, data) ? "" : $" that holds {ShapedType.Of(misfit)}";
            throw new OnnxTestDataException($"{Role} {Faults.Quoted(name)}: the model {(IsInput ? "takes" : "gives")} {declared}, got {found}{inside}");
        }
    }

    /// <summary>A new dictionary in the graph's order, with an empty optional for each optional input left out.</summary>
    public Dictionary<string, Data> Complete(Dictionary<string, Data> values)
    {
        if (!IsInput && values.Count == 0)
        {
            throw new OnnxTestDataException("there is no expected output, so nothing would be checked");
        }

        var complete = new Dictionary<string, Data>();
        foreach (string name in IsInput ? Positions : [])
        {
            complete[name] = values.GetValueOrDefault(name) ?? (types[name] is { Kind: ONNX_TYPE_OPTIONAL } optional
                ? new OptionalData(null, optional.Inner?.ToSpec()) { Name = name }
                : throw new OnnxTestDataException($"input {Faults.Quoted(name)} is missing: the model takes {types[name]?.ToString() ?? "None"}"));
        }

        foreach (string name in Names.Where(values.ContainsKey))
        {
            complete[name] = values[name];
        }

        return complete;
    }

    public string WrongCount(int count) =>
        $"the model has {Positions.Count} {Role}(s) ({Faults.Listed(Positions)}), got {count}; "
        + $"to give other than one for each, give each the name of its {Role}";

    /// <summary>The first tensor in <paramref name="data"/> that has other dimensions than declared.</summary>
    private static Data? Misfit(Data data, ShapedType? declared) => data switch
    {
        _ when declared is null => null,
        SequenceData sequence => sequence.Elements.Select(item => Misfit(item, declared.Inner)).FirstOrDefault(misfit => misfit is not null),
        OptionalData { Value: { } value } => Misfit(value, declared.Inner),
        MapData { Values: SequenceData values } => Misfit(values, declared),
        TensorData or SparseData when !ShapedType.Conforms(ShapedType.Of(data), declared, dims: true) => data,
        _ => null,
    };
}
