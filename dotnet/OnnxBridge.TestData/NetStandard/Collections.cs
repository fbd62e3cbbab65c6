using System.Diagnostics.CodeAnalysis;

namespace OnnxBridge.TestData.NetStandard;

/// <summary>Arrays, spans, collections and LINQ.</summary>
internal static class Collections
{
    extension(Array)
    {
        public static int MaxLength => 0x7FFFFFC7;
    }

    extension(GC)
    {
        /// <summary>The array may move even if it is asked for as pinned. It stays aligned to eight bytes.</summary>
        public static T[] AllocateUninitializedArray<T>(int length, bool pinned = false) => new T[length];
    }

    extension(Enum)
    {
        public static T[] GetValues<T>() => (T[])Enum.GetValues(typeof(T));

        public static bool IsDefined<T>(T value) => Enum.IsDefined(typeof(T), value);
    }

    extension<T>(ReadOnlySpan<T> span)
        where T : IEquatable<T>
    {
        public bool Contains(T value) => span.IndexOf(value) >= 0;

        public bool ContainsAny(ReadOnlySpan<T> values) => span.IndexOfAny(values) >= 0;

        public bool ContainsAnyExcept(params ReadOnlySpan<T> values)
        {
            foreach (T item in span)
            {
                if (values.IndexOf(item) < 0)
                {
                    return true;
                }
            }

            return false;
        }

        public int CommonPrefixLength(ReadOnlySpan<T> other)
        {
            int length = 0;
            while (length < Math.Min(span.Length, other.Length) && span[length].Equals(other[length]))
            {
                length++;
            }

            return length;
        }

        public ReadOnlySpan<T> TrimEnd(T padding)
        {
            int length = span.Length;
            while (length > 0 && span[length - 1].Equals(padding))
            {
                length--;
            }

            return span[..length];
        }
    }

    public static Span<T> AsSpan<T>(this T[] array, Range range) => array.AsSpan()[range];

    public static void Deconstruct<TKey, TValue>(this KeyValuePair<TKey, TValue> pair, out TKey key, out TValue value) => (key, value) = (pair.Key, pair.Value);

    public static TValue? GetValueOrDefault<TKey, TValue>(this IReadOnlyDictionary<TKey, TValue> map, TKey key) =>
        map.TryGetValue(key, out TValue? value) ? value : default;

    public static TValue GetValueOrDefault<TKey, TValue>(this IReadOnlyDictionary<TKey, TValue> map, TKey key, TValue absent) =>
        map.TryGetValue(key, out TValue? value) ? value : absent;

    public static bool TryAdd<TKey, TValue>(this Dictionary<TKey, TValue> map, TKey key, TValue value)
    {
        if (map.ContainsKey(key))
        {
            return false;
        }

        map.Add(key, value);
        return true;
    }

    public static bool TryPop<T>(this Stack<T> stack, [MaybeNullWhen(false)] out T item)
    {
        bool any = stack.Count > 0;
        item = any ? stack.Pop() : default;
        return any;
    }

    public static IEnumerable<T> Order<T>(this IEnumerable<T> items, IComparer<T>? comparer = null) => items.OrderBy(item => item, comparer);

    public static IEnumerable<T> DistinctBy<T, TKey>(this IEnumerable<T> items, Func<T, TKey> key) => items.GroupBy(key).Select(group => group.First());

    public static IEnumerable<(T1 First, T2 Second)> Zip<T1, T2>(this IEnumerable<T1> first, IEnumerable<T2> second) => first.Zip(second, (a, b) => (a, b));

    public static IEnumerable<(T1 First, T2 Second, T3 Third)> Zip<T1, T2, T3>(this IEnumerable<T1> first, IEnumerable<T2> second, IEnumerable<T3> third) =>
        first.Zip(second).Zip(third, (pair, c) => (pair.First, pair.Second, c));

    public static Dictionary<TKey, TValue> ToDictionary<TKey, TValue>(this IEnumerable<(TKey Key, TValue Value)> pairs) =>
        pairs.ToDictionary(pair => pair.Key, pair => pair.Value);
}

internal static class KeyValuePair
{
    public static KeyValuePair<TKey, TValue> Create<TKey, TValue>(TKey key, TValue value) => new(key, value);
}
