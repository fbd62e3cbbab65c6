using System.IO.Compression;
using System.Reflection;
using Microsoft.ML;
using Microsoft.ML.Data;
using Microsoft.ML.Transforms;
using Microsoft.ML.Transforms.Text;

namespace OnnxBridge.Fixtures;

/// <summary>Pipelines that depend on the very bytes of a text or a number.</summary>
public static class Hashes
{
    private const int Bits = 30;
    private const BindingFlags Hidden = BindingFlags.Instance | BindingFlags.NonPublic | BindingFlags.Public;
    private static readonly string[] Numbers = ["Flag", "Int8", "UInt16", "Int32", "Int64", "UInt64", "Single", "Double"];

    public static IEnumerable<Fixture> All(MLContext ml, string root)
    {
        TransformsCatalog t = ml.Transforms;
        IEstimator<ITransformer> words = t.Text.TokenizeIntoWords("Words", "Messy");
        HashingEstimator Hash(string[] columns, bool ordered = false, bool combine = false) => t.Conversion.Hash(
            [.. columns.Select(name => new HashingEstimator.ColumnOptions($"{name}Hash", name, Bits, useOrderedHashing: ordered, combine: combine))]);

        string[] texts = ["Messy", "Pair", "Words"];
        string numbers = string.Join(' ', Numbers);
        IEstimator<ITransformer> vectors = Numbers.Aggregate(
            (IEstimator<ITransformer>)new EstimatorChain<ITransformer>(), (chain, name) => chain.Append(t.Concatenate($"{name}s", name, name)));
        string[] plurals = [.. Numbers.Select(name => $"{name}s")];

        yield return new("hash_any_text", "Hash, of text in any script", "Messy Pair", words.Append(Hash(texts)));
        yield return new("hash_ordered_text", "Hash(useOrderedHashing), of text", "Messy Pair", words.Append(Hash(texts, ordered: true)));
        yield return new("hash_combined_text", "Hash(combine), of text", "Messy Pair", words.Append(Hash(["Pair", "Words"], combine: true)));
        yield return new("hash_old_text", "Hash, of text, as saved by ML.NET 1.4", "Messy Pair", words.Append(Hash(texts, ordered: true))) { Save = SaveAsOld };
        yield return new("hash_ordered_numbers", "Hash(useOrderedHashing), of numbers", numbers, vectors.Append(Hash(plurals, ordered: true)));
        yield return new("hash_combined_numbers", "Hash(combine), of numbers", numbers, vectors.Append(Hash(plurals, combine: true)));
        yield return new("hash_old_numbers", "Hash, of numbers, as saved by ML.NET 1.4", numbers, Hash(Numbers)) { Save = SaveAsOld };
        yield return new("one_hot_hash_city", "OneHotHashEncoding, of text in any script", "City", t.Categorical.OneHotHashEncoding("Out", "City", numberOfBits: 8));
        yield return new("hashed_word_bags_messy", "ProduceHashedWordBags, of text in any script", "Messy", t.Text.ProduceHashedWordBags("Out", "Messy", numberOfBits: 8));
        yield return new("convert_numbers_to_text", "ConvertType, each type to text", numbers,
            t.Conversion.ConvertType([.. Numbers.Select(name => new InputOutputColumnPair($"{name}Text", name))], DataKind.String));
        yield return new("stop_words_by_row", "RemoveDefaultStopWords, with a language column", "Messy Kind", words.Append(StopWordsByRow(ml)));

        void SaveAsOld(ITransformer model, IDataView data, string path)
        {
            ml.Model.Save(model, data.Schema, path);
            using ZipArchive zip = ZipFile.Open(path, ZipArchiveMode.Update);
            foreach (ZipArchiveEntry entry in zip.Entries.Where(entry => entry.Name == "Model.key"))
            {
                using Stream stream = entry.Open();
                byte[] content = new byte[stream.Length];
                stream.ReadExactly(content);
                if (content.AsSpan().IndexOf("HASHTRNS"u8) is int signature and >= 0)
                {
                    stream.SetLength(0);
                    stream.Write(AsVersion2(content, signature));
                }
            }
        }
    }

    /// <summary>Version 2 of the saved stage lacks the flag for combine that ends each column's options.</summary>
    private static byte[] AsVersion2(byte[] content, int signature)
    {
        const int Version = 0x00010002, OptionsSize = 10;
        int start = (int)BitConverter.ToInt64(content, 16), size = (int)BitConverter.ToInt64(content, 24);
        int columns = BitConverter.ToInt32(content, start), options = start + size - (columns * OptionsSize);
        BitConverter.GetBytes(Version).CopyTo(content, signature + 8);
        BitConverter.GetBytes(Version).CopyTo(content, signature + 12);
        // The header's size of the model, and its offsets of the strings, the tail, the end and the assembly's name.
        foreach (int field in new[] { 0x18, 0x20, 0x30, 0x80, 0x88, 0x90 })
        {
            BitConverter.GetBytes(BitConverter.ToInt64(content, field) - columns).CopyTo(content, field);
        }

        IEnumerable<byte> shorter = content[options..(start + size)].Chunk(OptionsSize).SelectMany(column => column[..^1]);
        return [.. content[..options], .. shorter, .. content[(start + size)..]];
    }

    /// <summary>Only ML.NET's command line and NimbusML offer the language column, so its constructor is internal.</summary>
    private static IEstimator<ITransformer> StopWordsByRow(MLContext ml)
    {
        Type options = typeof(StopWordsRemovingEstimator).GetNestedType("ColumnOptions", Hidden)!;
        var columns = Array.CreateInstance(options, 1);
        columns.SetValue(Activator.CreateInstance(options, "Out", "Words", StopWordsRemovingEstimator.Language.German, "Kind"), 0);
        return (IEstimator<ITransformer>)Activator.CreateInstance(typeof(StopWordsRemovingEstimator), Hidden, null, [ml, columns], null)!;
    }
}
