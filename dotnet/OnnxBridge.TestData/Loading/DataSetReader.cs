using System.Numerics;
using static Microsoft.ML.OnnxRuntime.OnnxValueType;

namespace OnnxBridge.TestData;

/// <summary>The inputs of one run and the outputs that it should give, by the graph's names and in its order.</summary>
internal sealed record StoredDataSet(string Name, Dictionary<string, Data> Inputs, Dictionary<string, Data> Outputs)
{
    /// <summary>Gives new copies of its raw files.</summary>
    public Func<IReadOnlyDictionary<string, byte[]>> ReadRaw { get; init; } = () => new Dictionary<string, byte[]>();
}

/// <summary>Which file of a data set is which value of the graph.</summary>
internal static class DataSetReader
{
    /// <summary>The value in a file, once it is known which of the graph's values that is.</summary>
    private delegate Data Typed(ShapedType? declared);

    public static StoredDataSet Read(Signature model, Entry dataSet)
    {
        if (Layout.IsArchive(dataSet))
        {
            return Faults.At(dataSet.Place, () => NpzReader.Read(model, dataSet));
        }

        return new(dataSet.Name, ReadSide(model.Inputs, dataSet), ReadSide(model.Outputs, dataSet)) { ReadRaw = RawFolder.Reader(dataSet) };
    }

    /// <summary>One file, as the value of <paramref name="side"/> that is called <paramref name="name"/>.</summary>
    public static Data ReadAs(Side side, string name, Entry file, Entry folder)
    {
        _ = side.Declared(name);
        return Checked(side, name, file, TextTensor.IsText(file) ? ReadText(side, file).Value : declared => WithoutStandIns(
            Faults.At(file.Place, () => DataReader.Parse(file.ReadMessage(), declared, folder)), declared));
    }

    private static Dictionary<string, Data> ReadSide(Side side, Entry folder)
    {
        SortedDictionary<BigInteger, Entry> numbered = Layout.ValueFiles(folder, side.Role);
        Entry[] files = [.. numbered.Values];
        (string Name, Typed Value)[] read = [.. files.Select((file, index) => ReadFile(side, file, folder, side.Positions.ElementAtOrDefault(index)))];
        string[] stored = [.. read.Select(file => file.Name)];
        string?[] matched = Names.Match(stored, side.Names);
        IReadOnlyList<string> names = [.. matched.OfType<string>()];
        if (names.Distinct().Count() < files.Length)
        {
            CheckPositions(side, numbered, stored, matched, folder);
            names = side.Positions;
        }

        var values = new Dictionary<string, Data>();
        for (int index = 0; index < files.Length; index++)
        {
            Data value = Checked(side, names[index], files[index], read[index].Value);

            // An output that the graph lists twice has two files, of which one would go unchecked.
            if (values.TryGetValue(names[index], out Data? earlier) && DataComparer.Difference(value, earlier, new(0, 0)) is not null)
            {
                throw new OnnxTestDataException($"{files[index].Place}: differs from an earlier file for the same {side.Role} {Faults.Quoted(names[index])}");
            }

            values[names[index]] = value;
        }

        return Faults.At(folder.Place, () => side.Complete(values));
    }

    private static Data Checked(Side side, string name, Entry file, Typed read)
    {
        Data value = read(side.Declared(name));
        return Faults.At(file.Place, () =>
        {
            side.Check(name, value);
            return value;
        });
    }

    private static (string Name, Typed Value) ReadFile(Side side, Entry file, Entry folder, string? guess)
    {
        if (TextTensor.IsText(file))
        {
            return ReadText(side, file);
        }

        Data data = ReadMessage(side, file, folder, guess);
        return (data.Name ?? "", declared => WithoutStandIns(data, declared));
    }

    private static (string Name, Typed Value) ReadText(Side side, Entry file)
    {
        TextTensor text = Faults.At(file.Place, () => TextTensor.Read(file, side.Names));
        return (text.Name, declared => Wrapped(Faults.At(file.Place, () => text.Tensor(declared)), declared));
    }

    /// <summary>A tensor from a format that has no optionals, as the value of a graph that may declare one.</summary>
    public static Data Wrapped(TensorData tensor, ShapedType? declared) =>
        declared?.Kind == ONNX_TYPE_OPTIONAL ? new OptionalData(tensor) { Name = tensor.Name } : tensor;

