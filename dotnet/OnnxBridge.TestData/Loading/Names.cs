using System.Text.RegularExpressions;

namespace OnnxBridge.TestData;

/// <summary>
/// Decides which name means which value, and when the order of values may stand in for their names. Python's
/// bridge.names has the same rules.
/// </summary>
internal static partial class Names
{
    private const int Stem = 4;

    /// <summary>The words and numbers of a name, in lower case: unitPrice_2 has unit, price and 2.</summary>
    public static string[] Words(string name) =>
        [.. Word().Matches(Lower(Hump().Replace(name, " "))).Cast<Match>().Select(word => word.Value)];

    /// <summary>
    /// For each given name, the known one that is the same but for letter case and punctuation, or null. The closest
    /// spelling wins. A name that fits several equally well gets null.
    /// </summary>
    public static string?[] Match(IReadOnlyList<string> given, IReadOnlyList<string> known)
    {
        HashSet<string> all = [.. known], claimed = [.. given.Where(all.Contains)];
        string?[] found = [.. given.Select(name => all.Contains(name) ? name : null)];
        foreach (Func<string, string> form in new Func<string, string>[] { Lower, Plain }.TakeWhile(_ => found.Any(name => name is null)))
        {
            ILookup<string, string> byForm = all.ToLookup(form);
            for (int place = 0; place < found.Length; place++)
            {
                if (found[place] is null && form(given[place]) is { Length: > 0 } key)
                {
                    string[] free = [.. byForm[key].Where(other => !claimed.Contains(other))];
                    found[place] = (free.Length > 0 ? free : [.. byForm[key]]) is [var only] ? only : null;
                }
            }
        }

        return found;
    }

    /// <summary>
    /// Says why the names speak against pairing <paramref name="given"/> with <paramref name="places"/> in order, or
    /// returns null. They do if one is more like the name of another place than that of its own. If the names
    /// <paramref name="partly"/> match, they were meant to, so no more than one may be unrelated to its place.
    /// </summary>
    public static string? DoubtAboutOrder(IReadOnlyList<string> given, IReadOnlyList<string> places, string role, bool partly)
    {
        HashSet<string>[] ours = [.. given.Select(Stems)], theirs = [.. places.Select(Stems)];
        HashSet<string> anywhere = [.. theirs.SelectMany(stems => stems)];

        // The word that all have, as in input_0 and input_1, tells none from another.
        HashSet<string> common = [.. ours.Take(1).SelectMany(stems => stems).Where(stem => ours.All(stems => stems.Contains(stem)))];
        for (int at = 0; at < ours.Length; at++)
        {
            HashSet<string> stems = ours[at];
            if (ShareWord(stems, anywhere))
            {
                int[] scores = [.. theirs.Select(other => ShareWord(stems, other) ? stems.Intersect(other).Except(common).Count() : 0)];
                if (scores.Max() > scores[at])
                {
                    string other = places[Array.IndexOf(scores, scores.Max())];
                    return $"{Faults.Quoted(given[at])} is named like {role} {Faults.Quoted(other)} but stands in the place of {Faults.Quoted(places[at])}";
                }
            }
        }

        int[] unrelated = [.. Enumerable.Range(0, ours.Length).Where(at => ours[at].Any(IsWord) && !ShareWord(ours[at], theirs[at]))];
        return partly && unrelated.Length > 1
            ? $"other names match, but nothing says which of {Faults.Quoted(given[unrelated[0]])} and {Faults.Quoted(given[unrelated[1]])} "
                + $"is {role} {Faults.Quoted(places[unrelated[0]])}"
            : null;
    }

    // The invariant culture leaves the dotted capital I as it is.
    private static string Lower(string name) => name.Replace('\u0130', 'i').ToLowerInvariant();

    /// <summary>Without letter case and punctuation, except that x_1_1 is not x_11.</summary>
    private static string Plain(string name) => SignificantGap().Replace(string.Join(" ", Words(name)), ".").Replace(" ", "");

    /// <summary>Words are cut short, so that probs is like probabilities, and ages like age.</summary>
    private static HashSet<string> Stems(string name) => [.. Words(name).Select(word => IsWord(word)
        ? string.Concat((word is [_, .., 's'] ? word[..^1] : word).EnumerateRunes().Take(Stem))
        : word)];

    private static bool IsWord(string part) => !char.IsAsciiDigit(part[0]);

    private static bool ShareWord(HashSet<string> one, HashSet<string> other) => one.Any(stem => IsWord(stem) && other.Contains(stem));

    [GeneratedRegex("(?<=[a-z])(?=[A-Z])")]
    private static partial Regex Hump();

    [GeneratedRegex(@"[0-9]+|[\p{L}\p{M}\p{N}\p{Cs}-[0-9]]+")]
    private static partial Regex Word();

    [GeneratedRegex("(?<=[0-9]) (?=[0-9])")]
    private static partial Regex SignificantGap();
}
