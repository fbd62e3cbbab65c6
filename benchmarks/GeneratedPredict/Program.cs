// Usage: MODEL. Checks that all contenders give the same answers, and prints as JSON each one's median CPU seconds for a call.
using System.Text.Json;
using Microsoft.ML.OnnxRuntime;
using Shop;

const int Calls = 100;
string[] cities = ["Oslo", "Bergen", "Tromsø", "Stavanger"];
var random = new Random(0);
Churn.Input[] rows = [.. Enumerable.Range(0, 10_000).Select(_ => new Churn.Input
{
    Age = 18 + (60 * random.NextDouble()), Income = 100 * random.NextDouble(), Visits = random.Next(30), City = cities[random.Next(cities.Length)],
})];

using var options = new SessionOptions { IntraOpNumThreads = 1 };
using var generated = new Churn(args[0], options);
using var hand = new HandWritten(args[0], options);
using var engine = new Engine(args[0]);

Churn.Output[] expected = hand.Predict(rows);
foreach (Churn.Output[] answers in new[] { generated.Predict(rows), Each(generated.Predict), Each(hand.Predict), Each(engine.Predict) })
{
    if (answers.Length != expected.Length || !answers.Zip(expected, Agree).All(agree => agree))
    {
        throw new InvalidOperationException("The contenders give different answers.");
    }
}

var few = rows[..Calls];
Console.WriteLine(JsonSerializer.Serialize(new
{
    many = Medians(1, new() { ["generated"] = () => generated.Predict(rows), ["hand"] = () => hand.Predict(rows) }),

    // Apart, so that the engine's garbage is not collected in the time of the pair above.
    manyBesideEngine = Medians(1, new() { ["generated"] = () => generated.Predict(rows), ["engine"] = () => Each(engine.Predict) }),

    // Last, when the runs above have let the JIT compiler optimize the paths for one row.
    one = Medians(Calls, new()
    {
        ["generated"] = () => Array.ConvertAll(few, generated.Predict),
        ["hand"] = () => Array.ConvertAll(few, hand.Predict),
        ["engine"] = () => Array.ConvertAll(few, engine.Predict),
    }),
    versions = new Dictionary<string, string> { [".NET"] = $"{Environment.Version}", ["ONNX Runtime"] = OrtEnv.Instance().GetVersionString() },
}));

Churn.Output[] Each(Converter<Churn.Input, Churn.Output> predict) => Array.ConvertAll(rows, predict);

static double CpuSeconds() => Environment.CpuUsage.TotalTime.TotalSeconds;

static bool Agree(Churn.Output a, Churn.Output b) =>
    a.Label == b.Label && a.Probabilities.Length == 2 && a.Probabilities.Zip(b.Probabilities, (x, y) => Math.Abs(x - y)).Max() < 1e-6;

// The first half of the rounds lets the JIT compiler settle. A shuffled order keeps garbage collections from falling on one contender.
Dictionary<string, double> Medians(int calls, Dictionary<string, Func<Churn.Output[]>> contenders)
{
    var times = contenders.Keys.ToDictionary(name => name, _ => new List<double>());
    string[] order = [.. contenders.Keys];
    for (double end = CpuSeconds() + 2; CpuSeconds() < end || times[order[0]].Count < 6;)
    {
        random.Shuffle(order);
        foreach (string name in order)
        {
            double start = CpuSeconds();
            contenders[name]();
            times[name].Add((CpuSeconds() - start) / calls);
        }
    }

    return times.ToDictionary(each => each.Key, each => each.Value.Skip(each.Value.Count / 2).Order().ElementAt(each.Value.Count / 4));
}
