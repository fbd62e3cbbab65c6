using System.Globalization;
using System.IO.Compression;
using System.Text;
using System.Text.RegularExpressions;
using static Microsoft.ML.OnnxRuntime.OnnxValueType;

namespace OnnxBridge.TestData;

/// <summary>A model zoo's test_data_N.npz: numpy's arrays "inputs" and "outputs", whose leading axis counts the values.</summary>
internal static partial class NpzReader
{
    private const int MaxHeader = 10_000;

    private static readonly Dictionary<string, ElementType> Codes = new()
    {
        ["b1"] = ElementType.Bool,
        ["i1"] = ElementType.Int8,
        ["i2"] = ElementType.Int16,
        ["i4"] = ElementType.Int32,
        ["i8"] = ElementType.Int64,
        ["u1"] = ElementType.UInt8,
        ["u2"] = ElementType.UInt16,
        ["u4"] = ElementType.UInt32,
        ["u8"] = ElementType.UInt64,
        ["f2"] = ElementType.Float16,
        ["f4"] = ElementType.Float32,
        ["f8"] = ElementType.Float64,
        ["c8"] = ElementType.Complex64,
        ["c16"] = ElementType.Complex128,
    };

    public static StoredDataSet Read(Signature model, Entry file)
    {
        using var content = new MemoryStream(file.Read(0, file.MessageLength()));
        try
        {
            using ZipArchive archive = PackedEntry.OpenZip(content);
            List<Entry> members = PackedEntry.Of(archive, file.Name).Visible();
            TensorData inputs = ReadArray(members, "inputs"), outputs = ReadArray(members, "outputs");
            return new(file.Name, Unstack(model.Inputs, inputs), Unstack(model.Outputs, outputs));
        }
        catch (Exception error) when (error is InvalidDataException or IOException or DecoderFallbackException)
        {
            throw new OnnxTestDataException($"is not a readable .npz file: {error.Message}");
        }
    }

    /// <summary>A lone value may lack the leading axis.</summary>
    private static Dictionary<string, Data> Unstack(Side side, TensorData stacked)
    {
        int count = side.Positions.Count;
        long[] shape = stacked.Shape;
        if (count == 1 && (shape is not [1, ..] || (side.Declared(side.Positions[0]) is { Kind: ONNX_TYPE_TENSOR } declared && declared.Shape?.Length == shape.Length)))
        {
            shape = [1, .. shape];
        }

        if (shape.Length == 0 || shape[0] != count)
        {
            throw new OnnxTestDataException(
                $"'{side.Role}s' has the shape [{string.Join(", ", shape)}], whose first axis should count the model's {count} {side.Role}(s)");
        }

        var values = new Dictionary<string, Data>();
        for (int index = 0; index < count; index++)
        {
            (string name, int bytes, int strings) = (side.Positions[index], stacked.Raw.Length / count, (stacked.Strings?.Length ?? 0) / count);
            var tensor = new TensorData(stacked.Element, shape[1..], stacked.Raw.Slice(index * bytes, bytes), stacked.Strings?[(index * strings)..((index + 1) * strings)]);
            values[name] = DataSetReader.Wrapped(tensor with { Name = name }, side.Declared(name));
            side.Check(name, values[name]);
        }

        return side.Complete(values);
    }

