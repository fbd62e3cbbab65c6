// Usage: FOLDER PEER..., which prints as JSON the CPU seconds of each round for the managed class and for each peer.
// Or: FOLDER cold WHO, which prints the seconds up to the first answer, and the peak bytes after all rows.
using System.Diagnostics;
using System.Text.Json;

string folder = args[0];
if (args[1] == "cold")
{
    Contender alone = Contender.Of(folder, args[2], 1);
    long start = Stopwatch.GetTimestamp();
    alone.Load();
    alone.OneByOne();
    double seconds = Stopwatch.GetElapsedTime(start).TotalSeconds;
    alone.Read(int.MaxValue);
    alone.Together();
    Console.WriteLine(JsonSerializer.Serialize(new { seconds, bytes = Process.GetCurrentProcess().PeakWorkingSet64 }));
    return;
}

Dictionary<string, Contender> contenders = args[1..].Prepend("managed").ToDictionary(who => who, who => Contender.Of(folder, who, int.MaxValue));
foreach (Contender contender in contenders.Values)
{
    contender.Load();
    if (!contender.Scores().Zip(contenders["managed"].Scores(), (a, b) => Math.Abs(a - b) <= 1e-4 * (1 + Math.Abs(a))).All(agree => agree))
    {
        throw new InvalidOperationException("The contenders give different answers.");
    }
}

Console.WriteLine(JsonSerializer.Serialize(new { one = Rounds(each => each.OneByOne()), many = Rounds(each => each.Together()) }));

static double CpuSeconds() => Environment.CpuUsage.TotalTime.TotalSeconds;

// The contenders take turns, each for a tenth of a second. The first rounds let the JIT compiler settle.
Dictionary<string, List<double>> Rounds(Action<Contender> work)
{
    var times = contenders.Keys.ToDictionary(who => who, _ => new List<double>());
    for (int round = -5; round < 7; round++)
    {
        foreach ((string who, Contender contender) in contenders)
        {
            GC.Collect();
            (double start, int calls) = (CpuSeconds(), 0);
            for (; CpuSeconds() < start + 0.1; calls++)
            {
                work(contender);
            }

            times[who].AddRange(round < 0 ? [] : [(CpuSeconds() - start) / calls]);
        }
    }

    return times;
}
