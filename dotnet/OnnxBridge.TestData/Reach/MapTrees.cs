using Microsoft.ML.OnnxRuntime;

namespace OnnxBridge.TestData.Reach;

/// <summary>
/// Reads a sequence of maps where it lies, as a std::vector of std::map in libstdc++'s layout. The C API copies each
/// map three times, which costs ten times as much as making it. Any other layout or release is left to the C API.
/// </summary>
internal static unsafe class MapTrees
{
    private const int MapBytes = 48, KeyPlace = 32, StringBytes = 32;

    private static readonly bool Known = OperatingSystem.IsLinux() && Environment.Is64BitProcess
        && Version.TryParse(OrtEnv.Instance().GetVersionString(), out Version? release) && release < new Version(1, 33);

    public interface IReader
    {
        void Map(long size);

        /// <summary>The key is a string's bytes, or an int64's.</summary>
        void Pair(ReadOnlySpan<byte> key, float value);
    }

    /// <summary>False, with nothing read, if the layout is not the known one.</summary>
    public static bool TryRead<TReader>(OrtValue sequence, int count, bool textKeys, TReader reader)
        where TReader : struct, IReader
    {
        // An OrtValue starts with a pointer to its content, and a vector with its two ends.
        byte** vector = Known && count > 0 ? *(byte***)Internals.Handle(sequence) : null;
        if (vector is null || vector[1] - vector[0] != (long)count * MapBytes || !StartsAlike(sequence, (Tree*)vector[0], textKeys))
        {
            return false;
        }

        for (var tree = (Tree*)vector[0]; tree < vector[1]; tree++)
        {
            reader.Map(tree->Size);
            Walk(tree->Root, textKeys, reader);
        }

        GC.KeepAlive(sequence);
        return true;
    }

    // Holds the first map to what the C API says of it, before any pointer in a node is followed.
    private static bool StartsAlike(OrtValue sequence, Tree* first, bool textKeys)
    {
        using OrtValue map = sequence.Part(0), keys = map.Part(0);
        long size = keys.GetTensorTypeAndShape().ElementCount;
        return size > 0 && first->Size == size && (textKeys
            ? keys.GetStringElementAsSpan(0).Length is > 0 and int length && *(long*)((byte*)first->Least + KeyPlace + 8) == length
            : *(long*)((byte*)first->Least + KeyPlace) == keys.GetTensorDataAsSpan<long>()[0]);
    }

    private static void Walk<TReader>(Node* node, bool textKeys, TReader reader)
        where TReader : struct, IReader
    {
        for (; node is not null; node = node->Right)
        {
            Walk(node->Left, textKeys, reader);
            byte* key = (byte*)node + KeyPlace;
            reader.Pair(
                textKeys ? new(*(byte**)key, checked((int)*(long*)(key + 8))) : new(key, sizeof(long)),
                *(float*)(key + (textKeys ? StringBytes : sizeof(long))));
        }
    }

#pragma warning disable CS0649 // C++ writes these.
    private struct Node
    {
        public long Colour;
        public Node* Parent, Left, Right;
    }

    private struct Tree
    {
        public long Comparer, Colour;
        public Node* Root, Least, Greatest;
        public long Size;
    }
#pragma warning restore CS0649
}
