using System.Text;
using System.Text.Unicode;

namespace OnnxBridge.TestData;

internal enum WireType { Varint, Fixed64, Delimited, StartGroup, EndGroup, Fixed32 }

/// <summary>One field as it stands in a message. <paramref name="Bytes"/> is its encoded content, without tag or length.</summary>
internal readonly record struct WireField(int Number, WireType Type, ReadOnlyMemory<byte> Bytes)
{
    public long Varint
    {
        get
        {
            int at = 0;
            Wire.TryVarint(Bytes.Span, ref at, out ulong value);
            return (long)value;
        }
    }
}

/// <summary>
/// A protobuf message that <see cref="Wire.Parse"/> has checked, as views of its bytes. The generated classes would
/// copy every tensor, and refuse free text that is not UTF-8, which Python's protobuf lets pass.
/// </summary>
internal sealed class Message
{
    private readonly List<WireField> fields = [];

    /// <summary>Several parts are one message: protobuf merges a field that is given twice.</summary>
    public Message(params ReadOnlyMemory<byte>[] parts)
    {
        foreach (ReadOnlyMemory<byte> part in parts)
        {
            for (int at = 0; at < part.Length && Wire.TryField(part, ref at, 0, out WireField field);)
            {
                fields.Add(field);
            }
        }
    }

    public IReadOnlyList<WireField> Fields => fields;

    public bool Has(int number) => fields.Exists(found => found.Number == number && found.Type == WireType.Delimited);

    public IEnumerable<ReadOnlyMemory<byte>> Repeated(int number) =>
        fields.Where(found => found.Number == number && found.Type == WireType.Delimited).Select(found => found.Bytes);

    /// <summary>The last occurrence of a field of bytes, or no bytes.</summary>
    public ReadOnlyMemory<byte> Bytes(int number) => Last(number, WireType.Delimited).Bytes;

    /// <summary>A free text, or "" if it is absent or not UTF-8.</summary>
    public string Text(int number) => Bytes(number).Span is var text && Utf8.IsValid(text) ? Encoding.UTF8.GetString(text) : "";

    /// <summary>An identifier, or "" if it is absent.</summary>
    public string Word(int number) => Bytes(number).Span is var text && Utf8.IsValid(text)
        ? Encoding.UTF8.GetString(text)
        : throw new OnnxTestDataException($"the name {Faults.Excerpt(Encoding.UTF8.GetString(text))} is not UTF-8");

    public int Int32(int number) => (int)Last(number, WireType.Varint).Varint;

    /// <summary>A singular message, which is empty if it is absent.</summary>
    public Message Child(int number) => new([.. Repeated(number)]);

    public IEnumerable<Message> Children(int number) => Repeated(number).Select(bytes => new Message(bytes));

    /// <summary>The entries of a repeated number in their packed encoding, whichever way they were written.</summary>
    public ReadOnlyMemory<byte> Packed(int number, WireType entry)
    {
        List<WireField> parts = fields.FindAll(found => found.Number == number && (found.Type == entry || found.Type == WireType.Delimited));
        if (parts.Count <= 1)
        {
            return parts.FirstOrDefault().Bytes;
        }

        var joined = new byte[parts.Sum(part => part.Bytes.Length)];
        int at = 0;
        foreach (WireField part in parts)
        {
            part.Bytes.CopyTo(joined.AsMemory(at));
            at += part.Bytes.Length;
        }

        return joined;
    }

    public long[] Int64s(int number)
    {
        ReadOnlySpan<byte> packed = Packed(number, WireType.Varint).Span;
        var numbers = new long[Wire.CountVarints(packed)];
        for (int index = 0, at = 0; index < numbers.Length; index++)
        {
            Wire.TryVarint(packed, ref at, out ulong value);
            numbers[index] = (long)value;
        }

        return numbers;
    }

    private WireField Last(int number, WireType type) => fields.FindLast(found => found.Number == number && found.Type == type);
}
