// Usage: WORK CASE. Does one work on the case's large input, and prints its seconds and the process's peak bytes.
using System.Diagnostics;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;

string folder = args[1], file = Path.Join(folder, "test_data_set_0", "input_0.pb");

// Starting ONNX Runtime is no part of loading a file; its memory counts all the same.
string version = OrtEnv.Instance().GetVersionString();
var clock = Stopwatch.StartNew();
float last = args[0] switch
{
    "file" => OnnxTestValue.Load(file).Value.GetTensorDataAsSpan<float>()[^1],
    "case" => OnnxTestCase.Load(folder).OpenDataSet(0).Inputs["x"].GetTensorDataAsSpan<float>()[^1],
    _ => BitConverter.ToSingle(File.ReadAllBytes(file).AsSpan()[^sizeof(float)..]),
};
double seconds = clock.Elapsed.TotalSeconds;
Console.WriteLine(FormattableString.Invariant($"{seconds} {Process.GetCurrentProcess().PeakWorkingSet64} {last} {version} {Environment.Version}"));