    /// <summary>
    /// Reads a file as the type of the value whose name it holds, or else as that of <paramref name="guess"/>. A file
    /// does not say what kind of message it is, and each kind keeps the name in another place.
    /// </summary>
    private static Data ReadMessage(Side side, Entry file, Entry folder, string? guess)
    {
        ShapedType? guessed = guess is null ? null : side.Declared(guess);
        var bytes = new Lazy<ReadOnlyMemory<byte>>(file.ReadMessage);
        (Data? first, OnnxTestDataException? fault) = Attempt(guessed);
        if (first is not null && first.Name == guess)
        {
            return first;
        }

        foreach (ShapedType? declared in side.Names.Select(side.Declared).DistinctBy(type => type?.Kind))
        {
            Data? data = declared?.Kind == guessed?.Kind ? first : Attempt(declared).Data;
            if (data?.Name is { Length: > 0 } spelt && Names.Match([spelt], side.Names)[0] is { } name && side.Declared(name)?.Kind == declared?.Kind)
            {
                // Only the right type completes empty containers rightly.
                return data is TensorData ? data : Load(side.Declared(name));
            }
        }

        return first ?? throw (guess is null || fault!.InnerException is not null
            ? fault!
            : new($"{fault.Message} ({side.Role} {Faults.Quoted(guess)} is {guessed?.ToString() ?? "None"})"));

        Data Load(ShapedType? type) => Faults.At(file.Place, () => DataReader.Parse(bytes.Value, type, folder));

        (Data? Data, OnnxTestDataException? Fault) Attempt(ShapedType? type)
        {
            try
            {
                return (Load(type), null);
            }
            catch (OnnxTestDataException error)
            {
                return (null, error);
            }
        }
    }

    /// <summary>Throws unless the order of the files tells beyond doubt which value each holds.</summary>
    private static void CheckPositions(Side side, SortedDictionary<BigInteger, Entry> files, string[] stored, string?[] matched, Entry folder)
    {
        if (files.Count != side.Positions.Count)
        {
            string note = stored.Where((name, at) => name.Length > 0 && matched[at] is null).FirstOrDefault() is { } stranger
                ? $"; no {side.Role} is named {Faults.Quoted(stranger)}"
                : "";
            throw new OnnxTestDataException($"{folder.Place}: {side.WrongCount(files.Count)}{note}");
        }

        string remedy = $"give each file the name of its {side.Role}";
        int first = files.ContainsKey(0) ? 0 : 1;
        for (int at = 0; at < stored.Length; at++)
        {
            if (!files.TryGetValue(first + at, out Entry? file))
            {
                throw new OnnxTestDataException($"{folder.Place}: {side.Role}_{first + at}.pb is missing");
            }

            if (matched[at] is { } name && name != side.Positions[at])
            {
                throw new OnnxTestDataException(
                    $"{file.Place}: is named {Faults.Quoted(stored[at])} but stands in the place of {side.Role} {Faults.Quoted(side.Positions[at])}: {remedy}");
            }
        }

        if (Names.DoubtAboutOrder(stored, side.Positions, side.Role, partly: matched.Any(name => name is not null)) is { } doubt)
        {
            throw new OnnxTestDataException($"{folder.Place}: {doubt}: {remedy}");
        }
    }

    /// <summary><paramref name="data"/> with float16 and bfloat16 in place of the uint16 bit patterns that older writers store.</summary>
    private static Data WithoutStandIns(Data data, ShapedType? declared) => (data, declared) switch
    {
        (TensorData tensor, { Kind: ONNX_TYPE_TENSOR }) => AsFloats(tensor, declared.Element),
        (SparseData sparse, { Kind: ONNX_TYPE_SPARSETENSOR }) => sparse with { Values = AsFloats(sparse.Values, declared.Element) },
        (SequenceData sequence, { Kind: ONNX_TYPE_SEQUENCE }) =>
            sequence with { Elements = [.. sequence.Elements.Select(element => WithoutStandIns(element, declared.Inner))] },
        (OptionalData { Value: { } value } optional, { Kind: ONNX_TYPE_OPTIONAL }) => optional with { Value = WithoutStandIns(value, declared.Inner) },
        (MapData map, { Kind: ONNX_TYPE_MAP }) =>
            map with { Values = WithoutStandIns(map.Values, map.Values is TensorData ? declared.Inner : new(ONNX_TYPE_SEQUENCE, Inner: declared.Inner)) },
        _ => data,
    };

    private static TensorData AsFloats(TensorData bits, ElementType declared) =>
        bits.Element == ElementType.UInt16 && declared is ElementType.Float16 or ElementType.BFloat16 ? bits with { Element = declared } : bits;
}
