using System;
using System.IO;
using Text = System.ReadOnlyMemory<char>;

namespace OnnxBridge.Managed;

/// <summary>One step of a program. Its constructor reads its fields, in the order in which Python wrote them.</summary>
/// <remarks>A kernel never changes, since all threads share it. What it needs for a run lies in the frame.</remarks>
internal abstract class Kernel
{
    /// <summary>Its place in the program.</summary>
    public int Number { get; set; }

    public abstract void Run(Frame frame);

    protected static ArgumentException Refusal(string reason) => new($"The model has no answer for this row: {reason}.");
}

/// <summary>The kernels by their names. Files of every release use these, so a name keeps its fields and its meaning.</summary>
internal static class Kernels
{
    public static Kernel Read(Reader reader)
    {
        string name = reader.Text();
        return OfDoubles(name, reader)
            ?? OfModels(name, reader)
            ?? OfAnyType(name, reader)
            ?? OfLongs(name, reader)
            ?? OfTokens(name, reader)
            ?? TextEdit.Read(name, reader)
            ?? throw new InvalidDataException($"It has a step {name}, which this class lacks. Generate the class again.");
    }

    private static Kernel? OfDoubles(string name, Reader r) => name switch
    {
        "Add" => new Arithmetic<Add>(r),
        "Sub" => new Arithmetic<Sub>(r),
        "Mul" => new Arithmetic<Mul>(r),
        "Div" => new Arithmetic<Div>(r),
        "Max" => new Arithmetic<Max>(r),
        "Min" => new Arithmetic<Min>(r),
        "Equal" => new Arithmetic<Equal>(r),
        "NotEqual" => new Arithmetic<NotEqual>(r),
        "Less" => new Arithmetic<Less>(r),
        "LessOrEqual" => new Arithmetic<LessOrEqual>(r),
        "Fill" => new Arithmetic<Fill>(r),
        "ToSingle" => new ToSingle(r),
        "Exp" => new Exponential(r),
        "Function" => new Map<double, double>(r, Functions.OfOne(r.Text())),
        "Pow" => new Map<double, double, double>(r, Math.Pow),
        "Mod" => new Map<double, double, double>(r, (a, b) => a % b),
        "Sum" => new Reduction<Add>(r),
        "Product" => new Reduction<Mul>(r),
        "Highest" => new Reduction<Max>(r),
        "Lowest" => new Reduction<Min>(r),
        "ArgMax" => new ArgMax(r),
        "TopK" => new TopK(r),
        "CumSum" => new CumSum(r),
        "Softmax" => new Softmax(r),
        _ => null,
    };

    private static Kernel? OfModels(string name, Reader r) => name switch
    {
        "Linear" => new Linear(r),
        "Forest" => new Forest(r),
        "Bins" => new Bins(r),
        "Coupling" => new Coupling(r),
        "Entries" => new Entries(r),
        "Densify" => new Densify(r),
        "FindText" => new FindText(r),
        "EqualTexts" => new Map<Text, Text, double>(r, (a, b) => a.Span.SequenceEqual(b.Span) ? 1 : 0),
        "FindLong" => new FindNumber<long>(r, key => key),
        "FindDouble" => new FindNumber<double>(r, NumberTable.KeyOf),
        _ => null,
    };

    private static Kernel? OfTokens(string name, Reader r) => name switch
    {
        "ChangeUnits" => new ChangeUnits(r),
        "TokenizeWords" => new TokenizeWords(r),
        "TokenizeCharacters" => new TokenizeCharacters(r),
        "WordVectors" => new WordVectors(r),
        "CountNgrams" => new CountNgrams(r),
        "HashNgrams" => new HashNgrams(r),
        "HashTexts" => new HashTexts(r),
        "HashLongs" => new HashLongs(r),
        "SingleBits" => new Map<double, long>(r, HashLongs.SingleBits),
        "DoubleBits" => new Map<double, long>(r, NumberTable.KeyOf),
        _ => null,
    };

    private static Kernel? OfAnyType(string name, Reader r) => name != "Move" ? null : r.Text() switch
    {
        "double" => Moves.Read<double>(r),
        "long" => Moves.Read<long>(r),
        _ => Moves.Read<Text>(r),
    };

    private static Kernel? OfLongs(string name, Reader r) => name switch
    {
        "Integers" => new Map<long, long, long>(r, Functions.OfIntegers(r.Text())),
        "EqualLongs" => new Map<long, long, double>(r, (a, b) => a == b ? 1 : 0),
        "LessLongs" => new Map<long, long, double>(r, (a, b) => a < b ? 1 : 0),
        "LongToDouble" => new LongToDouble(r),
        "LongToSingle" => new Map<long, double>(r, a => (float)a),
        "UnsignedToDouble" => new Map<long, double>(r, a => (ulong)a),
        "DoubleToLong" => new Map<double, long>(r, Functions.Truncated),
        _ => null,
    };
}
