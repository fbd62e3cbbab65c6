using Google.Protobuf;
using Microsoft.ML.OnnxRuntime;
using OnnxBridge.TestData;

namespace OnnxBridge.Interop;

/// <summary>OnnxBridge.TestData for bridge/dotnet/cases.py.</summary>
public static class Cases
{
    /// <summary>Does what a user's test does. Gives a word for the outcome, the error's message, and what a pass did not check.</summary>
    public static string[] Verify(string folder)
    {
        OnnxTestCase? testCase = null;
        try
        {
            testCase = OnnxTestCase.Load(folder);
            using var options = new SessionOptions { IntraOpNumThreads = 1, LogSeverityLevel = OrtLoggingLevel.ORT_LOGGING_LEVEL_FATAL };
            using InferenceSession session = testCase.OpenSession(options);
            List<string> gaps = [];
            testCase.Verify(session, null, gaps.Add);
            return ["agrees", "", .. gaps];
        }
        catch (Exception error)
        {
            return error switch
            {
                OnnxTestDataException when testCase is null => ["unreadable", error.Message],
                OnnxMismatchException => ["differs", error.Message],
                OnnxRuntimeException => ["runtime", error.Message],
                NotSupportedException or { InnerException: NotSupportedException } => ["declined", error.Message],
                _ => ["failed", $"{error.GetType().Name}: {error.Message}"],
            };
        }
    }

    /// <summary>A value's message, read as the TypeProto says and written again.</summary>
    public static byte[] Rewrite(byte[] type, byte[] value) => DataWriter.ToProto(Parse(type, value)).ToByteArray();

    /// <summary>How two values differ, or null. Each is a TypeProto and the message that it selects.</summary>
    public static string? Difference(byte[] actualType, byte[] actual, byte[] expectedType, byte[] expected, double rtol, double atol) =>
        DataComparer.Difference(Parse(actualType, actual), Parse(expectedType, expected), new(rtol, atol));

    private static Data Parse(byte[] type, byte[] value) => DataReader.Parse(value, ShapedType.Read(new Message(type)), DiskEntry.Of("."));
}