    private static TensorData ReadArray(List<Entry> members, string key)
    {
        List<string> keys = members.ConvertAll(member => member.Name.EndsWith(".npy", StringComparison.Ordinal) ? member.Name[..^4] : member.Name);
        Entry array = keys.Contains(key) ? members[keys.LastIndexOf(key)] : throw new OnnxTestDataException($"has no array '{key}', only {Faults.Listed(keys)}");
        byte[] file = array.Read(0, array.MessageLength());
        (int start, long length) = file switch
        {
            [0x93, (byte)'N', (byte)'U', (byte)'M', (byte)'P', (byte)'Y', 1, 0, _, _, ..] => (10, BitConverter.ToUInt16(file, 8)),
            [0x93, (byte)'N', (byte)'U', (byte)'M', (byte)'P', (byte)'Y', 2 or 3, 0, _, _, _, _, ..] => (12, (long)BitConverter.ToUInt32(file, 8)),
            _ => throw new InvalidDataException($"'{key}' is no .npy array"),
        };
        string header = length <= Math.Min(MaxHeader, file.Length - start) ? Encoding.Latin1.GetString(file, start, (int)length) : "";
        (Match dtype, Match order, Match dims) = (Dtype().Match(header), Order().Match(header), Shape().Match(header));
        string code = dtype.Groups[2].Value;
        if (code.StartsWith('O'))
        {
            throw new OnnxTestDataException("holds pickled objects, which could run code: save plain arrays or .pb files");
        }

        if (!dtype.Success || !order.Success || !dims.Success)
        {
            throw new InvalidDataException($"the header of '{key}' is damaged, or that of a structured array");
        }

        long[] shape = [.. dims.Groups[1].Captures.Cast<Capture>().Select(dim => long.Parse(dim.Value, CultureInfo.InvariantCulture))];
        return Decode(file.AsMemory(start + (int)length), code, dtype.Groups[1].Value == ">", order.Groups[1].Value == "True", shape);
    }

    private static TensorData Decode(Memory<byte> data, string code, bool bigEndian, bool fortran, long[] shape)
    {
        ElementType type = code is ['S' or 'U', _, ..] ? ElementType.String
            : Codes.TryGetValue(code, out ElementType known) ? known : throw new OnnxTestDataException($"ONNX has no element type for numpy's '{code}'");
        int width = int.Parse(code[1..], CultureInfo.InvariantCulture) * (code[0] == 'U' ? 4 : 1);
        long count = TensorReader.CheckDims(shape);
        if (width == 0 || count > data.Length / width)
        {
            throw new InvalidDataException($"{data.Length} bytes are no array of the shape {Wording.Shape(shape)} and the dtype '{code}'");
        }

        data = data[..((int)count * width)];
        int word = code[0] switch { 'S' => 1, 'U' => 4, 'c' => width / 2, _ => width };
        for (int at = 0; bigEndian && at < data.Length; at += word)
        {
            data.Span.Slice(at, word).Reverse();
        }

        TensorData flat = type == ElementType.String
            ? new(type, [count], default, [.. Enumerable.Range(0, (int)count).Select(index => Text(data.Span.Slice(index * width, width), code[0] == 'U'))])
            : TensorReader.FromBytes(type, [count], data);
        return (fortran ? flat.Take([.. Enumerable.Range(0, (int)count).Select(index => FortranPlace(index, shape))]) : flat) with { Shape = shape };
    }

    // numpy pads a string with zeros.
    private static byte[] Text(ReadOnlySpan<byte> padded, bool wide) => wide
        ? Encoding.UTF8.GetBytes(new UTF32Encoding(bigEndian: false, byteOrderMark: false, throwOnInvalidCharacters: true).GetString(padded).TrimEnd('\0'))
        : padded.TrimEnd((byte)0).ToArray();

    private static int FortranPlace(long index, long[] shape)
    {
        long place = 0;
        for (int axis = shape.Length - 1; axis >= 0; index /= shape[axis--])
        {
            place = (place * shape[axis]) + (index % shape[axis]);
        }

        return (int)place;
    }

    [GeneratedRegex(@"'descr': *'([<>|=]?)([A-Za-z][0-9]{0,8})'")]
    private static partial Regex Dtype();

    [GeneratedRegex("'fortran_order': *(True|False)")]
    private static partial Regex Order();

    [GeneratedRegex(@"'shape': *\((?:([0-9]{1,18})L?(?:, *|(?=\))))*\)")]
    private static partial Regex Shape();
}
