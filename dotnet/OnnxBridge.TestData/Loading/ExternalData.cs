using System.Globalization;
using System.Text;
using OnnxBridge.Protos;

namespace OnnxBridge.TestData;

/// <summary>A tensor's bytes in a file beside its message.</summary>
internal sealed record ExternalData(string Location, Entry File, long Offset, long Length)
{
    public static bool IsUsedBy(Message tensor) => tensor.Int32(TensorProto.DataLocationFieldNumber) == (int)TensorProto.Types.DataLocation.External;

    /// <summary>Finds and checks the bytes, of which the tensor's dimensions take <paramref name="wanted"/> if that is known.</summary>
    public static ExternalData Of(Message tensor, Entry folder, long? wanted)
    {
        var entries = new Dictionary<string, string>();
        foreach (Message entry in tensor.Children(TensorProto.ExternalDataFieldNumber))
        {
            entries[entry.Text(StringStringEntryProto.KeyFieldNumber)] = Encoding.UTF8.GetString(entry.Bytes(StringStringEntryProto.ValueFieldNumber).Span);
        }

        UInt128 offset = Number(entries, "offset", 0), length = Number(entries, "length", wanted ?? 0);
        if (wanted is not null && length != (ulong)wanted)
        {
            throw new OnnxTestDataException($"the dimensions take {wanted} bytes, but the external data has {length}");
        }

        string location = entries.GetValueOrDefault("location", "");
        Entry file = folder.External(location);
        return offset + length > (ulong)file.Length
            ? throw new OnnxTestDataException($"the external data ends at byte {offset + length}, but {Faults.Quoted(location)} has only {file.Length}")
            : new(location, file, (long)offset, (long)length);
    }

    public byte[] Read() => Length > Array.MaxLength
        ? throw new OnnxTestDataException("the external data is over 2 GiB, which is the limit for one value of a data set in .NET")
        : File.Read(Offset, (int)Length);

    private static UInt128 Number(Dictionary<string, string> entries, string key, long absent) =>
        !entries.TryGetValue(key, out string? text) ? (ulong)absent
        : text.Length is > 0 and <= 20 && text.All(char.IsAsciiDigit) ? UInt128.Parse(text, CultureInfo.InvariantCulture)
        : throw new OnnxTestDataException($"the external data's {key} must be a whole number, got {Faults.Excerpt(text)}");
}
